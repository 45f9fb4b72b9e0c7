"""Packs the package for pip. It downloads no build tool, since a board's host is often offline."""

from __future__ import annotations

import base64
import hashlib
import io
import pathlib
import tarfile
import zipfile

import hputrace

_NAME = f"hputrace-{hputrace.__version__}"
_METADATA = f"""\
Metadata-Version: 2.1
Name: hputrace
Version: {hputrace.__version__}
Summary: Query hputrace about HPU traces and span profiles, and time a program for it
Requires-Python: >=3.9
Provides-Extra: timing
Requires-Dist: msgpack; extra == "timing"
Provides-Extra: pandas
Requires-Dist: pandas; extra == "pandas"
Provides-Extra: polars
Requires-Dist: polars>=1; extra == "polars"
Requires-Dist: numpy; extra == "polars"
Provides-Extra: arrow
Requires-Dist: pyarrow; extra == "arrow"
Requires-Dist: numpy; extra == "arrow"
""".encode()
_WHEEL = b"Wheel-Version: 1.0\nGenerator: hputrace\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _files(*patterns: str) -> dict[str, bytes]:
    paths = (path for pattern in patterns for path in sorted(pathlib.Path().glob(pattern)))
    return {str(path): path.read_bytes() for path in paths}


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def _write_wheel(directory: str, files: dict[str, bytes]) -> str:
    name, info = f"{_NAME}-py3-none-any.whl", f"{_NAME}.dist-info"
    files = {**files, f"{info}/METADATA": _METADATA, f"{info}/WHEEL": _WHEEL}
    with zipfile.ZipFile(pathlib.Path(directory, name), "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
        records = "".join(_record(*file) for file in files.items())
        wheel.writestr(f"{info}/RECORD", f"{records}{info}/RECORD,,\n")
    return name


def build_wheel(directory: str, *_: object, **__: object) -> str:
    return _write_wheel(directory, _files("hputrace/*.py", "hputrace/py.typed"))


def build_editable(directory: str, *_: object, **__: object) -> str:
    return _write_wheel(directory, {"hputrace.pth": bytes(pathlib.Path.cwd())})


def build_sdist(directory: str, *_: object, **__: object) -> str:
    files = _files("hputrace/*.py", "hputrace/py.typed", "packing.py", "pyproject.toml")
    with tarfile.open(pathlib.Path(directory, f"{_NAME}.tar.gz"), "w:gz") as archive:
        for path, content in {**files, "PKG-INFO": _METADATA}.items():
            entry = tarfile.TarInfo(f"{_NAME}/{path}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return f"{_NAME}.tar.gz"
