"""Choosing a setting's training signals and test signals."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from cssim.core.errors import InputError
from cssim.core.memory import require_memory
from cssim.signals.base import SignalModel
from cssim.signals.matching import match_test_set
from cssim.study.planning.components import Built, Workshop
from cssim.study.planning.fingerprint import fingerprint
from cssim.study.scenario.sweep import Setting
from cssim.study.trials.data import Source
from cssim.tasks.base import Task

#: The most numbers in a batch of signals, and in a default training set from an endless model.
NUMBERS_AT_ONCE = 2**22


@contextmanager
def blame(setting: Setting, key: str) -> Iterator[None]:
    """Report bad input that is met inside as a fault of this key of the scenario."""
    try:
        yield
    except InputError as error:
        raise setting.problem(key, str(error)) from None


def make_source(
    workshop: Workshop, setting: Setting, signal: Built, test: Built, task: Built
) -> Source:
    """Return a setting's signals, or refuse ones that leave nothing to train or test on."""
    scenario = setting.scenario
    model = signal.component
    with blame(setting, "task"):
        find_cases = partial(task.component.own_tests, model, test.component)
        cases = workshop.once(("cases", signal.key, test.key, task.key), find_cases)
    test_model = None
    if test.component is not None and cases is None:
        with blame(setting, "test"):
            match = partial(_matched, model, test.component, task.component.uses_labels)
            test_model = workshop.once(("test", signal.key, test.key, task.key), match)
    with blame(setting, "train"):
        is_split = test_model is None and cases is None and model.test_population is None
        n_train = _training_size(model, scenario.train, is_split)

    # A plug-in may read files that the scenario does not name, so the signals themselves count.
    contents = [
        workshop.once(("data", key), partial(fingerprint, each and each.population))
        for key, each in (signal, test)
    ]
    sizes = n_train, scenario.repeats, scenario.seed
    reserve = scenario.reserve or 0.0
    key = fingerprint(signal.key, test.key, contents, cases, sizes, reserve)
    source = workshop.once(key, partial(Source, key, model, test_model, *sizes, cases, reserve))
    with blame(setting, "train"):
        _check_held_out(source, task.component)
    with blame(setting, "reserve"):
        _check_reserve(source, task.component)
    return source


def _matched(model: SignalModel, test: SignalModel, uses_labels: bool) -> SignalModel:
    test = match_test_set(model, test, labels=uses_labels)
    if test.n_features != model.n_features:
        raise InputError(f"its signals have {test.n_features} values, not {model.n_features}")
    return test


def _training_size(model: SignalModel, asked: int | None, is_split: bool) -> int:
    """Return the number of training signals; `is_split` if the test signals come from the rest."""
    N = model.n_features
    if model.population is None:
        n = asked or max(2, min(model.default_train, NUMBERS_AT_ONCE // N))
    else:
        total = len(model.population)
        n = asked or min(model.default_train, max(1, total // 2) if is_split else total)
        if n > total:
            raise InputError(f"{n:,} is more than the {total:,} signals")
    require_memory(8 * n * N, f"a training set of {n:,} x {N:,}")
    return n


def _check_held_out(source: Source, task: Task) -> None:
    if source.pool is None:
        return
    left = min(len(source.new_signals(repeat)) for repeat in range(source.repeats))
    if left < (2 if task.uses_pairs else 1):
        raise InputError(
            f"{source.n_train:,} training signals leave {left} of {len(source.pool):,} to test, "
            "as no copy of them may be tested: lower train, or give other signals under test"
        )


def _check_reserve(source: Source, task: Task) -> None:
    if source.pool is None or not source.reserve:
        return
    if min(map(len, source.test_parts(0))) < (2 if task.uses_pairs else 1):
        raise InputError(
            f"{len(source.new_signals(0)):,} test signals are too few to reserve a share of "
            f"{source.reserve:g}: lower train, or leave out reserve"
        )
