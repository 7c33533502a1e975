"""The options of ``cssim recommend``, as the keys of a scenario."""

from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from cssim.core.errors import InputError
from cssim.study.scenario import yaml_tree


def read_question(
    signal: dict[str, Any],
    task: str | None,
    target: str | None,
    hardware: str | None,
    plugins: list[Path] | None,
) -> dict[str, Any]:
    """Return the keys that were typed. The task and the hardware may be given in YAML."""
    question = {
        "signal": signal,
        "task": _yaml(task, "--task"),
        "target": None if target is None else _target(target),
        "hardware": _yaml(hardware, "--hardware"),
        "plugins": plugins,
    }
    parts = [Path(signal.get("path", signal["kind"])).stem]
    parts += [question[key] for key in ("task", "hardware") if isinstance(question[key], str)]
    return {"name": "-".join(parts)} | question


def _yaml(text: str | None, option: str) -> Any:
    return None if text is None else yaml_tree.read_text(text, option)[0].plain()


def _target(text: str) -> float | dict[str, float]:
    """Return the target for ``0.05``, ``5%`` or ``nmse=0.05``."""
    metric, _, typed = (part.strip() for part in text.rpartition("="))
    if typed.endswith("%") and metric:  # PRDN is in percent already, and a rate is not.
        raise InputError(f"--target {text}: after a metric's name, type its value without %")
    try:
        value = float(Decimal(typed[:-1]) / 100 if typed.endswith("%") else Decimal(typed))
    except (InvalidOperation, ValueError):
        raise InputError(
            f"--target takes a number, as in --target 0.05 or --target nmse=0.05, not {text!r}"
        ) from None
    return {metric: value} if metric else value
