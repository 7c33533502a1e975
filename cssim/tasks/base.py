"""What every task shares: a task is prepared for a sensor, then scores batches of trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from numpy.typing import ArrayLike

from cssim.acquisition.acquisition import Acquisition
from cssim.acquisition.settings import Noise
from cssim.core.validation import Array
from cssim.reconstruction.base import Kept, Prior
from cssim.signals.base import Samples, SignalModel
from cssim.tasks.pictures import Curve, Picture
from cssim.tasks.sensor import Sensor

#: Takes the (n, M) readings of an acquisition, and returns one answer a row.
Decode = Callable[[Array], Array]


@dataclass(frozen=True)
class Metric:
    """A named result of a task.

    Attributes
    ----------
    name : str
        Its name in results.csv and in a scenario's ``target``.
    kind : {"mean", "rate", "ratio", "rms", "quantile", "exact"}
        How the trials' values are summed up.

        - ``mean``: their mean.
        - ``rate``: the mean of values in [0, 1], with a binomial interval.
        - ``ratio``: each trial gives a numerator and a denominator, and the result is the sum of
          the numerators over the sum of the denominators.
        - ``rms``: the root of their mean; the values are squares.
        - ``quantile``: their quantile at `level`.
        - ``exact``: one value that belongs to the matrix and does not depend on the trials.
    label : str
        The text on a plot's axis.
    higher_is_better : bool
    log : bool
        Whether to plot it on a logarithmic axis.
    level : float
        The level of a quantile.
    beside : str, optional
        Another metric, on whose plot this one is drawn dashed: a bound or an oracle.
    shown_as : {"value", "percent_root", "decibels"}
        How the result r is reported: as it is, as ``100 sqrt(r)``, or as ``-10 log10(r)``.
    failure : float, optional
        The value of a trial that fails outright, where that can be rare and yet outweigh all the
        other trials of a mean or ratio. Intervals then allow for failures that none has shown.
    restates : str, optional
        Another metric of the same kind, whose trials this one shows in other units. `score` then
        need not give it, and its trials are not stored again.
    """

    name: str
    kind: Literal["mean", "rate", "ratio", "rms", "quantile", "exact"] = "mean"
    label: str = ""
    higher_is_better: bool = False
    log: bool = False
    level: float = 0.5
    beside: str | None = None
    shown_as: Literal["value", "percent_root", "decibels"] = "value"
    failure: float | None = None
    restates: str | None = None


class Randomness(Protocol):
    """The part of a NumPy generator that trials offer. The first axis runs over the trials."""

    def standard_normal(self, size: Any) -> Any:
        """Return standard normal values of shape (n, ...)."""

    def random(self, size: Any) -> Any:
        """Return uniform values in [0, 1) of shape (n, ...)."""

    def poisson(self, mean: Array) -> Any:
        """Return Poisson counts for means of shape (n, ...)."""


@dataclass
class Trials:
    """A batch of trials that share one sensor.

    Attributes
    ----------
    signals : Samples
        One test signal a trial, never a training signal. Read-only.
    rng : Randomness
        The only source of chance that a task may use. Row i of the k-th request depends on the
        seed, the trial, k and the shape of a row alone, so all designs meet the same noise.
    partners : Samples or None
        The other end of each secant, for a task with ``uses_pairs``.
    notes : set of str
        Add a sentence here to have it reported with this point of the study.
    cases : list of ndarray
        For a task with its `own_tests`, the one of each trial. `signals` then has no columns.
    """

    signals: Samples
    rng: Randomness
    partners: Samples | None = None
    notes: set[str] = field(default_factory=set)
    cases: list[Array] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.signals)


class Task(ABC):
    """What is done with the measurements, and how it is scored.

    A subclass stores its typed parameters in ``__init__`` (or is a dataclass), and implements
    `metrics` and `score`. It is shared between threads and sent to workers, so it keeps no
    state: what belongs to a sensor is returned by `prepare`.
    """

    #: Whether a trial is a secant, from ``trials.signals`` to ``trials.partners``.
    uses_pairs: ClassVar[bool] = False
    #: Whether the scenario's ``noise`` has any effect; if not, it is refused.
    uses_noise: ClassVar[bool] = True
    #: Whether the scores depend on the training signals, other than through the design.
    uses_train: ClassVar[bool] = True
    #: Whether the signals' classes are used, so that those of the test signals must match.
    uses_labels: ClassVar[bool] = True
    #: Whether it cannot do without the signals' classes.
    needs_labels: ClassVar[bool] = False
    #: What the task's decoder returns, in a word.
    answers: ClassVar[str] = "answers"
    #: The most trials that are stored together. Slow tasks lower it to a few seconds' work.
    batch_size: ClassVar[int] = 10_000
    #: The parameter that chooses the decoder, if any. In a sweep over it the decoders compete, and
    #: `cssim.recommend` tries each of its literal values, or each solver that suits.
    decoder_key: ClassVar[str | None] = None

    @abstractmethod
    def metrics(self, model: SignalModel) -> Sequence[Metric]:
        """Return what `score` gives for this model, the main metric first."""

    @abstractmethod
    def score(self, sensor: Sensor, prepared: Any, trials: Trials) -> Mapping[str, ArrayLike]:
        """Return each metric's values: (n,), (n, 2) for a ratio, or one number if it is exact.

        A trial's value must not depend on the other trials. NaN leaves a trial out of a metric.
        """

    def check(self, model: SignalModel, designer: Any, noise: Noise) -> None:  # noqa: B027
        """Raise `InputError` if the model, the unfitted designer or the noise does not suit."""

    def decoder_name(self, model: SignalModel) -> str:
        """Return the name of the decoder, or "" if the task has no choice of one."""
        return str(getattr(self, self.decoder_key)) if self.decoder_key else ""

    def learns(self, model: SignalModel) -> bool:
        """Return whether `learn` has anything to do."""
        return type(self).learn is not Task.learn

    def learn(self, model: SignalModel, train: Samples) -> Prior:
        """Return named arrays that depend on the training signals alone, and not on the matrix.

        A study calls this once for a training set, and stores the result. `learned` gives it back.
        """
        return {}

    def learned(self, sensor: Sensor) -> Prior:
        """Return what `learn` gives for a sensor's training signals."""
        if sensor.prior is None:  # The sensor was made outside a study.
            sensor.prior = self.learn(sensor.model, sensor.train)
        return sensor.prior

    def own_tests(self, model: SignalModel, test: SignalModel | None) -> list[Array] | None:
        """Return test cases that are not signals of the model's size, such as whole pictures.

        `test` is the scenario's own source of test signals. None leaves the choice to the study.
        """
        return None

    def check_tests(self, model: SignalModel, designer: Any, cases: list[Array]) -> None:  # noqa: B027
        """Raise `InputError` if the designer or the task would learn from these `own_tests`."""

    def prepare(self, sensor: Sensor) -> Any:
        """Return what `score` needs for this sensor, such as a classifier of ``sensor.train``."""
        return None

    def keep(self, sensor: Sensor) -> Kept | None:
        """Return what a saved decoder must hold, or None for a task that decodes nothing."""
        return None

    def restore(self, acquisition: Acquisition, model: SignalModel, kept: Kept) -> Decode:
        """Return the function that gives the answers which `score` judges, from what was kept."""
        raise NotImplementedError

    def pictures(self, sensor: Sensor, prepared: Any, trials: Trials) -> Sequence[Picture]:
        """Return pictures of the first trials, of which there are at most 2,000."""
        return []

    def boundary(self, model: SignalModel, key: str, rows: Array) -> Curve | None:
        """Return a theoretical curve for the phase diagram of M (x) against a swept key (y)."""
        return None

    def needs_matrix(self, model: SignalModel) -> bool:
        """Return False if ``sensor.Phi`` may be an operator, as it then is for large N."""
        return True
