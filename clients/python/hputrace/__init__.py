"""Asks hputrace about traces, and sends it the times of a program's own work.

    with hputrace.open("trace.json") as trace:  # or hputrace.connect(stream="fpga0")
        trace.latency(batch_size=True, unit="cycles").to_pandas()

`Trace` has the queries, and `Tracer` the timing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .errors import Error, Regression, UsageError
from .table import Table
from .trace import Trace, connect
from .trace import open as open  # noqa: F401

if TYPE_CHECKING:
    from .tracer import Batch, Span, Tracer

__version__ = "1.2.0"

# Not `open`, which would hide the built-in one.
__all__ = [
    "Batch", "Error", "Regression", "Span", "Table", "Trace", "Tracer", "UsageError", "connect"
]


def __getattr__(name: str) -> object:
    """Only timing needs msgpack, so it is loaded when it is wanted."""
    if name not in ("Batch", "Span", "Tracer"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import tracer

    return getattr(tracer, name)
