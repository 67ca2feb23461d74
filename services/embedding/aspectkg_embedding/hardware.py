"""Chooses where a model runs, and in which numbers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Thread

import torch

from aspectkg.errors import ModelError
from aspectkg.settings import Settings

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_working: set[object] = set()


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    int8: bool = False
    """Whether a tower that knows how may use x86's kernels for int8, and for packed weights."""

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32)


def choose(settings: Settings) -> Hardware:
    automatic = "cuda" if settings.device == "auto" and torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(automatic if settings.device == "auto" else settings.device)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise ModelError(
            f"The device {settings.device!r} can't be used; set ASPECTKG_DEVICE=auto. {error}"
        ) from error
    if settings.precision != "auto":
        return Hardware(device, _DTYPES[settings.precision])
    if device.type != "cpu":
        return Hardware(device, torch.float16 if device.type == "cuda" else torch.float32)
    cpu = torch.cpu.get_capabilities()
    # Emulated bf16 is slower than fp32.
    dtype = torch.bfloat16 if cpu.get("avx512_bf16") or cpu.get("amx_bf16") else torch.float32
    int8 = bool(cpu.get("avx2")) and hasattr(torch.ops.onednn, "qlinear_pointwise")
    return Hardware(device, dtype, int8)


@contextmanager
def working() -> Iterator[bool]:
    """Marks a model as running, and tells whether it is the only one in this process."""
    _working.add(mark := object())
    try:
        yield len(_working) == 1
    finally:
        _working.remove(mark)


def streams() -> tuple[ThreadPoolExecutor, int]:
    """A single-threaded worker for each core, so that no core waits for another's share."""
    cores = torch.get_num_threads()

    def use_one_core() -> None:
        torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
        torch.set_num_threads(1)
        # That also set the default for threads yet to start, which another thread can put back.
        restore = Thread(target=torch.set_num_threads, args=(cores,))
        restore.start()
        restore.join()

    return ThreadPoolExecutor(cores, "embedding", use_one_core), cores
