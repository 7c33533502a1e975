"""What a component is told when it is asked whether it suits a user's problem."""

from dataclasses import dataclass
from typing import Any

#: The ways of using a component that are worth trying, each as its keys in a scenario.
Candidates = list[dict[str, Any]]


@dataclass(frozen=True)
class Problem:
    """The signals, the task and the sensor for which `cssim.recommend` seeks a design.

    Designers and solvers receive it in their class method ``candidates``.

    Attributes
    ----------
    task : str
        The task's kind, such as ``"classify"``.
    shape : tuple of int
        The shape of one signal.
    hardware : str or None
        The hardware's kind, such as ``"signs"``; None for free rows.
    is_noisy : bool
        Whether the sensor has any noise or a quantiser.
    is_complex, has_labels : bool
        What the signals are like.
    has_dictionary, has_manifolds : bool
        Whether the signal model has atoms for sparse recovery, and whether it is continuous.
    """

    task: str
    shape: tuple[int, ...]
    hardware: str | None = None
    is_noisy: bool = False
    is_complex: bool = False
    has_labels: bool = False
    has_dictionary: bool = False
    has_manifolds: bool = False
