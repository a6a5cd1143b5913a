"""Images, embeddings and other numeric arrays on the command line."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

import numpy as np

from cuemem.cli.kinds.arrays import get_text_options, prepare_output, read_known, report_statuses
from cuemem.cli.options import get_provided_options
from cuemem.errors import InputError
from cuemem.files.arrays import Array, ArrayFile, read_array_file, reshape_rows
from cuemem.files.images import convert_channels, count_channels
from cuemem.vectors.memory import VectorMemory

# Multiplications that an exhaustive search makes in the time that it takes to start OpenCL.
_MAX_EXHAUSTIVE_PRODUCTS = 5e10
_MAX_EXHAUSTIVE_CUES = 500  # and the cues that it answers in the time that it takes to compute the codes


def build(arguments: argparse.Namespace) -> VectorMemory:
    file = _read_file(arguments, arguments.files)
    array = file.get_whole_array()
    with _name_file(file):
        return VectorMemory.fit(array, **get_provided_options(arguments, "metric", "backend", "device"))


def append(memory: VectorMemory, arguments: argparse.Namespace) -> None:
    file = _read_file(arguments, arguments.files)
    rows = _convert_rows(memory, file, file.get_whole_array(), is_lossless=True)
    with _name_file(file):
        memory.store(rows)


def recall(memory: VectorMemory, arguments: argparse.Namespace) -> None:
    file = _read_file(arguments, [arguments.cues])
    cues = _convert_rows(memory, file, file.array, is_lossless=False)
    is_flat = len(memory.shape) == 1 and file.array.ndim > 2 and len(file.array) == len(cues)
    shape = file.array.shape if is_flat else cues.shape  # images of a memory of flat rows stay images
    known = read_known(arguments.mask, file, shape)
    write_answers = prepare_output(arguments, file, shape, memory.dtype)
    product_count = len(cues) * memory.stored * prod(memory.shape)
    is_small = len(cues) <= _MAX_EXHAUSTIVE_CUES or product_count <= _MAX_EXHAUSTIVE_PRODUCTS
    is_auto = arguments.backend == "auto" and not arguments.device
    is_exhaustive = arguments.exhaustive or (is_auto and (is_small or memory.backend == "numpy"))
    with _name_file(file):
        mask = None if known is None else known.reshape(cues.shape)
        reading = memory.recall(cues, mask=mask, exhaustive=is_exhaustive)
    write_answers(reading.values.reshape(shape))
    report_statuses(arguments, file, reading, "numpy" if is_exhaustive else memory.backend)


def remove(memory: VectorMemory, arguments: argparse.Namespace) -> int:
    file = _read_file(arguments, [arguments.cues])
    rows = _convert_rows(memory, file, file.get_whole_array(), is_lossless=True)
    with _name_file(file):
        return memory.remove_vectors(rows)


def _read_file(arguments: argparse.Namespace, paths: list[Path]) -> ArrayFile:
    return read_array_file(paths, **get_text_options(arguments, paths))


@contextmanager
def _name_file(file: ArrayFile) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from error


def _convert_rows(memory: VectorMemory, file: ArrayFile, array: Array, is_lossless: bool) -> Array:
    """Return the file's ``array`` in the memory's shape. Images also take the memory's channels."""
    if file.images and {array.dtype.name, memory.dtype.name} == {"uint8", "uint16"}:
        raise InputError(f"{file.path} has {array.dtype} pixels, but the memory's depth is {memory.dtype}")
    actual_count, expected_count = count_channels(array.shape[1:]), count_channels(memory.shape)
    is_convertible = file.images and array.dtype == np.uint8 and array.shape[1:3] == memory.shape[:2]
    if is_convertible and expected_count not in (0, actual_count):
        tall = array.reshape(-1, *array.shape[2:])  # the images one above another
        converted = convert_channels(tall, expected_count)
        if is_lossless and not np.array_equal(convert_channels(converted, actual_count), tall):
            raise InputError(
                f"{file.path} has colour or transparency that the memory's shape {memory.shape} lacks"
            )
        return converted.reshape(-1, *memory.shape)
    if (rows := reshape_rows(array, memory.shape)) is None:
        actual_shape = array.shape[1:] or array.shape
        raise InputError(
            f"{file.path} has vectors of shape {actual_shape}, and the memory's have {memory.shape}"
        )
    return rows
