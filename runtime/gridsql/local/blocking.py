"""The Triton kernel that blocks tokens.

It works on the eight tokens of one mask byte at a time, as one wide load and store. Nearly every byte blocks
all eight or none, so the logits are hardly read, and written only where something changes.
"""

# mypy: ignore-errors

import torch
import triton
import triton.language as tl

_BYTES_PER_PROGRAM = 512


def block(logits: torch.Tensor, rows: torch.Tensor) -> None:
    (count, width), bits = logits.shape, rows.view(torch.uint8)
    grid = (triton.cdiv(width, 8 * _BYTES_PER_PROGRAM), count)
    _block[grid](logits, bits, width, *logits.stride(), bits.stride(0), _BYTES_PER_PROGRAM)


@triton.jit
def _block(logits, bits, width, row_stride, token_stride, bits_stride, BYTES: tl.constexpr):
    row = tl.program_id(1).to(tl.int64)
    offsets = tl.program_id(0) * BYTES + tl.arange(0, BYTES)[:, None]
    lanes = tl.arange(0, 8)[None, :]
    tokens = offsets * 8 + lanes
    byte = tl.load(bits + row * bits_stride + offsets, mask=offsets * 8 < width, other=0).to(tl.int32)
    changed = (tokens < width) & (byte != 255)
    places = logits + row * row_stride + tokens * token_stride
    old = tl.load(places, mask=changed & (byte != 0))
    tl.store(places, tl.where((byte >> lanes) & 1 == 1, old, float("-inf")), mask=changed)
