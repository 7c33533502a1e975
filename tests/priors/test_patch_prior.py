import logging

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from skimage.restoration import denoise_nl_means, denoise_tv_chambolle

import cssim
from cssim.priors.pictures import _kernels
from cssim.priors.pictures._kernels import GROUP_SIDE, GROUP_SIZE, REACH
from cssim.priors.pictures.shapes import CONTRASTS, Shapes
from cssim.priors.pictures.total_variation import TotalVariationDenoiser
from cssim.signals.image import load_picture

TRAINING = [load_picture("astronaut")[:300], load_picture("coffee")[100:, 50:]]
PICTURE = load_picture("camera")[100:196, 200:290]


@pytest.fixture(scope="module")
def prior():
    return cssim.PatchPrior(n_patches=30_000).fit(TRAINING)


def noisy(sigma):
    return PICTURE + np.random.default_rng(0).normal(scale=sigma, size=PICTURE.shape)


def test_the_likeliest_gaussian_is_scipys():
    rng = np.random.default_rng(0)
    variances = np.hstack([np.sort(rng.uniform(1, 6, (3, 16)))[:, ::-1], np.full((3, 48), 0.2)])
    variances[:, -1] = 0
    axes = np.linalg.qr(rng.normal(size=(3, 64, 64)))[0]
    axes[:, :-1] = np.linalg.qr(rng.normal(size=(3, 63, 63)))[0] @ axes[0, :-1]
    axes[:, -1] = axes[0, -1]  # All shapes lack the same direction, as patches lack their mean.
    counts = np.array([1.0, 5, 2])
    patches = rng.normal(size=(150, 63)) @ axes[0, :-1] * np.geomspace(0.5, 30, 150)[:, None]
    densities = [
        np.log(count) + multivariate_normal(cov=t * (U.T * v) @ U + np.eye(64)).logpdf(patches)
        for count, v, U in zip(counts, variances, axes, strict=True)
        for t in CONTRASTS
    ]
    chosen = Shapes(variances, axes, counts).choose(patches.astype(np.float32))
    assert np.array_equal(chosen, np.argmax(densities, axis=0))


def test_similar_patches_are_the_nearest_and_lose_their_weak_singular_values():
    picture = noisy(0.05)[:40, :50].astype(np.float32)
    row, column = np.array([3]), np.array([30])
    steps = _kernels.find_similar(np.pad(picture, REACH, constant_values=1e15), row, column)
    windows = sliding_window_view(picture, (GROUP_SIDE, GROUP_SIDE))
    places = steps[0] + [3, 30]
    distances = np.sum((windows - windows[3, 30]) ** 2, axis=(2, 3))
    in_reach = distances[: 4 + REACH, 30 - REACH : 31 + REACH]
    assert_allclose(distances[tuple(places.T)], np.sort(in_reach, None)[:GROUP_SIZE], rtol=1e-5)

    group = windows[tuple(places.T)].reshape(GROUP_SIZE, -1)
    U, values, V = np.linalg.svd(group - group.mean(axis=0), full_matrices=False)
    ratios = (values**2 / 0.2) ** 2
    filtered = group.mean(axis=0) + U * (values * ratios / (1 + ratios)) @ V
    expected = np.zeros(picture.shape)
    for (top, left), patch in zip(places, filtered, strict=True):
        expected[top : top + GROUP_SIDE, left : left + GROUP_SIDE] += patch.reshape(GROUP_SIDE, -1)
    sums = np.zeros((2, *picture.shape), np.float32)
    _kernels.add_low_rank_estimates(picture, row, column, steps, 0.2, sums)
    assert_allclose(sums[0], expected, atol=1e-3)


def test_total_variation_denoises_as_scikit_image_does():
    picture = noisy(0.1)[:20, :31].astype(np.float32)
    denoiser = TotalVariationDenoiser(picture.shape)
    found = [denoiser(picture, 0.05) for _ in range(500)][-1]
    expected = denoise_tv_chambolle(picture.astype(float), 0.05, eps=0, max_num_iter=3000)
    assert_allclose(found, expected, atol=1e-3)


def test_the_prior_denoises_better_than_non_local_means(prior):
    rival = denoise_nl_means(noisy(0.08), 5, 6, h=0.05, sigma=0.08)
    ours = prior.denoise(noisy(0.08), 0.08)
    assert np.std(ours - PICTURE) < np.std(rival - PICTURE) < 0.04


def test_each_training_picture_may_have_its_own_units(prior):
    other = cssim.PatchPrior(n_patches=30_000).fit([TRAINING[0] * 2**40, TRAINING[1] / 1024])
    assert_allclose(other.denoise(noisy(0.1), 0.1), prior.denoise(noisy(0.1), 0.1))


def test_a_saved_prior_is_the_same_and_holds_plain_arrays(prior, tmp_path):
    prior.save(tmp_path / "prior.npz")
    loaded = cssim.PatchPrior.load(tmp_path / "prior.npz")
    assert np.array_equal(loaded.denoise(noisy(0.1), 0.1), prior.denoise(noisy(0.1), 0.1))
    assert loaded.has_seen(TRAINING[0])
    assert dict(np.load(tmp_path / "prior.npz", allow_pickle=False))["cssim_patch_prior"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cssim_patch_prior": None}, "not a patch prior"),
        ({"cssim_patch_prior": 2}, "format 2.*upgrade"),
        ({"shape_axes": None}, "damaged"),
        ({"shape_axes": np.ones((2, 3, 3))}, "damaged"),
        ({"starts": [0, 10**6]}, "damaged"),
        ({"starts": 3}, "damaged"),
    ],
)
def test_a_wrong_file_is_named(prior, tmp_path, change, message):
    arrays = prior.to_arrays() | change
    np.savez(tmp_path / "bad.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(cssim.InputError, match=f"bad.npz.*{message}"):
        cssim.PatchPrior.load(tmp_path / "bad.npz")


def test_the_prior_knows_its_pictures_in_any_crop_and_units(prior):
    assert prior.has_seen(255 * TRAINING[0][37:150, 101:260] + 3)
    assert not any(prior.has_seen(load_picture(name)) for name in ("camera", "moon", "phantom"))


@pytest.mark.parametrize(
    ("pictures", "message"),
    [
        ([], "needs 512 patches"),
        ([np.ones((99, 99)), PICTURE[:7], PICTURE[:9, :9]], "needs 512 patches"),
        ([PICTURE, np.ones((9, 9, 3))], "picture 1 must be grey"),
        ([PICTURE * np.nan], "picture 0 contains NaN"),
        ("folder", "must be arrays"),
    ],
)
def test_pictures_that_cannot_be_learned_from_get_one_message(pictures, message):
    with pytest.raises(cssim.InputError, match=message):
        cssim.PatchPrior().fit(pictures)


def test_one_drawing_is_enough_and_progress_is_shown(caplog):
    drawing = np.zeros((40, 40))
    drawing[:, 20:] = 1
    with caplog.at_level(logging.INFO, "cssim.progress"):
        prior = cssim.PatchPrior().fit(drawing)
    assert "learning" in caplog.text
    speckled = drawing.T + np.random.default_rng(0).normal(scale=0.1, size=drawing.shape)
    assert np.std(prior.denoise(speckled, 0.1) - drawing.T) < 0.03
