"""The verdict, the ranking and the curves, on records that are written out by hand."""

import dataclasses
import math
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure

import cssim
from cssim.cli import terminal
from cssim.study.report import (
    figures,
    html,
    metric_plots,
    picture_plots,
    ranking,
    text_tables,
    y_axis,
)
from cssim.study.report.ranking_plot import ranking_chart
from cssim.study.run import plan_study
from cssim.study.scenario.captions import caption
from cssim.tasks.base import Metric
from cssim.tasks.pictures import Montage

SOLVER = "task.solver"
SNR = "noise.snr_db"
NMSE = Metric("nmse", log=True)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def made_up(curves, swept=(), needed=(), verdicts=(), metric=NMSE):
    """Return the results of a search, from {(design, *swept values): {M: nmse}}."""
    points = []
    table = []
    for (label, *values), curve in curves.items():
        setting = dict(zip(swept, values, strict=True))
        for M, mean in curve.items():
            place = {"sensing": label, "M": M}
            blank = {"method": "", "notes": [], "certificates": [], "fit_seconds": {}}
            blank |= {"failure": None, "pictures": None, "chose_M": False, "trial_seconds": 0}
            points.append(place | blank | {"swept": setting, "key": len(points), "trials": 9})
            result = {"metric": "nmse", "mean": mean, "low": 0.9 * mean, "high": 1.1 * mean}
            table.append(place | setting | result | {"trials": 9, "draws": 1})
    goal = {"metric": "nmse", "target": 0.1}
    scenario = {"name": "made up", "description": "", "task": {"kind": "reconstruct"}}
    record = {
        "scenario": scenario | {"measurements": "race", "target": {"nmse": 0.1}},
        "swept": list(swept),
        "choices": [key for key in swept if key == SOLVER],
        "labels": list(dict.fromkeys(label for label, *_ in curves)),
        "metrics": [dataclasses.asdict(metric), dataclasses.asdict(Metric("rows", "exact"))],
        "points": points,
        "table": table,
        "needed": [
            goal | dict(zip(["sensing", *swept, "M", "low", "high"], row, strict=True))
            for row in needed
        ],
        "verdicts": [goal | {"remarks": [], "reached": True, "M": 1} | each for each in verdicts],
    }
    record |= {"comparisons": [], "signals": [], "versions": {}}
    return cssim.Results(1, record | {"computed": 0, "seconds": 0, "started": ""}, {})


@pytest.fixture
def race():
    """A tie that goes to the simpler design, a poor decoder, and a design that was dropped."""
    curves = {
        ("trained", "mixture"): {4: 0.2, 7: 0.09},
        ("<i>pca", "mixture"): {4: 0.25, 7: 0.11, 8: 0.08},
        ("<i>pca", "basis_pursuit"): {8: 0.3, 90: 0.09},
        ("gaussian", "mixture"): {5: 0.5},
    }
    needed = [
        ("gaussian", "mixture", math.nan, 6, math.inf),
        ("<i>pca", "basis_pursuit", 80, 9, math.inf),
        ("trained", "mixture", 7, 5, 7),
        ("<i>pca", "mixture", 8, 7, 8),
    ]
    verdict = {"sentence": "<i>pca needs 8 rows.", "remarks": ["It ties with <u>trained."]}
    verdict |= {"sensing": "<i>pca", "swept": {SOLVER: "mixture"}}
    return made_up(curves, [SOLVER], needed, [verdict])


def test_the_chart_has_the_winner_first_and_a_dropped_design_as_a_lower_bound(race):
    [axes] = ranking_chart(Figure(), race, "nmse").axes
    texts = [" ".join(text.get_text().split()) for text in axes.texts]
    assert list(zip(texts[::2], texts[1::2], strict=True)) == [
        ("\N{BLACK STAR} <i>pca + mixture", "8 (7 to 8)"),
        ("trained + mixture", "7 (5 to 7)"),
        ("<i>pca + basis pursuit", "80 (9 or more)"),
        ("gaussian + mixture", "at least 6"),
    ]
    dots = [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() == "o"]
    assert dots == [(8, 0), (7, 1), (80, 2)] and axes.get_xscale() == "log"


def test_a_long_chart_keeps_each_designs_best_decoder():
    curves = {(label, solver): {1: 1.0} for label in "abcde" for solver in "xyz"}
    needed = [(*key, M, 1, 99) for M, key in zip(range(30, 0, -1), curves, strict=False)]
    [axes] = ranking_chart(Figure(), made_up(curves, [SOLVER], needed), "nmse").axes
    assert [text.get_text() for text in axes.texts[::2]] == [f"{k} + z" for k in "edcba"]


def test_a_single_designs_settings_share_one_chart():
    needed = [("a", 10, 9, 9, 9), ("a", 20, 5, 4, 6)]
    results = made_up({("a", 10): {9: 0.1}, ("a", 20): {5: 0.1}}, [SNR], needed)
    [axes] = ranking_chart(Figure(), results, "nmse").axes
    texts = [" ".join(text.get_text().split()) for text in axes.texts]
    assert texts == ["SNR = 10 dB", "9", "SNR = 20 dB", "5 (4 to 6)"]


def test_the_page_the_notebook_and_the_terminal_give_the_verdict_and_the_ranking(race, capsys):
    page = html.report_page(race, "", figures.draw_figures(race))
    order = ["pca needs 8 rows.", "It ties", "nmse-needed.png", "figures/nmse.png", "<table"]
    assert sorted(order, key=page.index) == order
    for text in (page, race._repr_html_()):
        assert not re.search("<[iu]>", text) and "&lt;i&gt;pca needs 8 rows." in text
        assert re.search(r"bold[^\n]*pca</td><td>mixture</td><td>8<.*>trained<", text, re.DOTALL)
    terminal.print_results(race)
    for text in (repr(race), capsys.readouterr().out):
        assert "<i>pca needs 8 rows." in text and "It ties with <u>trained." in text
        assert re.search(r"pca +mixture +8 .*\ntrained .*\n.*\ngaussian +mixture +at least 6", text)


def test_many_verdicts_are_summed_up_in_one_sentence():
    winners = {0: "a", 10: "b", 20: "a", 30: "a", 40: "a"}
    verdicts = [
        {"sentence": f"Case {snr}.", "sensing": label, "swept": {SNR: snr}, "reached": snr > 0}
        for snr, label in winners.items()
    ]
    results = made_up({("a", snr): {1: 1.0} for snr in winners}, [SNR], verdicts=verdicts)
    tally = "Of 5 cases, a needs the fewest rows in 3; b in 1; no design meets the target in 1."
    assert ranking.tally(results) == tally and "Case 10." not in repr(results)
    top, folded, *_ = html.report_page(results, "", []).split("<details>")
    assert tally in top and "Case" not in top and folded.count("Case") == 5


def test_without_a_target_a_notebook_shows_the_main_metric_by_M_and_design(study):
    results = cssim.run(study | {"trials": 20})
    page = results._repr_html_()
    assert re.findall("<th>(.*?)</th>", page) == ["M", "axes", "gaussian"]
    assert f"<td>2</td><td>{results.table['mean'][0]:.3g} [" in page


def test_a_search_shows_each_designs_pictures_once_and_in_one_figure(race):
    for point in race.record["points"]:
        if (point["sensing"], point["M"]) != ("<i>pca", 7) and point["M"] in (5, 7, 8):
            point["pictures"] = "p"
    race.pictures["p"] = [Montage("Examples", {"": np.ones((1, 2, 2))})]
    [(title, group)] = picture_plots.group_pictures(race).items()
    names = ["<i>pca + mixture, M = 8", "trained + mixture, M = 7", "gaussian + mixture, M = 5"]
    assert title == "Examples" and [entry.name for entry in group] == names


def test_patterns_of_two_levels_are_black_and_white():
    signs = Montage("m", {"": np.array([[[-0.5, 0.5]]])})
    group = [picture_plots.DesignPicture(0, "a", signs)]
    [image] = picture_plots.draw_pictures(Figure(), "title", group).axes[0].images
    assert image.to_rgba(image.get_array())[0, :, :3].tolist() == [[0, 0, 0], [1, 1, 1]]


def test_decoders_stand_side_by_side_on_shared_axes_and_one_point_has_a_bar(race):
    left, right = race.plot().axes
    assert (left.get_title(), right.get_title()) == ("decoder: mixture", "decoder: basis pursuit")
    assert left.get_xlim() == right.get_xlim() and left.get_ylim() == right.get_ylim()
    assert left.collections[-1].get_segments()[0].tolist() == [[5, 0.45], [5, 0.55]]


def test_the_decoders_of_one_design_share_the_axes(race):
    figure = race.plot(designs="<i>pca")
    [axes] = figure.axes
    assert [line.get_xdata().tolist() for line in axes.lines[:2]] == [[4, 7, 8], [8, 90]]
    assert axes.lines[0].get_color() != axes.lines[1].get_color()
    assert figure.legends[0].texts[1].get_text() == "<i>pca + basis pursuit"


def test_plots_add_up_on_a_users_axes(race):
    figure = Figure()
    axes = figure.subplots(1, 2)[1]
    assert race.plot(ax=axes, designs=["gaussian"]) is figure
    race.plot(ax=axes, designs=["trained", "<i>pca"], settings={SOLVER: "mixture"})
    names = {text.get_text() for text in axes.get_legend().texts}
    assert names == {"gaussian + mixture", "trained + mixture", "<i>pca + mixture", "target 0.1"}
    assert axes.get_ylim()[0] < 0.08 and axes.get_ylim()[1] > 0.5 and not pyplot.get_fignums()


def test_two_swept_keys_make_rows_and_columns_even_if_a_setting_failed():
    cells = [(solver, snr) for solver in ("omp", "lasso penalty=0.1") for snr in (None, 10, 20)]
    curves = {(label, *cell): {1: 1.0, 2: 0.5} for label in "ab" for cell in cells[1:]}
    panels = made_up(curves, [SOLVER, SNR]).plot().axes
    titles = [" ".join(axes.get_title().split()) for axes in panels]
    assert panels[0].get_gridspec().get_geometry() == (3, 2)
    assert titles[:2] == [
        "SNR = 10 dB, decoder: omp",
        "SNR = 10 dB, decoder: lasso (penalty = 0.1)",
    ]
    assert titles[4] == "no added noise, decoder: omp" and not panels[4].collections


@pytest.mark.parametrize(
    ("swept", "words"),
    [
        ({"noise": "snr_db=10 bits=4"}, "noise: SNR = 10 dB, bits = 4"),
        (
            {"signal.path": "my_data.npy", "hardware": None},
            "signal path: my_data.npy, hardware: none",
        ),
        ({"sensing.*.delta": 0.1, "sweep.trials": 50}, "delta = 0.1, trials = 50"),
    ],
)
def test_settings_in_words(swept, words):
    assert caption(swept) == words


@pytest.mark.parametrize(
    ("log", "wild", "marker"),
    [(True, 1e9, "^"), (True, 1e-30, "v"), (False, 500, "^"), (False, math.inf, "^")],
)
def test_a_wild_curve_leaves_the_axes_and_is_marked(log, wild, marker):
    curves = {("a",): {1: 0.5, 2: 0.05}, ("b",): {1: 0.6, 2: 0.1}, ("c",): {1: 0.7, 2: wild}}
    figure = made_up(curves, metric=Metric("nmse", log=log)).plot()
    [axes] = figure.axes
    tame = axes.yaxis.get_transform().transform([0.05, 0.7])
    assert np.ptp(tame) > 0.7 * np.ptp(axes.yaxis.get_transform().transform(axes.get_ylim()))
    [mark] = [line for line in axes.lines if line.get_marker() == marker]
    assert mark.get_xdata().tolist() == [2]
    assert figure.legends[0].texts[-1].get_text() == "beyond the axis"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.floats(0.1, 0.9), min_size=1, max_size=4), min_size=1), st.booleans())
def test_curves_of_like_size_are_all_in_view(curves, log):
    axes = Figure().subplots()
    y_axis.fit(axes, [(np.array(curve),) * 3 for curve in curves], Metric("m", log=log), None)
    bottom, top = axes.get_ylim()
    assert bottom < min(map(min, curves)) and top > max(map(max, curves))


def test_a_real_race_is_ranked_as_its_verdict_says(study):
    study |= {"sensing": "axes", "measurements": "race", "trials": 20, "target": {"energy": 2}}
    study |= {"sweep": {"sensing.*.gain": [9, 1], "signal.scale": [1, 0.5]}}
    results = cssim.run(study)
    ranked = ranking.ranked(results)
    firsts = [results.swept(row) for row in ranked[::2]]
    assert firsts == [verdict["swept"] for verdict in results.verdicts]
    assert [row["wins"] for row in ranked] == [True, False] * 2
    assert results.entrant("axes", ranked[0]) == "axes (gain = 9)"
    assert text_tables.grid_table(plan_study(study)).rows[0][-3] == "searched"


def test_costs_run_across(study):
    study |= {"sensing": "rademacher", "trials": 20, "noise": {"bits": 3}}
    results = cssim.run(study | {"hardware": "signs", "sweep": {"signal.size": [8, 16]}})
    for x, expected in {"M/N": [1 / 8, 1 / 4], "frames": [4, 8], "bits": [6, 12]}.items():
        [axes] = results.plot(x=x, settings={"signal.size": 16}).axes
        assert axes.lines[0].get_xdata().tolist() == expected
        assert axes.get_xlabel() == metric_plots.COST_LABELS[x]


def test_a_complex_reading_takes_twice_the_bits():
    X = np.random.default_rng(0).standard_normal((40, 8)).view(complex)
    task = {"kind": "reconstruct", "solver": "pseudo_inverse"}
    study = {"signal": X, "sensing": "gaussian", "measurements": [1, 2], "task": task}
    results = cssim.run(study | {"noise": {"bits": 5}, "trials": 10, "pictures": []})
    assert results.plot(x="bits").axes[0].lines[0].get_xdata().tolist() == [10, 20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "N"}, "x is one of M, M/N, frames, bits"),
        ({"x": "frames"}, "sets no hardware"),
        ({"x": "bits"}, "sets no noise.bits"),
        ({"designs": ["pca"]}, "'pca', only 'axes', 'gaussian'"),
        ({"settings": {"snr": 3}}, "sweeps signal.scale"),
        ({"settings": {"signal.scale": 3}}, "signal.scale = 3, only 1, 2"),
    ],
)
def test_a_plot_that_cannot_be_drawn_says_why(study, options, message):
    results = cssim.run(study | {"trials": 10, "sweep": {"signal.scale": [1, 2]}})
    with pytest.raises(cssim.InputError, match=message):
        results.plot(**options)
    assert not pyplot.get_fignums()


def test_a_run_of_the_first_release_is_ranked_and_plotted():
    results = cssim.Results.load(Path(__file__).with_name("format_1"))
    assert results.verdicts == [] and "Measurements needed" in repr(results)
    assert results.plot().axes[0].lines
    with pytest.raises(cssim.InputError, match="run its scenario again"):
        results.plot(x="M/N")
