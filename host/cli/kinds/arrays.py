"""What the commands on bit patterns and on vectors share: masks, outputs, and the report of statuses."""

import argparse
import csv
import logging
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.cli.options import TEXT_OPTIONS, get_provided_options
from cuemem.cli.output import (
    check_not_input,
    check_output,
    open_binary_output,
    open_text_output,
    select_format,
)
from cuemem.errors import InputError
from cuemem.files.arrays import TEXT_SUFFIXES, Array, ArrayFile, is_text_path, reshape_rows, write_text
from cuemem.files.bits import encode_bits, read_bit_file
from cuemem.files.images import format_names, list_image_suffixes, write_image
from cuemem.reference.records import STATUS_NAMES
from cuemem.storage.atomic import is_stream

log = logging.getLogger("cuemem")

_DIRECTORY = ""


def get_text_options(arguments: argparse.Namespace, paths: list[Path]) -> dict[str, Any]:
    """Return the provided options of the text reader, which ``paths`` must need."""
    options = get_provided_options(arguments, *TEXT_OPTIONS, "sheet")
    if options and not is_text_path(paths[0]):
        raise InputError(
            f"--{min(options).replace('_', '-')} does not apply to {paths[0]}, which is not text"
        )
    return options


def read_known(path: Path | None, cues: ArrayFile, shape: tuple[int, ...]) -> NDArray[np.bool_] | None:
    """Return which elements of ``cues`` the mask at ``path`` and their own file leave known.

    ``shape`` is (count, ...) of the cues. A mask of pixels applies to every channel.
    """
    known = None if cues.known is None else cues.known.reshape(shape)
    if path is None:
        return known
    array = read_bit_file([path], is_stored=False).get_whole_array()
    if not np.isfinite(array).all():
        raise InputError(f"{path} has a value that is not finite: a mask is 0 where the cues are unknown")
    for item_shape in (shape[1:], (*shape[1:3], 1)) if len(shape) == 4 else (shape[1:],):
        mask = reshape_rows(array != 0, item_shape)
        if mask is not None and len(mask) in (1, shape[0]):
            return np.broadcast_to(mask, shape) if known is None else known & mask
    raise InputError(
        f"{path} has the shape {array.shape}, but a mask needs {shape[1:]}, or {shape} for each cue"
    )


def prepare_output(
    arguments: argparse.Namespace,
    cues: ArrayFile,
    shape: tuple[int, ...],
    dtype: "np.dtype[Any]",
    encoding: str = "binary",
) -> Callable[[Array], None]:
    """Check that answers of ``shape`` (count, ...) can be written, and return the function that does so.

    Answers of type bool are bits, which an array file holds in ``encoding``.
    """
    path: Path | None = arguments.output
    if arguments.report is not None:
        check_not_input(arguments.report, argparse.Namespace(**{**vars(arguments), "report": None}))
        check_output(arguments.report)
        select_format(arguments.report, (".csv",), ".csv")
        if path is not None and path.resolve() == arguments.report.resolve():
            raise InputError(f"{path} cannot hold both the answers and the report")
    image_suffixes = list_image_suffixes(shape[1:], dtype)
    suffix = _DIRECTORY
    if path is None or str(path) == "-" or (is_stream(path) and not path.suffix):
        suffix = ".txt"
    elif not path.is_dir():
        if len(image_suffixes) and shape[0] > 1 and path.suffix.lower() in image_suffixes:
            raise InputError(
                f"{path}: {shape[0]:,} images need a directory, or a .npy, .txt, .csv or .tsv file"
            )
        suffix = select_format(path, (".npy", *TEXT_SUFFIXES, *image_suffixes), _DIRECTORY)
    if suffix != _DIRECTORY:
        return partial(_write_file, path, suffix, shape if cues.images else cues.array.shape, encoding)
    assert path is not None
    if not image_suffixes:
        raise InputError(
            f"{path}: these answers are not images, so they need a .npy, .txt, .csv or .tsv file"
        )
    return partial(_write_directory, _name_images(path, cues, shape[0], image_suffixes[0]))


def report_statuses(arguments: argparse.Namespace, cues: ArrayFile, reading: Any, backend: str) -> None:
    """Log the cues that were not ``unique``, and write ``--report``. ``reading`` is of either memory."""
    statuses = reading.status.tolist()
    names = [file.name.as_posix() for file in cues.images] or list(map(str, range(len(statuses))))
    if arguments.report is not None:
        with open_text_output(arguments.report) as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["cue", "status", "index", "distance"])
            writer.writerows(
                zip(names, statuses, reading.index.tolist(), reading.distance.tolist(), strict=True)
            )
    for status, meaning in (("ambiguous", "the answer is a best guess"), ("none", "nothing stored matches")):
        selected = [name for name, actual in zip(names, statuses, strict=True) if actual == status]
        if selected:
            log.warning(
                "%s: %s (%s): %s%s",
                cues.path,
                status,
                meaning,
                "row " * (not cues.images),
                format_names(selected),
            )
    counts = Counter(statuses)
    log.info("%s (back end %s)", ", ".join(f"{counts[name]:,} {name}" for name in STATUS_NAMES), backend)


def _write_file(
    path: Path | None, suffix: str, array_shape: tuple[int, ...], encoding: str, answers: Array
) -> None:
    is_bits = answers.dtype == np.bool_
    with open_binary_output(path) as file:
        if suffix == ".npy":
            array = encode_bits(answers, encoding) if is_bits else answers
            np.save(file, array.reshape(array_shape) if array.size == np.prod(array_shape) else array)
        elif suffix in TEXT_SUFFIXES:
            is_digits = is_bits and encoding != "bipolar"
            rows = encode_bits(answers, "binary" if is_digits else encoding) if is_bits else answers
            delimiter = {".csv": ",", ".tsv": "\t"}.get(suffix, "" if is_digits else " ")
            write_text(rows.reshape(len(rows), -1), file, delimiter)
        else:
            write_image(answers[0], file, suffix)


def _name_images(directory: Path, cues: ArrayFile, count: int, suffix: str) -> list[Path]:
    """Return a path for each answer, under its cue's name. No image of the user's is replaced."""
    names = [str(file.name) for file in cues.images] or [f"{index:06}" for index in range(count)]
    targets = [directory / (name if name.lower().endswith(suffix) else name + suffix) for name in names]
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is not a directory: choose a new directory for the answers")
    if existing := [target for target in targets if target.exists()]:
        raise InputError(f"{existing[0]} exists: choose a new directory for the answers")
    ((target, repeat_count),) = Counter(targets).most_common(1)
    if repeat_count > 1:
        raise InputError(f"{target} would hold the answers to {repeat_count} cues: rename one of them")
    return targets


def _write_directory(targets: list[Path], answers: Array) -> None:
    for target, image in zip(targets, answers, strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as file:  # a new file needs no atomic replacement, which syncs each to disk
            write_image(image, file, target.suffix.lower())
