"""The result of recalling vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cuemem.reference.records import STATUS_NAMES


@dataclass(frozen=True, eq=False)
class VectorReading:
    """The answers to cues. Each attribute has a row for each cue, or is a plain value for one bare cue.

    Attributes
    ----------
    values : ndarray or Tensor
        The stored vector, whole and in its stored type. With status ``ambiguous`` it is the best guess, and
        with ``none`` it is zeros.
    codes : ndarray of uint8
        The status as 0, 1 or 2.
    index : ndarray of int
        The match's position among all the vectors ever stored, or -1 with status ``none``.
    distance : ndarray of float
        The Euclidean distance from the cue to the match, or 1 minus their cosine, over the known elements.
        It is -1 with status ``none``.
    """

    values: Any
    codes: Any
    index: Any
    distance: Any

    @property
    def status(self) -> Any:
        """``"unique"``, ``"ambiguous"`` or ``"none"``."""
        return np.array(STATUS_NAMES)[self.codes]
