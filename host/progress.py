"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TypeVar, cast

Item = TypeVar("Item")


def track_progress(
    items: Iterable[Item], description: str, *, total: int | None = None, unit: str = "it", scale: int = 1
) -> Iterable[Item]:
    """Yield ``items`` of ``scale`` units each. After two seconds, a terminal's standard error shows a bar."""
    from tqdm import tqdm  # costs more than a small recall does

    bar = tqdm(
        items, description, total=total, unit=unit, unit_scale=scale, delay=2, leave=False, disable=None
    )
    return cast(Iterable[Item], bar)
