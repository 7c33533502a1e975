"""The job of learning a task's prior from one training set."""

from dataclasses import dataclass

import numpy as np

from cssim.core.errors import InputError
from cssim.core.validation import Array
from cssim.study.trials.data import Source
from cssim.study.trials.recipe import Recipe


@dataclass(frozen=True)
class Learn:
    """Learn what all the matrices of a training set share, such as a mixture of Gaussians."""

    recipe: Recipe
    repeat: int

    def run(self, source: Source) -> dict[str, Array]:
        """Return the prior as named arrays."""
        train = self.recipe.lend(source.train(self.repeat))
        learned = self.recipe.task.learn(source.trained_model(self.repeat), train)
        prior = {name: np.asarray(value) for name, value in dict(learned).items()}
        for name, array in prior.items():
            if array.dtype.hasobject:
                raise InputError(f"learn must return arrays of numbers or text, and {name} is not")
        return prior
