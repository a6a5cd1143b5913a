"""The constraints that ``RCNN.fit`` sizes a memory for."""

from dataclasses import dataclass

from cuemem.checks import check_choice, check_integer
from cuemem.records.inputs import check_fraction, check_missing
from cuemem.reference.records import DEFAULT_PASSES, MAX_PASSES, PLACEMENTS

DEFAULT_FALSE_RATE = 0.01


@dataclass(frozen=True)
class SizingConstraints:
    """The validated arguments of ``RCNN.fit``, with their defaults filled in."""

    bits: int | None
    error: float | None
    false_rate: float
    missing: int
    placement: str | None
    passes: int

    @classmethod
    def from_arguments(
        cls,
        cluster_count: int,
        bits: object = None,
        error: object = None,
        false_rate: object = None,
        missing: object = None,
        placement: object = None,
        passes: object = None,
    ) -> "SizingConstraints":
        default_false_rate = DEFAULT_FALSE_RATE if placement is None else 1.0
        return cls(
            None if bits is None else check_integer("bits", bits, 1),
            None if error is None else check_fraction("error", error),
            default_false_rate if false_rate is None else check_fraction("false_rate", false_rate),
            check_missing(missing, cluster_count),
            None if placement is None else check_choice("placement", placement, PLACEMENTS),
            DEFAULT_PASSES if passes is None else check_integer("passes", passes, 1, MAX_PASSES),
        )
