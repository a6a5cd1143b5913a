"""The public memory of label sets."""

import threading
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from reprlib import repr as abbreviate
from typing import Any

from cuemem.arrays.ragged import Booleans, RaggedArray
from cuemem.backends.selection import select_backend
from cuemem.checks import check_choice, check_integer
from cuemem.errors import InputError
from cuemem.interrupts import defer_sigint
from cuemem.labels import answers, reads, saved
from cuemem.labels.engines import EngineManager
from cuemem.labels.inputs import MAX_TOTAL_LABELS, Batch, LabelSets, check_label_sets, index_labels
from cuemem.labels.matrices import Label, LabelMatrix, check_labels, format_matrix
from cuemem.labels.snapshot import Snapshot, encode_columns
from cuemem.labels.vocabulary import MAX_LABELS, EncodedCues, Vocabulary, group_labels
from cuemem.memory import Memory
from cuemem.reference.labels import VOTING_READS
from cuemem.reference.sensing import SensingConfig
from cuemem.storage.reader import Reader
from cuemem.storage.writer import Writer

MAX_SUGGESTIONS = 1024


class UnknownLabelWarning(UserWarning):
    """A cue has a label that matches no stored label."""


class LabelMemory(Memory):
    """Stores sets of labels, and returns the labels that a cue lacks.

    A label is a string or an integer. Each method takes a list of sets, even for one set, or a matrix with a
    row for each: a scipy sparse matrix or a 2-D array of 0 and 1, whose labels are the column indices, or the
    result of ``cuemem.labels.matrices.encode_scores``. Threads may read while another stores.

    Parameters
    ----------
    backend : {"auto", "numpy", "opencl"}
        Where reads run. ``auto`` starts OpenCL for many cues to a large memory.
    device : str, optional
        An OpenCL device; see ``cuemem devices``.
    model : {"pairs", "sensing"}
        With ``sensing``, the default read is the hybrid of SDM and compressed sensing. The other keywords
        apply to that model only.
    measurements : int, default 150
        The bytes in a cell, from 32 to 512.
    locations : int, default 1,048,576
        The greatest number of cells.
    mask_length : int, default 4
        The greatest number of labels that a cell requires for its activation.
    seed : int, default 0
        Selects the measurement matrix.

    Attributes
    ----------
    READS : tuple of str
        The values of ``recall``'s ``read``.

    Raises
    ------
    InputError
        If a keyword is invalid, or does not apply to the model or the back end.
    BackendError
        If the requested back end cannot start.
    """

    kind = "labels"
    READS = ("certain", "nearest", *VOTING_READS, "sensing")

    def __init__(
        self,
        *,
        backend: str = "auto",
        device: str | None = None,
        model: str = "pairs",
        measurements: int | None = None,
        locations: int | None = None,
        mask_length: int | None = None,
        seed: int | None = None,
    ) -> None:
        check_choice("model", model, saved.MODELS)
        keywords = {
            "measurements": measurements,
            "locations": locations,
            "mask_length": mask_length,
            "seed": seed,
        }
        options = {
            name: check_integer(name, value, *saved.SENSING_BOUNDS[name])
            for name, value in keywords.items()
            if value is not None
        }
        if options and model != "sensing":
            raise InputError(f"{min(options)}= does not apply to a label memory of model {model}")
        self._sensing = SensingConfig(**options) if model == "sensing" else None
        self._engines = EngineManager(select_backend("labels", backend, device=device))
        self._snapshot = Snapshot([], None, 0)
        self._write_lock = threading.RLock()

    @property
    def model(self) -> str:
        """``pairs`` or ``sensing``."""
        return "pairs" if self._sensing is None else "sensing"

    @property
    def backend(self) -> str:
        """``numpy`` or ``opencl``. With ``auto``, the one in use so far."""
        return self._engines.get_current()[0]

    @property
    def stored(self) -> int:
        """The number of stored sets, repeats included."""
        return self._snapshot.set_count

    @property
    def labels(self) -> list[Label]:
        """Every label of the stored sets, in the order of the first set that has it."""
        return list(self._compact().labels)

    def store(self, sets: LabelSets) -> None:
        """Add sets to the memory. Labels are stored exactly as they are spelled.

        Parameters
        ----------
        sets : iterable of sets, or matrix
            Empty sets are skipped.

        Raises
        ------
        InputError, CapacityError
            If ``sets`` is invalid or exceeds a limit. The memory is unchanged.
        """
        batch = check_label_sets(sets)
        with self._write_lock:
            snapshot = self._snapshot
            rows, vocabulary, new_labels, label_count = self._encode_stored_sets(batch)
            if not rows.lengths.all():
                rows = RaggedArray.from_lengths(rows.lengths[rows.lengths > 0], rows.indices)
            if not len(rows):
                return
            check_integer("the number of distinct labels", label_count, 0, MAX_LABELS)
            total = snapshot.total_labels + len(rows.indices)
            check_integer("the number of labels over all stored sets", total, 0, MAX_TOTAL_LABELS)
            snapshot = self._snapshot.with_sets(rows, vocabulary, label_count)
            if vocabulary and new_labels:
                with defer_sigint():
                    vocabulary.extend(new_labels)
                    self._snapshot = snapshot
            else:
                self._snapshot = snapshot

    def remove_sets(self, sets: LabelSets) -> int:
        """Remove every stored set that equals one of ``sets``. Supersets stay.

        Parameters
        ----------
        sets : iterable of sets, or matrix
            A set that is not stored is ignored.

        Returns
        -------
        int
            The number of sets removed, repeats included. The memory then answers, and saves, as if they had
            never been stored.
        """
        batch = check_label_sets(sets)
        with self._write_lock:
            snapshot, encoded = self._encode_cues(batch)
            self._snapshot = snapshot.without_sets(encoded.get_satisfiable_rows())
            return snapshot.set_count - self._snapshot.set_count

    def recall(self, cues: LabelSets, read: str | None = None, alpha: float | None = None) -> Any:
        """Return a set for each cue.

        Parameters
        ----------
        cues : iterable of sets, or matrix
            Parts of stored sets, or noisy copies.
        read : {"certain", "nearest", "zero", "statistical", "biological", "sensing"}, optional
            ``certain`` adds the labels that all stored supersets of the cue have. ``nearest`` returns the
            stored set with the least symmetric difference; among equals, the most frequent and then the
            first. The next three are the SDM paper's. ``sensing`` needs that model, and is its default;
            otherwise the default is ``certain``.
        alpha : float, optional
            The fraction of cells whose votes ``biological`` requires. By default it is chosen for each cue.

        Returns
        -------
        list of sets, or matrix
            A matrix of cues gives the same kind of matrix (CSR if sparse), widened if an answer needs it.

        Warns
        -----
        UnknownLabelWarning
            If a label matches no stored label. It stays in its answer, except with ``nearest``.
        """
        read = self._check_read(read, alpha)
        batch = check_label_sets(cues)
        snapshot, encoded = self._encode_cues(batch, compact=read != "certain")
        select = self._engines.select_engine if read == "certain" else self._engines.select_engine_by_total
        get_engine = partial(select, snapshot.total_labels, len(batch))
        retained: answers.Retained = "all"
        if read == "certain" or not snapshot.set_count or not len(batch):
            is_familiar, rows = reads.read_certain(snapshot, encoded.get_satisfiable_rows(), get_engine)
            if not snapshot.vocabulary and not is_familiar.all():
                encoded = _find_unknown_columns(snapshot, encoded)
        elif read == "nearest":
            rows, retained = reads.read_nearest(snapshot, encoded.rows, get_engine()), "none"
        elif read == "sensing" and self._sensing:
            rows = reads.read_sensing(snapshot, encoded.get_satisfiable_rows(), get_engine(), self._sensing)
        else:
            rows, retained = reads.read_voting(snapshot, encoded.rows, get_engine(), read, alpha), "unknown"
        _warn_of_unknown_labels(encoded)
        if isinstance(batch, LabelMatrix):
            return format_matrix(answers.build_matrix(snapshot, encoded, rows, retained), cues)
        return answers.build_sets(snapshot, encoded, rows, retained)

    def familiar(self, cues: LabelSets) -> Booleans:
        """Test whether some stored set contains each cue.

        Parameters
        ----------
        cues : iterable of sets, or matrix

        Returns
        -------
        ndarray of bool
            False for an empty cue.
        """
        snapshot, encoded = self._encode_cues(check_label_sets(cues))
        get_engine = partial(self._engines.select_engine, snapshot.total_labels, len(encoded.rows))
        return reads.read_certain(snapshot, encoded.get_satisfiable_rows(), get_engine).is_familiar

    def suggest(self, cues: LabelSets, k: int = 3) -> list[list[Label]]:
        """Rank the labels that each cue may lack. The first call after a change fits the ranking.

        Parameters
        ----------
        cues : iterable of sets, or matrix
            They need not come from stored sets.
        k : int, default 3
            The greatest number of suggestions for a cue.

        Returns
        -------
        list of lists
            For each cue, labels that were stored together with some of its own, the most likely first.

        Warns
        -----
        UnknownLabelWarning
            If a label matches no stored label. It is ignored.
        """
        k = check_integer("k", k, 1, MAX_SUGGESTIONS)
        snapshot, encoded = self._encode_cues(check_label_sets(cues), compact=True)
        _warn_of_unknown_labels(encoded)
        rows = encoded.rows
        if not len(rows.indices):
            return [[] for _ in range(len(rows))]
        engine = self._engines.select_engine_by_total(snapshot.total_labels, len(rows))
        return answers.build_lists(snapshot, reads.rank_labels(snapshot, rows, engine, k))

    def unknown(self, cues: LabelSets) -> list[set[Label]]:
        """List the labels of each cue that match no stored label.

        Parameters
        ----------
        cues : iterable of sets, or matrix

        Returns
        -------
        list of sets
        """
        snapshot, encoded = self._encode_cues(check_label_sets(cues))
        unknown = (encoded if snapshot.vocabulary else _find_unknown_columns(snapshot, encoded)).unknown
        return [unknown.get(row, set()) for row in range(len(encoded.rows))]

    def match_labels(self, labels: Iterable[Label]) -> list[Label | None]:
        """Find the stored label that each label stands for in a cue.

        A label that is not stored as it is spelled matches regardless of outer spaces, Unicode form, letter
        case and type (``"7"`` and ``7``), and by value if the stored labels are numbers or dates.

        Parameters
        ----------
        labels : iterable of str or int

        Returns
        -------
        list
            The stored label, or None where there is none or several fit equally.
        """
        labels, snapshot = check_labels("labels", labels), self._compact()
        assert snapshot.vocabulary
        indices = snapshot.vocabulary.find_matches(labels, snapshot.label_count)[0]
        return [None if index < 0 else snapshot.vocabulary.labels[index] for index in indices.tolist()]

    def summary(self) -> dict[str, str]:
        snapshot = self._snapshot if self._snapshot.vocabulary else self._compact()
        facts = {
            "model": self.model,
            "sets": f"{snapshot.set_count:,}",
            "labels": f"{snapshot.label_count:,}",
        }
        facts["labels per set"] = f"{snapshot.total_labels / max(snapshot.set_count, 1):.1f}"
        if config := self._sensing:
            facts["measurements"] = f"{config.measurements}"
            facts["locations"] = (
                f"at most {config.locations:,}, with masks of at most {config.mask_length} labels"
            )
        return {**facts, "back end": self._engines.get_current()[1].describe()}

    def dump(self, writer: Writer) -> None:
        saved.dump_model(self._sensing, writer)
        saved.dump_sets(self._compact(), writer)

    @classmethod
    def restore(cls, reader: Reader, **options: Any) -> "LabelMemory":
        memory = cls(**select_backend("labels", **options).get_keywords())
        memory._sensing = saved.restore_model(reader)
        memory._snapshot = saved.restore_sets(reader)
        return memory

    def _get_backend_keywords(self) -> dict[str, Any]:
        return self._engines.selection.get_keywords()

    def _compact(self) -> Snapshot:
        """Replace the snapshot with a compact one, which all but the default read need, and return that."""
        if not (snapshot := self._snapshot).is_compact:
            with self._write_lock:
                snapshot = self._snapshot = self._snapshot.compact()
        return snapshot

    def _encode_stored_sets(
        self, batch: Batch
    ) -> tuple[RaggedArray, Vocabulary | None, Sequence[Label], int]:
        """Return the rows of ``batch``, their vocabulary, the labels that it lacks, and its final size."""
        snapshot = self._snapshot
        prefers_columns = not snapshot.vocabulary if snapshot.set_count else isinstance(batch, LabelMatrix)
        if prefers_columns and (columns := encode_columns(batch)):
            return columns[0], None, (), max(snapshot.label_count, columns[1])
        if not snapshot.set_count:
            rows, indices = index_labels(batch)
            return rows, Vocabulary(indices), (), len(indices)
        vocabulary = snapshot.vocabulary or self._compact().vocabulary
        assert vocabulary
        rows, new_labels = vocabulary.encode_with_new_labels(batch)
        return rows, vocabulary, new_labels, len(vocabulary.labels) + len(new_labels)

    def _encode_cues(self, batch: Batch, *, compact: bool = False) -> tuple[Snapshot, EncodedCues]:
        snapshot = self._snapshot
        if not (compact or snapshot.vocabulary) and (columns := encode_columns(batch)):
            return snapshot, EncodedCues(batch, columns[0])
        if compact or not snapshot.vocabulary:
            snapshot = self._compact()
        assert snapshot.vocabulary
        return snapshot, snapshot.vocabulary.encode_cues(batch, snapshot.label_count)

    def _check_read(self, read: str | None, alpha: float | None) -> str:
        if read is None:
            read = "certain" if self._sensing is None else "sensing"
        if check_choice("read", read, self.READS) == "sensing" and self._sensing is None:
            raise InputError("read='sensing' needs a memory that was made with model='sensing'")
        if alpha is not None and read != "biological":
            raise InputError(f"alpha={alpha!r} applies only to the read biological, not to {read}")
        if alpha is not None and (
            isinstance(alpha, bool) or not isinstance(alpha, Real) or not 0 < alpha <= 1
        ):
            raise InputError(f"alpha must be above 0 and at most 1, not {alpha!r}")
        return read


def _find_unknown_columns(snapshot: Snapshot, cues: EncodedCues) -> EncodedCues:
    """Fill in ``unknown`` for a snapshot with no vocabulary, in which any column index is a valid label."""
    is_unknown = ~snapshot.test_stored(cues.rows.indices)
    return replace(cues, unknown=group_labels(cues.rows, is_unknown, range(MAX_LABELS)))


def _warn_of_unknown_labels(cues: EncodedCues) -> None:
    if cues.unknown:
        first = min(cues.unknown)
        warnings.warn(
            f"{len(cues.unknown):,} of the cues hold labels that were never stored, such as "
            f"{abbreviate(min(cues.unknown[first], key=str))} in cue {first}. LabelMemory.unknown lists them",
            UnknownLabelWarning,
            stacklevel=3,
        )
