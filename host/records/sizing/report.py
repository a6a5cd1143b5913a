"""The measured quality of a memory of records."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SizingReport:
    """The measured quality of a memory of records. The rates are fractions of cues.

    Attributes
    ----------
    missing : int
        Erased symbols in each cue.
    cues : int
        The number of cues from the table that were measured.
    error : float
        How often ``best`` is not the cue's record.
    floor : float
        The same for a search of the table, which no memory can beat.
    undecided : float
        How often the answer is not unique.
    false_rate : float
        How often a cue from outside the table gets a unique answer that was never stored.
    """

    missing: int
    cues: int
    error: float
    floor: float
    undecided: float
    false_rate: float

    def summary(self) -> dict[str, str]:
        """Return the figures as lines of a memory's summary."""
        return {
            "error": f"{self.error:.2%} of {self.cues:,} cues with {self.missing} missing",
            "floor": f"{self.floor:.2%} (a search of the table)",
            "false unique": f"{self.false_rate:.2%} of cues from outside the table",
        }
