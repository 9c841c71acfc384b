"""Files larger than the GPU's memory, and watching long calls."""

import gc
import time

import numpy as np
import pytest
from samples import sample
from support import assert_same_bits

import gpuprim as gp
from gpuprim import _settings

pytestmark = pytest.mark.usefixtures("engine")

LIMIT = 4 * 2**20
SIZE = 10 * LIMIT // 4
OFFSETS = np.linspace(0, SIZE, 1001).astype(int)


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "in.npy"
    np.save(path, sample(SIZE, "f4"))
    yield np.load(path, mmap_mode="r")
    path.unlink()


def copied(a, out):
    out[...] = a
    return out


def added(a, out):
    gp.add_at(out[:99], a.view("u1")[::4] % 99, a)
    return out


def decoded(encode):
    return lambda a, out: gp.codec.decode(encode(copied(a, out), 1), out)


# Each takes the input, and zeros of its shape that it may write.
STREAMED = {
    **{
        name: lambda a, _, name=name: getattr(gp, name)(a)
        for name in [
            "sum",
            "var",
            "nanmean",
            "argmax",
            "min",
            "any",
            "count_nonzero",
            "flatnonzero",
        ]
    },
    "columns": lambda a, out: gp.sum(a.reshape(2, -1), 0, out=out[::2]),
    "dot": lambda a, _: gp.dot(a, a[::-1]),
    "cumsum": lambda a, out: gp.cumsum(a, out=out),
    "scan": lambda a, out: gp.scan(
        a.reshape(4, -1), "max", 0, reverse=True, out=out.reshape(4, -1)
    ),
    "recurrence": lambda a, out: gp.linear_recurrence(0.5, a, out=out),
    "astype": lambda a, out: gp.astype(a, "i4", out=out.view("i4")),
    "segmented_reduce": lambda a, _: gp.segmented_reduce(a, OFFSETS),
    "segmented_scan": lambda a, _: gp.segmented_scan(a, OFFSETS),
    "reduce_by_key": lambda a, _: gp.reduce_by_key(a > 2, a)[1],
    "group_reduce": lambda a, _: gp.group_reduce(a > 2, a, "std")[1],
    "run_length_encode": lambda a, _: gp.run_length_encode(a)[0],
    "select_if": lambda a, _: gp.select_if(a, ">", -1, return_index=True)[1],
    "compress": lambda a, _: gp.compress(a > 0, a),
    "packbits": lambda a, _: gp.unpackbits(gp.packbits(a.view("u1"))),
    "bincount": lambda a, _: gp.bincount(a.view("u1")[::4], a),
    "histogram": lambda a, _: gp.histogram(a, 256)[0],
    "add_at": added,
    "threshold": decoded(gp.codec.threshold_encode),
    "bitmap": decoded(gp.codec.bitmap_encode),
    "Encoder": lambda a, _: gp.codec.Encoder(2).encode(a),
}


@pytest.mark.parametrize("name", STREAMED)
def test_a_mapped_file_of_ten_times_the_limit(name, mapped, tmp_path):
    with gp.use_device("cpu"):
        wanted = STREAMED[name](np.array(mapped), np.zeros(SIZE, "f4"))
    gc.collect()
    gp.release_memory()
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + LIMIT)
    out = np.memmap(tmp_path / "out", "f4", "w+", shape=SIZE)
    (tmp_path / "out").unlink()
    assert_same_bits(STREAMED[name](mapped, out), wanted)


@pytest.mark.gpu
@pytest.mark.simulated
def test_a_dictionary_fits_beside_its_batches():
    values = sample(200_000, "f4")
    wanted = gp.group_reduce(values > 2, values, "max", device="cpu")[1]
    gc.collect()
    gp.configure(device_memory_limit=gp.stats()["device_bytes"] + LIMIT)
    assert_same_bits(gp.group_reduce(values > 2, values, "max", device="cuda:0")[1], wanted)


def test_a_function_gets_the_progress():
    reports, values = [], np.ones(2500)
    gp.configure(chunk_bytes=8192, progress=lambda *p: reports.append((*p, gp.sum(values))))
    assert gp.cumsum(values)[-1] == 2500
    assert reports == [(done, 2500, 2500) for done in (1024, 2048, 2500)]
    assert callable(gp.configure(progress=False)["progress"])
    gp.cumsum(values)
    assert len(reports) == 3


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_report_can_stop_the_call_between_chunks(error):
    def stop(done, total):
        raise error

    residual = np.ones(100_000, "f4")
    gp.configure(chunk_bytes=4096, progress=stop)
    for call in (gp.cumsum, lambda a: gp.codec.bitmap_encode(a, 0.5)):
        with pytest.raises(error):
            call(residual)
    gp.configure(progress=None)
    assert gp.sum(residual) == residual.size


def test_a_bar_shows_only_for_a_long_call(capsys, monkeypatch):
    pytest.importorskip("tqdm")
    gp.configure(chunk_bytes=4096, progress=True)
    monkeypatch.setattr(_settings.time, "monotonic", lambda: 0)
    gp.sum(np.ones(5000))
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(time, "monotonic", iter(np.arange(0, 99, 0.3)).__next__)
    gp.sum(np.ones(5000))
    assert "100%" in capsys.readouterr().err


def test_a_bad_setting_changes_nothing():
    with pytest.raises(TypeError, match="progress"):
        gp.configure(threads=1, progress="yes")
    with pytest.raises(ValueError, match="threads"):
        gp.configure(threads=0, progress=print)
    assert set(gp.configure().values()) == {None}
