"""The result of reading a dense memory."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.reference.records import STATUS_NAMES

Codes = NDArray[np.uint8]


class Reading:
    """The answers to cues. Each attribute has a row for each cue, or is a plain value for one bare cue.

    Attributes
    ----------
    bits : ndarray or Tensor
        The answer, in the memory's encoding. With status ``ambiguous`` it is the best guess, and with
        ``none`` it is zeros.
    status : ndarray of str
        ``"unique"``, ``"ambiguous"`` or ``"none"``.
    codes : ndarray of uint8
        The same as 0, 1 or 2.
    index : ndarray of int
        In an exact memory, the match's position among all the rows written. Otherwise, and with status
        ``none``, -1.
    distance : ndarray of int
        The Hamming distance from the cue to that match over the known bits, or -1.
    activated : ndarray of int
        The number of locations that the last read of a cue activated.
    written : ndarray of int
        How many of those hold a write. It is 0 exactly where the status is ``none``.
    """

    def __init__(
        self, bits: Any, activated: Any, written: Any, index: Any, distance: Any, classify: Callable[[], Any]
    ) -> None:
        self.bits = bits
        self.activated = activated
        self.written = written
        self.index = index
        self.distance = distance
        self._classify = (
            classify  # a function of arrays that nothing changes, so it can wait for its first use
        )

    @cached_property
    def codes(self) -> Codes:
        """The statuses as 0, 1 or 2."""
        codes: Codes = self._classify()
        return codes

    @cached_property
    def status(self) -> NDArray[np.str_]:
        """``"unique"``, ``"ambiguous"`` or ``"none"``."""
        return np.array(STATUS_NAMES)[self.codes]

    def get_first(self) -> "Reading":
        """Return the first cue's answer as plain values.

        :meta private:
        """
        fields = self.bits[0], self.activated[0], self.written[0], self.index[0], self.distance[0]
        return Reading(*fields, lambda: self.codes[0])

    def __getstate__(self) -> dict[str, Any]:
        return {"codes": self.codes, **vars(self), "_classify": None}

    def __repr__(self) -> str:
        counts = np.bincount(np.atleast_1d(self.codes), minlength=len(STATUS_NAMES))
        tally = ", ".join(f"{count:,} {name}" for count, name in zip(counts, STATUS_NAMES, strict=True))
        return f"<Reading: {tally}>"
