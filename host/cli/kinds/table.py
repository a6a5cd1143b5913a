"""Tables on the command line."""

import argparse
import csv
import logging
from pathlib import Path
from typing import Any

import numpy as np

from cuemem.checks import check_integer
from cuemem.cli.options import TEXT_OPTIONS, get_provided_options
from cuemem.cli.output import open_binary_output, select_format
from cuemem.errors import InputError
from cuemem.files.header import check_no_padded_title
from cuemem.files.rows import OUTPUT_SUFFIXES
from cuemem.files.tables import PARQUET_SUFFIXES, read_table, write_table
from cuemem.records.memory import RCNN
from cuemem.tables.memory import TableMemory
from cuemem.tables.table import STATUS_COLUMN, Table

log = logging.getLogger("cuemem")

_READER_OPTIONS = (*TEXT_OPTIONS, "header", "sheet", "ragged")
_SIZING_OPTIONS = ("levels", "bits", "error", "missing", "false_rate", "placement", "capacity")


def build(arguments: argparse.Namespace) -> TableMemory:
    if arguments.key is not None:
        raise InputError("--key needs --append: it names the columns by which stored rows are replaced")
    table = _read_file(arguments.files[0], arguments)
    if not table.has_header and arguments.ragged is None:  # in a file of cues, such a row is normal
        check_no_padded_title(table)
    return TableMemory.fit(
        table,
        columns=_split_names(arguments.columns),
        indexed_columns=_split_names(arguments.indexed_columns),
        **get_provided_options(arguments, *_SIZING_OPTIONS, "decimal", "wildcard", "backend", "device"),
    )


def append(memory: TableMemory | RCNN, arguments: argparse.Namespace) -> None:
    if isinstance(memory, RCNN):
        raise InputError(
            f"{arguments.output} holds records of integers: add to it from Python, with RCNN.store"
        )
    rows = _read_file(arguments.files[0], arguments, schema=memory.schema)
    if (key := _split_names(arguments.key)) is None:
        memory.store(rows, decimal=arguments.decimal)
    else:
        log.info("stored rows replaced: %s", f"{memory.update_rows(rows, key, decimal=arguments.decimal):,}")


def recall(memory: TableMemory | RCNN, arguments: argparse.Namespace) -> None:
    suffix = select_format(arguments.output, (*OUTPUT_SUFFIXES, *PARQUET_SUFFIXES), ".csv")
    if arguments.all and arguments.guess:
        raise InputError("--guess does not apply to --all, which lists whole rows")
    if arguments.limit is not None and not arguments.all:
        raise InputError("--limit needs --all")
    options = get_provided_options(arguments, "unknown", "guess", "correct", "decimal")
    if arguments.max_errors is not None:
        options["correct"] = check_integer("--max-errors", arguments.max_errors, 0)
    memory = TableMemory.wrap_network(memory) if isinstance(memory, RCNN) else memory
    cues = _read_file(arguments.cues, arguments, schema=memory.schema, keep_empty_rows=True)
    answers: Table
    if arguments.all:
        answers = memory.find_matches(cues, arguments.limit, **options)
        matched_count = len(np.unique(answers.columns[0].codes))
        summary = f"{len(answers):,} rows for {matched_count:,} of {len(cues):,} cues"
    else:
        answers = memory.recall(cues, **options)
        status = answers.columns[answers.names.index(STATUS_COLUMN)]
        counts = zip(status.count_values(), status.values, strict=True)
        summary = ", ".join(f"{count:,} {name}" for count, name in counts) + f" (back end {memory.backend})"
    with open_binary_output(arguments.output) as file:
        write_table(answers, file, suffix)
    log.info("%s", summary)


def remove(memory: TableMemory | RCNN, arguments: argparse.Namespace) -> int:
    memory = TableMemory.wrap_network(memory) if isinstance(memory, RCNN) else memory
    cues = _read_file(arguments.cues, arguments, schema=memory.schema)
    return memory.remove_rows(cues, **get_provided_options(arguments, "unknown", "decimal"))


def _read_file(path: Path, arguments: argparse.Namespace, **options: Any) -> Table:
    return read_table(path, **get_provided_options(arguments, *_READER_OPTIONS), **options)


def _split_names(text: str | None) -> list[str] | None:
    return None if text is None else next(csv.reader([text]), [])
