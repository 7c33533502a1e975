"""From signals, a task and a target to the design that needs the fewest measurements."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.files.write import AnyPath, as_path
from cssim.sensing.base import Designer
from cssim.signals.base import SignalModel
from cssim.signals.dataset import Dataset
from cssim.study.planning.build import make_plan
from cssim.study.planning.components import Workshop
from cssim.study.planning.plan import Plan
from cssim.study.proposal.draft import draft_scenario
from cssim.study.proposal.saving import save_scenario
from cssim.study.results import Results
from cssim.study.run import check_outputs, plan_study, run_plan
from cssim.study.scenario.catalogue import load_catalogue
from cssim.study.scenario.sweep import Overrides, override_nodes, read_settings
from cssim.tasks.decoder import Decoder


@dataclass(frozen=True, repr=False)
class Recommendation:
    """The answer of `recommend`. Printing it gives the verdict.

    Attributes
    ----------
    M : int
        The number of rows.
    label : str
        The design's name in `results`.
    reached : bool
        Whether it met the target. If no design did, this one came nearest.
    score : float
        The target's metric for this very matrix, on signals that played no part in the choice.
    interval : tuple of float
        The 95% interval of that score.
    verdict : str
        All of that in words, with the saving over simple designs and any ties.
    decoder : Decoder
        The design with its fitted decoder, which can be saved and can decode a device's readings.
    results : Results
        The study behind the choice.
    """

    M: int
    label: str
    reached: bool
    score: float
    interval: tuple[float, float]
    verdict: str
    decoder: Decoder
    results: Results

    @property
    def design(self) -> Designer:
        """The fitted design. With hardware, it has ``patterns_`` and ``mixing_`` too."""
        return self.decoder.design

    def decode(self, Y: ArrayLike) -> Array:
        """Return signals, labels or neighbours for (n, M) ``Y = X @ design.components_.T``."""
        return self.decoder.decode(Y)

    def __repr__(self) -> str:
        return self.verdict


def recommend(
    X: ArrayLike | AnyPath | SignalModel | Mapping[str, Any],
    y: ArrayLike | None = None,
    task: str | Mapping[str, Any] | None = None,
    target: float | Mapping[str, float] | None = None,
    hardware: Any = None,
    noise: Mapping[str, Any] | None = None,
    out: AnyPath | None = None,
    *,
    random_state: int = 0,
    overrides: Overrides = (),
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Recommendation:
    """Find the design and the decoder that meet a target with the fewest measurements.

    Half of the signals train the candidates, a quarter choose among them, and the last quarter
    scores the choice.

    Parameters
    ----------
    X : array_like of shape (n, ...), path, dict or SignalModel
        The signals: an array, a file, or anything that a scenario takes as its ``signal``.
    y : array_like of shape (n,), optional
        Their classes; for a file, the name of its labels.
    task : str or dict
        Such as "classify", "reconstruct", "retrieve" or "distortion".
    target : float or dict
        The value that the task's main metric must reach: ``error_rate``, ``nmse``, ``recall`` or
        ``distortion``. A dict, such as ``{"prdn": 9}``, names another metric.
    hardware : str or dict, optional
        The device, such as ``"signs"``. By default the rows are free.
    noise : dict, optional
        The keys of a scenario's ``noise``, such as ``{"snr_db": 30, "bits": 8}``.
    out : path, optional
        The folder for design.npz, scenario.yaml, needed.csv and report.html. Signals from memory
        are copied there, for the scenario to read. Work that it holds is not done again.
    random_state : int
        The scenario's seed.
    overrides : dict, optional
        Values for any dotted keys of the scenario, such as ``{"plugins": ["mine.py"]}``.
    jobs, scheduler
        As for `run`.

    Returns
    -------
    Recommendation

    Raises
    ------
    InputError
        If the question is incomplete, or the signals are too few to answer it.

    Examples
    --------
    >>> signals = Dataset([[k, 2 * k, -k, 1] for k in range(100)])  # They lie on a line.
    >>> best = recommend(signals, task="reconstruct", target=0.001)
    >>> best.M, best.score < 0.001
    (1, True)
    """
    question = {
        "name": "recommendation",
        "seed": random_state,
        "signal": _signal(X, y),
        "task": task,
        "target": target,
        "hardware": hardware,
        "noise": noise,
    }
    plan = plan_recommendation(question, overrides, None if out is None else as_path(out))
    results = run_plan(plan, out, jobs, scheduler)
    if results.failures:
        warnings.warn("some candidates failed:\n" + "\n".join(results.failures), stacklevel=2)
    return _answer(results)


def plan_recommendation(
    question: Mapping[str, Any], overrides: Overrides, folder: Path | None
) -> Plan:
    """Complete a question into a scenario, check it, and write it into the folder, if any."""
    workshop = Workshop()
    scenario = draft_scenario(question, override_nodes(overrides), workshop)
    plan = make_plan(read_settings(scenario), workshop)
    if len({point.problem_key for point in plan.points}) > 1:
        raise InputError(
            "a recommendation answers one problem, so only designs and decoders can be swept: "
            "add the sweep to the scenario.yaml that it leaves, and give that to cssim run"
        )
    if folder is None:
        return plan_study(scenario, workshop=workshop)
    check_outputs(plan, folder)
    inputs = [*plan.inputs, *workshop.files]
    return plan_study(save_scenario(scenario, folder, inputs), workshop=workshop)


def named_signal(name: AnyPath, **keys: Any) -> dict[str, Any]:
    """Return a scenario's ``signal`` for a file, or for a model such as "digits".

    Keys that are None are left out, and a ``window`` makes the file a recording.
    """
    given = {key: value for key, value in keys.items() if value is not None}
    text = os.fspath(name)
    if not as_path(text).exists() and text in load_catalogue()["signal"]:
        return {"kind": text} | given
    kind = "recording" if "window" in given else "file"
    return {"kind": kind, "path": str(as_path(text).absolute())} | given


def _signal(X: Any, y: Any) -> Any:
    """Return a scenario's ``signal`` for what a program has passed."""
    if isinstance(X, str | os.PathLike):
        if not isinstance(y, str | os.PathLike | None):
            raise InputError("with a file, y must name its labels: a column, an array or a file")
        return named_signal(X, labels=y)
    if not isinstance(X, SignalModel | Mapping):
        if getattr(X, "ndim", None) == 1:
            raise InputError(
                "X is one long signal: pass cssim.Recording(X, window=256) in its place"
            )
        return Dataset(X, y)
    if y is not None:
        raise InputError("a signal model has its own labels, so leave out y")
    return X


def _answer(results: Results) -> Recommendation:
    verdict = next(iter(results.verdicts), None)
    score = verdict and verdict.get("score")
    if not (verdict and score and results.winner):
        reasons = results.failures or results.notes or ["no trial gave the target's metric"]
        raise InputError("there is no design to recommend:\n" + "\n".join(reasons[:10]))
    return Recommendation(
        M=results.winner.design.n_components_,
        label=verdict["sensing"],
        reached=verdict["reached"],
        score=score["value"],
        interval=(score["low"], score["high"]),
        verdict=" ".join([verdict["sentence"], *verdict["remarks"]]),
        decoder=results.winner,
        results=results,
    )
