"""How many signals train and how many are tested, and whether they can show the target."""

import math

from cssim.core.errors import InputError
from cssim.signals.base import SignalModel
from cssim.tasks.base import Metric, Task

#: Half of the test signals choose the design, and the other half score the choice.
RESERVE = 0.5
#: The most training signals, and the most numbers in them. Beyond these, designs gain little for
#: the time that they take. Long signals get the fewest that a study takes by default.
_MOST_TRAINING = 20_000
_TRAINING_NUMBERS = 2**24
#: The most trials at a point, unless a rare error calls for more.
_TRIALS = 2500
_SECANTS = 10_000
_MOST_TRIALS = 100_000
#: With this many errors at the target, a rate is known to within a fifth.
_ERRORS_AT_TARGET = 100
#: With fewer test signals than this, no interval means anything.
_FEWEST_TESTS = 10
#: Wilson's interval after n trials without an error reaches up to ``_Z2 / (n + _Z2)``.
_Z2 = 1.96**2


def training_size(model: SignalModel, task: Task, is_split: bool) -> int | None:
    """Return the number of training signals, or None for the default of an endless model."""
    if model.population is None:
        return None
    available = len(model.population) // 2 if is_split else len(model.population)
    most = min(_MOST_TRAINING, _TRAINING_NUMBERS // model.n_features)
    # A recording asks for many more windows, as a prior has to meet each waveform at every shift.
    usual = model.default_train if task.learns(model) else SignalModel.default_train
    return max(1, min(available, max(most, usual)))


def trial_count(task: Task, targets: dict[Metric, float], n_choosing: int | None) -> int:
    """Return the trials of a point, given the test signals that are not reserved, if finite."""
    if task.uses_pairs:
        return _SECANTS
    rarest = min(_allowed_share(metric, target) for metric, target in targets.items())
    wanted = min(max(_TRIALS, math.ceil(_ERRORS_AT_TARGET / rarest)), _MOST_TRIALS)
    return min(wanted, n_choosing or wanted)


def check_target(metric: Metric, target: float) -> None:
    """Refuse a target that any design meets, or none can be shown to."""
    if metric.kind == "rate" and not 0 < target < 1:
        example = 0.9 if metric.higher_is_better else 0.05
        raise InputError(
            f"{metric.name} is a share, so its target must be above 0 and below 1, not "
            f"{target:g}: for {example:.0%}, type --target {example}"
        )
    if metric.log and target <= 0:
        raise InputError(f"the target of {metric.name} must be above 0, such as --target 0.05")


def check_precision(metric: Metric, target: float, n_choosing: int, n_signals: int) -> None:
    """Refuse a target that even a faultless design could not be shown to meet.

    Of `n_signals` in all, `n_choosing` are tested while the design is chosen.
    """
    allowed = _allowed_share(metric, target)
    needed = max(_FEWEST_TESTS, math.ceil(_Z2 * (1 - allowed) / allowed))
    if n_choosing >= needed:
        return
    # At most half of any further signals go to training.
    total = n_signals + math.ceil(2 * (needed - n_choosing + 1) / RESERVE)
    advice = f"Give about {total:,} signals or more"
    if n_choosing >= _FEWEST_TESTS:
        least = _Z2 / (n_choosing + _Z2)
        digits = 1 - math.floor(math.log10(least))
        least = math.ceil(least * 10**digits) / 10**digits
        advice += f", or type --target {1 - least if metric.higher_is_better else least:g}"
    raise InputError(
        f"{n_signals:,} signals are too few to show that {metric.name} reaches {target:g}: that "
        f"takes {needed:,} to choose on, and training and the final score leave {n_choosing:,}. "
        f"{advice}"
    )


def _allowed_share(metric: Metric, target: float) -> float:
    """Return the share of trials that may fail, which is 1 for a metric that is not a rate."""
    if metric.kind != "rate":
        return 1.0
    return 1 - target if metric.higher_is_better else target
