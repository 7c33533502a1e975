"""A contest's outcome in words."""

import math
from dataclasses import replace

from cssim.study.estimates.aggregate import columns, frames_per_row
from cssim.study.estimates.intervals import Interval
from cssim.study.estimates.standings import FIXED, ITERATIVE, RANDOM, Contest, Standing, best_score
from cssim.study.scenario.captions import caption, value_in_words
from cssim.study.storage.run_record import Verdict

_TIES_NAMED = 4


def verdict(contest: Contest, reserved: Interval | None) -> Verdict:
    """Return what a contest found, given the winner's score on the reserved signals, if any."""
    winner = contest.winner
    sentence = _win(contest) if winner.is_met else _miss(contest)
    setting = caption(winner.first.problem)
    remarks = [] if reserved is None else [_confirmation(contest, reserved)]
    if contest.ties:
        remarks.append(_ties(contest))
    best, M = best_score(contest.entrants)
    if not winner.is_met and contest.M < M:
        reached = f"{best.first.label} reaches {best.curve.scores[M].value:.3g} with {_rows(M)}"
        remarks.append(f"More rows bring no sure gain: at best, {reached}.")
    return Verdict(
        sentence=f"With {setting}: {sentence}" if setting else sentence[0].upper() + sentence[1:],
        remarks=remarks,
        metric=contest.metric.name,
        target=winner.curve.target,
        reached=winner.is_met,
        sensing=winner.first.label,
        swept=columns(winner.first),
        M=int(winner.M) if winner.is_met else contest.M,
        score=None if reserved is None else reserved._asdict(),
    )


def _win(contest: Contest) -> str:
    winner = contest.winner
    upper_end = "or more" if winner.high == math.inf else f"to {winner.high:,.0f}"
    details = f"95% interval {winner.low:,.0f} {upper_end}"
    frames = winner.M * frames_per_row(winner.first)
    if frames > winner.M:
        details += f"; {frames:,.0f} frames"
    sentence = (
        f"use {_name(winner)}: it meets {_goal(contest)} with M = {_rows(winner.M)} ({details})"
    )
    return f"{sentence}{_savings(contest)}."


def _savings(contest: Contest) -> str:
    """Return the rows saved over the best random and the best untrained design, as a clause."""
    M = contest.winner.M
    failures = []
    savings = []
    for kind, rival in _baselines(contest).items():
        if rival is None:
            most = _most_tried(contest, FIXED if "untrained" in kind else RANDOM)
            failures.append(f", which no {kind} design does with up to {most:,}")
        elif rival.M > M:
            needs = f"{rival.first.label}, {rival.M:,.0f}"
            savings.append(f"{1 - M / rival.M:.0%} fewer than the best {kind} design ({needs})")
    return "".join(failures) + (", " + " and ".join(savings) if savings else "")


def _baselines(contest: Contest) -> dict[str, Standing | None]:
    """Return the best entrant of each simple kind that took part; None if all of them miss."""
    entered = {each.curve.complexity for each in contest.entrants}
    kinds = {"random": RANDOM, "untrained": FIXED}
    best = {kind: contest.best_up_to(rank) for kind, rank in kinds.items() if rank in entered}
    if len(best) == 2 and best["random"] is best["untrained"]:
        return {"random or untrained": best["random"]}
    return best


def _most_tried(contest: Contest, complexity: int) -> int:
    """Return the most rows that were given to any design no more complex than this."""
    return max(max(each.points) for each in contest.entrants if each.curve.complexity <= complexity)


def _miss(contest: Contest) -> str:
    winner = contest.winner
    score = _with_interval(winner.curve.scores[contest.M])
    most = _most_tried(contest, ITERATIVE)
    return (
        f"no design meets {_goal(contest)} with up to {_rows(most)}: the best is {_name(winner)}, "
        f"which reaches {score} with {_rows(contest.M)}."
    )


def _confirmation(contest: Contest, score: Interval) -> str:
    curve = contest.winner.curve
    cases = "secants of signals" if contest.point.recipe.task.uses_pairs else "trials on signals"
    rows = f" with {_rows(contest.M)}" if contest.winner.M < contest.M else ""
    sentence = (
        f"In {score.n:,} {cases} that played no part in the choice, "
        f"its {contest.metric.name}{rows} is {_with_interval(score)}."
    )
    is_sure_miss = not replace(curve, scores={contest.M: score}).meets(contest.M, "best")
    if is_sure_miss and contest.winner.is_met:
        sentence += " That misses the target, so allow more rows."
    return sentence


def _ties(contest: Contest) -> str:
    rank = contest.winner.curve.complexity
    harder = [each for each in contest.ties if each.curve.complexity > rank]
    if len(harder) == len(contest.ties):
        return f"It ties with {_listed(harder)}, and is preferred as the simpler design."
    sentence = (
        f"It ties with {_listed(contest.ties)}: the trials cannot tell which needs fewer rows."
    )
    return f"{sentence} It is simpler than {_listed(harder)}." if harder else sentence


def _listed(standings: list[Standing]) -> str:
    labels = list(dict.fromkeys(each.first.label for each in standings))
    if len(labels) > _TIES_NAMED:
        labels[_TIES_NAMED:] = [f"{len(labels) - _TIES_NAMED} more"]
    return " and ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))


def _name(standing: Standing) -> str:
    """Return a design's label, with its decoder and its swept parameters."""
    point = standing.first
    task = point.recipe.task
    swept = point.setting.swept
    decoder_key = f"task.{task.decoder_key}"
    name = f"the {point.label} design"
    if decoder := swept.get(decoder_key) or task.decoder_name(point.source.model):
        noun = "decoder" if task.decoder_key == "solver" else task.decoder_key
        name += f" with the {value_in_words(decoder)} {noun}"
    own = ("sensing.*.", f"sensing.{point.label}.", f"{decoder_key}.")
    options = caption({key: value for key, value in swept.items() if key.startswith(own)})
    return f"{name} ({options})" if options else name


def _goal(contest: Contest) -> str:
    sign = ">=" if contest.metric.higher_is_better else "<="
    return f"{contest.metric.name} {sign} {contest.winner.curve.target:g}"


def _rows(M: float) -> str:
    return "1 row" if M == 1 else f"{M:,.0f} rows"


def _with_interval(score: Interval) -> str:
    if not score.low < score.high:
        return f"{score.value:.3g}"
    return f"{score.value:.3g} (95% interval {score.low:.3g} to {score.high:.3g})"
