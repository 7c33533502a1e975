"""The image task's priors, its folders of test pictures, and its checks for leaks."""

import numpy as np
import pytest
from scipy.stats import t
from skimage.io import imsave

import cssim
from cssim.signals.image import load_picture
from cssim.study.run import plan_study

PHI = np.random.default_rng(0).normal(size=(16, 64))
CAMERA = np.uint8(255 * load_picture("camera"))
TESTS = [CAMERA[100:150, 200:261], CAMERA[300:340, 240:280], CAMERA[130:163, 260:320]]
TRAINING = np.uint8(255 * load_picture("astronaut"))[60:140, 160:260]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tests").mkdir()
    for k, picture in enumerate(TESTS):
        imsave(f"tests/{k}.png", picture, check_contrast=False)
    imsave("training.png", TRAINING)
    signal = {"kind": "patches", "path": "training.png"}
    return {"signal": signal, "sensing": [PHI], "task": {"kind": "image", "path": "tests"}}


def psnr_row(study):
    results = cssim.run(study)
    assert not results.failures
    return results.table.query("metric == 'psnr'").iloc[0]


def with_task(study, **keys):
    return study | {"task": study["task"] | keys}


def test_a_folder_is_scored_in_whole_rounds_with_an_interval_over_its_pictures(study):
    scores = []
    for picture in TESTS:
        sensor = cssim.ImageSensor(PHI, picture.shape)
        scores.append(cssim.image_quality(picture, sensor.recover(sensor.measure(picture)).image))
    psnr = [score.psnr for score in scores]
    found = psnr_row(study)
    assert found["trials"] == 12 and found["mean"] == pytest.approx(np.mean(psnr), abs=0.01)
    width = 2 * t.ppf(0.975, 2) * np.std(psnr, ddof=1) / 3**0.5
    assert 0.7 * width < found["high"] - found["low"] < 1.5 * width


def test_a_learned_prior_equals_a_saved_one_and_beats_the_default(study):
    study["trials"] = 3
    prior = cssim.PatchPrior().fit([cssim.read_image("training.png")])
    prior.save("prior.npz")
    learned, saved, given, default = (
        psnr_row(with_task(study, prior=each))["mean"]
        for each in ("patches", "prior.npz", prior, None)
    )
    assert learned == saved == given > default


def test_a_dictionary_asks_for_basis_pursuit(study):
    study["trials"] = 3
    named = psnr_row(with_task(study, solver="basis_pursuit"))["mean"]
    assert named != psnr_row(study)["mean"]
    study["signal"]["dictionary"] = {"kind": "dct", "size": [8, 8]}
    assert psnr_row(study)["mean"] == named


def test_priors_that_know_a_test_picture_are_refused(study):
    cssim.PatchPrior(n_patches=2000).fit([CAMERA]).save("seen.npz")
    with pytest.raises(cssim.InputError, match="learned from a picture that it would be scored"):
        plan_study(with_task(study, prior="seen.npz"))
    learned = {"kind": "image", "prior": "patches"}
    for change in (
        with_task(study, prior="patches", path="training.png"),
        {"task": learned, "test": study["signal"]},
        {"task": learned, "signal": "image", "sensing": "hadamard", "measurements": [9]},
    ):
        with pytest.raises(cssim.InputError, match="would learn from the picture"):
            plan_study(study | change)


def test_with_test_given_the_check_looks_at_the_test_pictures(study):
    np.save("default.npy", load_picture("motorcycle_left")[:200, :200])
    study |= {"signal": {"kind": "patches", "path": "default.npy"}, "task": "image"}
    study |= {"sensing": "pca", "measurements": [8]}
    other = plan_study(study | {"test": {"kind": "image", "path": "training.png"}})
    assert other.points[0].source.cases[0].shape == TRAINING.shape
    with pytest.raises(cssim.InputError, match="would learn from the picture"):
        plan_study(study | {"test": {"kind": "image", "name": "motorcycle_left"}})


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"prior": "tv", "solver": "omp"}, "not both"), ({"prior": "patchs"}, "patchs")],
)
def test_a_bad_prior_is_named(study, keys, message):
    with pytest.raises(cssim.InputError, match=message):
        plan_study(with_task(study, **keys))
