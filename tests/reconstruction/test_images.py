import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import cssim
from cssim.reconstruction.images import ImageSensor
from cssim.reconstruction.quality import image_quality
from cssim.signals.dictionaries.dct import DCT
from cssim.signals.dictionaries.wavelet import Wavelet
from cssim.signals.image import load_picture

sides = st.tuples(st.integers(1, 20), st.integers(1, 20))


@given(shape=sides, block=sides)
def test_blocks_come_back_at_any_size(shape, block):
    image = np.arange(np.prod(shape)).reshape(shape)
    sensor = ImageSensor(np.ones((1, np.prod(block))), shape, block)
    assert (sensor.from_blocks(sensor.to_blocks(image)) == image).all()


def test_blocks_are_measured_in_reading_order():
    image, Phi = np.arange(32.0).reshape(4, 8), np.random.default_rng(0).standard_normal((3, 8))
    Y = ImageSensor(Phi, (4, 8), block=(2, 4)).measure(image)
    assert_allclose(Y[1], Phi @ image[:2, 4:].ravel())


@pytest.mark.parametrize("solver", [None, partial(cssim.omp, sparsity=3)])
def test_blockwise_recovery_of_an_image_that_is_sparse_in_the_dct(solver):
    coef = np.zeros((6, 64))
    coef[:, [0, 1, 9]] = np.random.default_rng(0).standard_normal((6, 3))
    sensor = ImageSensor(cssim.Gaussian(32).fit(np.zeros((1, 64))), (16, 24))
    image = sensor.from_blocks(DCT((8, 8)).synthesize(coef))
    assert_allclose(
        sensor.recover(sensor.measure(image), DCT((8, 8)), solver).image, image, atol=1e-10
    )


@pytest.mark.parametrize("design", [cssim.Hadamard, cssim.Fourier])
def test_a_whole_image_of_odd_size_needs_no_matrix(design):
    rng, shape = np.random.default_rng(0), (95, 101)
    coef = rng.standard_normal((1, 9595)) * (rng.random(9595) < 0.02)
    image = Wavelet(shape).synthesize(coef).reshape(shape)
    sensor = ImageSensor(design(2400), shape)
    Y = sensor.measure(image)
    sensor.recover(Y, solver=partial(cssim.basis_pursuit, max_iter=1))  # compiles
    tracemalloc.start()
    recovered = sensor.recover(Y, Wavelet(shape))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2400 * 9595 * 8 / 10
    assert recovered.result.converged.all() and image_quality(image, recovered.image).psnr > 60


def test_quality_has_its_closed_form_in_any_units():
    image = load_picture("camera")[100:140, 200:260]
    quality = image_quality(image, image + 0.1)
    assert quality.psnr == pytest.approx(20) and 0.5 < quality.ssim < 1
    in_bytes = image_quality(np.uint8(np.round(255 * image)), 255 * image + 25.5)
    assert (in_bytes.psnr, in_bytes.ssim) == pytest.approx((20, quality.ssim))
    assert image_quality(image, image).psnr == np.inf


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
def test_quality_of_whole_numbers_is_scikit_images(dtype):
    white = np.iinfo(dtype).max
    image = (white / 2 * load_picture("camera")[100:140, 200:260]).astype(dtype)
    estimate = np.roll(image, 1, axis=0)
    quality = image_quality(image, estimate)
    assert quality.psnr == pytest.approx(peak_signal_noise_ratio(image, estimate))
    assert quality.ssim == pytest.approx(structural_similarity(image, estimate, data_range=white))


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(cssim.InputError, match="give block="):
        ImageSensor(np.ones((2, 10)), (8, 8))
    sensor = ImageSensor(np.ones((2, 16)), (8, 8))
    with pytest.raises(cssim.InputError, match=r"image has shape \(8, 8, 3\)"):
        sensor.measure(np.ones((8, 8, 3)))
    with pytest.raises(cssim.InputError, match="the image has 4 blocks"):
        sensor.recover(np.ones((3, 2)))
    with pytest.raises(cssim.InputError, match="at least 7 x 7"):
        image_quality(np.ones((5, 5)), np.ones((5, 5)))
