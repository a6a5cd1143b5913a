"""Sjödin's Sparchunk code (1998): nested structure in one sparse vector, as a peer of ``flatten_structure``.

The SDM paper (section I.D) describes the code as a recursive application of a non-commutative and
non-associative binary operation, chunking, to sparse vectors. Sjödin's own paper was not available. The
operation here, the layout of lists and dicts, and the sizes are this project's.
"""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cuemem.arrays.ranges import Indices
from cuemem.checks import check_integer
from cuemem.errors import InputError
from cuemem.labels.structures import flatten_structure

MAX_BITS = 1 << 20


class Sparchunk:
    """Encodes nested dicts and lists as sparse codes. A code is the ascending array of its ones' positions.

    Parameters
    ----------
    bits : int, default 8192
        The length of a code.
    ones : int, default 256
        The ones in the code of a scalar. A chunk has that many on average, at any depth.
    seed : int, default 0
        Selects the permutations and the codes of scalars.
    """

    def __init__(self, bits: int = 8192, ones: int = 256, seed: int = 0) -> None:
        self.bits = check_integer("bits", bits, 2, MAX_BITS)
        self.ones = check_integer("ones", ones, 1, bits)
        self.seed = check_integer("seed", seed, 0)
        generator = np.random.default_rng(seed)
        self._left, self._right = (generator.permutation(bits).astype(np.intp) for _ in range(2))

    def chunk(self, left: ArrayLike, right: ArrayLike) -> Indices:
        """Combine two codes into one that is as sparse.

        Each operand has its own permutation, and keeps the ones that fall in its half of the result.

        Parameters
        ----------
        left, right : array-like of int
            Codes.

        Returns
        -------
        ndarray of int
            Their chunk.
        """
        return self._chunk(self._check_code(left), self._check_code(right))

    def unchunk(self, code: ArrayLike) -> tuple[Indices, Indices]:
        """Recover what a chunk keeps of its operands.

        Parameters
        ----------
        code : array-like of int
            A result of ``chunk``.

        Returns
        -------
        tuple of two ndarrays of int
            About half of the ones of each operand. A memory of the codes can complete them.
        """
        code = self._check_code(code)
        is_left = code < self.bits // 2
        return np.flatnonzero(np.isin(self._left, code[is_left])), np.flatnonzero(
            np.isin(self._right, code[~is_left])
        )

    def encode(self, structure: Any) -> Indices:
        """Encode an object recursively.

        A list is a balanced tree of chunks, and a dict is the list of its chunks of key and value, sorted by
        key. A value of ``...`` has no ones, so the code of a part of an object is a subset of the object's.

        Parameters
        ----------
        structure : dict, list or scalar
            As for ``flatten_structure``.

        Returns
        -------
        ndarray of int
            Its code.
        """
        flatten_structure(structure)  # which checks the types and the depth
        return self._encode(structure)

    def _encode(self, value: Any) -> Indices:
        if value is ...:
            return np.zeros(0, dtype=np.intp)
        if not isinstance(value, Mapping | list) or not value:
            return _draw_code(min(flatten_structure(value)), self.bits, self.ones, self.seed).copy()
        if isinstance(value, Mapping):
            codes = [
                self._chunk(self._encode(key), self._encode(value[key])) for key in sorted(value, key=repr)
            ]
        else:
            codes = [self._encode(item) for item in (value if len(value) > 1 else [*value, []])]
        while len(codes) > 1:
            codes = [*map(self._chunk, codes[::2], codes[1::2]), *codes[len(codes) // 2 * 2 :]]
        return codes[0]

    def _chunk(self, left: Indices, right: Indices) -> Indices:
        left, right, half = self._left[left], self._right[right], self.bits // 2
        return np.sort(np.concatenate([left[left < half], right[right >= half]]))

    def _check_code(self, code: ArrayLike) -> Indices:
        array = np.asarray(code)
        if array.ndim != 1 or (
            array.size and (array.dtype.kind not in "iu" or not 0 <= array.min() <= array.max() < self.bits)
        ):
            raise InputError(f"a code must be a list of positions from 0 to {self.bits - 1:,}")
        return np.unique(array).astype(np.intp)


@lru_cache(maxsize=1024)
def _draw_code(text: str, bits: int, ones: int, seed: int) -> Indices:
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
    generator = np.random.default_rng([seed, int.from_bytes(digest, "little")])
    return np.sort(generator.choice(bits, ones, replace=False)).astype(np.intp)
