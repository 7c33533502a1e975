"""A job that waits for its turn, and how it travels to another process."""

import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from cssim.core.errors import InputError
from cssim.study.trials.data import Source
from cssim.study.trials.score_job import attempt


@dataclass(frozen=True)
class Work:
    """A job that is waiting.

    Attributes
    ----------
    source : Source
        The signals on which the job runs.
    make : callable
        Returns the job, or None if it is no longer wanted. Its matrices are loaded only then.
    finish : callable
        Takes the job's result or its `Failure`. It is never called on two threads at once.
    thread_safe : bool
        Whether the job may run beside others in one process.
    reads_files : bool
        Whether it needs the user's files, which workers may not see.
    signals : object, optional
        Equal for jobs that use the same test signals, which a worker then draws only once.
    shared : dict
        Large objects inside the job that many other jobs hold too, by their keys in the store.
        Like the source, each is sent to a worker only once.
    """

    source: Source
    make: Callable[[], Any]
    finish: Callable[[Any], None]
    thread_safe: bool = False
    reads_files: bool = False
    signals: Any = None
    shared: Mapping[str, Any] = field(default_factory=dict)

    def run_here(self) -> None:
        """Do the job in this thread, if it is still wanted."""
        job = self.make()
        if job is not None:
            self.finish(attempt(job, self.source))


def serialise(value: Any, shared: Mapping[str, Any] | None = None) -> bytes:
    """Return a value as workers receive it, with only their keys in place of `shared` objects."""
    keys = {id(item): key for key, item in (shared or {}).items()}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, item: Any) -> str | None:
            return keys.get(id(item))

    buffer = io.BytesIO()
    try:
        Pickler(buffer).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"a component cannot be sent to workers ({error}); use one job") from None
    return buffer.getvalue()


def deserialise(data: bytes, shared: Mapping[str, Any]) -> Any:
    """Return the value that `serialise` was given, with the `shared` objects put back."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: str) -> Any:
            return shared[key]

    return Unpickler(io.BytesIO(data)).load()
