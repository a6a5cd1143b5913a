"""Label sets and nested objects on the command line."""

import argparse
import logging
import warnings
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cuemem.cli.options import TEXT_OPTIONS, get_provided_options
from cuemem.cli.output import open_binary_output, select_format
from cuemem.errors import InputError
from cuemem.files.labels import JSON_LINES, LabelFile, read_labels, write_labels
from cuemem.files.rows import OUTPUT_SUFFIXES
from cuemem.labels.matrices import Label
from cuemem.labels.memory import LabelMemory, UnknownLabelWarning
from cuemem.labels.structures import build_structure, is_structure_label
from cuemem.tables.table import format_list

log = logging.getLogger("cuemem")

_MAX_REPORTED_CUES = 20


def build(arguments: argparse.Namespace) -> LabelMemory:
    memory = LabelMemory(**get_provided_options(arguments, "model", "backend", "device"))
    append(memory, arguments)
    return memory


def append(memory: LabelMemory, arguments: argparse.Namespace) -> None:
    path = arguments.files[0]
    file = _read_file(path, memory, arguments)
    if not any(file.sets):
        raise InputError(f"{path} holds no labels")
    if file.suffix not in JSON_LINES and max(map(len, file.sets)) == 1:
        log.warning("%s: every set has one label. If spaces delimit the labels, pass --delimiter space", path)
    memory.store(file.sets)


def remove(memory: LabelMemory, arguments: argparse.Namespace) -> int:
    return memory.remove_sets(_read_file(arguments.cues, memory, arguments).sets)


def recall(memory: LabelMemory, arguments: argparse.Namespace) -> None:
    read_options = get_provided_options(arguments, "read", "alpha")
    if read_options and arguments.suggest is not None:
        raise InputError(f"--{max(read_options)} does not apply to --suggest")
    cues = _read_file(arguments.cues, memory, arguments)
    suffix = select_format(arguments.output, (*OUTPUT_SUFFIXES, *JSON_LINES), cues.suffix)
    if suffix == ".txt":  # any text fits that name
        suffix = cues.suffix
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnknownLabelWarning)  # reported below, with their lines
        if arguments.suggest is not None:
            answers: list[Any] = memory.suggest(cues.sets, k=arguments.suggest)
        elif cues.has_objects and suffix in JSON_LINES:
            answers = _build_objects(memory.recall(cues.sets, **read_options), cues, arguments.cues)
        else:
            answers = _order_labels(memory, memory.recall(cues.sets, **read_options), cues)
    _report_unfamiliar_cues(memory, cues, arguments.cues)
    with open_binary_output(arguments.output) as file:
        write_labels(answers, file, suffix, cues.delimiter)


def _read_file(path: Path, memory: LabelMemory, arguments: argparse.Namespace) -> LabelFile:
    """Read sets in the form of those that the memory holds, unless ``--objects`` says otherwise."""
    options = get_provided_options(arguments, *TEXT_OPTIONS, "sheet", "objects")
    if memory.stored:
        options.setdefault("objects", all(map(is_structure_label, memory.labels)))
    return read_labels(path, **options)


def _order_labels(memory: LabelMemory, answers: list[set[Label]], cues: LabelFile) -> list[list[Label]]:
    """List each answer's labels from its cue first, in the cue's order, and then the others, sorted."""
    labels = list(set(chain.from_iterable(cues.sets)))
    matches = zip(labels, memory.match_labels(labels), strict=True)
    spellings = {label: match for label, match in matches if match is not None and match != label}
    sets = [dict.fromkeys(map(spellings.get, cue, cue)) for cue in cues.sets] if spellings else cues.sets
    return [
        [*filter(answer.__contains__, cue), *sorted(answer.difference(cue), key=str)]
        for cue, answer in zip(sets, answers, strict=True)
    ]


def _build_objects(answers: list[set[Label]], cues: LabelFile, path: Path) -> list[Any]:
    objects = []
    for line, labels in zip(cues.lines, answers, strict=True):
        try:
            objects.append(build_structure(labels))
        except InputError as error:
            raise InputError(
                f"{path}, line {line}: the answer is not one object: {error}. Use -o FILE.csv for its labels"
            ) from error
    return objects


def _report_unfamiliar_cues(memory: LabelMemory, cues: LabelFile, path: Path) -> None:
    rows = np.flatnonzero(~memory.familiar(cues.sets)).tolist()
    unknown = memory.unknown([cues.sets[row] for row in rows])
    for row, labels in sorted(zip(rows, unknown, strict=True), key=lambda pair: not pair[1])[
        :_MAX_REPORTED_CUES
    ]:
        cause = (
            f"unknown label {format_list(sorted(map(str, labels)))}"
            if labels
            else "no stored set holds this cue"
        )
        log.warning("%s, line %d: %s", path, cues.lines[row], cause)
    log.info(
        "%d familiar, %d unfamiliar, %d of those with an unknown label (back end %s)",
        *(len(cues.sets) - len(rows), len(rows), sum(map(bool, unknown)), memory.backend),
    )
