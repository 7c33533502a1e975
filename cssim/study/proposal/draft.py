"""Completing a question into a scenario: the candidates, the split and the trials."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cssim.acquisition.hardware.base import Hardware
from cssim.core.errors import InputError
from cssim.core.problem import Problem
from cssim.signals.base import SignalModel
from cssim.study.planning.components import Workshop
from cssim.study.proposal import sizes
from cssim.study.proposal.candidates import decoders_for, designs_for, problem_of
from cssim.study.scenario import yaml_tree
from cssim.study.scenario.catalogue import Catalogue
from cssim.study.scenario.component_spec import Spec
from cssim.study.scenario.errors import nearest
from cssim.study.scenario.sweep import reader_for, with_overrides
from cssim.tasks.base import Metric, Task

#: The matrices of a random design. Few will do: it is a baseline, and if it wins, the one matrix
#: that is handed over is scored again.
_DRAWS = 5
#: The keys whose values are proposed here, so that overrides inside them have to wait.
_PROPOSED = ("sensing.", "sweep.")


def draft_scenario(
    question: Mapping[str, Any], overrides: Iterable[tuple[str, yaml_tree.Node]], workshop: Workshop
) -> dict[str, Any]:
    """Return the scenario that answers a question, which has some of a scenario's keys.

    The question's ``target`` may be a bare number, for the task's main metric. Overrides come
    before the choice of candidates, and win over all that is proposed.
    """
    overrides = list(overrides)
    early = [(key, value) for key, value in overrides if not key.startswith(_PROPOSED)]
    root = with_overrides(yaml_tree.from_python(question), early)
    given = {key: value for key, value in root.plain().items() if value is not None}
    reader = reader_for(root)

    def spec(key: str, base: type) -> Any:
        return reader.read(root.value[key], base, key) if key in given else None

    if "task" not in given:
        raise InputError(
            "what are the measurements for? Type --task and one of "
            f"{', '.join(reader.catalogue['task'])}, such as --task reconstruct --target 0.05"
        )
    task_spec = spec("task", Task)
    task = workshop.build(task_spec).component
    model = workshop.build(spec("signal", SignalModel)).component
    test = workshop.build(spec("test", SignalModel)).component
    problem = problem_of(model, task_spec, spec("hardware", Hardware), bool(given.get("noise")))
    if task.needs_labels and not problem.has_labels:
        raise InputError(
            f"{task_spec.kind} needs labels, and these signals have none: type --labels with a "
            "column or an array of the file, or with a file of labels (in Python, pass y)"
        )
    targets = _targets(given.get("target"), task_spec.kind, task.metrics(model))
    decoders = _decoder_sweep(problem, task, task_spec, reader.catalogue)
    proposed = {
        "target": {metric.name: value for metric, value in targets.items()},
        "sensing": given.get("sensing") or designs_for(problem, reader.catalogue),
        "sweep": decoders | given.get("sweep", {}),
    }
    defaults = {"measurements": "race", "reserve": sizes.RESERVE, "draws": _DRAWS}
    if task.own_tests(model, test) is None:
        defaults |= _split(model, test, task, targets, defaults | given)
    scenario = given | proposed | {key: defaults[key] for key in defaults if key not in given}
    kept = {key: value for key, value in scenario.items() if value not in ({}, None)}
    late = [(key, value) for key, value in overrides if key.startswith(_PROPOSED)]
    return with_overrides(yaml_tree.from_python(kept), late).plain()


def _targets(target: Any, kind: str, metrics: Sequence[Metric]) -> dict[Metric, float]:
    """Return the one metric that has the target, with its value."""
    main = metrics[0]
    example = 0.9 if main.higher_is_better else 0.05
    advice = f"type --target {example} for {main.name}, the main metric of {kind}"
    if target is None:
        raise InputError(f"how good must the result be? Give a target: {advice}")
    values = target if isinstance(target, dict) else {main.name: target}
    if len(values) != 1:
        raise InputError(f"a recommendation has one target, not {len(values)}: {advice}")
    [(name, value)] = values.items()
    known = {metric.name: metric for metric in metrics}
    if name not in known:
        raise InputError(f"{kind} has no metric {name!r}; {nearest(name, known)}")
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"the target must be a number, not {value!r}: {advice}")
    sizes.check_target(known[name], value)
    return {known[name]: value}


def _decoder_sweep(
    problem: Problem, task: Task, spec: Spec, catalogue: Catalogue
) -> dict[str, list[Any]]:
    """Return the sweep over the decoders that suit, unless the user has named one."""
    key = task.decoder_key
    if key is None or spec.is_object or key in spec.given:
        return {}
    decoders = decoders_for(problem, type(task), key, catalogue)
    return {f"task.{key}": decoders} if decoders else {}


def _split(
    model: SignalModel,
    test: SignalModel | None,
    task: Task,
    targets: dict[Metric, float],
    given: dict[str, Any],
) -> dict[str, Any]:
    """Return ``train`` and ``trials``, or refuse signals that are too few for the target."""
    tested = test or model
    pool = tested.test_population or tested.population
    is_split = test is None and model.test_population is None
    train = given.get("train", sizes.training_size(model, task, is_split))
    reserve = given["reserve"]
    n_choosing = None
    # A faulty train or reserve is left for the scenario's own check.
    if pool is not None and isinstance(train, int) and isinstance(reserve, float):
        n_tests = max(0, len(pool) - train) if is_split else len(pool)
        n_choosing = max(0, n_tests - round(reserve * n_tests))
        n_signals = 2 * len(pool) if tested.test_population else len(pool)
        for metric, target in targets.items():
            sizes.check_precision(metric, target, n_choosing, n_signals)
    return {"train": train, "trials": sizes.trial_count(task, targets, n_choosing)}
