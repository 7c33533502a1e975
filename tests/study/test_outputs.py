import csv
import re
from multiprocessing import Pipe

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import cssim
from cssim.study.report import metric_plots as plots
from cssim.study.report import painters, style
from cssim.study.report import picture_plots as gallery
from cssim.study.report.write import redraw
from cssim.study.trials import score_job as jobs
from cssim.tasks.pictures import Curve, Montage

LABELS = ["<script>alert(1)</script>", r"_$\frac{$ ../x", "=1+1"]


def test_labels_stay_text_and_the_report_is_redrawn_without_computing(study, tmp_path, monkeypatch):
    sensing = [{"kind": "axes", "label": label, "gain": k + 1} for k, label in enumerate(LABELS)]
    study |= {"name": "<b>", "sensing": sensing, "task": "distortion", "noise": None}
    results = cssim.run(study | {"target": {"distortion": 0.5}}, out := tmp_path / "out")
    page = (out / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and "<h1>&lt;b&gt;</h1>" in page
    assert {source[:15] for source in re.findall(r'src="([^"]*)', page)} == {"data:image/png;"}
    links = re.findall(r'href="([^"]*)', page)
    assert len(links) == 12 and all((out / link).stat().st_size for link in links)
    with (out / "results.csv").open() as file:
        assert {row["sensing"] for row in csv.DictReader(file)} == {*LABELS[:2], "'=1+1"}
    figure = results.plot("distortion_q99")
    figure.canvas.draw()
    assert [text.get_text() for text in figure.legends[0].texts] == LABELS
    rows = results.table.query("metric == 'distortion_q99' and sensing == '=1+1'")
    assert np.array_equal(figure.axes[0].lines[2].get_xydata(), rows[["M", "mean"]])
    pyplot.close(figure)

    (out / "report.html").unlink()
    monkeypatch.setattr(jobs.Batch, "run", None)
    assert redraw(out).table.equals(results.table)
    assert (out / "report.html").read_text() == page and not (out / "earlier").exists()


def test_the_resolved_scenario_runs_again_from_the_store(study, tmp_path, no_figures):
    study |= {"sweep": {"signal.scale": [1, 2]}, "trials": {"min": 20, "max": 40}}
    first = cssim.run(study, tmp_path)
    assert first.record["versions"]["numpy"] == np.__version__
    (copy := tmp_path / "again.yaml").write_bytes((tmp_path / "resolved.yaml").read_bytes())
    again = cssim.run(copy, tmp_path)
    assert again.record["computed"] == 0 and again.table.equals(first.table)


def test_a_phase_diagram_holds_the_table(study):
    change = {"sensing": "axes", "measurements": [1, 2, 3, 4], "trials": 50}
    results = cssim.run(study | change | {"sweep": {"signal.scale": [3, 0.5, 1, 2]}})
    metric = results.metrics["loud"]
    assert plots.phase_key(results, metric) == "signal.scale"
    mesh = plots.phase_diagram(Figure(), results, metric, "signal.scale").axes[0].collections[0]
    table = results.table.query("metric == 'loud'").pivot(
        index="signal.scale", columns="M", values="mean"
    )
    assert np.array_equal(mesh.get_array(), table)


@pytest.mark.parametrize(
    "picture",
    [
        Montage("m", {"": np.zeros((1, 1, 1))}),
        Montage("m", {"a": np.ones((3, 4, 5, 3)), "b": -np.ones((2, 4, 5, 3))}),
        Montage("m", {"a": np.full((3, 9), 1j), "b": np.ones((3, 9))}),
        Curve("c", np.array([0, 0.01, 1]), np.array([0, 0.5, 1]), log_x=True),
    ],
)
def test_awkward_pictures_are_drawn(picture, tmp_path):
    with style.styled():
        figure = gallery.draw_pictures(Figure(), "title", [(0, "$a", picture), (9, "b", picture)])
        figure.savefig(tmp_path / "figure.svg")
    assert all(axes.images or axes.lines for axes in figure.axes)


def test_figures_are_drawn_here_if_a_painter_has_died(study, monkeypatch):
    results, (ours, theirs) = cssim.run(study | {"trials": 20}), Pipe()
    theirs.close()
    monkeypatch.setattr(painters, "_painters", [ours])
    monkeypatch.setattr("cssim.study.report.figures.save", lambda section, name, title, draw: name)
    assert next(painters.paint(results)) == "energy"
