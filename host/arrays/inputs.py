"""Users' numeric arrays: lists, numpy arrays, masked arrays and PyTorch tensors."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuemem.errors import InputError


def is_tensor(values: object) -> bool:
    """Return whether ``values`` is a PyTorch tensor, without importing PyTorch."""
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def convert_to_array(name: str, values: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Return ``values`` as an array of real numbers, and for a masked array which of them are known."""
    known = None
    if is_tensor(values):
        if values.device.type != "cpu":
            raise InputError(f"{name} is a tensor on {values.device}: move it with .cpu()")
        tensor = values.detach()
        values = (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()
    elif type(values) is not np.ndarray:
        try:
            has_masked_rows = isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values))
            values = np.ma.asarray(values) if has_masked_rows else np.asanyarray(values)
        except ValueError as error:
            raise InputError(f"{name} must be numbers in rows of equal length") from error
        known = ~np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers in rows of equal length, not values of type {array.dtype}")
    return array, known


def convert_like(array: NDArray[Any], original: object) -> Any:
    """Return ``array`` as a tensor if ``original`` is one, and otherwise unchanged."""
    return sys.modules["torch"].as_tensor(array) if is_tensor(original) else array
