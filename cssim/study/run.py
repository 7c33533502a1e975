"""Running a study: read the scenario, plan, do what the store lacks, and report."""

import time
import warnings
from collections.abc import Mapping
from pathlib import Path

from cssim.core.bounds import Count, check
from cssim.core.errors import InputError
from cssim.core.progress import logger
from cssim.files.write import AnyPath, as_path, check_output
from cssim.study.execution.course import Course
from cssim.study.execution.local import Local
from cssim.study.execution.loop import Execution
from cssim.study.execution.recording import finished_record, started_record
from cssim.study.execution.remote import Cluster
from cssim.study.planning.build import make_plan
from cssim.study.planning.components import Workshop
from cssim.study.planning.plan import Plan
from cssim.study.planning.versions import code_version
from cssim.study.report.write import check_folder, write_outputs
from cssim.study.results import Results
from cssim.study.scenario.shipped import locate
from cssim.study.scenario.sweep import Overrides, ScenarioLike, read_settings
from cssim.study.storage.decoders import decoder_of
from cssim.study.storage.designs import keep_origins
from cssim.study.storage.run_record import RunRecord
from cssim.study.storage.store import Store
from cssim.study.trials.compiling import watch_compiler
from cssim.study.trials.remembering import forget
from cssim.tasks.decoder import FILE_NAME, Decoder


def run(
    scenario: ScenarioLike,
    out: AnyPath | None = None,
    *,
    overrides: Overrides = (),
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Run a study.

    Parameters
    ----------
    scenario : path, str or dict
        A YAML file, the name of a shipped scenario, or a dict. In a dict, a component may be an
        object: a designer, a linear scikit-learn transformer, a matrix, an array of signals.
    out : path, optional
        The folder for the result store, the tables and the report. Work that it holds already is
        not done again. Without it nothing is kept on disk.
    overrides : dict, optional
        Values for dotted keys, such as ``{"noise.snr_db": 10}``.
    jobs : int, optional
        Worker processes. By default they start only when the study is long enough to repay them.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers do the work.

    Returns
    -------
    Results
        The same numbers for any `jobs` or `scheduler`. Points that failed are left out of the
        table, listed in ``failures`` and warned about.

    Raises
    ------
    InputError
        If the scenario is faulty. All faults are named at once, before any work.
    """
    results = run_plan(plan_study(scenario, overrides), out, jobs, scheduler)
    if results.failures:
        warnings.warn("some points failed:\n" + "\n".join(results.failures), stacklevel=2)
    return results


def plan_study(
    scenario: ScenarioLike,
    overrides: Overrides = (),
    workshop: Workshop | None = None,
) -> Plan:
    """Read and check a scenario, and build those components that the `workshop` lacks."""
    watch_compiler()
    plan = make_plan(read_settings(scenario, overrides), workshop or Workshop())
    if not isinstance(scenario, Mapping):
        plan.inputs.append(locate(scenario))
    for line in plan.signals[:5]:
        logger.info("%s", line, extra={"keep": True})
    return plan


def run_plan(plan: Plan, out: AnyPath | None, jobs: int | None, scheduler: str | None) -> Results:
    """Do a plan's work, and write its outputs if there is a folder for them."""
    start = time.perf_counter()
    check(jobs, "jobs", Count | None)
    if jobs and scheduler:
        raise InputError("give jobs or a scheduler, not both: a cluster has its own workers")
    folder = None if out is None else as_path(out)
    if folder:
        check_outputs(plan, folder)
    try:
        with Cluster(scheduler) if scheduler else Local(jobs) as executor, Store(folder) as store:
            _review_earlier_work(store)
            started = started_record(plan)
            number = store.put_run(started)
            execution = Execution(store, executor)
            course = Course(plan, execution)
            course.run()
            executor.close()
            record = finished_record(started, course, time.perf_counter() - start)
            failures = execution.failures.values()
            if not execution.summary.trials and all(failure.is_bad_input for failure in failures):
                nothing = Results(number, record, {})
                raise InputError("\n".join((nothing.failures or nothing.notes)[:10]))
            keep_origins(execution.summary.trials, store)
            winner = _keep_winner(course, store, record)
            store.put_run(record, number)
            results = Results.from_store(store, number)
            results.winner = winner
            if folder:
                write_outputs(results, store, folder, plan.inputs)
            return results
    finally:
        forget()


def check_outputs(plan: Plan, folder: Path) -> None:
    """Refuse, before any work, a folder in which a plan's outputs cannot be written."""
    check_folder(folder, plan.inputs)
    if plan.settings[0].scenario.reserve:
        check_output(folder / FILE_NAME, plan.inputs)


def _keep_winner(course: Course, store: Store, record: RunRecord) -> Decoder | None:
    """Store the winner with its decoder, if the study has confirmed one and only one."""
    if len(course.contests) != 1 or not course.reserved_scores:
        return None
    point = course.contests[0].point
    winner = decoder_of(point, store)
    record["winner"] = f"{point.key}/winner"
    if store.path:
        store.add_object(record["winner"], {}, winner.entries())
    return winner


def _review_earlier_work(store: Store) -> None:
    """Drop what is damaged, and tell the user of any stored work that will not be reused."""
    n_damaged = store.drop_damaged()
    if n_damaged:
        message = f"{store.path} is damaged in {n_damaged:,} places: that work is done again"
        warnings.warn(message, stacklevel=4)
    runs = store.runs()
    if runs and store.record(runs[-1])["versions"]["code"] != code_version():
        message = "Run %d came from another release of cssim: it is kept, but not reused."
        logger.info(message, runs[-1], extra={"keep": True})
