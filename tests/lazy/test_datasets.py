"""Arrays on disk: real HDF5, Zarr and netCDF files, and what is read from them."""

import itertools
import operator

import numpy as np
import pytest
from lazies import OnDisk, Watched
from samples import sample
from support import assert_same_bits, run_script

import gpuprim as gp
from gpuprim._array import _destination

VALUES = np.round(sample((61, 47, 53), "f4") * 99) / 7
CHUNKS = [(7, 13, 11), (1, 47, 53), (61, 5, 1), (64, 64, 64)]


@pytest.fixture(params=["h5py", "zarr"])
def create(request, tmp_path):
    """Makes a compressed array on disk. Called with no values, it opens the last one again."""
    library, names = pytest.importorskip(request.param), []
    file = library.File(tmp_path / "data.h5", "w") if request.param == "h5py" else None

    def create(values=None, chunks=CHUNKS[0]):
        if values is None:
            return file[names[-1]] if file else library.open_array(tmp_path / names[-1])
        names.append(f"array{len(names)}")
        if file:
            sides = tuple(map(min, chunks, values.shape))
            return file.create_dataset(names[-1], data=values, chunks=sides, compression="gzip")
        return library.create_array(tmp_path / names[-1], data=values, chunks=chunks)

    yield create
    if file:
        file.close()


WORK = {
    "sum": gp.sum,
    "var along 0": lambda a: gp.var(a, 0),
    "argmax along 1": lambda a: gp.argmax(a, 1),
    "cumsum backward": lambda a: gp.scan(a, axis=0, reverse=True),
    "rolling": lambda a: gp.rolling(a, 9, "max", 0),
    "histogram": lambda a: gp.histogram(a, 20)[0],
    "select_if": lambda a: gp.select_if(a, ">", 9),
    "median": gp.median,
    "quantiles along 0": lambda a: gp.quantile(a, [0.1, 0.9], 0),
    "exp": gp.exp,
    "to_device": gp.to_device,
    "used twice": lambda a: gp.mean(gp.lazy(a) ** 2, where=gp.lazy(a) > 0),
    "neighbours": lambda a: gp.max(gp.lazy(a)[1:] - gp.lazy(a)[:-1], 2),
    "reversed": lambda a: gp.lazy(a)[::-1, :, ::-1].compute(),
}


@pytest.mark.parametrize("chunks", CHUNKS)
def test_each_chunk_of_a_file_is_read_once(chunks, create, engine):
    gp.configure(chunk_bytes=2**16)
    dataset = create(VALUES, chunks)
    for name, work in WORK.items():
        watched = Watched(dataset)
        assert_same_bits(work(watched), work(VALUES))
        assert (watched.reads == 1).all(), name
    assert_same_bits(gp.sum(dataset, 1), gp.sum(VALUES, 1))


def test_strips_of_a_wide_file_keep_its_chunks_whole():
    """It is larger than the cache of slabs, and each of its chunks is wider than a usual strip."""
    watched = Watched(np.broadcast_to(np.float32(1), (130, 601, 500)), (1, 601, 500))
    assert (gp.sum(watched, 0) == 130).all()
    assert (watched.reads == 1).all()


def test_a_file_of_columns_is_computed_by_them():
    watched = Watched(np.broadcast_to(np.float32(1), (3000, 12_000)), (3000, 100))
    assert (gp.lazy(watched) > 0).compute().all()
    assert (watched.reads == 1).all()


@pytest.mark.parametrize(
    ("shape", "chunks", "step"),
    [((3000, 12_000), (3000, 100), 1), *(((32, 721, 1440), (32, 100, 100), k) for k in (1, -1))],
)
def test_a_layer_of_chunks_that_is_larger_than_the_cache(shape, chunks, step):
    rows = np.arange(shape[0], dtype="f4").reshape(-1, *(1,) * (len(shape) - 1))
    watched = Watched(np.broadcast_to(rows, shape), chunks)
    found = gp.argmax(gp.lazy(watched)[::step])
    assert found == (step > 0) * (shape[0] - 1) * watched.values[0].size
    assert watched.reads.max() <= 3
    watched.reads[...] = 0
    assert gp.max(gp.lazy(watched)[5, :9]) == 5
    assert watched.reads.max() == 1
    assert not watched.reads[0, 1:].any()


def test_a_slice_reads_only_its_own_chunks():
    watched = Watched(VALUES, (7, 13, 11))
    assert_same_bits(gp.lazy(watched)[8:14, :, 50].compute(), VALUES[8:14, :, 50])
    assert watched.reads.sum() == watched.reads[1, :, 4].sum() == 4
    watched = Watched(np.broadcast_to(1.0, (1000, 9000)), (1, 9000))
    assert gp.sum(gp.lazy(watched)[::100]) == 90_000
    assert watched.reads.sum() == 10


def test_writing_an_expression_reads_nothing():
    watched = Watched(VALUES)
    assert gp.clip(gp.lazy(watched) * 2 + watched, 0, 1)[3].shape == (47, 53)
    assert not watched.reads.any()


def test_groups_of_columns_on_disk(create, engine):
    gp.configure(chunk_bytes=2**14)
    keys, values = sample(50_000, "i8") % 37, sample(50_000, "f8")
    files = create(keys, (999,)), create(values, (1777,))
    got = gp.group_reduce(gp.lazy(files[0]) // 2, files[1], ("mean", "median"))
    wanted = gp.group_reduce(keys // 2, values, ("mean", "median"))
    assert_same_bits(got[0], wanted[0])
    assert_same_bits(got[1], wanted[1])


def test_swapped_contiguous_scalar_and_empty_datasets(tmp_path, engine):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["swapped"], file["scalar"], file["empty"] = VALUES.astype(">f8"), 2.5, np.ones((0, 3))
        file["text"] = [b"a"]
        assert_same_bits(gp.cumsum(file["swapped"], 1), gp.cumsum(VALUES.astype("f8"), 1))
        assert gp.max(gp.lazy(file["swapped"]) * file["scalar"]) == float(VALUES.max()) * 2.5
        assert gp.sum(gp.lazy(file["empty"]) + 1, 0).tolist() == [0, 0, 0]
        doubled = gp.lazy(file["scalar"]) * 2
        doubled.compute(file["scalar"])
        assert (file["scalar"][()], doubled.compute()) == (5, 10)
        with pytest.raises(TypeError, match="object"):
            gp.sum(file["text"])
        # h5py holds its lock during a visit.
        assert file.visit(lambda _: gp.max(file["swapped"])) == VALUES.max()


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed", "ignore:Setting the shape")
def test_a_scaled_variable_has_the_dtype_of_its_slices(tmp_path):
    netcdf = pytest.importorskip("netCDF4")
    with netcdf.Dataset(tmp_path / "data.nc", "w") as file:
        file.createDimension("time", 1000)
        variable = file.createVariable("t", "i2", "time", zlib=True, chunksizes=[77])
        variable.scale_factor, variable.add_offset = 0.25, 100.0
        variable[:] = values = np.arange(1000) / 4
        assert gp.lazy(variable).dtype == np.float64
        assert_same_bits(gp.cumsum(variable), np.cumsum(values))
        variable[900] = np.ma.masked
        with pytest.raises(TypeError, match="mask hides values"):
            gp.sum(variable)


def test_what_only_resembles_one_is_still_converted():
    class ByRows(OnDisk):
        def __getitem__(self, row):
            return self.values[operator.index(row)]

        def __array__(self, dtype=None, copy=None):
            return self.values

    for wrapper in (ByRows(VALUES), np.lib.Arrayterator(VALUES)):
        assert_same_bits(gp.sum(wrapper, 1), gp.sum(VALUES, 1))


def test_coordinates_on_disk(create):
    columns = VALUES.reshape(-1)[:2000].reshape(2, -1)
    got = gp.histogramdd([create(column, (99,)) for column in columns], 3)
    assert_same_bits(got[0], gp.histogramdd(list(columns), 3)[0])


def test_their_libraries_are_not_imported():
    code = "import sys; gp.sum(gp.lazy([1]) + 1); print({'h5py', 'zarr'} & set(sys.modules))"
    assert run_script(code) == "set()"


# ---- Writing ----


@pytest.mark.parametrize("place", [np.asarray, gp.to_device])
def test_compute_writes_whole_chunks(create, place, engine):
    gp.configure(chunk_bytes=2**15)
    out = create(np.zeros(VALUES.shape), (9, 10, 17))
    assert (gp.lazy(create(VALUES)) * 2 + place(VALUES[0])).compute(out) is out
    assert_same_bits(out[...], (VALUES * 2 + VALUES[0]).astype("f8"))

    class Counting(Watched):
        def __setitem__(self, key, values):
            self[key][...] = values

    counting = Counting(np.zeros_like(VALUES), (9, 10, 17))
    (gp.lazy(VALUES) + 1).compute(counting)
    assert (counting.reads == 1).all()


@pytest.mark.parametrize("most_held", [2**26, 100])
def test_out_may_be_a_source(create, most_held, monkeypatch):
    monkeypatch.setattr(_destination, "_MOST_HELD_BYTES", most_held)
    gp.configure(chunk_bytes=2**12)
    dataset = create(VALUES, (20, 20, 20))
    (gp.lazy(dataset) * 2).compute(dataset)
    (gp.lazy(create())[::-1] - gp.lazy(dataset)[0]).compute(create())
    assert_same_bits(dataset[...], VALUES[::-1] * 2 - VALUES[0] * 2)


def test_out_may_be_a_source_in_disguise(tmp_path):
    h5py = pytest.importorskip("h5py")
    gp.configure(chunk_bytes=2**12)
    line = np.arange(5000.0)
    with h5py.File(path := tmp_path / "data.h5", "w") as file:
        out = file.create_dataset("x", data=line)
        layout = h5py.VirtualLayout((6000,), "f8")
        layout[1000:] = h5py.VirtualSource(out)
        file.flush()
        for source in [
            gp.lazy(out.astype("f4")),
            gp.lazy(file.create_virtual_dataset("padded", layout))[1000:],
            gp.lazy(np.memmap(path, "f8", "r", out.id.get_offset(), out.shape)),
        ]:
            before = out[...]
            source[::-1].compute(out)
            file.flush()
            assert_same_bits(out[...], before[::-1])


def test_another_file_is_written_directly(create, monkeypatch):
    monkeypatch.delattr(_destination, "_set_aside")
    source, out = create(VALUES), create(0 * VALUES)
    (gp.lazy(source)[::-1] - gp.lazy(source)[0]).compute(out)
    assert_same_bits(out[...], VALUES[::-1] - VALUES[0])


def test_a_damaged_array_is_not_half_updated(tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    gp.configure(chunk_bytes=2**12)
    monkeypatch.chdir(tmp_path)
    out = zarr.create_array("z", data=np.ones(6000), chunks=(500,))
    (tmp_path / "z/c/11").write_bytes(b"junk")
    with pytest.raises(RuntimeError, match=r"(?i)zstd"):
        (gp.lazy(zarr.open_array(tmp_path / "z", mode="r")) * 2).compute(out)
    assert (out[:5500] == 1).all()


def test_out_on_disk_is_checked_first(create):
    out = create(np.ones((3, 4), "i4"), (2, 2))
    with pytest.raises(ValueError, match="out has shape"):
        gp.lazy(np.ones(4, "i4")).compute(out)
    with pytest.raises(TypeError, match="cannot hold"):
        gp.lazy(np.ones((3, 4))).compute(out)


# ---- Failures and progress ----


class Failing(OnDisk):
    def __getitem__(self, key):
        if key[0].stop > 50:
            raise OSError("the disk is gone")
        return self.values[key]


@pytest.mark.simulated
def test_a_read_that_fails_raises_its_own_error(engine):
    gp.configure(chunk_bytes=2**16)
    for work in WORK.values():
        with pytest.raises(OSError, match="the disk is gone"):
            work(Failing(VALUES))
    assert gp.max(OnDisk(VALUES)) == VALUES.max()


def test_a_failed_read_leaves_what_was_to_be_updated(engine):
    gp.configure(chunk_bytes=2**12)
    values, failing = VALUES.copy(), Failing(VALUES)
    on_disk = OnDisk(values)
    for update in [
        lambda: gp.add(values, failing, out=values),
        lambda: (gp.lazy(values) + failing).compute(values),
        lambda: (gp.lazy(on_disk) + failing).compute(on_disk),
        lambda: gp.add_at(values, np.arange(61), failing),
    ]:
        with pytest.raises(OSError, match="the disk is gone"):
            update()
        assert_same_bits(values, VALUES)


def test_a_damaged_file_raises_its_librarys_error(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path := tmp_path / "data.h5", "w") as file:
        dataset = file.create_dataset("x", data=VALUES, chunks=CHUNKS[0], compression="gzip")
        start = dataset.id.get_chunk_info(99).byte_offset
    with path.open("r+b") as raw:
        raw.seek(start)
        raw.write(bytes(99))
    with h5py.File(path) as file, pytest.raises(OSError, match="read data"):
        gp.sum(gp.lazy(file["x"]) + 1)


def test_slices_that_break_the_promise_are_refused():
    dataset = OnDisk(VALUES)
    expression = gp.lazy(dataset) + 1
    for changed in (VALUES[:30], VALUES.astype("f2")):
        dataset.values = changed
        with pytest.raises(ValueError, match="promised"):
            expression.sum()


@pytest.mark.parametrize(
    "work", [gp.sum, lambda x: x.compute(), lambda x: x.compute(OnDisk(VALUES * 1.0j, CHUNKS[0]))]
)
def test_progress(work, engine):
    reports = []
    gp.configure(chunk_bytes=2**15, progress=lambda *report: reports.append(report))
    work(gp.lazy(OnDisk(VALUES)) * 2)
    assert len(reports) > 9
    assert reports[-1] == (VALUES.size, VALUES.size)
    assert all(a[0] < b[0] for a, b in itertools.pairwise(reports))
