"""A GPU's faults, played by stand-ins for PyTorch's calls."""

import logging

import pytest
import torch

import scen
from scen import progress
from scen.devices import is_out_of_memory, open_device
from scen.errors import ScenError

OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Please update")
OLD_CARD = torch.AcceleratorError(
    "CUDA error: no kernel image is available for execution on the device\nMore"
)
FULL = torch.AcceleratorError("CUDA error: out of memory\nSearch for `cudaErrorMemoryAllocation'")


@pytest.fixture
def gpu(monkeypatch):
    def gpu(error, count=1, cuda="13.0"):
        def kernel(*_, **__):
            raise error

        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch, "ones", kernel)

    return gpu


@pytest.mark.parametrize(("error", "cause"), [(OLD_DRIVER, "is too old"), (OLD_CARD, "no kernel image")])
def test_a_gpu_that_cannot_run_a_kernel_says_what_to_install(gpu, caplog, error, cause):
    gpu(error)
    with pytest.raises(ScenError, match=f"{cause}.*driver 580.*whl/cu126"):
        open_device("cuda")
    assert open_device("auto").type == "cpu"
    assert "Using the CPU" in caplog.text
    assert cause in caplog.text


@pytest.mark.parametrize("driver", ["/usr/bin/nvidia-smi", None])
def test_a_build_without_cuda_says_so_only_where_there_is_a_gpu(gpu, caplog, monkeypatch, driver):
    gpu(AssertionError("Torch not compiled with CUDA enabled"), count=0, cuda=None)
    monkeypatch.setattr("shutil.which", lambda _: driver)
    assert open_device("auto").type == "cpu"
    assert ("Install a build of PyTorch that has CUDA" in caplog.text) == bool(driver)


def test_a_full_gpu_is_not_taken_for_an_old_one(gpu):
    gpu(FULL)
    with pytest.raises(ScenError, match="GPU 0 is full"):
        open_device("auto")


@pytest.mark.parametrize(
    ("error", "full"),
    [
        (FULL, True),
        (torch.OutOfMemoryError(), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"), True),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), True),
        (OLD_CARD, False),
        (ScenError("There is nothing at /photos/out of memory"), False),
    ],
)
def test_full_memory_is_recognised(error, full):
    assert is_out_of_memory(error) == full


class Elsewhere(torch.Tensor):
    """Like a tensor on a GPU, it gives NumPy its values only when forced."""

    def numpy(self, *, force=False):
        assert force
        return self.as_subclass(torch.Tensor).numpy(force=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_score_takes_a_models_own_tensors(dtype):
    scores, rest = [[2.0, 1], [2, 1.5]], ([[0, 0], [1, 1]], [0, 1], [True, False])
    tensors = [torch.tensor(scores, dtype=dtype, requires_grad=True), *map(torch.tensor, rest)]
    assert scen.score(*(each.as_subclass(Elsewhere) for each in tensors)) == scen.score(scores, *rest)


def test_a_log_gets_progress_now_and_then_and_at_the_end(caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "scen.progress")
    done = 0
    monkeypatch.setattr("scen.progress.time.monotonic", lambda: done)
    monkeypatch.setattr(caplog.handler, "filters", [progress.Throttle(10)])
    for done in range(1, 26):
        progress.report("Training", done, 25, "validation 3.5")
    assert caplog.messages == [f"Training: {done} of 25, validation 3.5" for done in (10, 20, 25)]
