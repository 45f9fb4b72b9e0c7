"""The queries, as methods."""

from __future__ import annotations

import json
import os
from typing import Any, Iterator, Literal, Sequence

from . import programs
from .errors import Error, UsageError
from .programs import Moment, Option, Path
from .table import Table
from .tuner import Tuner


class Trace(Tuner):
    """Answers about a live stream (`connect`) or about files (`open`).

    Each method is the hputrace-query command of its name, and takes that command's options as
    keywords, with `_` for `-`. True gives a bare flag and a list repeats one. Most take these:

        unit                    "cycles", "ns", "us" (the default), "ms" or "s"
        sort, reverse, limit    the order and the number of rows
        iop, since, until       a part of the stream; `since` and `until` also take a datetime, or a
                                timedelta for an age
        freq_mhz, threshold, batch_capacity, batch_timeout, pbs_mode
                                read the trace with other parameters
        name, type, category, track, exclude_category
                                only some spans
        stream                  another stream, or one of several files

    It also has the methods of `Tuner`, for its IOps.

    A failure raises `Error`. What was lost or assumed is in the table's `warnings`.
    """

    def __init__(
        self,
        streams: Sequence[str],
        socket: Path | None,
        daemon: programs.PrivateDaemon | None = None,
    ) -> None:
        self._streams, self._socket, self._daemon = list(streams), socket, daemon
        self._closed = False

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<hputrace.Trace of {self._streams or 'the stream last written'}>"

    def close(self) -> None:
        """Removes what `open` has loaded. That also happens when the program ends."""
        self._closed = True
        if self._daemon:
            self._daemon.stop()

    def streams(self, **options: Option) -> Table:
        """Every stream, with its state and counts."""
        return self._ask("streams", options)

    def status(self, **options: Option) -> Table:
        """The daemon's version, storage and problems."""
        return self._ask("status", options)

    def latency(
        self, *, by: str | None = None, batch_size: bool | int = False, **options: Option
    ) -> Table:
        """Latency by "opcode", "unit" or "lut"; or by PBS batch size, or of one size alone."""
        return self._ask_one("latency", dict(options, by=by, batch_size=batch_size))

    def histogram(
        self, *, by: str | None = None, batch_size: bool | int = False, **options: Option
    ) -> Table:
        """The buckets behind the percentiles of `latency`."""
        return self._ask_one("histogram", dict(options, by=by, batch_size=batch_size))

    def batches(
        self, *, by: str | None = None, batch_size: int | None = None, **options: Option
    ) -> Table:
        """Each PBS batch, with its size and cause; or groups by "flush" or "cause"."""
        return self._ask_one("batches", dict(options, by=by, batch_size=batch_size))

    def iops(self, *, by: str | None = None, **options: Option) -> Table:
        """Each IOp; or groups by "label" or "fingerprint"."""
        return self._ask_one("iops", dict(options, by=by))

    def instructions(
        self, *, stage: Literal["retire", "issue", "refill"] | None = None, **options: Option
    ) -> Table:
        """Each instruction at that stage, with its latency and waits."""
        return self._ask_one("instructions", dict(options, stage=stage))

    def events(self, **options: Option) -> Table:
        """The scheduler's events."""
        return self._ask_one("events", options)

    def explain(self, *, iop: int | None = None, **options: Option) -> Table:
        """An IOp's time budget (default: the slowest), with its path and advice in `sections`."""
        return self._ask_one("explain", dict(options, iop=iop))

    def inflight(self, **options: Option) -> Table:
        """What has been issued and has not retired."""
        return self._ask_one("inflight", options)

    def history(
        self, *, step: Moment | None = None, by: str | None = None, **options: Option
    ) -> Table:
        """Utilisation and IOp spans for each step of time, such as "1h" or a timedelta."""
        return self._ask_one("history", dict(options, step=step, by=by))

    def throughput(
        self, *, by: str | None = None, app: str | Path | None = None, **options: Option
    ) -> Table:
        """What the time went to, and the limit. `app`, a stream or file of spans, adds `phases`."""
        return self._ask_one("throughput", dict(options, by=by, app=app))

    def incidents(self, **options: Option) -> Table:
        """Stalls, unwatched time, losses, resets, changes of parameters and SYNC collisions."""
        return self._ask_one("incidents", options)

    def calibrate(self, output: Path | None = None, **options: Option) -> Table:
        """The model's parameters, fitted to the stream. `output` gets them as a file."""
        return self._ask_one("calibrate", dict(options, output=output))

    def summary(self, *, by: str | Sequence[str] | None = None, **options: Option) -> Table:
        """Statistics of spans, by any of their keys."""
        return self._ask_one("summary", dict(options, by=by))

    def top(self, k: int | None = None, **options: Option) -> Table:
        """The `k` most expensive names."""
        return self._ask_one("top", dict(options, top=k))

    def steps(self, *, by: str | None = None, **options: Option) -> Table:
        """Time and throughput by "step" or "epoch"."""
        return self._ask_one("steps", dict(options, by=by))

    def spans(self, **options: Option) -> Table:
        """Each span."""
        return self._ask_one("spans", options)

    def compare(self, *streams: str, fail_above: str | None = None, **options: Option) -> Table:
        """Compares these streams, or else all of this trace's, with the first.

        Raises `Regression` if one is slower by more than `fail_above`, such as "2%", and by at
        least `min_change`, such as "10us". Raises `Error` if a group of the first is absent from
        another, unless `allow_unjudged`. `split` compares one stream before and after a moment.
        """
        options = dict(options, fail_above=fail_above)
        return self._ask("compare", self._about(streams or self._streams, options))

    def cluster(self, *streams: str, **options: Option) -> Table:
        """These streams, or else all of this trace's, as the boards of one machine."""
        return self._ask("cluster", self._about(streams or self._streams, options))

    def sql(self, statement: str, **options: Option) -> Table:
        """Runs a read-only SQL statement on the tables of a SQLite export."""
        return self._ask("sql", self._about(self._streams, options), statement)

    def export(self, output: Path, *, to: str | None = None, **options: Option) -> str:
        """Writes a timeline, a database or another format. Returns its warnings, as text."""
        options = self._about(self._streams, dict(options, output=output, to=to))
        words = self._words("export", options)
        return programs.message_of(programs.run("hputrace-query", words).stderr)

    def report(self, output: Path, **options: Option) -> Table:
        """Writes a folder of exports, with a page to look at. The table lists the files."""
        return self._ask("report", self._about(self._streams, dict(options, output=output)))

    def name(self, *operands: str, programs: Path | None = None, **options: Option) -> Table:
        """Names IOps: `name(fingerprint, text)`, or after a folder's `programs`. Bare, it lists."""
        return self._ask("name", dict(options, programs=programs), *operands)

    def prune(self, stream: str) -> Table:
        """Drops a stream's raw events, and keeps its statistics."""
        return self._ask("prune", {"stream": stream})

    def delete(self, stream: str) -> Table:
        """Removes a stream."""
        return self._ask("delete", {"stream": stream})

    def watch(self, *, count: int | None = None, **options: Option) -> Iterator[dict[str, Any]]:
        """Yields the streams' rates every `interval` (a second), `count` times or for ever."""
        words = self._words("watch", self._about(self._streams, dict(options, count=count)))
        with programs.output_of("hputrace-query", [*words, "--format=json"]) as output:
            yield from map(json.loads, output)

    def chunks(
        self, query: str, *operands: str, size: int = 1_000_000, **options: Option
    ) -> Iterator[Table]:
        """Yields the answer to a query, such as "instructions", in tables of `size` rows.

        There is always one. The last may be shorter, and has the totals, warnings and sections.
        """
        if size < 1:
            raise UsageError("size must be at least 1")
        return self._tables(query, self._about(self._streams, options), operands, size)

    @staticmethod
    def _about(streams: Sequence[str], options: dict[str, Option]) -> dict[str, Option]:
        return {**options, "stream": options.get("stream") or list(streams) or None}

    def _words(self, command: str, options: dict[str, Option]) -> list[str]:
        if self._closed:
            raise Error("this trace has been closed")
        return [command, *programs.flags({"socket": self._socket, **options})]

    def _tables(
        self, command: str, options: dict[str, Option], operands: Sequence[str], size: int | None
    ) -> Iterator[Table]:
        words = [*self._words(command, dict(options, format="arrays")), "--", *operands]
        return programs.tables("hputrace-query", words, size)

    def _ask(self, command: str, options: dict[str, Option], *operands: str) -> Table:
        [table] = self._tables(command, options, operands, None)
        return table

    def _about_one(self, command: str, options: dict[str, Option]) -> dict[str, Option]:
        if len(self._streams) > 1 and not options.get("stream"):
            raise UsageError(f"{command} needs stream=, one of {self._streams}")
        return self._about(self._streams, options)

    def _ask_one(self, command: str, options: dict[str, Option]) -> Table:
        return self._ask(command, self._about_one(command, options))

    def _tune_words(self, command: str, options: dict[str, Option]) -> list[str]:
        stream = self._about_one(command, options)["stream"] or self.inflight().stream
        return self._words(command, dict(options, stream=stream))


def connect(stream: str | Sequence[str] | None = None, socket: Path | None = None) -> Trace:
    """A daemon's stream, or several; by default the one last written at the time of each query.

    Raises `Error` if there is no daemon.
    """
    trace = Trace([stream] if isinstance(stream, str) else stream or [], socket)
    trace.status()
    return trace


def _stream_names(paths: Sequence[Path]) -> list[str]:
    names: list[str] = []
    for path in paths:
        base = os.path.basename(os.path.abspath(path))
        name = "".join(c if c.isprintable() else "_" for c in base)
        name = name.encode()[-100:].decode(errors="ignore") or "trace"
        names.append(f"{name} #{len(names) + 1}" if name in names else name)
    return names


def open(path: Path, *more: Path, **options: Option) -> Trace:
    """Reads traces or profiles, as files or folders, once for all the queries that follow.

    It needs no running daemon. Each becomes a stream with its file's name. The options are
    hputrace-feed's, such as `input_format`, `seam`, `sync_format` and `freq_mhz`.
    """
    paths = [path, *more]
    daemon, names = programs.PrivateDaemon(), _stream_names(paths)
    try:
        for each, name in zip(paths, names):
            words = programs.flags(dict(options, socket=daemon.socket, stream=name, quiet=True))
            programs.run("hputrace-feed", [*words, "--", os.fspath(each)])
    except BaseException:
        daemon.stop()
        raise
    return Trace(names, daemon.socket, daemon)
