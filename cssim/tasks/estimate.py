"""The task of estimating a signal's parameters from its measurements."""

from dataclasses import dataclass

import numpy as np

from cssim.core.errors import InputError
from cssim.core.registry import register
from cssim.core.validation import Array, check_range
from cssim.inference.estimation import ParameterEstimator, cramer_rao
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task, Trials
from cssim.tasks.sensor import Noise, Sensor


@register("task", "estimate")
@dataclass(frozen=True)
class Estimate(Task):
    """Estimate each signal's parameters by maximum likelihood.

    The error is the Euclidean distance to the true parameters; the metrics are its ``rmse`` and
    ``median_error``. For one continuous manifold in noise, ``cramer_rao`` is the root of the mean
    bound. Where the signals have labels, ``error_rate`` is the share matched to another class.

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
    period: float | None = None
    refine: bool = True

    def check(self, model: SignalModel, designer: Designer, noise: Noise) -> None:
        """Refuse signals without parameters."""
        if model.draw(1, np.random.default_rng(0)).parameters is None:
            raise InputError("estimate needs a manifold, or a data set with its parameters")
        if self.period is not None:
            check_range(self.period, "period")
        self._columns(model)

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
        return ParameterEstimator(sensor.Phi, *sensor.acquisition.variances).fit(source)

    def score(
        self, sensor: Sensor, prepared: ParameterEstimator, trials: Trials
    ) -> dict[str, Array]:
        """Measure, estimate and compare."""
        model, truth = sensor.model, trials.signals
        if truth.parameters is None:
            raise InputError("estimate needs parameters for the test signals too")
        match = prepared.match(sensor.measure(truth.X, trials.rng))
        errors = match.parameters - truth.parameters
        periods = np.full(errors.shape[1], self.period or 0.0)
        if self.period is None and model.manifolds:
            periods = np.min([np.ptp(m.bounds, axis=1) * m.periodic for m in model.manifolds], 0)
        errors -= periods * np.round(errors / np.where(periods, periods, 1))
        columns = self._columns(model)
        squares = (errors[:, columns] ** 2).sum(axis=1)
        bound = wrong = np.full(len(trials), np.nan)
        if len(model.manifolds) == 1 and sensor.noise:
            variances = sensor.acquisition.variances
            each = cramer_rao(sensor.Phi, model.manifolds[0], truth.parameters, *variances)
            bound = each[:, columns].sum(axis=1)
            if np.isinf(bound).any():
                trials.notes.add("cramer_rao leaves out the trials whose bound is infinite")
                bound[np.isinf(bound)] = np.nan
        if truth.labels is not None and prepared.labels_ is not None:
            wrong = prepared.labels_[match.index] != truth.labels
        return {
            "rmse": squares,
            "median_error": np.sqrt(squares),
            "cramer_rao": bound,
            "error_rate": wrong,
        }

    def _columns(self, model: SignalModel) -> slice:
        if self.parameter is None:
            return slice(None)
        names = model.manifolds[0].parameter_names if model.manifolds else ()
        if self.parameter not in names:
            known = ", ".join(names) or "none with names"
            raise InputError(f"there is no parameter {self.parameter!r}; the model has {known}")
        return slice(k := names.index(self.parameter), k + 1)
