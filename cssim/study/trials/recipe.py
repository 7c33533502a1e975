"""What a worker needs to know of a point of the study."""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from cssim.acquisition.hardware.base import Hardware
from cssim.acquisition.settings import Noise
from cssim.core.validation import Array
from cssim.reconstruction.base import Prior
from cssim.signals.base import SignalModel
from cssim.study.trials.data import Source
from cssim.study.trials.schedule import Schedule
from cssim.study.trials.seeds import matrix_seed
from cssim.tasks.base import Metric, Task

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class DesignContext:
    """What a study tells a designer that has ``needs_context``, besides the training signals.

    `prior` holds what the task has learned from those signals, if it learns anything.
    """

    model: SignalModel
    task: Task
    noise: Noise
    hardware: Hardware | None = None
    prior: Prior | None = None


class StoredDesign(NamedTuple):
    """A fitted design as a study keeps it. One for no hardware has only its matrix."""

    components_: Array
    patterns_: Array | None = None
    mixing_: Array | None = None
    hardware_: Hardware | None = None


@dataclass(frozen=True)
class Recipe:
    """One design at one M under one task and noise: everything about a point but its signals.

    Attributes
    ----------
    designer : Designer
        Unfitted.
    M : int or None
        None if the design chooses its own number of rows.
    delta : float or None
        If given, M is the fewest rows that keep the training secants within it.
    thread_safe : bool
        Whether every component is cssim's own. Plug-ins get one thread and copies of shared data.
    matrix_free : bool
        Whether the design is applied as an operator, and its matrix is never formed.
    """

    task: Task
    metrics: tuple[Metric, ...]
    noise: Noise
    designer: Any
    M: int | None
    delta: float | None
    schedule: Schedule
    thread_safe: bool
    matrix_free: bool = False
    hardware: Hardware | None = None

    def designer_for(self, source: Source, draw: int, prior: Prior | None = None) -> Any:
        """Return the unfitted designer of one matrix, with its M and its seed."""
        designer = copy.copy(self.designer)
        if designer.needs_context:
            model = source.trained_model(draw % source.repeats)
            context = DesignContext(model, self.task, self.noise, self.hardware, prior)
            designer = designer.in_context(context)
        if self.M is not None:
            designer.n_components = self.M
        own_seed = getattr(designer, "random_state", 0)
        if designer.is_random:
            designer.random_state = matrix_seed(source.seed, draw, own_seed)
        elif own_seed is None:
            designer.random_state = matrix_seed(source.seed, 0, own_seed)
        return designer

    def lend(self, value: Shared) -> Shared:
        """Return data that other points share: a copy, if a plug-in might change it in place."""
        return value if self.thread_safe else copy.deepcopy(value)
