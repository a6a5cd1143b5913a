"""The directory from which Vivado builds an overlay, and a board installs its driver."""

import logging
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from cuemem.errors import BackendError, InputError
from cuemem.hdl.convert import sources
from cuemem.hdl.integration.summary import describe_size
from cuemem.overlay.design import Design
from cuemem.overlay.wheels import build_own_wheel, download_dependencies, list_download_arguments
from cuemem.storage.atomic import open_atomic
from cuemem.wire.spec import CoreSpec


def generate_bundle(
    spec: CoreSpec, design: Design, field_names: Sequence[str] | None, *, download: bool
) -> dict[str, bytes]:
    """Return the core, its Vivado script, the wheels and a README, by path.

    Without ``download``, or if it fails, the README gives the command that adds the dependencies' wheels.
    """
    texts = sources(spec, name=design.name, field_names=field_names)
    dependencies = {}
    if download:
        try:
            dependencies = download_dependencies()
        except BackendError as error:
            logging.getLogger(__name__).warning("%s\nREADME.md has the command that completes wheels/", error)
    download_command = None if dependencies else shlex.join(["pip", *list_download_arguments()])
    texts["build.tcl"] = design.render_template("build.tcl")
    texts["README.md"] = design.render_template(
        "README.md", size=describe_size(spec), download_command=download_command
    )
    wheels = dict([build_own_wheel(), *dependencies.items()])
    files = {name: text.encode() for name, text in texts.items()}
    return files | {f"wheels/{name}": data for name, data in wheels.items()}


def write_files(directory: Path, files: Mapping[str, bytes], *, force: bool) -> None:
    """Add ``files`` to ``directory``. Without ``force``, write nothing if an existing file would change."""
    changed = [name for name, data in files.items() if not _has_content(directory / name, data)]
    if not force and (conflicts := [name for name in changed if (directory / name).exists()]):
        raise InputError(f"{directory} already has another {', '.join(conflicts)}: give --force to replace")
    for name in changed:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(directory / name) as file:
            file.write(files[name])


def _has_content(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
