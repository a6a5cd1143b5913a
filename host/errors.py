"""The errors that cuemem raises on purpose. The command line prints each as one message."""


class CuememError(Exception):
    """Base of every error that a user can correct."""


class InputError(CuememError, ValueError):
    """An argument or a file of data is wrong. The memory is unchanged."""


class CapacityError(CuememError, ValueError):
    """A memory is full, or a size exceeds a stated limit. The memory is unchanged."""


class FormatError(CuememError, ValueError):
    """A saved memory is damaged, foreign, or from a newer release."""


class BackendError(CuememError, RuntimeError):
    """A back end or an outside tool cannot start, or failed while it ran."""
