"""Asks hputrace about traces, and sends it the times of a program's own work.

    with hputrace.open("trace.json") as trace:  # or hputrace.connect(stream="fpga0")
        trace.latency(batch_size=True, unit="cycles").to_pandas()

`Trace` has the queries, `tune` the commands on programs, and `Tracer` the timing.
"""

from .errors import Error, Mismatch, Regression, UsageError
from .table import Table
from .trace import Trace, connect
from .trace import open as open  # noqa: F401
from .tracer import Batch, Span, Tracer
from .tuner import Tuner, tune

__version__ = "1.2.0"

# Not `open`, which would hide the built-in one.
__all__ = [
    "Batch", "Error", "Mismatch", "Regression", "Span", "Table", "Trace", "Tracer", "Tuner",
    "UsageError", "connect", "tune",
]
