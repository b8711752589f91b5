"""Applies a batch's masks to its logits, on whichever device those are.

On a GPU, the rows are filled in pinned memory and copied on a stream of their own while the forward pass
is still running. All that a step then waits for is one small kernel.
"""

from importlib.util import find_spec

import numpy as np
import numpy.typing as npt
import torch


class DeviceMasks:
    def __init__(self, width: int, device: torch.device | str) -> None:
        """`width` is that of the logits, which is often more than the vocabulary's."""
        self._words = (width + 31) // 32
        self._device = torch.device(device)
        self._cuda = self._device.type == "cuda" and find_spec("triton") is not None
        if self._cuda:
            self._stream = torch.cuda.Stream(self._device)  # type: ignore[no-untyped-call]
            self._applied = torch.cuda.Event()  # type: ignore[no-untyped-call]
        self._allocate(0)

    def rows(self, count: int) -> npt.NDArray[np.int32]:
        """The rows to fill for the next `apply`."""
        if self._cuda:
            self._stream.synchronize()
        if count > len(self._array):
            self._allocate(count)
        return self._array[:count]

    def apply(self, logits: torch.Tensor) -> None:
        """Sets each blocked token's logit to minus infinity, in place."""
        count, width = logits.shape
        if not self._cuda:
            allowed = np.unpackbits(
                self._array[:count].view(np.uint8), axis=1, count=width, bitorder="little"
            )
            logits.masked_fill_(torch.from_numpy(allowed == 0).to(logits.device), -torch.inf)
            return
        from gridsql.local.blocking import block

        with torch.cuda.stream(self._stream):
            self._applied.wait()
            self._resident[:count].copy_(self._host[:count], non_blocking=True)
        with torch.cuda.device(self._device):
            torch.cuda.current_stream().wait_stream(self._stream)
            block(logits, self._resident)
            self._applied.record()

    def _allocate(self, count: int) -> None:
        self._host = torch.zeros((count, self._words), dtype=torch.int32, pin_memory=self._cuda)
        self._array: npt.NDArray[np.int32] = self._host.numpy()
        if self._cuda:
            self._resident = torch.empty_like(self._host, device=self._device)
            # That memory may be some other tensor's until the work queued so far is done.
            self._applied.record(torch.cuda.current_stream(self._device))
