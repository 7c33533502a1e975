"""The record of a run: what was asked for, with which software, and what came of it.

A record is plain data, so that it can be read without the code that produced it.
"""

from typing import Any, NotRequired, TypedDict

#: One line of a table: its values by the names of the columns.
Row = dict[str, Any]


class FailureRecord(TypedDict):
    """Why a point has no results. `trace` is Python's traceback, unless the input was at fault."""

    message: str
    is_bad_input: bool
    trace: str


class PointRecord(TypedDict):
    """What became of one design at one M in one setting.

    Attributes
    ----------
    key : str
        The name of its trials in the store.
    name : str
        The point in words.
    sensing : str
        The design's label.
    M : int or None
        None if the design was to choose M and failed.
    chose_M : bool
        Whether the design chose M itself.
    swept : dict
        The value of each swept key.
    trials : int
    method : str
        The kind of fit, for a designer that has several.
    certificates : list of str
        One for each fitted matrix that has one.
    fit_seconds : dict of str to float
        The time of each fit, by the name of its matrix in the store.
    trial_seconds : float
    notes : list of str
        What the designer, the task and the run had to say.
    failure : FailureRecord or None
    pictures : str or None
        The name of its pictures in the store.
    N : int
        The signal length. Runs of the first release lack this key and the next.
    bits_per_row : int or None
        The bits that one reading takes; None without a quantiser that states its bits.
    """

    key: str
    name: str
    sensing: str
    M: int | None
    chose_M: bool
    swept: Row
    trials: int
    method: str
    certificates: list[str]
    fit_seconds: dict[str, float]
    trial_seconds: float
    notes: list[str]
    failure: FailureRecord | None
    pictures: str | None
    N: NotRequired[int]
    bits_per_row: NotRequired[int | None]


class Boundary(TypedDict):
    """A curve from theory, such as a phase transition: x is M, and y is a swept value."""

    title: str
    x: list[float]
    y: list[float]


class Verdict(TypedDict):
    """Which design needs the fewest rows for one target in one setting.

    Attributes
    ----------
    sentence : str
        The answer: the design, its decoder, M with its interval, and the saving.
    remarks : list of str
        Further sentences: the score on the reserved signals, and the designs that tie.
    metric : str
    target : float
    reached : bool
        Whether any design meets the target. If none does, the one that came nearest is named.
    sensing : str
        The label of the design.
    swept : dict
        The value of each swept key for that design, those that choose its decoder included.
    M : int
    score : dict or None
        The ``value``, ``low``, ``high`` and ``n`` of its metric on the reserved signals, if any.
    """

    sentence: str
    remarks: list[str]
    metric: str
    target: float
    reached: bool
    sensing: str
    swept: Row
    M: int
    score: NotRequired[dict[str, float] | None]


class StartedRun(TypedDict):
    """What is known of a run before any work. A run that was interrupted has no more than this.

    Attributes
    ----------
    scenario : dict
        The scenario, with every default filled in.
    signals : list of str
        A sentence on each set of signals.
    started : str
        The date and time, in UTC.
    versions : dict of str to str
        The versions of Python and the packages. "code" is the hash of cssim's own code.
    """

    scenario: dict[str, Any]
    signals: list[str]
    started: str
    versions: dict[str, str]


class RunRecord(StartedRun):
    """A finished run: all of `StartedRun`, and the results.

    Attributes
    ----------
    seconds : float
    computed : int
        The number of trials that were not in the store already.
    swept : list of str
        The columns that hold swept values.
    choices : list of str
        Those of them that change only the design or the decoder, so that their values compete.
    labels : list of str
        The designs' labels, in the scenario's order.
    metrics : list of dict
        The fields of each metric, the main one first.
    points : list of PointRecord
    table, comparisons, needed : list of dict
        The rows of results.csv, comparisons.csv and needed.csv.
    boundaries : dict of str to Boundary
        By swept key.
    verdicts : list of Verdict
        One for each target and setting. Settings that differ only in the decoder share one.
    winner : str
        With ``reserve`` and one verdict, the name in the store of the entries of design.npz.
    """

    seconds: float
    computed: int
    swept: list[str]
    choices: NotRequired[list[str]]
    labels: list[str]
    metrics: list[dict[str, Any]]
    points: list[PointRecord]
    table: list[Row]
    comparisons: list[Row]
    needed: list[Row]
    boundaries: dict[str, Boundary]
    verdicts: NotRequired[list[Verdict]]
    winner: NotRequired[str]
