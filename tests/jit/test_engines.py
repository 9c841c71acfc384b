"""Where a user's kernel runs, and what only one of the two engines does."""

import gc
import os
import pickle
import signal
import threading

import numpy as np
import pytest
from support import DATA, run_script

import gpuprim as gp
from gpuprim._jit._jupyter import kernels_in
from gpuprim.testing import assert_matches

pytest.importorskip("cuda.pathfinder")
gpu = pytest.mark.gpu

COUNT = "__global__ void k(const int *x, int *y) { y[threadIdx.x] = x[threadIdx.x] + 1; }"


def launches_on_a_gpu(kernel, x):
    before = gp.stats()["kernel_launches"]
    kernel[1, 4](x, y := np.zeros(4, "i4"))
    assert_matches(y, np.asarray(x) + 1)
    return gp.stats()["kernel_launches"] > before


@gpu
@pytest.mark.parametrize(
    ("device", "operand", "default", "on_gpu"),
    [
        (None, None, "cuda", True),
        (None, None, "auto", True),
        (None, None, "cpu", False),
        (None, "cuda", "cpu", True),
        (None, "cpu", "cuda", False),
        ("cpu", None, "cuda", False),
        ("cuda", None, "cpu", True),
        ("auto", None, "cpu", True),
    ],
)
def test_the_choice_of_device(device, operand, default, on_gpu):
    x = np.arange(4, dtype="i4")
    x = gp.to_device(x, operand) if operand else x
    with gp.use_device(default):
        assert launches_on_a_gpu(gp.Kernel(COUNT, "k", device=device), x) == on_gpu


@gpu
def test_a_device_that_conflicts_with_an_operand():
    with pytest.raises(ValueError, match="conflicts"):
        gp.Kernel(COUNT, "k", device="cpu")[1, 1](gp.zeros(1, "i4", device="cuda"), None)


def test_without_a_gpu_only_asking_for_one_fails():
    code = f"""
        x = np.zeros(1, "i4")
        for device in (None, "auto", "cpu", "cuda"):
            kernel = gp.Kernel({COUNT!r}, "k", device=device)
            try:
                kernel[1, 1](x, x)
                print(x[0])
            except gp.CudaError:
                print("refused", kernel.analyze[1, 1](x, x).global_sectors)
    """
    printed = run_script(code, CUDA_VISIBLE_DEVICES="", GPUPRIM_DEVICE="")
    assert printed.splitlines() == ["1", "2", "3", "refused 2"]


def test_the_device_is_checked_pickled_and_given_to_a_cell():
    with pytest.raises(ValueError, match="not 'gpu'"):
        gp.Kernel(COUNT, "k", device="gpu")
    kernels = [gp.Kernel(COUNT, "k", cooperative=True, device="cpu")]
    kernels += (kernels_in(f"--cooperative --device{gap}cpu", COUNT)["k"] for gap in " =")
    for kernel in pickle.loads(pickle.dumps(kernels)):
        assert (kernel.cooperative, kernel.device, kernel.options) == (True, "cpu", ())
        assert not launches_on_a_gpu(kernel, np.arange(4, dtype="i4"))


def test_pickles_of_the_first_release_still_open(engine):
    fill, largest, timing = pickle.loads((DATA / "own_cuda_v1.pickle").read_bytes())
    fill[1, 2](x := np.zeros(3, "i4"))
    assert (x.tolist(), fill.debug) == ([7, 7, 0], True)
    assert gp.scan([1, 3, 2], largest, exclusive=True).tolist() == [0, 1, 3]
    assert (timing.device_ms, timing.wall_ms, timing.simulated) == (1, 2, False)


@gpu
def test_only_what_may_be_written_comes_back():
    kernel, x, y = gp.Kernel(COUNT, "k"), np.ones(100, "i4"), np.ones(100, "i4")
    before = gp.stats()
    kernel[1, 100](x, y)
    moved = [gp.stats()[key] - before[key] for key in list(before)[:3]]
    assert moved == [1, 800, 400]


@gpu
def test_a_fault_says_to_restart():
    code = """
        x = gp.zeros(4, "i4")
        gp.Kernel("__global__ void k(int *x) { x[1L << 40] = 1; }", "k")[1, 1](x)
        for call in (gp.synchronize, lambda: x.sum().item()):
            try:
                call()
            except gp.CudaError as error:
                print("restart the process" in str(error))
    """
    assert run_script(code).split() == ["True", "True"]


@pytest.mark.parametrize("move", [np.asarray, lambda x: gp.to_device(x, "cpu")])
def test_ctrl_c_stops_the_simulator_and_changes_nothing(move):
    source = "__global__ void k(volatile int *x) { x[1] = 1; while (x[0] == 0) x[2] += 1; }"
    kernel, x = gp.Kernel(source, "k", device="cpu"), move(np.zeros(3, "i4"))
    kernel[1, 1](np.ones(3, "i4"))
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        kernel[1, 1](x)
    assert_matches(x, [0, 0, 0])


def test_a_variable_keeps_its_simulated_module_alive():
    source = "__device__ int table[100000] = {1, 2}; __global__ void k() {}"
    table = gp.Kernel(source, "k", device="cpu").globals["table"]
    gc.collect()
    assert int(table.sum()) == 3


@pytest.mark.parametrize("options", [["-arch=sm_75"], ["-arch=compute_80"], ["-G"]], ids=str)
def test_the_simulator_follows_the_options(options):
    kernel = gp.Kernel(
        "__global__ void k(int *x) { *x = __CUDA_ARCH__; }", "k", options, device="cpu"
    )
    kernel[1, 1](x := np.zeros(1, "i4"))
    assert (x[0], kernel.log) == ({"75": 750, "80": 800, "-G": 900}[options[0][-2:]], "")
