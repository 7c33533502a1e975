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
        The seconds that the fit may take, counted from now.
    """

    def __init__(self, max_time: float | None = None) -> None:
        self.max_time = max_time
        self.interrupted = False
        self._start = time.monotonic()
        self._listening = False

    def __enter__(self) -> Self:
        # Only the main thread can handle signals, and a handler of the user's own is left alone.
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._interrupt)
            self._listening = True
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_listening()

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        self._stop_listening()

    def _stop_listening(self) -> None:
        if self._listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self._listening = False

    def reason_to_stop(self) -> str:
        """Return why the fit must stop now, or "" if it may go on."""
        if self.interrupted:
            return "it was interrupted"
        if self.max_time is not None and time.monotonic() - self._start > self.max_time:
            return f"it reached max_time = {self.max_time:g} s"
        return ""
