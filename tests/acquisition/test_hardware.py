import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import cssim
from cssim.acquisition.hardware.base import as_hardware, nearest_patterns

SHAPE = (4, 8)
N = 32
RNG = np.random.default_rng(0)
MASK = RNG.random(SHAPE) < 0.6
KINDS = [
    "signs",
    "binary",
    "grey",
    {"kind": "grey", "bits": 2, "signed": True},
    "sparse",
    "pixels",
    {"kind": "pixels", "allowed": MASK},
    "hadamard",
    "dct",
    "fourier",
    {"kind": "fourier", "lines": True},
]


def projected(kind, M=12, dtype=float):
    rows = np.random.default_rng(M).normal(size=(M, N)).astype(dtype)
    return as_hardware(kind).project(rows, SHAPE)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_patterns_stay_as_they_are_and_within_the_mirrors_range(kind, dtype):
    hardware = as_hardware(kind)
    assert hardware == as_hardware(kind)
    for M in (2, 7, 16):
        patterns = projected(kind, M, dtype)
        assert hardware.allows(patterns.astype(dtype), SHAPE)
        assert not hardware.allows(0.77 * patterns.astype(dtype), SHAPE)
        assert abs(patterns).max() <= 1 + 1e-12
        assert hardware.frames_per_row == (2 if patterns.real.min() < 0 else 1)


@pytest.mark.parametrize(
    ("kind", "levels"),
    [
        ("signs", [-1, 1]),
        ("binary", [0, 1]),
        ({"kind": "grey", "bits": 2}, np.arange(4) / 3),
        ({"kind": "grey", "bits": 2, "signed": True}, np.arange(-3, 4) / 3),
    ],
)
def test_levels(kind, levels):
    assert_array_equal(np.unique(projected(kind)), levels)


def test_rows_of_one_sign_keep_their_contrast():
    row = np.array([[0.0, 1.0, 3.0, 4.0]])
    for rows in (row, -row):
        assert as_hardware("binary").project(rows, (4,)).tolist() == [[0, 0, 1, 1]]
        assert as_hardware("signs").project(rows, (4,)).tolist() == [[-1, -1, 1, 1]]
        assert_allclose(as_hardware("grey").project(rows, (4,)), row / 4, atol=1 / 510 + 1e-9)


def test_sparse_columns_and_their_hull():
    hardware = as_hardware({"kind": "sparse", "ones": 3})
    assert_array_equal(np.sort(projected(hardware), axis=0).T, [[0] * 9 + [1] * 3] * N)
    relaxed = hardware.push(3 * RNG.normal(size=(12, N)), 0.1)
    assert_allclose(relaxed.sum(axis=0), 3, atol=1e-3)
    assert 0 <= relaxed.min() <= relaxed.max() <= 1


def test_pixels_are_distinct_and_allowed(tmp_path):
    np.save(tmp_path / "mask.npy", MASK)
    hardware = as_hardware({"kind": "pixels", "allowed": tmp_path / "mask.npy"})
    assert hardware == as_hardware({"kind": "pixels", "allowed": 255 * MASK})
    assert_array_equal(projected(hardware, MASK.sum()).sum(axis=0), MASK.ravel())


@pytest.mark.parametrize(
    ("kind", "dtype", "transform"),
    [
        ("hadamard", float, lambda x: scipy.linalg.hadamard(N) @ x.ravel() / N**0.5),
        ("dct", float, lambda x: scipy.fft.dctn(x, norm="ortho")),
        ("fourier", complex, lambda x: np.fft.ifft2(x, norm="ortho")),
    ],
)
def test_scaled_patterns_are_rows_of_the_transform(kind, dtype, transform):
    scale = as_hardware(kind).scale(12, SHAPE, dtype is complex)
    for row in scale * projected(kind, dtype=dtype):
        sizes = np.sort(abs(transform(row.reshape(SHAPE))).ravel())
        assert_allclose(sizes, [0] * (N - 1) + [1], atol=1e-12)


def test_lines_of_k_space_are_whole_but_for_the_last():
    patterns = projected({"kind": "fourier", "lines": True}, 19, complex)
    mask = abs(np.fft.ifft2(patterns.reshape(-1, *SHAPE))).sum(axis=0) > 1e-9
    assert sorted(mask.sum(axis=1)) == [0, 3, 8, 8]


@pytest.mark.parametrize("kind", ["pixels", "sparse"])
def test_random_signs_are_moved_to_random_places(kind):
    draws = [cssim.Rademacher(4, seed).draw(N) for seed in range(200)]
    counts = sum(as_hardware(kind).project(rows, SHAPE) for rows in draws)
    assert counts.sum(axis=0).min() > 0.4 * counts.sum(axis=0).mean()
    assert counts.sum(axis=1).min() > 0.9 * counts.sum(axis=1).mean()


def test_the_mixing_gives_back_rows_that_the_patterns_span():
    rows = cssim.OrderedHadamard(6, shape=SHAPE).draw(N)
    for kind in ("hadamard", "signs", "binary", "grey"):
        patterns, mixing = nearest_patterns(as_hardware(kind), rows, SHAPE, False)
        assert_allclose(mixing @ patterns, rows, atol=1e-12)
    patterns, mixing = nearest_patterns(as_hardware("sparse"), rows, SHAPE, False)
    assert_allclose(mixing @ patterns @ (mixing @ patterns).T, np.eye(6), atol=1e-12)


def test_a_sensor_takes_the_shape_from_its_design():
    design = cssim.LowFrequency(5, shape=SHAPE).fit(np.eye(N))
    assert_allclose(cssim.Acquisition(design, np.eye(N), hardware="dct").Phi, design.components_)


@pytest.mark.parametrize(
    ("kind", "M", "shape", "message"),
    [
        ({"kind": "sparse", "ones": 5}, 4, SHAPE, "5 ones in each column.*M = 4"),
        ({"kind": "pixels", "allowed": MASK}, 30, SHAPE, f"above the {MASK.sum()} rows"),
        ({"kind": "pixels", "allowed": MASK.T}, 2, SHAPE, r"allowed has shape \(8, 4\)"),
        ({"kind": "pixels", "allowed": [3, 5, 8]}, 2, (3,), "must be a mask"),
        ({"kind": "grey", "bits": 0}, 2, SHAPE, "bits must be"),
        ({"kind": "signs", "bits": 3}, 2, SHAPE, "bits"),
        ({"kind": "fourier", "lines": True}, 2, (N,), "two axes"),
        ("hadamard", 2, (28, 28), "powers of two"),
        ("mirrors", 2, SHAPE, "one of binary, dct"),
    ],
)
def test_what_cannot_be_done_is_refused(kind, M, shape, message):
    with pytest.raises(cssim.InputError, match=message):
        as_hardware(kind).check(M, shape)


@pytest.mark.parametrize("count", [1, 3, 5, 7, 9, 11])
@pytest.mark.parametrize("dtype", [float, complex])
def test_a_disc_of_low_frequencies_becomes_the_central_lines(count, dtype):
    disc = cssim.LowFrequency(16 * count, "fourier", (16, 16)).draw(256, dtype is complex)
    patterns = as_hardware({"kind": "fourier", "lines": True}).project(disc, (16, 16))
    mask = abs(np.fft.ifft2(patterns.reshape(-1, 16, 16))).sum(axis=0) > 1e-9
    assert_array_equal(mask.all(axis=1), abs(np.fft.fftfreq(16, 1 / 16)) <= count // 2)
