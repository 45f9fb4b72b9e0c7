"""The commands of hputrace-tune, as methods."""

from __future__ import annotations

import os
from typing import Sequence

from . import programs
from .errors import UsageError
from .programs import Option, Path
from .table import Table


class Tuner:
    """Works on the HPU's programs. `hputrace.tune` takes them from .asm and .hex files, and a
    `Trace` takes its first from its stream: the IOp numbered `iop`, or else the slowest.

    Each method is the hputrace-tune command of its name, and takes that command's options as
    keywords. Times come from the model, whose machine these describe:

        params      a built-in machine, or a file that `calibrate` wrote
        set         changes to it, such as {"batch_capacity": 24}
    """

    def optimize(self, program: Path | None = None, *, output: Path, **options: Option) -> Table:
        """Writes a program with the same results that takes less time."""
        return self._tune("optimize", dict(options, output=output), program)

    def check(self, first: Path, second: Path | None = None, **options: Option) -> Table:
        """Proves that two programs leave the same results, or raises `Mismatch`."""
        return self._tune("check", options, first, second)

    def run(
        self,
        program: Path | None = None,
        *,
        inputs: int | Sequence[int] | None = None,
        scalar: int | Sequence[int] | None = None,
        **options: Option,
    ) -> Table:
        """Names a program's operation, in `totals`, and runs it on the clear integers `inputs`."""
        return self._tune("run", {**options, "in": inputs, "scalar": scalar}, program)

    def whatif(self, program: Path | None = None, **options: Option) -> Table:
        """A program's time on each machine of `set`, such as {"batch_capacity": [8, 12, 24]}."""
        return self._tune("whatif", options, program)

    def fuse(self, *parts: Path, output: Path, **options: Option) -> Table:
        """Joins programs, or `copies` of them, into one whose batches are fuller."""
        return self._tune("fuse", dict(options, output=output), *parts)

    def plan(self, **options: Option) -> Table:
        """Ranks the changes that would raise a trace's throughput. `sections` has their steps."""
        return self._tune("plan", options)

    def convert(self, program: Path | None = None, *, output: Path, **options: Option) -> Table:
        """Writes a program as a name.asm or a name.hex."""
        return self._tune("convert", dict(options, output=output), program)

    def _tune_words(self, command: str, options: dict[str, Option]) -> list[str]:
        return [command, *programs.flags(options)]

    def _tune(self, command: str, options: dict[str, Option], *paths: Path | None) -> Table:
        if str(options.get("output")) == "-":
            raise UsageError("output must be a file's name")
        words = self._tune_words(command, dict(options, format="arrays"))
        operands = [os.fspath(path) for path in paths if path is not None]
        [table] = programs.tables("hputrace-tune", [*words, "--", *operands])
        return table


#: For programs in files.
tune = Tuner()
