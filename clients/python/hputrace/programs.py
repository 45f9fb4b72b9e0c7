"""Runs hputrace's programs. They do all the work, so Python gets the command line's answers."""

from __future__ import annotations

import contextlib
import datetime
import os
import pathlib
import shutil
import subprocess
import tempfile
import weakref
from typing import IO, Any, Iterator, Mapping, Sequence, Union

from . import arrays
from .arrays import Chunk
from .errors import Error, Mismatch, Regression, UsageError
from .table import Table

Path = Union[str, "os.PathLike[str]"]
#: A time of day, an age, or text such as "yesterday 03:00" and "@1200" (cycles).
Moment = Union[str, datetime.datetime, datetime.timedelta]
Option = Union[None, bool, int, float, Path, Moment, Sequence[object], Mapping[str, object]]

_USAGE, _DIFFERS = 2, 3
#: Other options repeat for a list.
_TAKE_COMMAS = ("by", "to", "columns", "in", "scalar", "fuse", "boards")
_SOCKET_PARENT_LIMIT = 64  # A socket's path has about a hundred bytes.


class _Differs(Error):
    """The exit status of a gate or a check that has failed, after a whole answer."""


def find(name: str) -> str:
    """On PATH, or else in the installation or the source tree that holds this package."""
    above = pathlib.Path(__file__).resolve().parents
    near = [str(parent / "build/bin") for parent in list(above)[3:4] if above[2].name == "clients"]
    near += [str(parent.parent / "bin") for parent in above if parent.name == "lib"]
    found = shutil.which(name) or shutil.which(name, path=os.pathsep.join(near))
    if not found:
        raise Error(f"{name} is not on PATH: install hputrace, or add its build/bin to PATH")
    return found


def _spell(value: object) -> str:
    if isinstance(value, (list, tuple, range)):
        return ",".join(map(_spell, value))
    if isinstance(value, datetime.datetime):
        return value.astimezone().isoformat()
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(microseconds=1)}us"
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def flags(options: Mapping[str, Option]) -> list[str]:
    """`batch_size=True` is --batch-size, a list repeats its option, and a dict gives KEY=VALUE."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, Mapping):
            words += [f"{flag}={key}={_spell(item)}" for key, item in value.items()]
        elif isinstance(value, (list, tuple, range)):
            if not value:
                raise UsageError(f"{name} is empty; leave it out to choose everything")
            items = [value] if name in _TAKE_COMMAS else value
            words += [f"{flag}={_spell(item)}" for item in items]
        elif value is not None and value is not False:
            words.append(f"{flag}={_spell(value)}")
    return words


def message_of(errors: bytes) -> str:
    lines = errors.decode(errors="replace").splitlines()
    return "\n".join(line.split(": ", 1)[-1] for line in lines if not line.startswith("Try '"))


def _failure(status: int, errors: bytes) -> Error:
    message = message_of(errors) or f"hputrace ended with status {status}"
    return UsageError(message) if status == _USAGE else Error(message)


def run(name: str, words: Sequence[str]) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run([find(name), *words], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != 0:
        raise _failure(done.returncode, done.stderr)
    return done


@contextlib.contextmanager
def output_of(name: str, words: Sequence[str]) -> Iterator[IO[bytes]]:
    """A program's output as it comes. Raises its failure afterwards; an exception ends it."""
    with tempfile.TemporaryFile() as errors, subprocess.Popen(
        [find(name), *words], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
    ) as process:
        assert process.stdout
        try:
            with contextlib.suppress(EOFError):  # Its status will say why.
                yield process.stdout
            process.wait()
        finally:
            process.kill()
        errors.seek(0)
        if process.returncode == _DIFFERS:
            raise _Differs(message_of(errors.read()))
        if process.returncode != 0:
            raise _failure(process.returncode, errors.read())


def tables(name: str, words: Sequence[str], size: int | None = None) -> Iterator[Table]:
    """The answer, in tables of `size` rows if that is given. Only the last has more than rows."""
    answer: dict[str, Any] = {}
    held: list[Chunk] = []
    count = 0
    try:
        with output_of(name, words) as output:
            for record in arrays.read(output):
                if not isinstance(record, Chunk):
                    answer = record
                    continue
                while size and record.table == 0 and count + record.count > size:
                    if count < size:
                        held.append(record.part(0, size - count))
                        record = record.part(size - count, record.count)
                    yield Table(answer, held)
                    held, count = [], 0
                held.append(record)
                count += record.count
    except _Differs as verdict:
        table = Table(answer, held)
        if name == "hputrace-tune":
            raise Mismatch(f"the programs differ:\n{table}", table) from None
        raise Regression(str(verdict) or "the gate has failed", table) from None
    yield Table(answer, held)


def _stop(process: subprocess.Popen[bytes], directory: str, owner: int) -> None:
    if os.getpid() != owner:
        return
    process.terminate()  # A forked child may hold its standard input open.
    process.communicate()
    shutil.rmtree(directory, ignore_errors=True)


class PrivateDaemon:
    """A daemon that holds files for one `Trace`. It ends when its standard input closes, so even a
    Python that is killed leaves nothing behind."""

    def __init__(self) -> None:
        program, parent = find("hputraced"), tempfile.gettempdir()
        directory = tempfile.mkdtemp(
            prefix="hputrace-", dir=parent if len(parent) <= _SOCKET_PARENT_LIMIT else "/tmp"
        )
        self.socket = os.path.join(directory, "socket")
        # In a session of its own, it outlasts the Ctrl-C that interrupts a notebook's cell.
        process = subprocess.Popen(
            [program, "--private", "--socket", self.socket, "--data-dir", directory],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True,
        )
        self.stop = weakref.finalize(self, _stop, process, directory, os.getpid())
        if not (process.stdout and process.stdout.readline()):
            self.stop()
            raise Error("the daemon that reads files did not start")
