"""What a query raises, for each exit status of hputrace's programs."""

from __future__ import annotations

from .table import Table


class Error(Exception):
    """The question could not be answered. The message says why."""


class UsageError(Error, ValueError):
    """An option is unknown to the query, or its value makes no sense."""


class _Verdict(Error):
    def __init__(self, message: str, table: Table) -> None:
        super().__init__(message)
        self.table = table


class Regression(_Verdict):
    """The gate of `compare` has failed. `table` is the comparison."""


class Mismatch(_Verdict):
    """`check` has found that two programs differ. `table` says where."""
