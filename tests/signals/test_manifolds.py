import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.integrate import quad
from skimage import transform

from cssim import InputError
from cssim.signals.manifolds.function import FunctionManifold
from cssim.signals.manifolds.moving_image import MovingImage, MovingImageFile
from cssim.signals.manifolds.pulses import Chirp, Pulse
from cssim.signals.manifolds.radar import SimulatedRadar
from cssim.signals.manifolds.shapes import Disk, Square

places = st.floats(4, 12)


@given(row=places, column=places, radius=st.floats(0.1, 4))
def test_shapes_keep_their_exact_area(row, column, radius):
    disk, square = Disk(radius).render([row, column]), Square(2 * radius).render([row, column])
    assert disk.sum() == pytest.approx(np.pi * radius**2, abs=1e-11)
    assert square.sum() == pytest.approx(4 * radius**2, abs=1e-11)
    assert disk.min() == 0 and (disk <= square + 1e-12).all() and square.max() <= 1


def test_each_pixel_of_a_disk_is_an_integral():
    row, column, radius = 1.3, 3.45, 2.2  # partly outside the image

    def chord(u, j):
        half = np.sqrt(max(radius**2 - (u - row) ** 2, 0))
        return max(min(column + half, j + 1) - max(column - half, j), 0)

    areas = [quad(chord, i, i + 1, args=(j,), limit=200)[0] for i in range(7) for j in range(7)]
    np.testing.assert_allclose(Disk(radius, 7).render([row, column]), areas, atol=1e-7)


@pytest.mark.parametrize("side", [8, 5])
def test_squares_on_the_grid(side):
    expected = np.zeros((17 - side, 17 - side, 16, 16))
    for i, j in np.ndindex(expected.shape[:2]):
        expected[i, j, i : i + side, j : j + side] = 1
    model = Square(side, grid=True)
    np.testing.assert_array_equal(model.population.X, expected.reshape(-1, 256))
    assert len(np.unique(model.sample(81), axis=0)) == 81


def test_default_shapes_have_equal_area_and_range():
    assert Disk().sample(1).sum() == pytest.approx(Square().sample(1).sum())
    assert Disk().bounds.tolist() == Square().bounds.tolist() == [[4, 12], [4, 12]]


@given(shift=st.floats(-9, 9), angle=st.floats(-180, 180), scale=st.floats(0.3, 3))
def test_moving_image_agrees_with_scikit_image(shift, angle, scale):
    image = np.random.default_rng(0).random((9, 14))
    centre = np.array([6.5, 4])
    motion = transform.SimilarityTransform(translation=-centre) + transform.SimilarityTransform(
        scale=scale, rotation=-np.radians(angle), translation=centre + np.array([1.5, shift])
    )
    expected = transform.warp(image, motion.inverse, order=1, clip=False)
    model = MovingImage(image, (-9, 9), (-180, 180), (0.3, 3))
    np.testing.assert_allclose(
        model.render([shift, 1.5, angle, scale]), expected.ravel(), atol=1e-9
    )
    assert model.periodic.tolist() == [False, False, True, False]


def test_moving_image_from_a_file(tmp_path):
    image = np.random.default_rng(0).random((6, 6))
    np.save(tmp_path / "image.npy", image)
    model = MovingImageFile(tmp_path / "image.npy", rotation=(0, 360))
    np.testing.assert_allclose(model.render(90), np.rot90(image).ravel(), atol=1e-12)
    assert MovingImageFile(size=20, shift=(-2, 2)).shape == (20, 20)


@given(delay=st.floats(32, 96))
def test_pulses_agree_with_scipy(delay):
    t = np.arange(128) - delay
    envelope = np.exp(-(t**2) / 200)
    np.testing.assert_allclose(Pulse(width=10).render(delay), envelope, atol=1e-14)
    real, imaginary = (envelope * signal.chirp(t, 0.15, 1, 0.155, phi=phi) for phi in (0, -90))
    np.testing.assert_allclose(Chirp().render(delay), real, atol=1e-11)
    np.testing.assert_allclose(
        Chirp(analytic=True).render(delay), real + 1j * imaginary, atol=1e-11
    )


@given(azimuth=st.floats(0, 360))
def test_radar_is_a_sum_of_echoes(azimuth):
    model, angle = SimulatedRadar("sedan_b"), np.radians(azimuth)
    x, y, strength, faces, directivity = model.scatterers.T
    phases = np.outer(x * np.cos(angle) + y * np.sin(angle), model.frequencies) / 299_792_458
    expected = (
        strength * np.exp(directivity * (np.cos(angle - faces) - 1)) @ np.exp(4j * np.pi * phases)
    )
    np.testing.assert_allclose(model.render(azimuth), expected, atol=1e-10)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_function_and_its_derivatives(vectorized):
    n = np.arange(5)

    def tone(gain, rate):
        return np.asarray(gain)[..., None] * np.exp(1j * np.multiply.outer(rate, n))

    model = FunctionManifold(tone, {"gain": (1, 2), "rate": (0, 1)}, vectorized=vectorized)
    np.testing.assert_allclose(model.render([[2, 0.5]]), [tone(2, 0.5)])
    derivatives = [tone(1, 0.5), 1j * n * tone(2, 0.5)]
    np.testing.assert_allclose(model.jacobian(np.array([[2, 0.5]])), [derivatives], atol=1e-7)


def test_the_lattice_is_finer_where_the_signal_moves_faster():
    model = FunctionManifold(lambda a, b: [a, 9 * b], {"a": (0, 1), "b": (0, 1)})
    a, b = (len(np.unique(column)) for column in model.lattice(900).T)
    assert 900 <= a * b < 1100 and 7 < b / a < 11


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Disk(8), "no room"),
        (lambda: Disk(-1), "radius"),
        (lambda: Disk(2, 5, margin=2.2, grid=True), "no room"),
        (lambda: Disk().render([1, 2, 3]), "row, column"),
        (lambda: Disk().render([1, np.nan]), "NaN"),
        (lambda: Disk().sample(10**13), "GB"),
        (lambda: Square(8, grid=True).sample(82), "only 81"),
        (lambda: Pulse(delay=(5, 5)), "range of delay"),
        (lambda: Pulse(delay=(1j, 5)), "range of delay"),
        (lambda: MovingImage(np.eye(3)), "does not move"),
        (lambda: MovingImage(np.eye(3), scale=(0, 2)), "lowest scale"),
        (lambda: SimulatedRadar("camry"), "sedan_a"),
        (lambda: FunctionManifold(lambda a: [np.nan], {"a": (0, 1)}), "function's result"),
        (
            lambda: FunctionManifold(lambda a: [1] * (1 + int(a)), {"a": (0, 1)}).render(1),
            "earlier",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_grid_too_large_for_memory_is_refused_before_it_is_listed():
    with pytest.raises(InputError, match="GB"):
        Disk(size=2000, grid=True).sample(1)
