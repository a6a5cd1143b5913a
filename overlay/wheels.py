"""The wheels from which a PYNQ board installs cuemem without a network."""

import base64
import hashlib
import io
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import cuemem
import cuemem.hdl
import cuemem.opencl
import cuemem.overlay
from cuemem.errors import BackendError

BOARD_PYTHON = "3.10"  # of PYNQ 3.0.1 and 3.1
# The images have these, with their compiled parts. All other dependencies are pure Python, and suit both
# CPUs.
_PREINSTALLED = frozenset({"jinja2", "numpy", "pillow", "scipy"})
_TIMEOUT_SECONDS = 300


def list_download_arguments() -> list[str]:
    """Return the arguments of pip that download what the images lack, into the directory ``wheels``."""
    requirements = [text for text in distribution("cuemem").requires or () if "extra ==" not in text]
    missing = [text for text in requirements if re.split(r"[^\w.-]", text)[0].lower() not in _PREINSTALLED]
    options = f"download --dest wheels --only-binary :all: --platform any --python-version {BOARD_PYTHON}"
    return [*options.split(), *missing]


def download_dependencies() -> dict[str, bytes]:
    """Return the wheels of the dependencies, by file name. They come from pip's configured index."""
    command = [sys.executable, "-m", "pip", *list_download_arguments(), "--retries", "1", "--no-input"]
    with TemporaryDirectory() as temporary:
        try:
            result = subprocess.run(
                command,
                cwd=temporary,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise BackendError(f"pip download timed out after {_TIMEOUT_SECONDS} s") from error
        if result.returncode:
            raise BackendError(f"pip download failed: {result.stderr.strip()[-300:]}")
        return {path.name: path.read_bytes() for path in sorted(Path(temporary, "wheels").iterdir())}


def build_own_wheel() -> tuple[str, bytes]:
    """Return the name and bytes of a wheel of the running cuemem, however it was installed."""
    installed, stem = distribution("cuemem"), f"cuemem-{cuemem.__version__}"
    metadata = {
        "METADATA": installed.read_text("METADATA") or installed.read_text("PKG-INFO") or "",
        "entry_points.txt": installed.read_text("entry_points.txt") or "",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: cuemem\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files = dict(_iter_package_files())
    files |= {f"{stem}.dist-info/{name}": text.encode() for name, text in metadata.items()}
    record_name = f"{stem}.dist-info/RECORD"
    record = [f"{name},sha256={_encode_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record_name] = "".join([*record, f"{record_name},,\n"]).encode()
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED)  # with no date, so the bytes repeat
    return f"{stem}-py3-none-any.whl", buffer.getvalue()


def _iter_package_files() -> Iterator[tuple[str, bytes]]:
    # In an editable install these packages are separate directories.
    for package in (cuemem, cuemem.hdl, cuemem.opencl, cuemem.overlay):
        root = Path(package.__file__ or "").parent
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                name = Path(*package.__name__.split("."), path.relative_to(root))
                yield name.as_posix(), path.read_bytes()


def _encode_digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
