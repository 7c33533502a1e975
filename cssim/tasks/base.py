"""What every task shares: a task is prepared for a sensor, then scores batches of trials."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from numpy.typing import ArrayLike

from cssim.core.validation import Array
from cssim.signals.base import Samples, SignalModel
from cssim.tasks.pictures import Curve, Picture
from cssim.tasks.sensor import Noise, Sensor


@dataclass(frozen=True)
class Metric:
    """A named result of a task.

    Attributes
    ----------
    name : str
        Its name in results.csv and in a scenario's ``target``.
    kind : {"mean", "rate", "rms", "quantile", "exact"}
        How the trials' values are summed up: their mean; the mean of values in [0, 1], with a
        binomial interval; the root of their mean (the values are squares); their quantile at
        `level`; or one value that belongs to the matrix and does not depend on the trials.
    label : str
        The text on a plot's axis.
    higher_is_better : bool
    log : bool
        Whether to plot it on a logarithmic axis.
    level : float
        The level of a quantile.
    beside : str, optional
        Another metric, on whose plot this one is drawn dashed: a bound or an oracle.
    """

    name: str
    kind: Literal["mean", "rate", "rms", "quantile", "exact"] = "mean"
    label: str = ""
    higher_is_better: bool = False
    log: bool = False
    level: float = 0.5
    beside: str | None = None


class Randomness(Protocol):
    """The part of a NumPy generator that trials offer. The first axis runs over the trials."""

    def standard_normal(self, size: Any) -> Any:
        """Return standard normal values of shape (n, ...)."""

    def random(self, size: Any) -> Any:
        """Return uniform values in [0, 1) of shape (n, ...)."""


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
    """

    signals: Samples
    rng: Randomness
    partners: Samples | None = None
    notes: set[str] = field(default_factory=set)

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
    #: The most trials that are stored together. Slow tasks lower it to a few seconds' work.
    batch_size: ClassVar[int] = 10_000

    @abstractmethod
    def metrics(self, model: SignalModel) -> Sequence[Metric]:
        """Return what `score` gives for this model, the main metric first."""

    @abstractmethod
    def score(self, sensor: Sensor, prepared: Any, trials: Trials) -> Mapping[str, ArrayLike]:
        """Return the (n,) values of each metric, or one number for an exact metric.

        A trial's value must not depend on the other trials. NaN leaves a trial out of a metric.
        """

    def check(self, model: SignalModel, designer: Any, noise: Noise) -> None:  # noqa: B027
        """Raise `InputError` if the model, the unfitted designer or the noise does not suit."""

    def prepare(self, sensor: Sensor) -> Any:
        """Return what `score` needs for this sensor, such as a classifier of ``sensor.train``."""
        return None

    def pictures(self, sensor: Sensor, prepared: Any, trials: Trials) -> Sequence[Picture]:
        """Return pictures of the first trials, of which there are at most 2,000."""
        return []

    def boundary(self, model: SignalModel, key: str, rows: Array) -> Curve | None:
        """Return a theoretical curve for the phase diagram of M (x) against a swept key (y)."""
        return None

    def needs_matrix(self, designer: Any) -> bool:
        """Return False if a random `designer` is used as an operator, without ``sensor.Phi``."""
        return True
