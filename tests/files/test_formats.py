import gzip
import struct
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from cssim import InputError, read_array
from cssim.files.read import read_image, read_signals, read_stored, source_files

STACK = np.random.default_rng(0).integers(0, 256, (12, 5, 6), np.uint8)
MATRIX = np.arange(15.0).reshape(3, 5) + 1j * np.arange(15.0).reshape(3, 5) ** 2


def put_v73(group, name, value):
    """Write a variable as MATLAB 7.3 lays it out."""

    def parts(array):
        if array.dtype.kind != "c":
            return array
        return np.rec.fromarrays([array.real, array.imag], names="real,imag")

    kind = "double"
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, inner in value.items():
            put_v73(node, field, inner)
    elif scipy.sparse.issparse(value):
        node = group.create_group(name)
        node.attrs["MATLAB_sparse"] = value.shape[0]
        node.update(data=parts(value.data), ir=value.indices, jc=value.indptr)
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=[[ord(c)] for c in value], dtype="u2"), "char"
    elif value.dtype == object:
        store = group.file.require_group("#refs#")
        cells = [[put_v73(store, f"{name}{k}", cell).ref] for k, cell in enumerate(value)]
        node, kind = group.create_dataset(name, data=cells, dtype=h5py.ref_dtype), "cell"
    else:
        node = group.create_dataset(name, data=parts(np.atleast_2d(value).T))
        kind = {"float64": "double", "float32": "single"}.get(*[value.real.dtype.name] * 2)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save_v73(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put_v73(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_v7(path, variables):
    scipy.io.savemat(path, variables, do_compression=True)


def save_hdf5(path, array):
    with h5py.File(path, "w") as file:
        file["run/signals"] = array


def idx_bytes(array):
    code = {"u1": 8, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def cells(items):
    array = np.empty(len(items), object)
    array[:] = list(items)
    return array


WRITERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "a.npz": lambda path, array: np.savez_compressed(path, X=array),
    "v5.mat": lambda path, array: scipy.io.savemat(path, {"X": array}),
    "v7.MAT": lambda path, array: save_v7(path, {"X": array}),
    "v73.mat": lambda path, array: save_v73(path, {"X": array}),
    "a.h5": save_hdf5,
    "a-idx3-ubyte": lambda path, array: path.write_bytes(idx_bytes(array)),
    "a.idx.gz": lambda path, array: path.write_bytes(gzip.compress(idx_bytes(array))),
}
matlab_versions = pytest.mark.parametrize("save", [save_v7, save_v73])


@pytest.mark.parametrize("name", WRITERS)
@given(data=st.data())
def test_arrays_survive_every_format(tmp_path_factory, name, data):
    dtypes = ["u1", "i2", "i4", "f4", "f8"] + ["c8", "c16"] * ("idx" not in name)
    shapes = hnp.array_shapes(min_dims=2, max_dims=4, max_side=4)
    array = data.draw(hnp.arrays(st.sampled_from(dtypes), shapes, elements=st.integers(0, 255)))
    axis = data.draw(st.integers(-array.ndim, array.ndim - 1))
    path = tmp_path_factory.getbasetemp() / f"é {name}"
    WRITERS[name](path, array)
    assert_array_equal(
        read_array(path, samples_axis=axis), np.moveaxis(array, axis, 0), strict=True
    )


@matlab_versions
def test_structs_sparse_matrices_and_cells_read_alike_in_every_version(tmp_path, save):
    path = tmp_path / "a.mat"
    words = ["tank", "jeep", "tank", "van", "van"]
    data = {"hh": MATRIX, "note": "hello", "inner": {"azim": np.arange(5.0)}}
    sparse = scipy.sparse.csc_array(MATRIX * (MATRIX.real % 2))
    save(path, {"data": data, "S": sparse, "names": cells(words), "C": cells(STACK * 1.0)})
    assert_array_equal(read_stored(path, "data.hh"), MATRIX)
    assert_array_equal(read_stored(path, "S"), sparse.toarray())
    assert_array_equal(read_array(path, "C"), STACK)
    assert_array_equal(read_array(path, "data.inner.azim"), np.arange(5.0), strict=True)
    read = read_signals(path, "data.hh", labels="names", parameters="data.inner.azim")
    assert_array_equal(read.X, MATRIX.T)
    assert list(read.labels) == words and read.parameters.shape == (5, 1)
    with pytest.raises(InputError, match=r"several arrays: .*data\.hh \(3 x 5\)"):
        read_array(path)
    with pytest.raises(InputError, match="holds text"):
        read_array(path, "data.note")


def test_files_written_by_matlab_itself_agree_between_versions():
    folder = Path(scipy.io.matlab.__file__).parent / "tests" / "data"
    if not folder.exists():
        pytest.skip("this SciPy has no test data")
    for name in ("testhdf5_7.4_GLNX86.mat", "testdouble_7.4_GLNX86.mat", "testdouble_6.1_SOL2.mat"):
        assert_allclose(read_stored(folder / name), [np.arange(9) * np.pi / 4])
    assert read_stored(folder / "testsparsecomplex_7.4_GLNX86.mat")[0, 0] == 1 + 1j


@matlab_versions
def test_a_matlab_matrix_is_never_guessed(tmp_path, save):
    path = tmp_path / "a.mat"
    save(path, {"X": MATRIX, "wavelengths": np.arange(3.0), "y": np.array([0.5, 1, 2])})
    with pytest.raises(InputError, match=r"3 signals of 5 \(samples_axis 0\) or 5 signals of 3 "):
        read_array(path, "X")
    save(path, {"X": MATRIX, "labels": np.arange(5.0) % 2})
    assert_array_equal(read_array(path, "X"), MATRIX.T)
    assert (
        read_signals(path, labels="labels").description == "5 signals of 3 (2 classes from labels)"
    )
    save(path, {"X": np.eye(5), "labels": np.arange(5.0) % 2})
    with pytest.raises(InputError, match="samples_axis"):
        read_array(path, "X")


@pytest.mark.parametrize(
    ("name", "shape", "description"),
    [
        ("v5.mat", (8, 8, 1200), "1,200 signals of 8 x 8"),
        ("v5.mat", (8, 8, 5), "5 signals of 8 x 8"),
        ("v5.mat", (20, 8, 8), "20 signals of 8 x 8"),
        ("v5.mat", (8, 9, 3, 20), "20 signals of 8 x 9 x 3"),
        ("v5.mat", (7, 1), "1 signal of 7"),
        ("v5.mat", (8, 9, 20), None),
        ("v5.mat", (8, 8, 8), None),
        ("a.npy", (8, 8, 100), "100 signals of 8 x 8"),
        ("a.npy", (8, 9, 20), "8 signals of 9 x 20"),
        ("a.npy", (20, 8, 8, 3), "20 signals of 8 x 8 x 3"),
        ("a.npy", (20, 3, 8, 8), "20 signals of 3 x 8 x 8"),
        ("a.npy", (3, 20, 8, 8), "3 signals of 20 x 8 x 8"),
        ("a.npy", (3, 50), "3 signals of 50"),
        ("a.npy", (8, 8, 10), None),
        ("a-idx3-ubyte", (8, 8, 100), "8 signals of 8 x 100"),
    ],
)
def test_only_an_evident_stack_decides_the_axis(tmp_path, name, shape, description):
    WRITERS[name](tmp_path / name, np.ones(shape))
    if description:
        assert read_signals(tmp_path / name).description == description
    else:
        with pytest.raises(InputError, match="could be"):
            read_signals(tmp_path / name)


@pytest.mark.parametrize(
    ("others", "labels"),
    [
        ({"y_train": np.arange(6) % 2, "y_test": np.arange(6) % 3}, np.arange(6) % 2),
        ({"trainLabels": np.arange(6) % 2}, np.arange(6) % 2),
        ({"y_test": np.arange(6) % 2}, None),
        ({"y_test": np.arange(4) % 2}, None),
        ({"channel_labels": list("abab")}, None),
        ({"target_names": list("abcd")}, None),
        ({"y": np.arange(4)}, None),
    ],
)
def test_labels_of_something_else_neither_label_nor_turn_the_signals(tmp_path, others, labels):
    np.savez(tmp_path / "a.npz", x_train=np.ones((6, 4)), **others)
    read = read_signals(tmp_path / "a.npz", "x_train")
    assert read.X.shape == (6, 4)
    assert_array_equal(read.labels, labels)


def test_a_sparse_matrix_saved_by_scipy_is_one_array(tmp_path):
    scipy.sparse.save_npz(tmp_path / "a.npz", scipy.sparse.csr_array(MATRIX))
    assert_array_equal(read_array(tmp_path / "a.npz"), MATRIX)


def test_colour_planes_and_sixteen_bits_keep_their_meaning(tmp_path):
    planes = STACK.reshape(4, 3, 5, 6)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    assert_array_equal(read_array(tmp_path / "a.tif"), np.moveaxis(planes, 1, -1))
    Image.fromarray(STACK[0].astype(np.uint16) * 257).save(tmp_path / "a.pgm")
    assert_allclose(read_image(tmp_path / "a.pgm"), STACK[0] / 255)


def element(kind, content):
    """Return one element of a version 5 file."""
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def test_an_empty_struct_is_named_and_hides_nothing(tmp_path):
    path = tmp_path / "a.mat"
    for empty in ({}, np.empty((0, 0), [("field", object)]), {"inner": {}}):
        save_v7(path, {"s": empty})
        with pytest.raises(InputError, match=r"no array of numbers\. Empty structs"):
            read_array(path)
        save_v7(path, {"s": empty, "X": MATRIX})
        assert_array_equal(read_stored(path), MATRIX)


def test_an_object_beside_the_arrays_does_not_hide_them(tmp_path):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"handle": np.ones(6, "u4")})
    names = b"".join(element(1, name) for name in (b"note", b"MCOS", b"string"))
    note = element(14, element(6, struct.pack("<II", 17, 0)) + names + path.read_bytes()[128:])
    save_v7(path, {"X": MATRIX})
    path.write_bytes(path.read_bytes() + note)
    assert_array_equal(read_stored(path), MATRIX)
    with pytest.raises(InputError, match="table2array or cellstr"):
        read_stored(path, "note")


def test_a_field_has_its_matlab_class_however_it_is_stored(tmp_path):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"s": {"image": STACK[0], "z": MATRIX}})
    uint8, double = (element(6, struct.pack("<II", code, 0)) for code in (9, 6))
    assert path.read_bytes().count(uint8) == 1
    path.write_bytes(path.read_bytes().replace(uint8, double))  # as MATLAB saves whole doubles
    assert_array_equal(read_stored(path, "s.image"), STACK[0] * 1.0, strict=True)
    assert_array_equal(read_stored(path, "s.z"), MATRIX)


def test_labels_come_from_a_file_beside_the_data(tmp_path):
    np.save(tmp_path / "x.npy", MATRIX)
    (tmp_path / "y.csv").write_text("vehicle\na\nb\na\nb\nb\n")
    np.save(tmp_path / "short.npy", [1, 2])
    read = read_signals(tmp_path / "x.npy", labels="y.csv")
    assert read.X.shape == (5, 3) and "".join(read.labels) == "ababb"
    assert read.files == (tmp_path / "x.npy", tmp_path / "y.csv")
    with pytest.raises(InputError, match="3 signals need 3 labels"):
        read_signals(tmp_path / "x.npy", labels=tmp_path / "short.npy")
    with pytest.raises(InputError, match="'z' is neither a file nor among its arrays"):
        read_signals(tmp_path / "x.npy", labels="z")


@pytest.mark.parametrize("count", [1, 3, 4, 12])
@pytest.mark.parametrize("writer", ["tifffile", "appended", "lzw"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tiff_pages_are_signals(tmp_path, writer, count):
    path, stack = tmp_path / "a.tif", STACK[:count].astype(np.uint16) * 200
    if writer == "lzw":
        first, *others = map(Image.fromarray, stack)
        first.save(path, save_all=True, append_images=others, compression="tiff_lzw")
    else:
        for part in [stack] if writer == "tifffile" else stack:
            tifffile.imwrite(path, part, append=True)
    assert_array_equal(read_array(path), stack, strict=True)


def test_a_folder_has_natural_order_and_sub_folders_as_classes(tmp_path):
    for k, image in enumerate(STACK):
        folder = tmp_path / ("cat" if k < 11 else "dog")
        folder.mkdir(exist_ok=True)
        mode, suffix = [("L", "png"), ("RGB", "BMP"), ("P", "png"), ("LA", "png")][k % 4]
        Image.fromarray(image).convert(mode).save(folder / f"shot {k}.{suffix}")
    for junk in ("cat/._shot 1.png", "cat/Thumbs.db", "README.txt"):
        (tmp_path / junk).write_text("junk")
    read = read_signals(tmp_path)
    assert_array_equal(read.array, STACK, strict=True)
    assert list(read.labels) == ["cat"] * 11 + ["dog"] and len(source_files(tmp_path)) == 12
    Image.new("RGB", (6, 5), "red").save(tmp_path / "dog/z.png")
    assert_array_equal(read_array(tmp_path)[:12, ..., 1], STACK)
    Image.new("L", (9, 9)).save(tmp_path / "dog/z.png")
    with pytest.raises(InputError, match=r"5 x 6 uint8 and dog/z\.png is 9 x 9"):
        read_array(tmp_path)
    (tmp_path / "dog/z.png").write_text("junk")
    with pytest.raises(InputError, match=r"dog/z\.png is not a readable image"):
        read_array(tmp_path)
    (tmp_path / "dog/z.png").rename(tmp_path / "z.png")
    with pytest.raises(InputError, match=r"z\.png is in none"):
        read_array(tmp_path)


def test_a_label_table_that_names_files_is_not_matched_by_position(tmp_path):
    for name in "ab":
        Image.fromarray(STACK[0]).save(tmp_path / f"{name}.png")
    (tmp_path / "labels.csv").write_text("file,label\nb.png,dog\na.png,cat\n")
    with pytest.raises(InputError, match="sub-folders"):
        read_signals(tmp_path, labels=tmp_path / "labels.csv")


def test_one_image_is_upright_and_grey(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(STACK[0]).save(tmp_path / "a.webp", exif=exif, lossless=True)
    assert_allclose(read_image(tmp_path / "a.webp"), np.rot90(STACK[0], -1) / 255)
    Image.new("RGB", (6, 5), "lime").save(tmp_path / "b.png")
    assert_allclose(read_image(tmp_path / "b.png"), np.full((5, 6), 0.7154))


@pytest.mark.parametrize("name", [*WRITERS, "a.tif"])
@pytest.mark.parametrize("share", [0, 0.05, 0.6])
def test_a_cut_file_gets_one_message_with_its_name(tmp_path, name, share):
    path = tmp_path / name
    WRITERS.get(name, tifffile.imwrite)(path, np.tile(STACK, (3, 4, 4)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_array(path, samples_axis=0)


def test_bad_files_and_arguments_are_named(tmp_path):
    np.save(tmp_path / "pickle.npy", np.array([{}, 1]))
    np.save(tmp_path / "nan.npy", [[1, 2], [3, np.nan]])
    np.savez(tmp_path / "two.npz", a=MATRIX, b=MATRIX)
    (tmp_path / "a.xlsx").write_bytes(b"PK\3\4")
    (tmp_path / "a.doc").write_bytes(b"PK\3\4")
    np.savetxt(tmp_path / "octave.mat", STACK[0])
    for arguments, message in [
        (["octave.mat"], "Save it with -v7"),
        (["missing.npy"], "no such file"),
        (["pickle.npy"], "not safe to load"),
        (["nan.npy"], r"nan.npy: signal 2 has a missing value \(NaN\), at index \[1, 1\]"),
        (["two.npz", "c"], r"no array 'c'; it holds a \(3 x 5\), b"),
        (["two.npz", "a", 2], "has no axis 2"),
        (["a.xlsx"], "cannot be read as its name suggests"),
        (["a.doc"], "its format is not known"),
        (["."], "folder without images"),
    ]:
        with pytest.raises(InputError, match=message):
            _ = read_signals(tmp_path / arguments[0], *arguments[1:]).X


def test_an_array_too_large_for_memory_is_refused_from_its_header(tmp_path):
    shape = (10**7, 10**7)
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    (tmp_path / "a.idx").write_bytes(struct.pack(">HBBII", 0, 14, 2, *shape))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("X", shape, float, chunks=(8, 8))
    save_v7(tmp_path / "a.mat", {"S": scipy.sparse.csc_array((10**9, 10**5))})
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"needs 800,000\.0 GB, but this machine has"):
            read_array(path, samples_axis=0)


def test_reading_gzipped_idx_holds_one_copy(tmp_path):
    path = tmp_path / "a.gz"
    path.write_bytes(gzip.compress(idx_bytes(np.zeros((20, 1000, 1000), "u1")), 1))
    tracemalloc.start()
    read_array(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 26e6


def test_real_files_agree_with_each_other(data_dir):
    idx = read_signals(data_dir / "t10k-images-idx3-ubyte.gz", labels="t10k-labels-idx1-ubyte.gz")
    mat = read_signals(data_dir / "mnist_test.mat", "test_data")
    assert mat.description == "10,000 signals of 28 x 28 (10 classes from test_label)"
    assert idx.array.shape == mat.array.shape
    assert_array_equal(idx.labels, mat.labels)
    assert_allclose(idx.X.sum(axis=1) / 255, mat.X.sum(axis=1) / mat.X.max())
    assert read_array(data_dir / "COIL20.mat", "X").shape == (1440, 1024)
