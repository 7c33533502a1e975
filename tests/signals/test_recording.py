import pickle

import numpy as np
import pandas as pd
import pytest
import pywt.data
import scipy.io
import scipy.io.wavfile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import cssim
from cssim import InputError, Recording
from cssim.files.read import source_files
from cssim.signals.file import DataFile

COUNTS = np.random.default_rng(0).integers(-2000, 2000, (400, 2)).astype(np.int16)
LEADS = pd.DataFrame(COUNTS / 200, columns=["MLII", "V5"])


@given(length=st.integers(100, 300), window=st.integers(1, 10), split=st.floats(0.2, 0.8))
def test_training_has_every_early_shift_and_testing_each_late_sample_once(length, window, split):
    recording = Recording(np.arange(length), window, split=split)
    cut = round(split * length)
    train = recording.population
    test = recording.test_population
    assert train.X.tolist() == [list(range(k, k + window)) for k in range(cut - window + 1)]
    assert_array_equal(test.X.ravel(), np.arange(cut, length - (length - cut) % window))
    assert_array_equal(train.starts, train.X[:, 0])
    assert_array_equal(test.starts, test.X[:, 0])
    assert recording.sample(5).max() < cut


def test_windows_take_no_memory_of_their_own_even_when_pickled():
    recording = Recording(np.arange(100_000.0))
    assert np.shares_memory(recording.population.X, recording.samples)
    assert len(pickle.dumps(recording)) < 1.01 * recording.samples.nbytes


def test_the_default_is_the_bundled_ecg_and_complex_samples_stay_complex():
    assert_array_equal(Recording().samples, pywt.data.ecg())
    assert Recording(np.exp(1j * np.arange(40)), 4).population.X.dtype == complex


def timed(frame, times):
    return pd.concat([pd.DataFrame(times), frame], axis=1)


SECONDS = {"Time (s)": (np.arange(400) / 360).round(3)}
DATES = {"taken": pd.date_range("2024-01-01", periods=400, freq="250ms")}
WRITERS = {
    "bare.csv": lambda path: LEADS.to_csv(path, index=False, header=False),
    "index.csv": LEADS.to_csv,
    "seconds.csv": lambda path: timed(LEADS, SECONDS).to_csv(path, index=False),
    "bare seconds.txt": lambda path: np.savetxt(path, timed(LEADS, SECONDS)),
    "dates.csv": lambda path: timed(LEADS, DATES).to_csv(path, sep=";", decimal=",", index=False),
    "dates.xlsx": lambda path: timed(LEADS, DATES).to_excel(path, index=False),
    "dates.parquet": lambda path: timed(LEADS, DATES).to_parquet(path),
    "a.npy": lambda path: np.save(path, LEADS),
    "a.mat": lambda path: scipy.io.savemat(path, {"val": LEADS.to_numpy().T}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_channels(tmp_path, name):
    if name.endswith("parquet"):
        pytest.importorskip("pyarrow")
    WRITERS[name](tmp_path / name)
    first = Recording(tmp_path / name, 16)
    assert_array_equal(first.samples, LEADS.MLII)
    assert "channel" in first.remarks
    assert_array_equal(Recording(str(tmp_path / name), 16, channel=1).samples, LEADS.V5)


def test_one_column_or_one_vector_is_a_recording(tmp_path):
    np.save(tmp_path / "a.npy", np.tile(LEADS.V5, 25))
    np.savetxt(tmp_path / "a.csv", np.tile(LEADS.V5, 25), "%g")
    for name in ("a.npy", "a.csv"):
        assert_array_equal(Recording(tmp_path / name).samples, np.tile(LEADS.V5, 25))
        with pytest.raises(InputError, match=r"recording of 10,000 samples.*window"):
            DataFile(tmp_path / name)


def test_sound_has_full_scale_one(tmp_path):
    scipy.io.wavfile.write(tmp_path / "a.wav", 8000, COUNTS)
    assert_array_equal(Recording(tmp_path / "a.wav", 16, 1).samples, COUNTS[:, 1] / 2**15)
    assert_array_equal(cssim.read_array(tmp_path / "a.wav"), COUNTS / 2**15)
    with pytest.raises(InputError, match=r"it is a recording.*window"):
        cssim.read_signals(tmp_path / "a.wav")


def test_a_wfdb_record_is_in_physical_units_and_has_two_files(tmp_path):
    pytest.importorskip("wfdb")
    header = tmp_path / "r.hea"
    samples = tmp_path / "r.dat"
    lines = [f"r.dat 16 200(100)/mV 16 0 0 0 0 {name}\n" for name in LEADS]
    header.write_text("r 2 360 400\n" + "".join(lines))
    counts = (COUNTS + 100).astype("<i2")
    counts[7, 0] = -32768  # This is the format's mark for a missing sample.
    counts.tofile(samples)
    for path in (header, samples):
        assert_allclose(Recording(path, 16, "V5").samples, LEADS.V5)
        assert source_files(path) == [header, samples]
    with pytest.raises(InputError, match=r"r\.hea: the recording has a gap.*index 7"):
        Recording(header, 16)
    with pytest.raises(InputError, match="no channel 'V1'; the channels are MLII, V5"):
        Recording(header, 16, "V1")
    samples.unlink()
    with pytest.raises(InputError, match=r"r\.dat, which is missing"):
        Recording(header, 16)


def test_the_real_record_starts_as_its_header_says(data_dir):
    pytest.importorskip("wfdb")
    recording = Recording(data_dir / "ecg" / "100.hea")
    assert recording.samples[0] == pytest.approx((995 - 1024) / 200)
    assert recording.population.X.shape == (324_745, 256)
    assert recording.test_population.X.shape == (1269, 256)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (timed(LEADS, SECONDS).drop(100), r"gap.*Time \(s\) jumps from 0.275 to 0.281"),
        (timed(LEADS, DATES).drop(100), r"gap.*taken jumps.*after sample 100"),
        (timed(LEADS, {"t": np.arange(400) % 200}), "out of order: t jumps from 199.0 to 0.0"),
        (LEADS.mask(LEADS.index.to_series() == 5), "line 7"),
        (LEADS[["V5"]].mask(LEADS.index.to_series() == 5), "line 7 is empty"),
    ],
)
def test_a_gap_in_a_table_is_refused_with_its_place(tmp_path, frame, message):
    frame.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=message):
        Recording(tmp_path / "a.csv", 16)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (np.ones(100), {}, "window of 256 is longer than the recording of 100.*at most 25"),
        (np.ones(1000), {}, "too short for a window of 256.*at most 250"),
        ([1, np.nan, 2], {}, "gap.*index 1"),
        (np.ones((9, 9, 9)), {}, "not 9 x 9 x 9"),
        (None, {"window": 0}, "window must be a whole number"),
        (None, {"split": 1}, "split must be"),
        (None, {"sheet": "a"}, "no path is given"),
    ],
)
def test_bad_recordings_get_one_message(samples, options, message):
    with pytest.raises(InputError, match=message):
        Recording(samples, **options)
