"""Sends the times of a program's own work to hputraced.

    import hputrace

    with hputrace.Tracer("train") as trace, trace.run():
        for _ in range(10):
            with trace.epoch():
                for inputs in batches:
                    with trace.batch(samples=len(inputs)), trace.span("forward"):
                        model(inputs)

Timing never waits for the daemon and never raises on its account. A thread of the module's own
does the talking, and keeps what is not yet acknowledged in a bounded buffer, so that a restart of
the daemon leaves no gap and no repeat.
"""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import functools
import inspect
import itertools
import os
import struct
import threading
import time
import weakref
from typing import Any, Callable, Iterator, TypeVar, cast

from .link import Link, Outbox, frame

_Function = TypeVar("_Function", bound=Callable[..., Any])

_RECORD = struct.Struct("<qQQQIIIIIIIHBB")
_WORK, _RUN, _EPOCH, _STEP = 0, 2, 3, 4
_HAS_START = 1
_NONE = 2**32 - 1

_NAME_LIMIT = 60_000
_NAME_BYTES = 3 << 20
_RESERVE = 1.0625  # Past those, room is left for types, categories and tracks.
_POOLED = 2**20 - 1  # Never defined, so the daemon pools the spans that have it.


class _Opening:
    """A span that has begun."""

    __slots__ = ("start", "ids", "step", "epoch", "parent", "depth", "children", "is_open")

    def __init__(self, ids: tuple[int, int, int, int], step: int, epoch: int) -> None:
        self.ids, self.step, self.epoch = ids, step, epoch  # Name, type, category and track.
        self.parent: _Opening | None = None
        self.start = self.depth = self.children = 0
        self.is_open = True


class Batch:
    """What `with tracer.batch()` gives. Set `samples` on it if the count is known only later."""

    def __init__(self, samples: int) -> None:
        self.samples = samples


class Span:
    """What `Tracer.span` gives: a context manager, and a decorator of any function."""

    def __init__(self, tracer: Tracer, name: str, type: str | None, category: str | None) -> None:
        self._tracer, self._texts = tracer, (name, type, category)

    def __enter__(self) -> None:
        self._tracer.begin(*self._texts)

    def __exit__(self, *exception: object) -> None:
        self._tracer.end()

    def __call__(self, function: _Function) -> _Function:
        async def awaited(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return await function(*arguments, **keywords)

        def called(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        wrapper: Callable[..., Any] = awaited if inspect.iscoroutinefunction(function) else called
        return cast(_Function, functools.wraps(function)(wrapper))


class Tracer:
    """The writer of one stream of spans. Any thread or asyncio task may use it.

    Times are nanoseconds since the Unix epoch. `clock` supplies them all, and `at` a single one.
    """

    def __init__(
        self,
        stream: str,
        socket: str | os.PathLike[str] | None = None,
        *,
        clock: Callable[[], int] | None = None,
        buffer_bytes: int = 16 << 20,
        rank: int | None = None,
    ) -> None:
        self._site = {} if rank is None else {"rank": int(rank)}
        offset = time.time_ns() - time.monotonic_ns()
        self.now = clock or (lambda: offset + time.monotonic_ns())
        self._lock = threading.Condition()
        self._outbox = Outbox(buffer_bytes)
        self._ids: dict[str, int] = {}
        self._name_bytes = self._open_count = self._unbalanced = 0
        self._span = contextvars.ContextVar["_Opening | None"]("span", default=None)
        self._batch = contextvars.ContextVar["_Opening | None"]("batch", default=None)
        self._run: _Opening | None = None
        self._epoch: _Opening | None = None
        self._epochs, self._steps = itertools.count(1), itertools.count(1)
        self._active = True
        self._link = Link(stream, os.fspath(socket or ""), self._outbox, self._lock)
        self._link.start()
        _tracers.add(self)
        atexit.register(self.close)

    def __enter__(self) -> Tracer:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def error(self) -> str | None:
        """Why `flush` or `close` returned False."""
        return self._link.error

    def span(self, name: str, type: str | None = None, category: str | None = None) -> Span:
        """Times a `with` block, or as a decorator each call of a function."""
        return Span(self, name, type, category)

    def timed(self, function: _Function) -> _Function:
        """A decorator that names the span after the function."""
        return self.span(getattr(function, "__qualname__", type(function).__qualname__))(function)

    @contextlib.contextmanager
    def run(self) -> Iterator[None]:
        """Times a training run. An exception leaves it unfinished, as it does the next two."""
        self.run_begin()
        yield
        self.run_end()

    @contextlib.contextmanager
    def epoch(self) -> Iterator[None]:
        self.epoch_begin()
        yield
        self.epoch_end()

    @contextlib.contextmanager
    def batch(self, samples: int = 0) -> Iterator[Batch]:
        batch = Batch(samples)
        self.batch_begin()
        try:
            yield batch
            self.batch_end(batch.samples)
        finally:
            self._batch.set(None)

    def begin(
        self, name: str, type: str | None = None, category: str | None = None, at: int | None = None
    ) -> None:
        if not self._active:
            return
        batch = self._batch.get()
        step = batch.step if batch and batch.is_open else _NONE
        span = self._open(name, type, category, threading.current_thread().name, step)
        span.parent = self._span.get()
        if span.parent and span.parent.ids[3] == span.ids[3]:
            span.depth = min(span.parent.depth + 1, 0xFFFF)
        self._span.set(span)
        span.start = self.now() if at is None else at

    def end(self, at: int | None = None) -> None:
        """Closes the latest begin of this thread or task."""
        span = self._span.get()
        duration = self._close(span, _WORK, at)
        if span:
            self._span.set(span.parent)
            if span.parent and span.depth:
                span.parent.children += duration

    def run_begin(self, at: int | None = None) -> None:
        if not self._active:
            return
        with self._lock:
            if not self._outbox.is_full():
                self._outbox.add_mark("break")
        self._epochs, self._steps, self._epoch = itertools.count(1), itertools.count(1), None
        self._run = self._open("run", None, None, "training", _NONE)
        self._run.start = self.now() if at is None else at

    def run_end(self, at: int | None = None) -> None:
        run, self._run, self._epoch = self._run, None, None
        self._close(run, _RUN, at)

    def epoch_begin(self, at: int | None = None) -> None:
        if not self._active:
            return
        epoch = self._open("epoch", None, None, "training", _NONE)
        epoch.epoch, epoch.depth = next(self._epochs), 1 if self._run else 0
        epoch.start = self.now() if at is None else at
        self._epoch = epoch

    def epoch_end(self, at: int | None = None) -> None:
        epoch, self._epoch, run = self._epoch, None, self._run
        duration = self._close(epoch, _EPOCH, at)
        if run:
            run.children += duration

    def batch_begin(self, at: int | None = None) -> None:
        if not self._active:
            return
        track = f"batches of {threading.current_thread().name}"
        batch = self._open("batch", None, None, track, next(self._steps) % _NONE)
        self._batch.set(batch)
        batch.start = self.now() if at is None else at

    def batch_end(self, samples: int | None = 0, at: int | None = None) -> None:
        self._close(self._batch.get(), _STEP, at, max(int(samples or 0), 0))

    def flush(self, timeout: float = 2.0) -> bool:
        """Waits until the daemon has everything so far on disk, and returns whether it has."""
        return self._active and self._settle(timeout)

    def close(self, timeout: float = 2.0) -> bool:
        """Ends the stream, then does as `flush`. It is called at exit if need be."""
        if not self._active:
            return False
        atexit.unregister(self.close)
        with self._lock:
            self._active = False
            self._outbox.report_drops()
            if count := self._unbalanced + self._open_count:
                text = "some begins had no end, or ends no begin; they are not counted"
                self._outbox.add_mark("note", code="unbalanced", text=text, count=count)
            self._outbox.add_mark("end")
        settled = self._settle(timeout)
        self._link.stopping = True
        self._link.join(timeout)
        return settled

    def _settle(self, timeout: float) -> bool:
        link, outbox = self._link, self._outbox
        with self._lock:
            outbox.report_drops()
            outbox.cut()
            newest = link.wanted = outbox.newest
            failures = link.failures

            def is_over() -> bool:
                # A daemon that has never been there gets one more try, and no patience.
                absent = link.failures > failures and not link.ever_open
                return outbox.settled >= newest or link.refused or absent

            if not self._lock.wait_for(is_over, timeout) and link.failures == failures:
                link.error = "the daemon does not answer"
            return outbox.settled >= newest and not link.not_on_disk

    def _id(self, text: str | None, room: float) -> int:
        if text is None:
            return 0
        number = self._ids.get(text)
        if number is None:
            if len(self._ids) >= _NAME_LIMIT * room or self._name_bytes >= _NAME_BYTES * room:
                return _POOLED
            number = self._ids[text] = len(self._ids) + 1
            cut = str(text)[:4095]
            self._outbox.add_mark("name", id=number, text=cut, **self._site)
            self._outbox.names.append(frame("name", id=number, text=cut, **self._site))
            self._name_bytes += len(str(text))
        return number

    def _open(
        self, name: str, type: str | None, category: str | None, track: str, step: int
    ) -> _Opening:
        with self._lock:
            ids = (
                self._id(name, 1),
                self._id(type, _RESERVE),
                self._id(category, _RESERVE),
                self._id(track, _RESERVE),
            )
            self._open_count += 1
        epoch = self._epoch
        return _Opening(ids, step, epoch.epoch if epoch else _NONE)

    def _close(self, span: _Opening | None, role: int, at: int | None, items: int = 0) -> int:
        """Returns its duration."""
        if not self._active:
            return 0
        end = self.now() if at is None else at
        with self._lock:
            if not span or not span.is_open:
                self._unbalanced += 1
                return 0
            span.is_open = False
            self._open_count -= 1
            start, duration = int(span.start), max(int(end - span.start), 0)
            own = max(duration - span.children, 0)
            times = (start, duration, own, items)
            place = (span.step, span.epoch, span.depth)
            self._outbox.add_record(_RECORD.pack(*times, *span.ids, 0, *place, role, _HAS_START))
        return duration


_tracers: weakref.WeakSet[Tracer] = weakref.WeakSet()


def _disown() -> None:
    """A forked child has no link thread, and its copy of a lock may be held for good."""
    for tracer in _tracers:
        tracer._active = False


os.register_at_fork(after_in_child=_disown)
