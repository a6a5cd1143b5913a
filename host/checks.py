"""Checks of scalar arguments, shared by the public memories."""

from collections.abc import Collection
from numbers import Integral

from cuemem.errors import CapacityError, InputError

_INTEGER_TYPES = int, Integral  # the test for the abstract class alone is slow


def check_integer(name: str, value: object, minimum: int, limit: int | None = None) -> int:
    """Return ``value`` as an int of at least ``minimum`` and at most ``limit``."""
    if isinstance(value, bool) or not isinstance(value, _INTEGER_TYPES) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}")
    if limit is not None and int(value) > limit:
        raise CapacityError(f"{name} is {int(value):,}, and the limit is {limit:,}")
    return int(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return ``value`` if it is among ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value
