"""Threads, signals, forks and exit."""

import os
import platform
from concurrent.futures import ThreadPoolExecutor

import pytest
import streaming
from samples import sample
from support import assert_same_bits, run_script

import gpuprim as gp

FORK = """
        import warnings
        values = np.ones(2**22, int)

        def in_child(work):
            if (child := os.fork()) == 0:
                print(work(), flush=True)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
"""


def test_calls_from_many_threads(engine):
    arrays = [sample(100_003 * (k + 1), "f4", seed=k) for k in range(16)] * 2
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda a: gp.cumsum(a, device=engine), arrays))
    for values, result in zip(arrays, results, strict=True):
        assert_same_bits(result, gp.cumsum(values, device="cpu"))


def test_ctrl_c_from_a_thread_that_runs_meanwhile(engine):
    # Only the signal can end this call, and only a call that releases the GIL lets it be sent.
    code = """
        import signal, threading
        gp.sum([1])
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            gp.sum(np.broadcast_to(np.int8(1), 2**60))
        except KeyboardInterrupt:
            print(gp.sum(np.ones(2**22, int)), gp.stats()["device_bytes"])
    """
    assert run_script(code, GPUPRIM_DEVICE=engine) == f"{2**22} 0"


def test_exit_with_live_arrays_and_a_busy_daemon(engine):
    code = """
        import threading
        kept = [gp.to_device(np.ones(1000)), gp.pinned_empty(1000), gp.cumsum(np.ones(2**20))]
        kept += [gp.Stream(), gp.Event().record(), gp.ones(9).__dlpack__()]
        busy = threading.Event()

        def work():
            while True:
                with gp.Stream():
                    gp.cumsum(np.ones(2**22)) + gp.ones(2**22)
                busy.set()

        threading.Thread(target=work, daemon=True).start()
        print(busy.wait())
    """
    assert run_script(code, GPUPRIM_DEVICE=engine) == "True"


def test_fork_then_call(engine):
    code = FORK + "        in_child(lambda: gp.cumsum(values)[-1])"
    assert run_script(code, GPUPRIM_DEVICE=engine) == str(2**22)


def test_results_are_not_shared_with_a_child(engine):
    code = f"""{FORK}
        result, pinned = gp.cumsum(values), gp.cumsum(values, out=gp.pinned_empty(2**22, int))
        in_child(lambda: gp.astype(values, int, out=result, device="cpu")[-1])
        in_child(lambda: gp.astype(values, int, out=pinned, device="cpu")[-1])
        print(result[-1], pinned[-1])
    """
    assert run_script(code, GPUPRIM_DEVICE=engine).split() == ["1", "1", str(2**22), str(2**22)]


@pytest.mark.gpu
def test_a_child_explains_why_it_cannot_use_the_gpu():
    code = f"""{FORK}
        held = [gp.Stream(), gp.Event().record(), gp.to_device(values)]

        def work():
            with warnings.catch_warnings(record=True, action="always") as caught:
                print(gp.sum(values), gp.sum(values), len(caught))
            try:
                gp.sum(held.pop())
            except gp.CudaError as error:
                held.clear()
                return error

        in_child(work)
    """
    totals, error = run_script(code, GPUPRIM_DEVICE="").splitlines()
    assert totals == f"{2**22} {2**22} 1"
    assert "spawn" in error


def test_threads_follow_the_affinity_mask():
    code = f"""
        os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])
        before = len(os.listdir("/proc/self/task"))
        gp.sum(np.ones(2**22), device="cpu")
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run_script(code) == "0"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets x86's control register")
def test_another_library_flushes_subnormals(engine):
    code = """
        import ctypes
        tiny = np.full(2**22, 1, "u4").view("f4")
        libm, state = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        libm.fegetenv(state)
        state[7] |= 0x8040
        libm.fesetenv(state)
        print(gp.sum(tiny).view("u4"), gp.sum(tiny[:9]).view("u4"), (tiny + tiny).view("u4")[0])
    """
    assert run_script(code, GPUPRIM_DEVICE=engine) == f"{2**22} 9 0"


def test_a_thread_with_a_small_stack():
    code = """
        import threading
        threading.stack_size(2**16)
        def work():
            ones = np.ones((5000, 50))
            print(gp.cumsum(ones, 0)[-1, 0], gp.var(np.ones(99999)), gp.histogram(ones, 1)[0])
            print(gp.segmented_reduce(ones.T, [0, 50])[0, 0], gp.linear_recurrence(1, ones)[0, -1])
            wide, keys = ones.reshape(2, -1).astype("f2"), np.ones((2, 3))
            print(gp.reduce_by_key(keys, wide)[1][0, 0], gp.segmented_reduce(wide, [0, 0, 2])[1, 0])
            for table in (ones[0], ones.astype("f2")):
                print(gp.segmented_reduce(table, [0, 2], indices=[0, 1], weights=wide[:, 0]).max())
            cache = ones.astype("f4").reshape(-1, 1, 1, 8)
            attended = gp.paged_attention(cache[0], cache, cache, [[0]], [1])
            print(gp.matmul(ones.T.astype(int), ones.astype(int))[0, 0], attended[0, 0, 0])
        threading.Thread(target=work).start()
    """
    assert (
        run_script(code, GPUPRIM_DEVICE="cpu")
        == "5000.0 0.0 [250000]\n50.0 50.0\n2.0 2.0\n2.0\n2.0\n5000 1.0"
    )


def test_every_call_fits_the_stack_that_the_docs_ask_for():
    code = f"""
        import sys, threading
        sys.path.append({os.path.dirname(streaming.__file__)!r})
        from lazies import STREAMED, as_expression, with_arguments_as
        from streaming import CALLS, arrays_of
        def work():
            for call in CALLS.values():
                call(arrays_of(2**17))
            with with_arguments_as(as_expression):
                for name in STREAMED:
                    CALLS[name](arrays_of(2**17))
            print("done")
        threading.stack_size(2**18)
        threading.Thread(target=work).start()
    """
    assert run_script(code, GPUPRIM_DEVICE="cpu") == "done"
