"""Whole pictures under total variation, the patch prior and a user's denoiser."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator
from skimage.restoration import denoise_tv_chambolle

import cssim
from cssim.core.parallel import on_one_thread
from cssim.files.read import source_files
from cssim.sensing.design_file import read_matrix
from cssim.signals.image import load_picture

PICTURE = load_picture("camera").reshape(256, 2, 256, 2).mean(axis=(1, 3))[40:96, 80:140]
PHI = np.random.default_rng(0).normal(size=(64, 256))


@pytest.fixture(scope="module")
def patch_prior():
    return cssim.PatchPrior(n_patches=30_000).fit([load_picture("astronaut")])


@pytest.fixture(params=["tv", "patches", "function"])
def prior(request, patch_prior):
    return {"tv": "tv", "patches": patch_prior, "function": patch_prior.denoise}[request.param]


def recover(design, prior="tv", picture=PICTURE, **options):
    sensor = cssim.ImageSensor(design, picture.shape)
    return sensor.recover(sensor.measure(picture), prior=prior, **options).image


def psnr(estimate, picture=PICTURE):
    return -10 * np.log10(np.mean(abs(estimate - picture) ** 2))


def test_total_variation_reaches_cvxpys_minimum():
    cvxpy = pytest.importorskip("cvxpy")
    picture = PICTURE[20:36, 20:36]
    x = cvxpy.Variable((16, 16))
    down = cvxpy.vstack([x[1:] - x[:-1], np.zeros((1, 16))])
    across = cvxpy.hstack([x[:, 1:] - x[:, :-1], np.zeros((16, 1))])
    gradients = cvxpy.vstack([down.flatten("C"), across.flatten("C")])
    variation = cvxpy.sum(cvxpy.norm(gradients, axis=0))
    fits = PHI @ x.flatten("C") == PHI @ picture.ravel()
    least = cvxpy.Problem(cvxpy.Minimize(variation), [fits]).solve()
    x.value = recover(PHI, picture=picture)
    assert np.max(fits.violation()) < 1e-10
    assert least <= variation.value < 1.02 * least


def test_the_default_is_total_variation_and_says_what_it_reached():
    sensor = cssim.ImageSensor(PHI, PICTURE.shape)
    Y = sensor.measure(PICTURE)
    recovered = sensor.recover(Y)
    assert np.array_equal(recovered.image, recover(PHI, "tv"))
    assert recovered.result.converged.tolist() == [True] * 16
    assert recovered.result.residual.max() < 1e-10
    assert not sensor.recover(Y, steps=3).result.converged.any()
    assert psnr(recovered.image) > psnr(sensor.recover(Y, cssim.DCT((16, 16))).image) + 3


@pytest.mark.parametrize("design", [PHI, cssim.Hadamard(840), cssim.Fourier(840)])
def test_the_patch_prior_beats_total_variation(design, patch_prior):
    assert psnr(recover(design, patch_prior)) > psnr(recover(design)) + 0.5 > 24


@pytest.mark.parametrize(("gain", "shift"), [(1e-9, 0), (255, -1e8)])
def test_units_do_not_matter(patch_prior, gain, shift):
    for prior in ("tv", patch_prior):
        changed = (recover(PHI / gain, prior, gain * PICTURE + shift) - shift) / gain
        assert psnr(changed) == pytest.approx(psnr(recover(PHI, prior)), abs=0.1)


def test_only_the_row_space_matters_without_noise(prior):
    rng = np.random.default_rng(1)
    mixing = rng.normal(size=(80, 64)) * np.logspace(0, -8, 64)
    expected = psnr(recover(PHI, prior))
    assert psnr(recover(mixing @ PHI, prior)) == pytest.approx(expected, abs=0.15)
    assert psnr(recover((PHI > 0).astype(float), prior)) > expected - 1


@pytest.mark.parametrize("noise", [{}, {"snr_db": 10, "signal_snr_db": 20}])
@pytest.mark.parametrize("Phi", [PHI, np.vstack([PHI, PHI[:9]]), PHI > 0, PHI[:32] + 1j * PHI[32:]])
def test_an_operator_gives_what_its_matrix_does(Phi, noise):
    Phi = 1.0 * Phi
    X = PICTURE[:48, :48].reshape(-1, 256)
    sensor = cssim.ImageSensor(cssim.Acquisition(Phi, X, offset=X.mean(), **noise), PICTURE.shape)
    Y = sensor.measure(PICTURE)
    known = {"noise_variance": sensor.acquisition.covariance, "real": True}
    found = cssim.ImageSensor(aslinearoperator(sensor.Phi), PICTURE.shape).recover(Y, **known)
    assert psnr(found.image) == pytest.approx(psnr(sensor.recover(Y).image), abs=0.3)


@pytest.mark.parametrize("Phi", [PHI / 16, np.eye(256)])
@pytest.mark.parametrize("sigma", [0.02, 0.15])
def test_the_true_noise_sets_nearly_the_best_strength(prior, Phi, sigma):
    sensor = cssim.ImageSensor(Phi, PICTURE.shape)
    Y = sensor.measure(PICTURE)
    Y += np.random.default_rng(0).normal(scale=sigma, size=Y.shape)
    weak, true, strong = (
        psnr(sensor.recover(Y, prior=prior, noise_variance=(factor * sigma) ** 2).image)
        for factor in (1 / 3, 1, 3)
    )
    assert true > max(weak, strong) - 0.3


def test_readings_that_are_known_to_be_bad_do_no_harm(prior):
    sensor = cssim.ImageSensor(PHI, PICTURE.shape)
    variances = np.where(np.arange(64) < 56, 1e-4, 1e6)
    Y = sensor.measure(PICTURE) + np.random.default_rng(0).normal(size=(16, 64)) * variances**0.5
    found = sensor.recover(Y, prior=prior, noise_variance=variances).image
    assert psnr(found) == pytest.approx(psnr(recover(PHI[:56], prior)), abs=0.3)


def test_a_complex_picture_keeps_both_parts(prior):
    picture = PICTURE + 1j * PICTURE[::-1]
    found = recover(PHI, prior, picture)
    assert psnr(found.real) == pytest.approx(psnr(recover(PHI, prior)), abs=0.3)
    assert psnr(found.imag[::-1]) > 23


def test_rows_that_cannot_see_the_mean_recover_the_rest():
    picture = PICTURE[:48, :48]
    found = recover(cssim.LowFrequency(600, shape=(48, 48)).draw(48 * 48)[1:], picture=picture)
    assert psnr(found + picture.mean(), picture) > 25


def test_an_ordered_design_is_told_the_pictures_shape():
    named = cssim.LowFrequency(500, shape=PICTURE.shape)
    assert np.array_equal(recover(cssim.LowFrequency(500)), recover(named))


@settings(max_examples=25, deadline=None)
@given(shape=st.tuples(st.integers(1, 30), st.integers(1, 30)), side=st.integers(1, 5))
def test_full_sampling_is_exact_at_any_size(patch_prior, shape, side):
    picture = PICTURE[: shape[0], : shape[1]]
    for prior in ("tv", patch_prior):
        assert_allclose(recover(np.eye(side**2), prior, picture, steps=3), picture, atol=1e-9)


@pytest.mark.parametrize("level", [0.0, 7.0])
def test_a_flat_picture_stays_flat(prior, level):
    assert_allclose(recover(PHI, prior, np.full((32, 32), level)), level, atol=1e-9)


def test_threads_change_nothing(patch_prior):
    alone = on_one_thread(lambda: recover(PHI, patch_prior))
    assert np.array_equal(alone, recover(PHI, patch_prior))


def test_a_prior_that_has_seen_the_picture_is_refused(patch_prior):
    with pytest.raises(cssim.InputError, match="learned from the picture that was measured"):
        recover(PHI, patch_prior, load_picture("astronaut")[50:150, 171:270])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "prior.npz"}, "PatchPrior.load"),
        ({"prior": cssim.PatchPrior()}, "has not been fitted"),
        ({"prior": lambda image, sigma: image[1:]}, "the denoiser returned shape"),
        ({"prior": lambda image, sigma: image * np.nan}, "denoiser returns contains NaN"),
        ({"solver": cssim.omp}, "prior does not go with"),
        ({"noise_variance": [1, 2]}, "one number, or 64"),
        ({"steps": 0}, "steps must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(cssim.InputError, match=message):
        recover(PHI, **options)


def test_a_picture_of_set11(data_dir):
    training = map(cssim.read_image, source_files(data_dir / "bsd400")[:40])
    prior = cssim.PatchPrior(n_patches=60_000).fit(training)
    picture = cssim.read_image(data_dir / "set11" / "Monarch.tif")
    Phi = read_matrix(data_dir / "block_matrices" / "phi_0_25_1089.mat")
    assert psnr(recover(Phi, prior, picture), picture) > 32


def test_a_function_gets_the_picture_and_the_noise_in_the_users_units():
    calls = []

    def denoise(image, sigma):
        calls.append((image.mean(), sigma))
        return denoise_tv_chambolle(image, weight=sigma)

    picture = 1000 + 255 * PICTURE
    found = recover(PHI, denoise, picture, steps=20)
    means, sigmas = np.transpose(calls)
    assert len(calls) == 20 and means == pytest.approx(picture.mean(), abs=20)
    assert 2 * picture.std() > sigmas[0] > 5 * sigmas[-1] > 5
    assert psnr((found - 1000) / 255) > psnr(recover(PHI)) - 0.5
