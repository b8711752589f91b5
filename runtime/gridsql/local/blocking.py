"""The Triton kernel that blocks tokens. It reads only the mask's bits, and writes only what they block."""

# mypy: ignore-errors

import torch
import triton
import triton.language as tl

_TOKENS_PER_PROGRAM = 4096


def block(logits: torch.Tensor, rows: torch.Tensor) -> None:
    count, width = logits.shape
    grid = (count, triton.cdiv(width, _TOKENS_PER_PROGRAM))
    _block[grid](logits, rows, width, *logits.stride(), rows.stride(0), _TOKENS_PER_PROGRAM)


@triton.jit
def _block(logits, rows, width, row_stride, token_stride, words, TOKENS: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    tokens = tl.program_id(1) * TOKENS + tl.arange(0, TOKENS)
    word = tl.load(rows + row * words + tokens // 32, mask=tokens < width, other=-1)
    blocked = (word >> (tokens % 32)) & 1 == 0
    tl.store(logits + row * row_stride + tokens * token_stride, float("-inf"), mask=blocked)
