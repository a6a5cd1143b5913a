"""The public memory of records."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from os import PathLike
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cuemem.backends.selection import BackendSelection, select_backend
from cuemem.checks import check_integer
from cuemem.errors import CapacityError, InputError
from cuemem.memory import Memory
from cuemem.records import inputs, saved
from cuemem.records.answer import Answer, Matches
from cuemem.records.correction import list_with_errors, recall_by_erasing, recall_with_errors
from cuemem.records.decoding import assign_results
from cuemem.records.exact.table import NO_CHANGE, Change, RecordTable
from cuemem.records.limits import MAX_BITS
from cuemem.records.matrix import ConnectionMatrix
from cuemem.records.replica import DeviceReplica
from cuemem.records.sizing.report import SizingReport
from cuemem.reference import rcnn
from cuemem.reference.records import (
    DEFAULT_PASSES,
    ERASED,
    MAX_PASSES,
    UNSEEN,
    Contents,
    Decoded,
    RecordDevice,
    Shape,
    Symbols,
)
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer

_MAX_SIZES_SHOWN = 16


class RCNN(Memory):
    """A restricted clustered neural network: it stores rows of symbols and completes them from cues.

    Threads may share a memory; its calls are serialized.

    Parameters
    ----------
    symbols : sequence of int
        The alphabet size of each input cluster (column), up to 2**62.
    hidden : sequence of int, optional
        The size of each hidden cluster. By default the memory is exact and grows as needed. ``[n]`` is exact,
        with a capacity of n records. Several clusters make a lossy memory.
    placement : {"exact", "counter", "fitted", "hashed"}, optional
        How a record gets its hidden message. A lossy memory defaults to the paper's ``"counter"``.
    backend : {"auto", "numpy", "sim", "pynq"}
        Where ``recall`` runs. ``"auto"`` is numpy.
    passes : int, optional
        Passes through the hidden layer in one recall: by default 4 for ``"counter"`` and ``"fitted"``. The
        other placements need one.
    device : str or pynq.Device, optional
        The core's architecture on ``"sim"``, or the device on ``"pynq"``.
    bitstream : str or path-like, optional
        The overlay's ``.bit`` file on ``"pynq"``.
    wildcards : bool
        Whether a stored ``ERASED`` matches any symbol. The earliest matching record is then ``best``.
    indexed_columns : sequence of int, optional
        The clusters by which the indexed core selects rows; by default all. No answer depends on it.

    Attributes
    ----------
    backend : str
        The back end in use.
    sizing : SizingReport or None
        The figures that ``fit`` measured. A change to the records clears it.

    Raises
    ------
    InputError
        If an argument is invalid, or a lossy shape is given ``wildcards`` or ``indexed_columns``.
    CapacityError
        If a size exceeds its limit.
    BackendError
        If the back end cannot start.
    """

    kind = "records"

    def __init__(
        self,
        symbols: Sequence[int],
        hidden: Sequence[int] | None = None,
        placement: str | None = None,
        backend: str = "auto",
        passes: int | None = None,
        device: object = None,
        bitstream: str | PathLike[str] | None = None,
        *,
        wildcards: bool = False,
        indexed_columns: Sequence[int] | None = None,
    ) -> None:
        selection = select_backend("records", backend, device=device, bitstream=bitstream)
        shape = inputs.check_shape(
            inputs.check_alphabets(symbols), hidden, placement, wildcards, indexed_columns
        )
        state = RecordTable(shape, grows=hidden is None) if shape.exact else ConnectionMatrix(shape)
        self._initialize(state, None, selection, passes)

    def _initialize(
        self,
        state: RecordTable | ConnectionMatrix,
        sizing: SizingReport | None,
        selection: BackendSelection,
        passes: int | None,
    ) -> "RCNN":
        self._state, self._selection, self._lock = state, selection, RLock()
        self.backend: str = selection.name
        self.sizing = sizing
        self._wildcards = state.shape.wildcards
        default_passes = DEFAULT_PASSES if state.shape.placement in ("counter", "fitted") else 1
        self.passes = default_passes if passes is None else passes
        self._replica = None
        if selection.name != "numpy":
            self._replica = DeviceReplica(selection, state.get_contents())
        return self

    @classmethod
    def fit(
        cls,
        messages: ArrayLike,
        bits: int | None = None,
        missing: int | None = None,
        *,
        error: float | None = None,
        false_rate: float | None = None,
        symbols: Sequence[int] | None = None,
        placement: str | None = None,
        backend: str = "auto",
        passes: int | None = None,
        device: object = None,
        bitstream: str | PathLike[str] | None = None,
        wildcards: bool = False,
        indexed_columns: Sequence[int] | None = None,
    ) -> "RCNN":
        """Store ``messages`` in a new memory: exact, or sized by measurement if ``bits`` or ``error`` is set.

        Parameters
        ----------
        messages : array-like of int, shape (records, clusters)
            The records.
        bits : int, optional
            Choose the most accurate memory of at most this size.
        missing : int, optional
            Erased symbols in each measured cue: by default two, or fewer if a record has fewer than three.
        error : float, optional
            Choose the smallest memory whose ``best`` is wrong for at most this fraction of cues.
        false_rate : float, optional
            The largest fraction of cues from outside the table that may get a unique answer that was never
            stored: by default 0.01, or no limit if ``placement`` is set.
        symbols : sequence of int, optional
            The alphabet sizes. By default each alphabet ends at its column's largest symbol.
        placement : {"exact", "counter", "fitted", "hashed"}, optional
            Try only this placement.
        backend, passes, device, bitstream, wildcards, indexed_columns
            As in the constructor. The last two exclude ``bits`` and ``error``.

        Returns
        -------
        RCNN
            The memory. With ``bits`` or ``error``, its ``sizing`` has the measured figures.

        Raises
        ------
        CapacityError
            If no memory meets the constraints. The message names a size that does.
        """
        from cuemem.records.sizing.constraints import SizingConstraints

        selection = select_backend("records", backend, device=device, bitstream=bitstream)
        sizes = None if symbols is None else inputs.check_alphabets(symbols)
        records = inputs.check_rows("messages", messages, sizes, inputs.check_flag("wildcards", wildcards))
        if sizes is None and not len(records):
            raise InputError("there are no messages to take the alphabets from: give symbols=")
        sizes = sizes or inputs.check_alphabets(records.max(axis=0, initial=0) + 1)
        constraints = SizingConstraints.from_arguments(
            len(sizes), bits, error, false_rate, missing, placement, passes
        )
        if bits is None and error is None:
            table = RecordTable(inputs.check_shape(sizes, None, placement, wildcards, indexed_columns))
            table.apply_change(table.plan_store(records))
            return cls.__new__(cls)._initialize(table, None, selection, passes)
        if wildcards or indexed_columns is not None:
            raise InputError("wildcards= and indexed_columns= need an exact memory: omit bits= and error=")
        from cuemem.records.sizing.search import size_memory

        return cls.__new__(cls)._initialize(*size_memory(records, sizes, constraints), selection, passes)

    @property
    def shape(self) -> Shape:
        """The sizes of the clusters, the placement, ``wildcards`` and ``indexed_columns``."""
        return self._state.shape

    @property
    def placement(self) -> str:
        """How a record gets its hidden message: ``"exact"``, ``"counter"``, ``"fitted"`` or ``"hashed"``."""
        return self.shape.placement

    @property
    def stored(self) -> int:
        """The number of records. An exact memory counts a repeated record once."""
        return self._state.stored

    @property
    def bits(self) -> int:
        """The size of the connection matrix (Equation 6)."""
        return self.shape.bits

    @property
    def passes(self) -> int:
        """Passes through the hidden layer in one recall. It can be set."""
        return self._passes

    @passes.setter
    def passes(self, passes: int) -> None:
        self._passes = check_integer("passes", passes, 1, MAX_PASSES)

    @property
    def device(self) -> Any:
        """The driver of the core on the back ends sim and pynq, and otherwise None."""
        with self._lock, self._acquire_device() as device:
            return device

    def contents(self) -> Contents:
        """Copy the state out.

        Returns
        -------
        cuemem.reference.records.Contents
            ``records`` in the order stored if the memory is exact, and otherwise ``connections``.
        """
        with self._lock:
            return self._state.get_contents()

    def store(self, messages: ArrayLike, *, symbols: Sequence[int] | None = None) -> None:
        """Store records. An exact memory skips those that it holds already.

        Parameters
        ----------
        messages : array-like of int, shape (clusters,) or (records, clusters)
            With ``wildcards``, ``ERASED`` marks a field that matches any symbol.
        symbols : sequence of int, optional
            Larger alphabets, as for ``widen``, which take effect only if the records are stored.

        Raises
        ------
        InputError
            If a symbol is outside its alphabet. Nothing is stored.
        CapacityError
            If the records do not all fit. Nothing is stored.
        """
        with self._lock:
            state = self._state if symbols is None else self._get_widened_table(symbols)
            records = inputs.check_rows("messages", messages, state.symbols, self._wildcards)
            if isinstance(state, RecordTable):
                self._apply_change(state, state.plan_store(records))
            elif len(records):
                hidden_messages = state.assign_hidden_messages(records)
                with self._acquire_device() as device:
                    if device:  # a core computes its own hidden messages, unless they are fitted
                        device.store(records, hidden_messages if self.placement == "fitted" else None)
                    self.sizing = None
                    state.store_records(records, hidden_messages)

    def recall(self, cues: ArrayLike, correct: int = False, *, unseen: ArrayLike | None = None) -> Answer:
        """Complete cues.

        Parameters
        ----------
        cues : array-like of int, shape (clusters,) or (cues, clusters)
            ``ERASED`` marks an unknown symbol.
        correct : int or bool
            The number of wrong symbols to tolerate; True is 1. The candidates are the records with the
            fewest, so a cue that matches as it stands is never changed.
        unseen : array-like of bool, with the shape of ``cues``, optional
            True where a cue has a value outside the alphabet. Only a wildcard matches it: for any other
            record it is one wrong symbol.

        Returns
        -------
        Answer
            The status and the completed symbols of each cue.
        """
        with self._lock:
            rows = inputs.check_cues(cues, self._state.symbols, unseen)
            max_errors = inputs.check_max_errors(correct, rows.shape[1])
            if not max_errors and unseen is None:
                return Answer(*self._decode_cues(rows, 0), np.zeros(len(rows), dtype=np.bool_))
            result, corrected = recall_with_errors(self._decode_cues, rows, max_errors, self._wildcards)
            return Answer(*result, corrected)

    def find_matches(
        self,
        cues: ArrayLike,
        limit: int | None = None,
        *,
        correct: int = False,
        unseen: ArrayLike | None = None,
    ) -> Matches:
        """List the records that match each cue, earliest first.

        Parameters
        ----------
        cues, correct, unseen
            As in ``recall``.
        limit : int, optional
            The most records to list for one cue; by default all.

        Returns
        -------
        Matches
            A sequence with one array of shape (records, clusters) for each cue.

        Raises
        ------
        InputError
            If the memory is lossy.
        """
        with self._lock:
            table = self._get_table("list matches")
            rows = inputs.check_cues(cues, table.symbols, unseen)
            max_errors = inputs.check_max_errors(correct, rows.shape[1])
            limit = None if limit is None else min(check_integer("limit", limit, 0), table.stored)
            if max_errors or unseen is not None:
                (counts, indices), corrected = list_with_errors(table, rows, max_errors, limit)
            else:
                counts, indices = table.list_matches(rows, 0, limit)
                corrected = np.zeros(len(rows), dtype=np.bool_)
            offsets = np.zeros(len(rows) + 1, dtype=np.intp)
            (counts if limit is None else np.minimum(counts, limit)).cumsum(out=offsets[1:])
            return Matches(table.get_records(indices), offsets, counts, corrected)

    def remove_records(
        self, cues: ArrayLike, *, unseen: ArrayLike | None = None, literal: bool = False
    ) -> int:
        """Remove every record that a cue matches. The others keep their order.

        Parameters
        ----------
        cues, unseen
            As in ``recall``. A cue with every symbol erased matches every record.
        literal : bool
            Remove only the records that equal a cue, with ``ERASED`` standing for a stored wildcard. This
            removes one rule, and not the more general rules that also match it.

        Returns
        -------
        int
            The number of records removed.

        Raises
        ------
        InputError
            If the memory is lossy.
        """
        with self._lock:
            table, change = self._plan_removal(cues, unseen, literal)
            self._apply_change(table, change)
            return len(change.removed)

    def pop_records(
        self, cues: ArrayLike, *, unseen: ArrayLike | None = None, literal: bool = False
    ) -> Symbols:
        """Remove records as ``remove_records`` does, and return them.

        Parameters
        ----------
        cues, unseen, literal
            As in ``remove_records``.

        Returns
        -------
        ndarray of int, shape (records, clusters)
            The removed records, earliest first.
        """
        with self._lock:
            table, change = self._plan_removal(cues, unseen, literal)
            records = table.get_records(change.removed)
            self._apply_change(table, change)
            return records

    def replace_records(
        self, messages: ArrayLike, key_columns: Sequence[int], *, symbols: Sequence[int] | None = None
    ) -> int:
        """Store records in place of those that have the same keys, all or nothing.

        A changed record becomes the latest. With ``wildcards`` it keeps the position, and so the priority,
        of the rule that it replaces.

        Parameters
        ----------
        messages : array-like of int, shape (clusters,) or (records, clusters)
            The records. Of several with one key, the last is stored.
        key_columns : sequence of int
            The clusters that form the key. In a key, a wildcard equals only a wildcard.
        symbols : sequence of int, optional
            As in ``store``.

        Returns
        -------
        int
            The number of records removed.

        Raises
        ------
        InputError
            If the memory is lossy.
        CapacityError
            If the result does not fit.
        """
        with self._lock:
            table = self._get_table("replace records")
            table = table if symbols is None else self._get_widened_table(symbols)
            records = inputs.check_rows("messages", messages, table.symbols, self._wildcards)
            keys = inputs.check_columns("key_columns", key_columns, len(table.symbols))
            change, removed_count = table.plan_replacement(records, keys)
            self._apply_change(table, change)
            return removed_count

    def widen(self, symbols: Sequence[int]) -> None:
        """Enlarge the alphabets of an exact memory, keeping its records.

        Parameters
        ----------
        symbols : sequence of int
            The new alphabet sizes, none smaller than before.
        """
        with self._lock:
            self._apply_change(self._get_widened_table(symbols), NO_CHANGE)

    def trace(self, cue: ArrayLike) -> list[tuple[rcnn.Layer, rcnn.Layer]]:
        """Follow one cue through the network.

        Parameters
        ----------
        cue : array-like of int, shape (clusters,)
            ``ERASED`` marks an unknown symbol.

        Returns
        -------
        list of (ndarray of bool, ndarray of bool)
            The active input and hidden neurons after each pass.
        """
        check_integer("the number of connections to trace", self.bits, 1, MAX_BITS // 4)
        contents = self.contents()
        rows = inputs.check_cues(cue, contents.shape.symbols, None)
        if len(rows) != 1:
            raise InputError(f"trace follows one cue, not {len(rows)}")
        connections = rcnn.build_connections(contents)
        layers = (
            rcnn.compute_layers(contents.shape, connections, rows, index + 1) for index in range(self._passes)
        )
        return [(input_layer[0], hidden_layer[0]) for input_layer, hidden_layer in layers]

    def summary(self) -> dict[str, str]:
        state, shape = self._state, self.shape
        facts = {
            "model": "R-CNN, exact" if shape.exact else f"R-CNN, lossy, placement {shape.placement}",
            "records": f"{state.stored:,}",
            "symbols": _format_sizes(shape.symbols),
            "hidden": _format_sizes(shape.hidden),
            "bits": f"{shape.bits:,}",
        }
        if isinstance(state, RecordTable):
            facts["model"] += ", with wildcards" if shape.wildcards else ""
            facts["records"] += "" if state.grows else f" of {state.capacity:,}"
            facts["bits"] += (
                f" as a connection matrix, {shape.table_bits(state.stored):,} as the table held here"
            )
        else:
            facts["bits"] += f", {state.density:.1%} of them set"
        if shape.indexed_columns:
            facts["indexed columns"] = ", ".join(map(str, shape.indexed_columns))
        if shape.placement in ("counter", "fitted"):
            facts["passes"] = str(self._passes)
        return facts | (self.sizing.summary() if self.sizing else {}) | {"back end": self.backend}

    def dump(self, writer: Writer) -> None:
        with self._lock:
            writer.fields["passes"] = self._passes
            saved.write_state(writer, self._state, self.sizing)

    @classmethod
    def restore(cls, reader: Reader, **options: Any) -> "RCNN":
        passes = options.pop("passes", reader.get_bounded_integer("passes", 1, MAX_PASSES))
        selection = select_backend("records", **options)
        try:
            state = saved.read_state(reader)
        except (InputError, CapacityError) as error:
            raise reader.make_corruption_error(str(error)) from error
        return cls.__new__(cls)._initialize(state, saved.read_report(reader), selection, passes)

    def _get_backend_keywords(self) -> dict[str, Any]:
        # A board holds one memory, so a copy must not take it over.
        return {"backend": "numpy"} if self.backend == "pynq" else self._selection.get_keywords()

    def _get_table(self, action: str) -> RecordTable:
        if not isinstance(self._state, RecordTable):
            raise InputError(
                f"a lossy memory cannot {action}: it keeps only connections, which its records share. "
                "Build it again from the whole table, or use an exact memory"
            )
        return self._state

    def _get_widened_table(self, symbols: Sequence[int]) -> RecordTable:
        """Return the state if it has these alphabets, and otherwise a widened copy."""
        table, sizes = self._get_table("take new symbols"), inputs.check_alphabets(symbols)
        if len(sizes) != len(table.symbols) or any(map(int.__lt__, sizes, table.symbols)):
            raise InputError(f"the alphabets {list(table.symbols)} cannot shrink or change to {list(sizes)}")
        return table if sizes == table.symbols else table.copy_widened(sizes)

    def _acquire_device(self, record_count: int | None = None) -> AbstractContextManager[RecordDevice | None]:
        """Return a block that changes the core, if there is one, and then the host."""
        return (
            self._replica.acquire_synchronized(self.contents, record_count)
            if self._replica
            else nullcontext()
        )

    def _plan_removal(
        self, cues: ArrayLike, unseen: ArrayLike | None, literal: bool
    ) -> tuple[RecordTable, Change]:
        table = self._get_table("remove records")
        rows = inputs.check_cues(cues, table.symbols, unseen)
        if unseen is not None and not self._wildcards:
            rows = rows[(rows != UNSEEN).all(axis=1)]
        return table, table.plan_removal(rows, inputs.check_flag("literal", literal))

    def _apply_change(self, table: RecordTable, change: Change) -> None:
        """Make ``table``, which is the state or a widened copy of it, the state, and change it."""
        removed_count, added_count = len(change.removed), change.added.shape[1]
        with self._acquire_device(table.stored - removed_count + added_count) as device:
            if device and table is not self._state and not device.widen(table.symbols):
                device.load(table.get_contents(min_capacity=table.stored - removed_count + added_count))
            if device and removed_count:
                device.remove(table.get_records(change.removed))
            if device and added_count:
                device.store(table.unpack_records(change.added))
            self._state = table
            if removed_count or added_count:
                self.sizing = None
                table.apply_change(change)

    def _decode_cues(self, cues: Symbols, max_errors: int) -> Decoded:
        """Answer validated cues. With ``max_errors``, none of them matches as it stands."""
        state = self._state
        if isinstance(state, ConnectionMatrix):
            if max_errors:
                return recall_by_erasing(partial(self._decode_cues, max_errors=0), cues, max_errors)
            return self._recall_on_device(cues) if self._replica else state.recall(cues, self._passes)
        if max_errors or not self._replica:
            return state.recall(cues, max_errors)
        if cues.min(initial=0) > UNSEEN:
            return self._recall_on_device(cues)
        # A core has no code for UNSEEN, but a symbol that no record holds matches the same records.
        is_unseen = cues == UNSEEN
        last_symbols = np.array(state.symbols, dtype=np.int64) - 1
        result = self._recall_on_device(np.where(is_unseen, last_symbols.astype(cues.dtype), cues))
        result.messages[is_unseen] = result.best[is_unseen] = ERASED
        inexact = np.flatnonzero(is_unseen[:, state.find_used_symbols(last_symbols)].any(axis=1))
        assign_results(result, inexact, state.recall(cues[inexact]))
        return result

    def _recall_on_device(self, cues: Symbols) -> Decoded:
        with self._acquire_device() as device:
            assert device is not None
            return device.recall(cues, self._passes)


def _format_sizes(sizes: Sequence[int]) -> str:
    if len(sizes) > 1 and len(set(sizes)) == 1:
        return f"{len(sizes)} x {sizes[0]}"
    ellipsis = f", ... ({len(sizes)} clusters)" if len(sizes) > _MAX_SIZES_SHOWN else ""
    return ", ".join(map(str, sizes[:_MAX_SIZES_SHOWN])) + ellipsis
