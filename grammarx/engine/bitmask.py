"""Applying masks to logits, in place. Works on torch tensors without importing torch."""

from __future__ import annotations

import sys
from typing import Any

from grammarx._kernel import apply_bitmask as _apply_natively
from grammarx._kernel import copy_masked
from grammarx.errors import InvalidInputError

__all__ = ["apply_bitmask", "copy_masked"]

# Per dtype: the integer type of the same width, and the bits of minus infinity.
_FLOATS = {
    "float16": ("int16", 0xFC00),
    "bfloat16": ("int16", 0xFF80),
    "float32": ("int32", 0xFF80_0000),
    "float64": ("int64", 0xFFF0_0000_0000_0000),
}


def apply_bitmask(logits: Any, buffer: Any) -> None:
    """Set the logit of every token that `buffer` does not allow to minus infinity.

    `logits` is a numpy array, or a torch tensor on any device: one row, or a row for each of the
    buffer's. Logits beyond the buffer's last word are blocked.
    """
    dtype = str(getattr(logits, "dtype", type(logits).__name__)).removeprefix("torch.")
    if dtype not in _FLOATS or logits.ndim not in (1, 2):
        raise InvalidInputError(
            "the logits must be a numpy array or torch tensor of floats, with one or two "
            f"dimensions; these are {dtype} with shape {tuple(getattr(logits, 'shape', ()))}"
        )
    rows = logits[None] if logits.ndim == 1 else logits
    if str(getattr(buffer, "dtype", "")).removeprefix("torch.") != "int32" or buffer.ndim != 2:
        raise InvalidInputError("the bitmask must be an int32 array with two dimensions")
    if buffer.shape[0] != rows.shape[0] or buffer.shape[1] > -(-rows.shape[1] // 32):
        raise InvalidInputError(
            f"a bitmask of shape {tuple(buffer.shape)} does not fit logits of shape "
            f"{tuple(logits.shape)}: it needs a row for each, and a column per 32 tokens"
        )
    integer, minus_infinity = _FLOATS[dtype]
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(rows, torch.Tensor):
        _apply_to_array(rows, buffer, integer, minus_infinity)
    elif rows.is_cpu and not rows.requires_grad and rows.stride(1) == 1:
        mask = buffer.cpu() if isinstance(buffer, torch.Tensor) else buffer
        _apply_natively(rows.view(getattr(torch, integer)), mask, minus_infinity)
    else:
        _apply_with_torch(torch, rows, buffer)


def _apply_to_array(rows: Any, buffer: Any, integer: str, minus_infinity: int) -> None:
    if not rows.flags.writeable:
        raise InvalidInputError("the logits must be writable")
    packed = rows if rows.strides[1] == rows.itemsize else rows.copy()
    _apply_natively(packed.view(integer), buffer, minus_infinity)
    if packed is not rows:
        rows[...] = packed


def _apply_with_torch(torch: Any, rows: Any, buffer: Any) -> None:
    """Only the packed bits travel to the device, and nothing is read back."""
    octets = torch.as_tensor(buffer).contiguous().to(rows.device).view(torch.uint8)
    places = torch.arange(8, dtype=torch.uint8, device=rows.device)
    blocked = ((octets[..., None] >> places) & 1).flatten(1) == 0
    width = min(blocked.shape[1], rows.shape[1])
    rows[:, :width].masked_fill_(blocked[:, :width], float("-inf"))
    rows[:, width:] = float("-inf")
