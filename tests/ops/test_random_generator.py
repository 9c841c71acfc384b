"""Seeds, refused arguments, pickles, threads, streams and graphs."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import standin
from support import DATA, assert_same_bits, keep_busy, run_script, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def assert_in_step(ours, theirs):
    assert_same_bits(ours.random(4, "f4"), theirs.random(4, "f4"))


def used(rng):
    """Leaves a spare half, and one child."""
    rng.random(3, "f4")
    rng.spawn(1)
    return rng


SEEDS = {
    "huge": lambda: 2**200 + 1,
    "numpy integer": lambda: np.uint8(3),
    "list": lambda: [1, 2, 3],
    "array": lambda: np.arange(5, dtype="u4"),
    "sequence": lambda: np.random.SeedSequence(5, spawn_key=(1, 2), pool_size=8),
    "bit generator": lambda: np.random.PCG64(5).advance(10**30),
    "generator": lambda: used(np.random.default_rng(5)),
}


@pytest.mark.parametrize("make", SEEDS.values(), ids=SEEDS)
def test_seeds_and_their_children(make):
    ours, theirs = gp.random.default_rng(make()), np.random.default_rng(make())
    for _ in range(2):
        for mine, its in zip(ours.spawn(2), theirs.spawn(2), strict=True):
            assert_in_step(mine.spawn(1)[0], its.spawn(1)[0])
            assert_in_step(mine, its)
    assert_in_step(ours, theirs)


@pytest.mark.simulated
@pytest.mark.parametrize("make", [np.random.default_rng, np.random.PCG64, gp.random.default_rng])
@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize("adopt", [gp.random.default_rng, gp.random.Generator])
def test_a_generator_as_the_seed_never_repeats(make, device, adopt):
    """A function that starts with `rng = default_rng(rng)` is called again and again."""
    seed = make(7)
    drawn = [adopt(seed, device).random(50).to_numpy() for _ in range(4)]
    owner = np.random.Generator(seed) if make is np.random.PCG64 else seed
    drawn.append(np.asarray(owner.random(50)))
    assert_same_bits(drawn[0], np.random.default_rng(7).random(50))
    assert np.unique(drawn).size == 250


def test_other_seeds():
    assert float(gp.random.default_rng().random()) != float(gp.random.default_rng().random())
    assert_in_step(gp.random.default_rng(gp.arange(4).sum()), np.random.default_rng(6))
    rng = used(gp.random.default_rng(1))
    assert gp.random.default_rng(rng) is rng
    assert gp.random.default_rng(rng, gp.get_device()) is rng
    host, moved = rng.to_numpy(), gp.random.default_rng(rng, "cpu")
    assert (moved.device, rng.device) == ("cpu", gp.get_device())
    assert_in_step(moved, host)
    with pytest.warns(RuntimeWarning, match="Philox, so its numbers are not NumPy's"):
        first, second = (gp.random.default_rng(np.random.Philox(1)) for _ in range(2))
    assert_in_step(first, second)
    for seed, error in [(-1, ValueError), (1.5, TypeError), ("1", TypeError)]:
        with pytest.raises(error):
            gp.random.default_rng(seed)


REFUSED = """
    random(-1); random(2.0); random(True); random(2**62); random(dtype="f2"); random(dtype=">f8")
    random(3, out=np.empty(4)); random(out=np.empty(4, "f4")); random(out=np.empty(4)[::2])
    random(out=np.empty(4, ">f8")); random(out=np.frombuffer(bytes(8))); standard_normal(2, int)
    uniform(1, 0); uniform(0, np.inf); uniform(0, np.nan); uniform([1], [0]); uniform(0, [np.inf])
    uniform(-1e308, 1e308); uniform(1j); uniform(None); uniform("1"); uniform([0, 0], [1, 1, 1])
    uniform([0, 0], 1, 3); normal(0, -0.0); normal(0, [1, -0.0]); normal(np.zeros((2, 1)), 1, 2)
    normal([1j]); exponential(-1); exponential([1, -1]); exponential(1, -1)
    integers(0); integers(3, 3); integers(3, 2, endpoint=True); integers(np.nan); integers(None)
    integers(3, dtype=bool); integers(-1, 3, dtype="u8"); integers(2**63 + 1); integers(2**200)
    integers(256, dtype="u1", endpoint=True); integers(3, dtype=">i4"); integers(3, dtype="f8")
    integers([1, 2], 9, 3); integers([-1], [3], dtype="u8"); integers([1, 5], [9, 5])
    integers([1, 5], 3); integers(3, [1, 5]); integers([2**64]); integers(3, size=-1)
    permutation(2.5); permutation(np.array(3)); permutation([1, 2], 1); shuffle(3)
    shuffle(np.array(3)); shuffle([1, 2], 1); shuffle(np.ones(3), 1)
    shuffle(np.frombuffer(bytes(16))); choice(0); choice([]); choice(2.5); choice(2**64)
    choice(3, 4, False); choice(3, -1, False); choice(3, -1); choice(np.eye(2), axis=2)
    choice(3, p=[1, 0]); choice(3, p=[[1, 0, 0]]); choice(3, p=1); choice(3, p=[2, -1, 0])
    choice(3, p=[np.nan, 0, 0]); choice(3, p=[0.5, 0, 0]); choice(3, 2, False, [1, 0, 0])
"""


@pytest.mark.parametrize("call", [c.strip() for c in REFUSED.strip().replace("\n", ";").split(";")])
def test_a_bad_argument_raises_as_in_numpy_and_draws_nothing(call):
    with pytest.raises(Exception, match=r".") as theirs, np.errstate(all="ignore"):
        eval(f"np.random.default_rng(0).{call}")
    rng = gp.random.default_rng(0)
    with pytest.raises(theirs.type):
        eval(f"rng.{call}")
    assert_in_step(rng, np.random.default_rng(0))


@pytest.mark.gpu
def test_an_operand_on_another_device():
    rng, other = gp.random.default_rng(0, "cuda:0"), gp.ones(1, device="cpu")
    for call in (rng.normal, rng.permutation, rng.shuffle, rng.choice, lambda x: rng.random(out=x)):
        with pytest.raises(ValueError, match=r"gp\.to_device"):
            call(other)
    assert_in_step(rng, np.random.default_rng(0))


@pytest.mark.simulated
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_goes_on_alone(clone):
    rng = used(gp.random.default_rng(3))
    for ours in (clone(rng), rng):
        theirs = used(np.random.default_rng(3))
        assert ours.device == gp.get_device()
        assert_in_step(ours, theirs)
        assert_in_step(ours.spawn(1)[0], theirs.spawn(1)[0])


def test_a_stored_pickle():
    """It came from a GPU that is not here."""
    stored = (DATA / "generator_v1.pickle").read_bytes()
    ours, theirs = pickle.loads(stored), used(np.random.default_rng(3))
    assert ours.device == gp.get_device()
    assert_in_step(ours, theirs)
    assert_in_step(ours.spawn(1)[0], theirs.spawn(1)[0])
    restore, (version, *rest) = ours.__reduce__()
    with pytest.raises(ValueError, match="by a later gpuprim"):
        restore(version + 1, *rest)


@pytest.mark.parametrize("size", [simulated(1500), 70_001])
def test_threads_and_streams_share_out_one_sequence(size, engine):
    rng = gp.random.default_rng(4)

    def work(_):
        with gp.Stream(device=engine):
            return [rng.integers(3 * 2**30, size=size) for _ in range(5)]

    with ThreadPoolExecutor(4) as pool:
        drawn = [bytes(part) for parts in pool.map(work, range(4)) for part in parts]
    wanted = np.random.default_rng(4).integers(3 * 2**30, size=(20, size))
    assert sorted(drawn) == sorted(part.tobytes() for part in wanted)


@pytest.mark.gpu
@pytest.mark.simulated
def test_nothing_crosses_to_or_from_the_host():
    rng = gp.random.default_rng(5, "cuda:0")
    keep_busy()
    before = gp.stats()
    rng.shuffle(rng.choice(rng.normal(1, 2, 50), 99) + rng.integers(2**31 + 1, size=99))
    for name in ("bytes_to_device", "bytes_to_host"):
        assert gp.stats()[name] == before[name]


@pytest.mark.gpu
@pytest.mark.simulated
def test_each_replay_of_a_graph_draws_the_next_numbers():
    def draws(rng):
        return rng.random(4999, "f4"), rng.integers(2**31 + 1, size=5000), rng.uniform(1, 2)

    if standin.IS_LINKED:
        with gp.use_device("cuda:0"):
            stream = standin.CapturingStream()
    else:
        stream = pytest.importorskip("cupy").cuda.Stream(non_blocking=True)
    ours, theirs = gp.random.default_rng(6, "cuda:0"), np.random.default_rng(6)
    with gp.use_device("cuda:0"), gp.Stream(stream):
        stream.begin_capture()
        results = draws(ours)
        # Each replay would seed these again.
        for refused in (lambda: gp.random.default_rng(0), lambda: copy.copy(ours)):
            with pytest.raises(gp.CudaError, match="cannot be captured"):
                refused()
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch(stream)
            for got, wanted in zip(results, draws(theirs), strict=True):
                assert_same_bits(got, wanted)
        assert_in_step(ours, theirs)


def test_it_is_imported_on_first_use():
    code = """
        import sys
        print("gpuprim.random" in sys.modules, "numpy.random" in sys.modules, gp.random.__name__)
    """
    assert run_script(code) == "False False gpuprim.random"
