"""Bit patterns on the command line."""

import argparse
import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cuemem.arrays.bits import Bits
from cuemem.baselines.n_of_m import NofM
from cuemem.checks import check_choice
from cuemem.cli.kinds.arrays import get_text_options, prepare_output, read_known, report_statuses
from cuemem.cli.options import BACKEND_OPTIONS, get_provided_options
from cuemem.errors import InputError
from cuemem.files.arrays import Array, ArrayFile, reshape_rows
from cuemem.files.bits import convert_to_bits, encode_bits, read_bit_file
from cuemem.patterns.limits import MAX_BITS
from cuemem.patterns.memory import SDM
from cuemem.patterns.reading import Reading
from cuemem.reference.records import NONE

log = logging.getLogger("cuemem")

_DEFAULT_ITERATIONS = 3
_DEFAULT_RANDOM_LOCATIONS = 50_000
_MAX_CHECKED_PATTERNS = 200

BitMemory = SDM | NofM


def build(arguments: argparse.Namespace) -> BitMemory:
    model = check_choice("--model", arguments.model or "fitted", ("fitted", "kanerva", "jaeckel", "n-of-m"))
    file = _read_file(arguments, arguments.files, is_stored=True)
    bits, is_bipolar = convert_to_bits(file.path, file.get_whole_array())
    patterns = bits.reshape(len(bits) if bits.ndim > 1 else 1, -1)
    options = get_provided_options(arguments, "locations", *BACKEND_OPTIONS)
    memory: BitMemory
    if model == "n-of-m":
        if inapplicable := options.keys() & {"shards", "address"}:
            raise InputError(f"--{min(inapplicable)} does not apply to N-of-M codes")
        memory = NofM(patterns.shape[1], int(patterns[0].sum()), **options)
    else:
        options["encoding"] = "bipolar" if is_bipolar else "binary"
        sample = encode_bits(patterns, options["encoding"])
        if model == "fitted":
            memory = SDM.fit(sample, **options)
        else:
            options.setdefault("locations", _DEFAULT_RANDOM_LOCATIONS)
            memory = getattr(SDM, model)(patterns.shape[1], load=len(patterns), sample=sample, **options)
    _write_patterns(memory, patterns)
    return memory


def append(memory: BitMemory, arguments: argparse.Namespace) -> None:
    _write_patterns(memory, _read_patterns(memory, arguments, arguments.files))


def recall(memory: BitMemory, arguments: argparse.Namespace) -> None:
    file = _read_file(arguments, [arguments.cues], is_stored=False)
    array = _reshape_patterns(memory, file)
    known = read_known(arguments.mask, file, array.shape)
    bits, is_bipolar = convert_to_bits(file.path, array, known)
    cues = (bits if known is None else bits & known).reshape(len(bits), -1)
    data_bits = memory.data_bits if isinstance(memory, SDM) else memory.bits
    shape = array.shape if data_bits == memory.bits else (len(cues), data_bits)
    file_encoding = "packed" if _is_packed(memory, file) else "bipolar" if is_bipolar else "binary"
    write_answers = prepare_output(arguments, file, shape, np.dtype(np.bool_), file_encoding)
    reading = _read_memory(
        memory, cues, arguments.iterations, None if known is None else known.reshape(cues.shape)
    )
    answers = _decode_bits(reading.bits, _get_encoding(memory), data_bits)
    if data_bits == memory.bits:
        answers = np.where((reading.codes == NONE)[:, None], cues, answers)
    write_answers(answers.reshape(shape).astype(np.bool_))
    report_statuses(arguments, file, reading, memory.backend)


def remove(memory: BitMemory, arguments: argparse.Namespace) -> int:
    if not (isinstance(memory, SDM) and memory.exact):
        raise InputError(
            f"{arguments.memory} is a bounded memory, which keeps no patterns to remove: store it again"
        )
    return memory.remove_patterns(
        encode_bits(_read_patterns(memory, arguments, [arguments.cues]), memory.encoding)
    )


def _read_file(arguments: argparse.Namespace, paths: list[Path], is_stored: bool) -> ArrayFile:
    return read_bit_file(paths, is_stored, MAX_BITS, **get_text_options(arguments, paths))


def _read_patterns(memory: BitMemory, arguments: argparse.Namespace, paths: list[Path]) -> Bits:
    file = _read_file(arguments, paths, is_stored=True)
    file.get_whole_array()
    return convert_to_bits(file.path, _reshape_patterns(memory, file))[0].reshape(-1, memory.bits)


def _is_packed(memory: BitMemory, file: ArrayFile) -> bool:
    """Return whether ``file`` holds bytes for a memory that Python made with the packed encoding."""
    has_bytes = not file.images and file.array.dtype == np.uint8 and file.array.shape[-1] * 8 == memory.bits
    return _get_encoding(memory) == "packed" and has_bytes and file.array.ndim <= 2


def _reshape_patterns(memory: BitMemory, file: ArrayFile) -> Array:
    """Return the file's array with a first axis that counts patterns of the memory's width."""
    array = np.unpackbits(file.array, axis=-1) if _is_packed(memory, file) else file.array
    if (rows := reshape_rows(array, (memory.bits,))) is None:
        width = array[0].size if array.ndim > 1 else array.size
        raise InputError(f"{file.path} has patterns of {width:,} bits, and the memory's have {memory.bits:,}")
    return array if len(rows) == len(array) and array.ndim > 1 else array[None]


def _get_encoding(memory: BitMemory) -> str:
    return memory.encoding if isinstance(memory, SDM) else "binary"


def _decode_bits(patterns: Array, encoding: str, width: int) -> Bits:
    return (
        np.unpackbits(patterns, axis=1, count=width)
        if encoding == "packed"
        else (patterns > 0).view(np.uint8)
    )


def _read_memory(
    memory: BitMemory, cues: Bits, iterations: int | None = None, known: NDArray[np.bool_] | None = None
) -> Reading:
    if isinstance(memory, SDM):
        default = _DEFAULT_ITERATIONS if memory.data_bits == memory.bits else 1
        return memory.read(
            encode_bits(cues, memory.encoding), default if iterations is None else iterations, mask=known
        )
    if iterations is not None:
        raise InputError("--iterations does not apply to N-of-M codes")
    return memory.read(cues)  # an unknown bit is a 0, since such a cue may lack ones


def _write_patterns(memory: BitMemory, patterns: Bits) -> None:
    memory.write(encode_bits(patterns, _get_encoding(memory)))
    if not (isinstance(memory, SDM) and memory.exact):
        sample = patterns[:: -(-len(patterns) // _MAX_CHECKED_PATTERNS)]
        answers = _decode_bits(_read_memory(memory, sample).bits, _get_encoding(memory), memory.bits)
        log.info(
            "of %d patterns checked, %d read back exactly", len(sample), (answers == sample).all(axis=1).sum()
        )
