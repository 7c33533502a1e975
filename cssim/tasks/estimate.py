"""The task of estimating a signal's parameters from its measurements."""

from dataclasses import dataclass

import numpy as np

from cssim.acquisition.settings import Noise
from cssim.core.bounds import Positive, checked
from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, make_rng
from cssim.inference.estimation import ParameterEstimator, cramer_rao
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.sensor import Sensor


@register("task", "estimate")
@checked
@dataclass(frozen=True)
class Estimate(Task):
    """Estimate each signal's parameters by maximum likelihood.

    The error is the Euclidean distance to the true parameters; the metrics are its ``rmse`` and
    ``median_error``. For one continuous manifold in Gaussian noise, ``cramer_rao`` is the root of
    the mean bound. Where the signals have labels, ``error_rate`` is the share matched to another
    class.

    Parameters
    ----------
    parameter : str, optional
        The one parameter of a manifold to score, where they have different units.
    period : float, optional
        The period of a data set's parameters, such as 360 for poses. A manifold knows its own.
    refine : bool
        Search a continuous model itself. If false, only the training signals are searched.
    """

    parameter: str | None = None
    period: Positive | None = None
    refine: bool = True

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse signals without parameters."""
        if model.draw(1, make_rng(0, "probe")).parameters is None:
            raise InputError("estimate needs a manifold, or a data set with its parameters")
        self._columns(model)

    def needs_matrix(self, model: SignalModel) -> bool:
        """Take an operator too."""
        return False

    def metrics(self, model: SignalModel) -> list[Metric]:
        """Return the errors, the bound and the share of wrong classes."""
        return [
            Metric("rmse", "rms", "Root-mean-square error", log=True),
            Metric("median_error", "quantile", "Median error", log=True),
            Metric("cramer_rao", "rms", "Cramer-Rao bound", log=True, beside="rmse"),
            Metric("error_rate", "rate", "Share matched to the wrong class"),
        ]

    def prepare(self, sensor: Sensor) -> ParameterEstimator:
        """Index the model's measurements."""
        source = sensor.model if self.refine and sensor.model.manifolds else sensor.train
        return ParameterEstimator(sensor.Phi, sensor.acquisition.covariance).fit(source)

    def score(
        self, sensor: Sensor, prepared: ParameterEstimator, trials: Trials
    ) -> dict[str, Array]:
        """Measure, estimate and compare."""
        truth = trials.signals
        if truth.parameters is None:
            raise InputError("estimate needs parameters for the test signals too")
        match = prepared.match(sensor.measure(truth.X, trials.rng))
        errors = self._wrap(match.parameters - truth.parameters, sensor.model)
        squares = (errors[:, self._columns(sensor.model)] ** 2).sum(axis=1)
        wrong_class = np.full(len(trials), np.nan)
        if truth.labels is not None and prepared.labels_ is not None:
            wrong_class = prepared.labels_[match.index] != truth.labels
        return {
            "rmse": squares,
            "median_error": np.sqrt(squares),
            "cramer_rao": self._bound(sensor, truth.parameters, trials.notes),
            "error_rate": wrong_class,
        }

    def _wrap(self, errors: Array, model: SignalModel) -> Array:
        """Take the error of a periodic parameter the shorter way round."""
        periods = np.full(errors.shape[1], self.period or 0.0)
        if self.period is None and model.manifolds:
            own = [np.ptp(each.bounds, axis=1) * each.periodic for each in model.manifolds]
            periods = np.min(own, axis=0)
        return errors - periods * np.round(errors / np.where(periods, periods, 1))

    def _bound(self, sensor: Sensor, parameters: Array, notes: set[str]) -> Array:
        """Return each trial's Cramer-Rao bound on the squared error, or NaN where none holds."""
        manifolds = sensor.model.manifolds
        if len(manifolds) != 1 or not sensor.noise or not sensor.noise.is_gaussian:
            return np.full(len(parameters), np.nan)
        each = cramer_rao(sensor.Phi, manifolds[0], parameters, sensor.acquisition.covariance)
        bound = each[:, self._columns(sensor.model)].sum(axis=1)
        if np.isinf(bound).any():
            notes.add("cramer_rao leaves out the trials whose bound is infinite")
            bound[np.isinf(bound)] = np.nan
        return bound

    def _columns(self, model: SignalModel) -> slice:
        """Return the parameters that are scored."""
        if self.parameter is None:
            return slice(None)
        names = model.manifolds[0].parameter_names if model.manifolds else ()
        if self.parameter not in names:
            known = ", ".join(names) or "none with names"
            raise InputError(f"there is no parameter {self.parameter!r}; the model has {known}")
        column = names.index(self.parameter)
        return slice(column, column + 1)
