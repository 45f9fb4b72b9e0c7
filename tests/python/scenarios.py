"""Programs that tests/e2e/timing.c runs, each by its name."""

import asyncio
import functools
import itertools
import os
import pathlib
import signal
import socket
import sys
import threading
import time

import msgpack

import hputrace
from hputrace.link import frame

MS = 1_000_000
PATIENCE = 60


def paper():
    now = 1_750_000_000_000_000_001
    trace = hputrace.Tracer("s", clock=lambda: now)
    with trace.run():
        for epoch in range(1, 5):
            with trace.epoch():
                for _ in range(10):
                    with trace.batch(samples=32):
                        with trace.span("forward", "Model", "cpu"):
                            trace.begin("layer", at=now + 10 * MS)
                            trace.end(at=now + 40 * MS)
                            now += 50 * MS
                        now += 150 * MS
                now += epoch * 100 * MS
        trace.epoch_begin()
        trace.batch_begin()
        now += 1000 * MS
    assert trace.close(PATIENCE), trace.error


def mixed():
    trace = hputrace.Tracer("s")

    @trace.span("work")
    def work(number):
        return number + 1

    @trace.span("task")
    async def task():
        await asyncio.sleep(0.001)
        return 7

    async def both():
        assert await asyncio.gather(task(), task()) == [7, 7]

    threads = [threading.Thread(target=lambda: list(map(work, range(1000)))) for _ in range(3)]
    for thread in threads:
        thread.start()
    if os.fork() == 0:
        os._exit(work(0) != 1 or trace.close())
    assert os.wait()[1] == 0
    for thread in threads:
        thread.join()
    asyncio.run(both())
    with trace.batch() as batch:
        batch.samples = 5
    try:
        with trace.batch(9), trace.span("failing"):
            raise KeyError
    except KeyError:
        assert trace.flush(PATIENCE), trace.error
    else:
        sys.exit("the exception was swallowed")


def idioms():
    with hputrace.Tracer("s", pathlib.Path(os.environ["HPUTRACE_SOCKET"])) as trace:
        with trace.batch(samples=None):
            assert trace.timed(functools.partial(max, 1))(2) == 2
        assert trace.flush(PATIENCE), trace.error


def endless():
    told = []
    signal.signal(signal.SIGUSR1, lambda *_: told.append(True))
    trace, count = hputrace.Tracer("s"), 0
    while True:
        last, count = bool(told), count + 1
        trace.begin("tick", at=0)
        trace.end(at=count)
        if last:
            break
        time.sleep(0.001)
    assert trace.close(PATIENCE), trace.error
    print(count)


def flood():
    trace = hputrace.Tracer("s", buffer_bytes=4096)
    for _ in range(20_000):
        with trace.span("tick"):
            pass
    assert trace.close(PATIENCE), trace.error


def messages_of(peer):
    with peer.makefile("rb") as file:
        while prefix := file.read(4):
            yield msgpack.unpackb(file.read(int.from_bytes(prefix, "little")))


def resuming():
    """Plays a daemon that settles a name and a span, and comes back with less than that."""
    for settlement, unrecorded, known, expected in [
        ("ack", 0, 0, []), ("ack", 0, 1, [0]), ("unrecorded", 1, 0, [1])
    ]:
        path = f"{os.environ['HPUTRACE_SOCKET']}.{settlement}{known}"
        with socket.create_server(path, family=socket.AF_UNIX) as server:
            trace = hputrace.Tracer("s", path)
            with trace.span("tick"):
                pass
            with server.accept()[0] as peer:
                peer.sendall(frame("opened", seq=0))
                seq = next(m["seq"] for m in messages_of(peer) if m["type"] == "records")
                peer.sendall(frame(settlement, seq=seq, unrecorded=unrecorded))
                trace.flush(PATIENCE)
            with server.accept()[0] as peer:
                peer.sendall(frame("opened", seq=known))
                before_names = itertools.takewhile(lambda m: m["type"] != "name", messages_of(peer))
                assert [m["count"] for m in before_names if m["type"] == "loss"] == expected
            trace.close(0)


globals()[sys.argv[1]]()
