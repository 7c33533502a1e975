import numpy as np
import pytest

from cssim import Dataset, Disk, InputError, Square, Union
from cssim.signals.base import Samples, SignalModel
from cssim.signals.descriptors import GradientHistograms


class Windows(SignalModel):
    """Overlapping windows of a ramp, split in time."""

    shape = (2, 2)

    def __init__(self, level):
        self.level = level

    def windows(self, starts):
        return Samples(self.level + starts[:, None] + np.arange(4.0), starts=starts)

    @property
    def population(self):
        return self.windows(np.arange(10))

    @property
    def test_population(self):
        return self.windows(np.array([20, 24]))

    def draw(self, n, rng):
        return self.population.choose(n, rng)


def test_a_union_of_measured_data_has_an_arbitrary_zero():
    X = np.eye(3)
    assert Union([X, X + 100]).offset is None
    assert Union([Dataset(X, offset=5), Dataset(X, offset=5)]).offset == 5
    assert Union([Disk(), Square()]).offset == 0


def test_a_union_keeps_its_members_splits_in_time():
    union = Union([Windows(0), Windows(100)])
    train, test = union.population, union.test_population
    assert not np.isin(test.X, train.X).any()
    assert test.labels.tolist() == [0, 0, 1, 1]
    first, second = (train.starts[train.labels == label] for label in (0, 1))
    assert second.min() - first.max() >= 4
    with pytest.raises(InputError, match="cannot mix"):
        Union([Windows(0), np.ones((3, 2, 2))])


def test_descriptors_keep_the_split_of_their_images():
    model = GradientHistograms(Windows(0), cells=1)
    assert (len(model.population), len(model.test_population)) == (10, 2)
