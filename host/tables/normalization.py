"""Finding a stored text from another spelling of it. Stored text itself is never normalized."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import compress, islice, product, repeat
from operator import ne
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from cuemem.tables import literals
from cuemem.tables.literals import Form

ABSENT = -1

Indices = NDArray[np.intp]

_MAX_SCANS = 3  # for a few cues, before the texts are indexed, which costs about seven scans
_SAMPLE_SIZE = 32  # texts that suffice to show that most columns of text do not match by value


def strip_text(text: str) -> str:
    """Remove outer spaces, and compose accents."""
    return normalize("NFC", text.strip())


def compose_texts(texts: Sequence[str]) -> Sequence[str]:
    """Give accents their composed encoding (NFC), under which texts that look the same are equal."""
    return texts if "".join(texts).isascii() else list(map(partial(normalize, "NFC"), texts))


def fold_texts(texts: Iterable[str]) -> list[str]:
    """Remove outer spaces, letter case and compatibility forms such as full-width letters."""
    return list(map(str.casefold, map(str.strip, map(partial(normalize, "NFKC"), texts))))


def find_variants(texts: Sequence[str], sample_size: int = 5000) -> list[str]:
    """Return two of the first texts that differ only in case or outer spaces, or an empty list."""
    first_by_key: dict[str, str] = {}
    for key, text in zip(fold_texts(texts[:sample_size]), texts, strict=False):
        if first_by_key.setdefault(key, text) != text:
            return [first_by_key[key], text]
    return []


class Matcher:
    """The distinct texts of one column, each under an index, and the rules that match cues to them.

    A cue is looked up as it is, then stripped, then case-folded, and last by value if the column holds
    numbers or dates. A cue that fits several texts at one step matches none. Each index is built on first
    use and then maintained, so a change costs time in proportion to its own size. Not thread-safe.

    ``decimal`` is the declared decimal mark of the texts. ``float_bits`` is the precision of the floats
    that they were formatted from, if any.
    """

    def __init__(
        self, texts: Iterable[str] = (), indices: Iterable[int] | None = None, size: int = 0
    ) -> None:
        self.decimal: str | None = None
        self.float_bits: int | None = None
        self.texts = [""] * size  # "" at an unused index
        self._empty_index = ABSENT  # the index that really holds ""
        self._index_by_text: dict[str, int] | None = None
        self._remaining_scans = _MAX_SCANS
        self._forms: Counter[Form] | None = None
        self._has_variants: bool | None = None
        self._key_indexes: dict[Hashable, _KeyIndex] = {}
        self.extend(list(texts), None if indices is None else list(indices))

    @property
    def index_by_text(self) -> dict[str, int]:
        """The index of each text, exactly as spelled. Do not modify it."""
        if self._index_by_text is None:
            self._index_by_text = self._index_texts(range(len(self.texts)), self.texts)
        return self._index_by_text

    def extend(self, texts: Sequence[str], indices: Sequence[int] | None = None) -> None:
        """Add new, distinct ``texts`` under unused ``indices``, by default after the last."""
        if indices is None:
            indices = range(len(self.texts), len(self.texts) + len(texts))
            self.texts += texts
        else:
            self.texts += [""] * (max(indices, default=-1) + 1 - len(self.texts))
            for index, text in zip(indices, texts, strict=True):
                self.texts[index] = text
        if "" in texts:
            self._empty_index = indices[texts.index("")]
        if self._index_by_text is not None:
            self._index_by_text.update(zip(texts, indices, strict=True))
        if self._forms is not None:
            self._forms += literals.count_forms(texts)
        for key_index in self._key_indexes.values():
            key_index.add(texts, indices)
        if self._has_variants is False:
            self._has_variants = any(len(self._find_folded(key)) > 1 for key in fold_texts(texts))

    def remove(self, indices: Sequence[int]) -> None:
        """Remove the texts at ``indices``."""
        texts = [self.texts[index] for index in indices]
        for index, text in zip(indices, texts, strict=True):
            self.texts[index] = ""
            if self._index_by_text is not None:
                del self._index_by_text[text]
        if "" in texts:
            self._empty_index = ABSENT
        if self._forms is not None:
            self._forms -= literals.count_forms(texts)
        for key_index in self._key_indexes.values():
            key_index.remove(texts, indices)
        if self._has_variants and texts:
            self._has_variants = None

    def find_exact(self, texts: Sequence[str]) -> Indices:
        """Return the index of each text as it is spelled, or ABSENT."""
        if self._index_by_text is None and self._remaining_scans and 8 * len(texts) < len(self.texts):
            self._remaining_scans -= 1
            is_sought = np.fromiter(map(set(texts).__contains__, self.texts), np.bool_, len(self.texts))
            indices = np.flatnonzero(is_sought).tolist()
            index_by_text = self._index_texts(indices, [self.texts[index] for index in indices])
        else:
            index_by_text = self.index_by_text
        return np.fromiter(map(index_by_text.get, texts, repeat(ABSENT)), np.intp, len(texts))

    def find_equivalent(self, texts: Sequence[str]) -> Indices:
        """Return the index of each text, however its accents are encoded, or ABSENT."""
        indices = self.find_exact(texts)
        if not "".join(compress(texts, (indices == ABSENT).tolist())).isascii():
            keys = compose_texts(texts)
            for alternatives in (
                self.find_exact(keys),
                self._get_key_index("NFC", compose_texts).find_unique(keys),
            ):
                indices = np.where(indices == ABSENT, alternatives, indices)
        return indices

    def find(
        self,
        texts: Sequence[str],
        *,
        decimal: str | None = None,
        float_bits: int | None = None,
        is_destructive: bool = False,
    ) -> Indices:
        """Return the index of the match of each text of a column of cues, or ABSENT.

        ``decimal`` and ``float_bits`` describe the cues. If a match ``is_destructive``, letter case counts
        in a column that has texts which differ only by it. Raises InputError if a match depends on a
        decimal mark that nothing settles.
        """
        indices = self.find_exact(texts)
        pending = self._find_by_folding(texts, indices, is_destructive)
        cue_mark = "point" if float_bits else decimal
        if cue_mark and not (cue_mark == "point" and self.float_bits):
            # Equal texts are different numbers under different decimal marks.
            ambiguous = list(compress(range(len(texts)), map(literals.is_ambiguous_number, texts)))
            if ambiguous and self._matches_by_value() and self.get_settled_mark() not in (None, cue_mark):
                pending = sorted({*pending, *ambiguous})
        if pending:
            stored_text = next(filter(literals.has_digit, self._iter_sample()), "")
            literals.check_date_order([texts[position] for position in pending], stored_text)
        if pending and self._matches_by_value():
            indices[pending] = self._find_by_value(texts, pending, decimal, float_bits)
        return indices

    def get_settled_mark(self) -> str | None:
        """Return the decimal mark that was declared, or that the texts prove."""
        return self.decimal or literals.get_proven_mark(self._get_forms())

    def _index_texts(self, indices: Iterable[int], texts: Iterable[str]) -> dict[str, int]:
        index_by_text = dict(zip(texts, indices, strict=True))
        index_by_text.pop("", None)
        if self._empty_index != ABSENT:
            index_by_text[""] = self._empty_index
        return index_by_text

    def _iter_sample(self) -> Iterator[str]:
        return islice(filter(None, self._index_by_text or self.texts), _SAMPLE_SIZE)

    def _find_by_folding(self, texts: Sequence[str], indices: Indices, is_destructive: bool) -> list[int]:
        """Fill in ``indices``, and return the positions of the texts that have no candidate at all."""
        positions = np.flatnonzero(indices == ABSENT)
        if not len(positions):
            return []
        keys = fold_texts(map(texts.__getitem__, positions.tolist()))
        has_candidates = self.find_exact(keys) != ABSENT
        has_candidates |= np.array(self._get_key_index("folded", fold_texts).contains(keys), dtype=np.bool_)
        for position, key in compress(zip(positions.tolist(), keys, strict=True), has_candidates.tolist()):
            candidates = self._find_folded(key)
            if len(candidates) > 1 or (is_destructive and self._keeps_variants_apart()):
                stripped = strip_text(texts[position])
                candidates = [index for index in candidates if strip_text(self.texts[index]) == stripped]
            if len(candidates) == 1:
                indices[position] = candidates[0]
        return positions[~has_candidates].tolist()  # type: ignore[no-any-return]

    def _find_folded(self, key: str) -> list[int]:
        indices = list(self._get_key_index("folded", fold_texts).get(key))
        return [self.index_by_text[key], *indices] if key in self.index_by_text else indices

    def _keeps_variants_apart(self) -> bool:
        if self._has_variants is None:
            self._has_variants = len(set(fold_texts(self.index_by_text))) < len(self.index_by_text)
        return self._has_variants

    def _find_by_value(
        self, texts: Sequence[str], positions: list[int], decimal: str | None, float_bits: int | None
    ) -> list[int]:
        cues, forms = [texts[position] for position in positions], self._get_forms()
        stored_marks = (self.decimal,) if self.decimal else literals.list_possible_marks(forms)
        if decimal and len(stored_marks) > 1:
            stored_marks = (decimal,)
        cue_marks: tuple[str, ...] = ("point" if float_bits else decimal or "point",)
        if not (decimal or float_bits) and any(map(literals.is_ambiguous_number, cues)):
            cue_forms = literals.count_forms(texts)
            cue_marks = literals.list_possible_marks(cue_forms, self.decimal)
            if stored_marks != ("point",) and not (self.decimal or literals.get_proven_mark(cue_forms)):
                cue_marks = literals.DECIMAL_MARKS
        # Stored integers are exact: a float must equal one, not merely be its rounding.
        if not self.float_bits and forms.keys() <= {Form.INTEGER, *literals.NON_NUMERIC_FORMS}:
            float_bits = None
        float_bits = min(filter(None, (float_bits, self.float_bits)), default=None)

        results = []
        for stored_mark, cue_mark in product(stored_marks, cue_marks):
            key_index = self._get_key_index(
                (stored_mark, float_bits), partial(_parse_values, mark=stored_mark, float_bits=float_bits)
            )
            results.append(key_index.find_unique(_parse_values(cues, cue_mark, float_bits)))
        for cue, *indices in zip(cues, *results, strict=True) if len(results) > 1 else ():
            if len(set(indices)) > 1:
                matches = [self.texts[index] for index in indices if index != ABSENT]
                raise literals.make_decimal_error([cue, *matches, *self.texts])
        return results[0]

    def _matches_by_value(self) -> bool:
        if self._forms is None:
            sample = literals.count_forms(self._iter_sample())
            if sample[Form.CODE] or sample[Form.WORD] > literals.MAX_WORD_COUNT:
                return False
        return literals.is_value_column(self._get_forms())

    def _get_forms(self) -> Counter[Form]:
        if self._forms is None:
            self._forms = literals.count_forms(filter(None, self.texts))
        return self._forms

    def _get_key_index(
        self, name: Hashable, compute_keys: Callable[[Sequence[str]], Sequence[Any]]
    ) -> "_KeyIndex":
        if name not in self._key_indexes:
            key_index = _KeyIndex(compute_keys)
            key_index.add(self.texts, range(len(self.texts)))
            self._key_indexes[name] = key_index
        return self._key_indexes[name]


class _KeyIndex:
    """The indices of texts by a computed key. It omits a text whose key is None or the text itself."""

    def __init__(self, compute_keys: Callable[[Sequence[str]], Sequence[Any]]) -> None:
        self._compute_keys = compute_keys
        self._unique: dict[Hashable, int] = {}  # ABSENT for a key of several texts
        self._shared: dict[Hashable, set[int]] = {}

    def get(self, key: Hashable) -> Collection[int]:
        index = self._unique.get(key, ABSENT)
        return self._shared.get(key, ()) if index == ABSENT else (index,)

    def contains(self, keys: Sequence[Hashable]) -> list[bool]:
        return list(map(self._unique.__contains__, keys))

    def find_unique(self, keys: Sequence[Hashable]) -> list[int]:
        return list(map(self._unique.get, keys, repeat(ABSENT)))

    def add(self, texts: Sequence[str], indices: Sequence[int]) -> None:
        for key, index in self._pair_keys(texts, indices):
            if (other := self._unique.setdefault(key, index)) != index:
                self._shared.setdefault(key, {other}).add(index)
                self._unique[key] = ABSENT

    def remove(self, texts: Sequence[str], indices: Sequence[int]) -> None:
        for key, index in self._pair_keys(texts, indices):
            if key not in self._shared:
                del self._unique[key]
                continue
            self._shared[key].remove(index)
            if len(self._shared[key]) == 1:
                (self._unique[key],) = self._shared.pop(key)

    def _pair_keys(self, texts: Sequence[str], indices: Sequence[int]) -> Iterable[tuple[Hashable, int]]:
        keys = self._compute_keys(texts)
        pairs = compress(zip(keys, indices, strict=True), map(ne, keys, texts))
        return (pair for pair in pairs if pair[0] is not None)


def _parse_values(texts: Sequence[str], mark: str, float_bits: int | None) -> list[Hashable]:
    """Return the value of each text, with numbers rounded to ``float_bits``."""
    values = [literals.parse_value(text, mark) for text in texts]
    if float_bits:
        positions = [index for index, value in enumerate(values) if isinstance(value, float | Decimal)]
        with np.errstate(over="ignore"):
            rounded = np.array([values[index] for index in positions], np.float64).astype(
                f"float{float_bits}"
            )
        for index, number in compress(zip(positions, rounded.tolist(), strict=True), np.isfinite(rounded)):
            values[index] = number
    return values
