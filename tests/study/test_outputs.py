import codecs
import csv
import dataclasses
import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure

import cssim
from cssim.acquisition.hardware.base import Hardware
from cssim.study.report import figures, phase_plot, picture_plots, style, text_tables
from cssim.study.report.picture_plots import DesignPicture
from cssim.study.report.write import redraw
from cssim.study.run import plan_study, run_plan
from cssim.study.trials.score_job import Batch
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
    assert len(links) == 18 and all((out / link).stat().st_size for link in links)
    with (out / "results.csv").open() as file:
        assert {row["sensing"] for row in csv.DictReader(file)} == {*LABELS[:2], "'=1+1"}
    figure = results.plot("distortion_q99")
    figure.canvas.draw()
    assert [text.get_text() for text in figure.legends[0].texts] == LABELS
    rows = results.table.query("metric == 'distortion_q99' and sensing == '=1+1'")
    assert np.array_equal(figure.axes[0].lines[2].get_xydata(), rows[["M", "mean"]])
    pyplot.close(figure)

    (out / "report.html").unlink()
    monkeypatch.setattr(Batch, "run", None)
    assert redraw(out).number == results.number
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
    assert phase_plot.phase_key(results, metric) == "signal.scale"
    mesh = (
        phase_plot.phase_diagram(Figure(), results, metric, "signal.scale").axes[0].collections[0]
    )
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
        group = [DesignPicture(0, "$a", picture), DesignPicture(9, "b", picture)]
        figure = picture_plots.draw_pictures(Figure(), "title", group)
        figure.savefig(tmp_path / "figure.svg")
    assert all(axes.images or axes.lines for axes in figure.axes)


def test_a_long_signal_is_drawn_with_few_points_and_keeps_its_spikes():
    signal = np.zeros((1, 2**20))
    signal[0, [5, 2**19]] = -1, 1
    group = [DesignPicture(0, "a", Montage("m", {"": signal}))]
    x, y = picture_plots.draw_pictures(Figure(), "title", group).axes[0].lines[0].get_data()
    assert len(x) <= 2000 and x[y.argmin()] < 0.07 and x[y.argmax()] == pytest.approx(0.5, abs=0.01)


def test_other_units_of_an_error_get_a_figure_only_as_a_target(study, monkeypatch):
    monkeypatch.setattr(figures, "_render", lambda section, name, title, draw: name)
    task = {"kind": "reconstruct", "solver": "pseudo_inverse"}
    study |= {"task": task, "trials": 20, "pictures": [], "target": {"prdn": 50}}
    results = cssim.run(study)
    assert {"nmse", "prdn", "snr_db"} & set(figures.draw_figures(results)) == {"nmse", "prdn"}
    assert {"nmse", "prdn", "snr_db"} <= set(results.table.metric)
    assert "snr_db" not in set(results.comparisons.metric)


class TwoFrames(Hardware):
    frames_per_row = 2

    def project(self, matrix, shape):
        return np.where(matrix < 0, -1.0, 1.0)


def test_hardware_adds_the_frames_to_the_tables(study):
    plan = plan_study(study | {"sensing": "rademacher", "trials": 20, "target": {"energy": 99}})
    for point in plan.points:
        point.recipe = dataclasses.replace(point.recipe, hardware=TwoFrames())
    results = run_plan(plan, None, 1, None)
    assert results.table.query("metric == 'frames'")["mean"].tolist() == [4, 8]
    assert results.needed[["M", "frames"]].to_numpy().tolist() == [[2, 4]]
    needed = text_tables.main_tables(results)[-1]
    assert (needed.header[-1], needed.rows[0][-1]) == ("frames", "4")


def test_a_label_that_the_usual_font_lacks_gets_a_font_that_has_it(study, caplog):
    # One of Matplotlib's own fonts has this one Japanese letter. None has an unassigned one.
    study |= {"sensing": {"kind": "axes", "label": "\N{HIRAGANA LETTER NO}"}, "trials": 20}
    figure = cssim.run(study).plot()
    with warnings.catch_warnings(action="error"):  # Matplotlib warns of each box that it draws.
        figure.savefig(io.BytesIO())
    fallback = font_manager.findfont(figure.legends[0].texts[0].get_fontfamily()[-1])
    assert font_manager.get_font(fallback).get_char_index(0x306E) and "Last" not in fallback
    assert "No installed font" not in caplog.text
    figure.text(0, 0, "\U000e0fff")
    style.add_missing_fonts(figure)
    assert "No installed font has the letters \U000e0fff" in caplog.text
    pyplot.close(figure)


def test_tables_with_accents_are_marked_as_utf8_for_excel(study, tmp_path, no_figures):
    cssim.run(study | {"sensing": {"kind": "axes", "label": "Détecteur"}, "trials": 20}, tmp_path)
    assert (tmp_path / "results.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert set(pd.read_csv(tmp_path / "results.csv")["sensing"]) == {"Détecteur"}


@pytest.mark.parametrize("change", [{"trials": 40}, {"seed": 1}])
def test_a_table_that_a_spreadsheet_has_locked_stops_no_other_output(
    study, tmp_path, no_figures, monkeypatch, change
):
    out = tmp_path / "out"
    cssim.run(study | {"trials": 20}, out)
    table = out / "results.csv"
    old_table = table.read_bytes()
    replace = Path.replace

    def replace_as_on_windows(source, target):
        if table in (source, target):
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_as_on_windows)
        with pytest.raises(PermissionError, match=r"results\.csv: another program.*cssim report"):
            cssim.run(study | {"trials": 20} | change, out)
    assert table.read_bytes() == old_table and "Run 2," in (out / "report.html").read_text()
    redraw(out)
    assert table.read_bytes() != old_table
    kept = [path.read_bytes() for path in out.glob("earlier/*/results.csv")]
    assert kept == ([old_table] if "seed" in change else [])


def test_an_open_ended_interval_runs_to_the_top_of_the_plot(study):
    results = cssim.run(study | {"sensing": "axes", "trials": 20})
    results.record["table"][0]["high"] = np.inf
    [axes] = results.plot(ax=Figure().subplots()).axes
    band = axes.collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == axes.get_ylim()[1] < 100 and set(band[:, 0]) == {2, 4}
