"""The limits of a dense memory's size."""

import os

from cuemem.errors import CapacityError

MAX_BITS = 1 << 20
MAX_LOCATIONS = 1 << 32
MAX_EXACT_LOCATIONS = (1 << 31) - 1
MAX_MASK_LENGTH = 1024
MAX_ITERATIONS = 10_000
MAX_K = 1024  # of a search for the nearest


def check_host_memory(location_count: int, required_bytes: int) -> None:
    """Refuse a memory that exceeds this machine's, where its size can be asked."""
    if hasattr(os, "sysconf"):
        available_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if required_bytes > available_bytes:
            raise CapacityError(
                f"{location_count:,} locations need {required_bytes / 1e9:,.1f} GB of memory, and this "
                f"machine has {available_bytes / 1e9:,.1f} GB: use fewer or narrower locations"
            )
