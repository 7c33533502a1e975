"""Which figures a study gets, and their bytes in each format."""

import io
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from cssim.files.write import file_stem
from cssim.study.report import metric_plots as plots
from cssim.study.report import picture_plots as gallery
from cssim.study.report import style
from cssim.study.report import text_tables as tables
from cssim.study.report.painters import Saved
from cssim.study.results import Results

#: Each format's options. Run lengths pack a plot nearly as small as a full search, and sooner.
_FORMATS: dict[str, Any] = {
    "png": {"pil_kwargs": {"compress_type": zlib.Z_RLE}},
    "svg": {},
    "pdf": {},
}
Draw = Callable[[Figure], object]


def wanted(results: Results) -> list[Callable[[], Saved]]:
    """Return a function for each figure, which draws it in this process or in another."""
    found: list[tuple[str, str, str, Draw]] = []
    for metric in tables.shown_metrics(results):
        title = metric.label or metric.name
        if metric.beside in results.metrics or (found and plots.is_flat(results, metric)):
            continue
        if key := plots.phase_key(results, metric):
            draw = partial(plots.phase_diagram, results=results, metric=metric, key=key)
            found.append(("curves", f"{metric.name}-phase", f"{title}: phase diagram", draw))
        draw = partial(plots.curves, results=results, metric=metric)
        found.append(("curves", metric.name, title, draw))
    for title, group in gallery.group_pictures(results).items():
        name = "-".join("".join(c if c.isalnum() else " " for c in title.lower()).split())
        name = title if any(name == taken for _, taken, *_ in found) else name
        draw = partial(gallery.draw_pictures, title=title, group=group)
        found.append(("pictures", name, title, draw))
    return [partial(save, *figure) for figure in found]


def rehearse() -> None:
    """Draw a figure in vain, to load every writer and font."""
    save("", "rehearsal", "", lambda figure: figure.text(0, 0, "0"))


def save(section: str, name: str, title: str, draw: Draw) -> Saved:
    """Draw a figure in every format."""
    files = {}
    with style.styled():
        draw(figure := Figure())
        for kind, options in _FORMATS.items():
            figure.savefig(buffer := io.BytesIO(), format=kind, **options)
            files[kind] = buffer.getvalue()
    return Saved(section, file_stem(name), title, round(96 * figure.get_figwidth()), files)
