"""When a long fit has to stop: at its time limit, or at Ctrl-C."""

import signal
import threading
import time
from typing import Self


class Deadline:
    """A context in which the first Ctrl-C asks the solver to stop, and the second raises.

    Parameters
    ----------
    max_time : float or None
        Seconds from now.
    """

    def __init__(self, max_time: float | None = None) -> None:
        self.max_time, self.start = max_time, time.monotonic()
        self.interrupted = self._listening = False

    def __enter__(self) -> Self:
        main = threading.current_thread() is threading.main_thread()
        if main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)
            self._listening = True
        return self

    def __exit__(self, *_: object) -> None:
        if self._listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._listening = False

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        self.__exit__()

    def reason_to_stop(self) -> str:
        """Return why the fit must stop now, or "" if it may go on."""
        if self.interrupted:
            return "it was interrupted"
        if self.max_time is not None and time.monotonic() - self.start > self.max_time:
            return f"it reached max_time = {self.max_time:g} s"
        return ""
