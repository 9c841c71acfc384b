"""Choosing a device."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from support import run_script

import gpuprim as gp


def launches(call):
    before = gp.stats()["kernel_launches"]
    call()
    return gp.stats()["kernel_launches"] - before


def test_the_named_engine_does_the_work(engine):
    assert (launches(lambda: gp.sum([1, 2])) > 0) == (engine != "cpu")
    assert launches(lambda: gp.sum([1, 2], device="cpu")) == 0
    assert launches(lambda: gp.sum([1, 2], device="auto")) == 0


@pytest.mark.parametrize(
    ("name", "size", "threads", "takes_gpu"),
    [
        ("sum", 10**7, 1, False),
        ("cumsum", 10**4, 2, False),
        ("cumsum", 10**6, 2, True),
        ("cumsum", 10**6, 16, False),
        ("var", 10**6, 2, True),
        ("var", 10**6, 16, False),
        ("exp", 10**6, 2, True),
        ("exp", 10**6, 16, False),
        ("sqrt", 10**6, 2, False),
        ("softmax", 10**3, 16, False),
        ("softmax", 10**5, 16, True),
        ("histogram", 10**6, 16, True),
        ("sort", 10**4, 16, False),
        ("sort", 4 * 10**4, 16, True),
        ("median", 4 * 10**4, 16, False),
        ("median", 10**6, 16, True),
    ],
)
def test_auto_goes_by_the_work_the_size_and_the_threads(engine, name, size, threads, takes_gpu):
    gp.configure(threads=threads)
    launched = launches(lambda: getattr(gp, name)(np.ones(size, "f4"), device="auto"))
    assert (launched > 0) == (takes_gpu and gp.cuda_available())


@pytest.mark.parametrize(
    ("name", "shape", "argument", "takes_gpu"),
    [
        ("topk", (2**18,), 10, False),
        ("topk", (2**18,), 2**14, True),
        ("sort", (2**14, 16), -1, False),
        ("sort", (16, 2**14), -1, True),
        ("median", (2**14, 16), 1, False),
        ("median", (16, 2**14), 1, True),
        ("digitize", (2**18,), np.arange(10), False),
        ("digitize", (2**18,), np.arange(1000), True),
    ],
)
def test_auto_leaves_short_lines_and_tables_to_the_cpu(engine, name, shape, argument, takes_gpu):
    gp.configure(threads=16)
    launched = launches(lambda: getattr(gp, name)(np.ones(shape, "f4"), argument, device="auto"))
    assert (launched > 0) == (takes_gpu and gp.cuda_available())


def test_auto_takes_a_gpu_for_many_bins_and_for_scans_of_groups(engine):
    gp.configure(threads=16)
    keys = np.arange(2**17)
    assert launches(partial(gp.bincount, keys % 100, device="auto")) == 0
    for call in partial(gp.bincount, keys), partial(gp.group_scan, keys % 100, keys):
        assert (launches(partial(call, device="auto")) > 0) == gp.cuda_available()


def test_auto_counts_the_elementary_functions_of_an_expression(engine):
    gp.configure(threads=16)
    x = gp.lazy(np.ones(10**5))
    for expression, takes_gpu in [
        (x * x + 1, False),
        (gp.exp(x), False),
        (gp.exp(gp.sin(x)), True),
    ]:
        launched = launches(partial(gp.sum, expression, device="auto"))
        assert (launched > 0) == (takes_gpu and gp.cuda_available())


def test_the_default_is_the_first_device():
    assert run_script("print(gp.get_device())", GPUPRIM_DEVICE="") == gp.devices()[0]


def test_the_order_of_defaults():
    code = """
        seen = [gp.get_device()]
        gp.set_device("cpu")
        seen.append(gp.get_device())
        with gp.use_device("auto"), gp.use_device(None):
            seen.append(gp.get_device())
        seen.append(gp.get_device())
        gp.set_device(None)
        print(*seen, gp.get_device())
    """
    assert run_script(code, GPUPRIM_DEVICE="auto") == "auto cpu auto cpu auto"


def test_use_device_is_per_thread_and_task():
    async def look(device):
        with gp.use_device(device):
            await asyncio.sleep(0)
            return gp.get_device()

    async def both():
        return await asyncio.gather(look("cpu"), look("auto"))

    assert asyncio.run(both()) == ["cpu", "auto"]
    outside = gp.get_device()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with gp.use_device("auto"):
            assert pool.submit(gp.get_device).result() == outside


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:0x", "CPU", "", "cpu\0"])
def test_bad_names(name):
    for call in (gp.set_device, lambda d: gp.sum([1], device=d), lambda d: gp.to_device([1], d)):
        with pytest.raises(ValueError, match=r"must be 'cuda'|null"):
            call(name)


def test_a_bad_name_in_the_environment(monkeypatch):
    monkeypatch.setenv("GPUPRIM_DEVICE", "gpu")
    with pytest.raises(ValueError, match=r"GPUPRIM_DEVICE.*'gpu'"):
        gp.sum([1])


def test_a_device_is_a_string():
    with pytest.raises(TypeError, match="string"):
        gp.sum([1], device=0)


def test_cuda_never_falls_back():
    code = """
        assert gp.devices() == ["cpu"] and not gp.cuda_available() and gp.sum([1, 2]) == 3
        try:
            gp.sum([1, 2], device="cuda")
        except gp.CudaError as error:
            print(error)
    """
    reason = run_script(code, CUDA_VISIBLE_DEVICES="", GPUPRIM_DEVICE="")
    assert any(cause in reason for cause in ("no NVIDIA driver", "no GPU", "without CUDA"))
    with pytest.raises(gp.CudaError):
        gp.set_device("cuda:99")


def test_device_must_agree_with_the_operands():
    resident = gp.to_device([1, 2], "cpu")
    assert gp.sum(resident, device="auto").device == "cpu"
    with pytest.raises(ValueError, match=r"cuda:0.*conflicts.*cpu"):
        gp.sum(resident, device="cuda")


@pytest.mark.gpu
def test_operands_decide_over_the_default():
    on_gpu, on_cpu = gp.to_device([1, 2], "cuda"), gp.to_device([1, 2], "cpu")
    with gp.use_device("cpu"):
        assert gp.sum(on_gpu).device == "cuda:0"
    with pytest.raises(ValueError, match="conflicts"):
        gp.sum(on_gpu, device="cpu")
    with pytest.raises(ValueError, match="both cuda:0 and cpu"):
        gp.dot(on_gpu, on_cpu)
    assert np.array_equal(gp.to_device(gp.to_device(on_gpu, "cpu"), "cuda"), [1, 2])


def test_importing_does_not_start_cuda():
    code = """
        gp.sum([1], device="cpu"), gp.stats(), gp.synchronize(), gp.release_memory()
        print("libcuda.so" in open("/proc/self/maps").read())
    """
    assert run_script(code) == "False"
