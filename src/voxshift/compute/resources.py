"""Where work runs. None of these choices changes what it means."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from voxshift.compute.arrays import on_torch
from voxshift.compute.parallel import using_jobs
from voxshift.errors import VoxshiftError, extra


@contextmanager
def running(jobs: int | None = None, device: str = "cpu", scheduler: str | None = None) -> Iterator[None]:
    """`device` is cpu, cuda or cuda:N; torch-cpu runs the GPU's code on PyTorch's CPU device."""
    if not re.fullmatch(r"cpu|torch-cpu|cuda(:\d+)?", device):
        raise VoxshiftError(f"the device is cpu, cuda or cuda:N, not '{device}'")
    with ExitStack() as stack:
        stack.enter_context(using_jobs(jobs))
        if device != "cpu":
            torch, index = extra("torch", "torch"), int(device.partition(":")[2] or 0)
            if device != "torch-cpu" and not scheduler and index >= torch.cuda.device_count():
                raise VoxshiftError(
                    f"there is no GPU {device}: PyTorch {torch.__version__} sees {torch.cuda.device_count()}"
                )
            stack.enter_context(on_torch(device.removeprefix("torch-")))
        if scheduler:
            from voxshift.compute.cluster import connected

            stack.enter_context(connected(scheduler))
        yield
