"""A tracer's side of the protocol: numbered messages, and the thread that delivers them."""

from __future__ import annotations

import collections
import functools
import itertools
import os
import select
import socket
import struct
import threading
import time
from typing import Any

_LENGTH = struct.Struct("<I")
_MESSAGE_BYTES = 128 << 10
_TICK = 0.05
_HEARTBEAT = 0.2


@functools.cache
def _msgpack() -> Any:
    """Only timing needs it, so the package is installed and imported without it."""
    try:
        import msgpack  # type: ignore
    except ImportError as error:
        raise ImportError("hputrace.Tracer needs msgpack: pip install msgpack") from error
    return msgpack


def frame(kind: str, **keys: object) -> bytes:
    body: bytes = _msgpack().packb(dict(keys, type=kind), unicode_errors="replace")
    return _LENGTH.pack(len(body)) + body


def _default_socket() -> str:
    users = os.path.join(os.environ.get("XDG_RUNTIME_DIR") or "/nonexistent", "hputrace.sock")
    return os.environ.get("HPUTRACE_SOCKET") or (
        users if os.path.exists(users) else "/run/hputrace/hputrace.sock"
    )


class Outbox:
    """Numbered messages, kept until the daemon settles them. The tracer's lock guards it."""

    def __init__(self, limit_bytes: int) -> None:
        self.kept: collections.deque[tuple[int, bytes]] = collections.deque()
        self.newest = 0
        self.settled = 0
        self.names: list[bytes] = []  # For a daemon that has forgotten them.
        self._records = bytearray()
        self._room = limit_bytes
        self._dropped = 0

    def _number(self, kind: str, **keys: object) -> None:
        self.newest += 1
        message = frame(kind, seq=self.newest, **keys)
        self.kept.append((self.newest, message))
        self._room -= len(message)

    def cut(self) -> None:
        """Makes a message of the records so far."""
        if self._records:
            records, self._records = self._records, bytearray()
            self._number("records", data=records)

    def report_drops(self) -> None:
        if self._dropped:
            self.cut()
            self._number("loss", count=self._dropped)
            self._dropped = 0

    def add_record(self, record: bytes) -> None:
        if len(self._records) >= self._room:
            self._dropped += 1
            return
        self.report_drops()
        self._records += record
        if len(self._records) >= _MESSAGE_BYTES:
            self.cut()

    def add_mark(self, kind: str, **keys: object) -> None:
        self.cut()
        self._number(kind, **keys)

    def is_full(self) -> bool:
        return self._room <= 0

    def settle(self, sequence: int) -> None:
        self.settled = max(self.settled, sequence)
        while self.kept and self.kept[0][0] <= sequence:
            self._room += len(self.kept.popleft()[1])


class Link(threading.Thread):
    """The connection: opening, sending, acknowledgements and reconnection."""

    def __init__(self, stream: str, path: str, outbox: Outbox, lock: threading.Condition):
        super().__init__(name="hputrace", daemon=True)
        _msgpack()  # So that its lack is raised here, and not in the thread.
        self.error: str | None = None
        self.failures = 0  # Connections that could not be made, or broke.
        self.ever_open = self.refused = self.stopping = self.not_on_disk = False
        self.wanted = 0  # Someone waits for this message to be settled.
        self._stream, self._path, self._outbox, self._lock = stream, path, outbox, lock
        self._writer = int.from_bytes(os.urandom(8), "little") | 1
        self._output = bytearray()
        self._queued: int | None = None  # The newest message in `_output`, once it is open.
        self._asked = 0
        # Records that the daemon could not store, by its count; and that count at its last ack.
        self._unrecorded = self._unrecorded_at_ack = 0

    def run(self) -> None:
        while not self.stopping and not self.refused:
            try:
                with socket.socket(socket.AF_UNIX) as peer:
                    self._talk(peer)
            except (OSError, ValueError) as error:
                with self._lock:
                    self.error = f"{self._path or _default_socket()}: {error}"
                    self.failures += 1
                    self._lock.notify_all()
                time.sleep(_TICK)

    def _talk(self, peer: socket.socket) -> None:
        peer.setblocking(False)
        peer.connect(self._path or _default_socket())
        self._queued, self._asked = None, 0
        self._output = bytearray(frame("hello", protocol=1))
        self._output += frame("open", stream=self._stream, record="span", writer=self._writer)
        received, spoke, poller = bytearray(), time.monotonic(), select.poll()
        while not self.stopping:
            if not self._output:
                self._refill(time.monotonic() - spoke >= _HEARTBEAT)
            poller.register(peer, select.POLLIN | (select.POLLOUT if self._output else 0))
            for _, events in poller.poll(_TICK * 1000):
                if events == select.POLLOUT:
                    del self._output[:peer.send(self._output, socket.MSG_NOSIGNAL)]
                    spoke = time.monotonic()
                else:
                    self._receive(peer, received)
        peer.shutdown(socket.SHUT_RDWR)  # A forked child may hold it too.

    def _refill(self, heartbeat_is_due: bool) -> None:
        if self._queued is None:
            return
        with self._lock:
            outbox = self._outbox
            if not outbox.is_full():
                outbox.report_drops()
            outbox.cut()
            unsent = itertools.islice(reversed(outbox.kept), outbox.newest - self._queued)
            self._output += b"".join(message for _, message in reversed(list(unsent)))
            self._queued = outbox.newest
            if self.wanted > self._asked:
                self._asked = self.wanted
                self._output += frame("flush")
        if heartbeat_is_due and not self._output:
            self._output += frame("heartbeat")

    def _receive(self, peer: socket.socket, received: bytearray) -> None:
        more = peer.recv(65536)
        if not more:
            raise ConnectionError("the daemon went away")
        received += more
        while len(received) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
            if len(received) < end:
                break
            with self._lock:
                self._handle(_msgpack().unpackb(received[_LENGTH.size:end]))
                self._lock.notify_all()
            del received[:end]

    def _resume(self, known: int, unrecorded: int) -> None:
        """If the daemon has only some of what was settled, the rest must not be joined to it."""
        gone = self._unrecorded - self._unrecorded_at_ack
        if unrecorded < self._unrecorded:  # The daemon's count has started again.
            self._unrecorded = self._unrecorded_at_ack = 0
        if known < self._outbox.settled:
            if gone or known:
                self._output += frame("loss", count=gone)
            self._output += b"".join(self._outbox.names)
        self._queued = self._outbox.settled
        self.ever_open = True

    def _handle(self, message: dict[str, Any]) -> None:
        kind = message["type"]
        if kind == "error":
            self.refused = message["code"] != "busy"
            raise ConnectionError(message["message"])
        if kind == "opened":
            self._resume(message["seq"], message.get("unrecorded") or 0)
        elif kind in ("ack", "unrecorded"):
            self._outbox.settle(message["seq"])
            self._unrecorded = message.get("unrecorded") or 0
            if kind == "ack":
                self._unrecorded_at_ack = self._unrecorded
            if kind == "unrecorded" or self._unrecorded:
                self.not_on_disk = True
                self.error = f"not all of it is on disk: {message.get('message')}"
