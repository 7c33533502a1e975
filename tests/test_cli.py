import importlib.metadata
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cssim
from cssim.cli.main import main
from cssim.study.report.write import redraw


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds data.npy; return its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cssim.study.report.figures.draw_figures", lambda results: [])
    np.save("data.npy", np.random.default_rng(0).standard_normal((30, 12)) / np.arange(1, 13) ** 2)

    def call(command):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command))
        return stop.value.code, "".join(capsys.readouterr())

    return call


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "cssim", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Run a study" in done.stdout
    assert not any(f" {name}\n" in done.stderr for name in ("numpy", "rich", "pydantic"))


def test_the_version_is_that_of_the_package(cli):
    assert cssim.__version__ == importlib.metadata.version("cssim")
    assert cli("--version") == (0, f"cssim {cssim.__version__}\n")


def test_new_dry_run_run_and_report(cli):
    assert cli("new trial")[0] == 0 and cli("new trial")[0] == 2
    status, text = cli("run trial.yaml --dry-run")
    assert status == 0 and "12 points, 8 fits, at most 24,000 trials" in text
    assert not Path("results").exists()
    options = r"--set sensing=gaussian --set sensing.0.label=\'[red]x\' --set trials=50"
    status, text = cli(f"run trial.yaml {options}")
    assert status == 0 and "1,797 signals of 8 x 8" in text and "[red]x" in text
    assert "Measurements needed" in text and "Trials: 200 of 200" in text
    Path("results/trial/report.html").unlink()
    assert cli("report results/trial")[0] == 0 and Path("results/trial/report.html").exists()


def test_the_command_draws_what_the_import_draws(tmp_path):
    options = "run digits --set sensing=gaussian --set trials=50 --out out"
    command = [sys.executable, "-m", "cssim", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Traceback" not in done.stderr
    page = (tmp_path / "out" / "report.html").read_text()
    redraw(tmp_path / "out")
    assert page.count("<img") == 4 and page == (tmp_path / "out" / "report.html").read_text()


def test_a_run_says_which_columns_it_left_out(cli):
    rows = np.random.default_rng(0).random((30, 2))
    Path("t.csv").write_text(",a,b\n" + "".join(f"{k},{a},{b}\n" for k, (a, b) in enumerate(rows)))
    remarks = cssim.read_signals("t.csv").remarks
    options = "--set 'signal={kind: file, path: t.csv}' --set train=9 --set measurements=1"
    assert remarks and f"30 signals of 2{remarks}" in cli(f"run digits {options} --dry-run")[1]


def test_a_failed_point_gives_status_1(cli):
    np.save("three.npy", np.eye(3, 64))
    designs = "--set sensing=[file] --set sensing.file.path=three.npy --set measurements=[2,4]"
    status, text = cli(f"run digits {designs} --set trials=20 --out out")
    assert (
        status == 1
        and "failed: file, M = 4" in text
        and "file,2," in Path("out/results.csv").read_text()
    )


def test_design_then_check(cli):
    status, text = cli("design data.npy --delta 0.2 --out phi.npz")
    design, X = cssim.load("phi.npz"), np.load("data.npy")
    assert status == 0 and "30 signals of 12" in text and str(design.certificate_) in text
    worst = cssim.distortion(design, X).worst
    assert worst <= 0.2
    status, text = cli("check phi.npz data.npy")
    assert (
        status == 0 and f"435 secants: worst distortion {worst:.4f}" in text and "100.0000%" in text
    )
    bars = [line.split() for line in text.splitlines() if line[:1].isdigit() and " to " in line]
    assert sum(int(bar[3]) for bar in bars) == 435
    assert cli("design data.npy --delta 0.3 --warm-start phi.npz --out warm.npz")[0] == 0


def test_columns_of_a_table_are_chosen_without_editing_it(cli):
    X = np.load("data.npy")[:, :4]
    np.savetxt("table.csv", X, delimiter=",", header="a,b,c,d", comments="")
    assert (
        cli("design table.csv --columns b:d --header --method pca --rows 2 --out phi.npy")[0] == 0
    )
    Phi = cssim.PCA(2).fit(X[:, 1:]).components_
    assert np.allclose(np.load("phi.npy"), Phi)
    worst = cssim.distortion(Phi, X[:, 1:]).worst
    assert f"worst distortion {worst:.4f}" in cli("check phi.npy table.csv --drop a")[1]


def test_a_name_may_begin_with_a_tilde(cli):
    Path("data.npy").rename("~data.npy")
    assert cli("design ~data.npy --method pca --rows 2 --out ~phi.npy")[0] == 0
    assert np.load("~phi.npy").shape == (2, 12)


def test_design_by_other_methods_and_force(cli):
    command = "design data.npy --method PCA --out phi.npy"
    assert cli(f"{command} --rows 2 --set on=points")[0] == 0
    status, text = cli(f"{command} --delta 0.5")
    assert status == 2 and "--force" in text and len(np.load("phi.npy")) == 2
    assert cli(f"{command} --delta 0.5 --force")[0] == 0
    Phi, X = np.load("phi.npy"), np.load("data.npy")
    assert cssim.distortion(Phi, X).worst <= 0.5 < cssim.distortion(Phi[:-1], X).worst
    assert cli(f"{command} --method sklearn --set name=TruncatedSVD --rows 3 --force")[0] == 0
    assert np.allclose(abs(np.load("phi.npy")), abs(np.linalg.svd(X)[2][:3]))
    assert "Give --delta" in cli("check phi.npy data.npy")[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("design nan.npy --delta 0.2 --out old.npz --force", "NaN"),
        ("design one.npy --delta 0.2 --out old.npz --force", "1 sample|two|one"),
        ("design same.npy --delta 0.2 --out old.npz --force", "identical|equal"),
        ("design data.npy --delta 2 --out old.npz --force", "delta must be"),
        ("design data.npy --rows 13 --out old.npz --force", "above the signal length"),
        ("design absent.npy --rows 2 --out old.npz --force", "absent.npy"),
        ("design data.npy --rows 2 --out data.npy --force", "would replace the input"),
        (
            "design same.npy --method file --set path=one.npy --rows 1 --out one.npy --force",
            "would replace the input",
        ),
        ("run digits --set 'noise={snr_db: 0,2}'", "a comma separates"),
        ("design data.npy --rows 2 --out phi.xlsx", "use one of"),
        ("design data.npy --out phi.npz", "--delta"),
        ("design data.npy --rows 2 --set colour=red --out phi.npz", "unknown key 'colour'"),
        ("design data.npy --rows 2 --method numx --out phi.npz", "did you mean 'numax'"),
        ("check old.npz data.npy", "old.npz"),
        ("run digit", "did you mean 'digits'"),
        ("run digits --set trials", "key=value"),
        ("run digits --set trails=5", "did you mean 'trials'"),
        ("run digits --jobs 0", "jobs must be"),
        ("run digits --out old.npz", "not a writable folder"),
        ("report .", "holds no study"),
    ],
)
def test_bad_input_gives_one_message_and_status_2_and_changes_nothing(cli, command, message):
    np.save("nan.npy", np.where(np.eye(4), np.nan, 1))
    np.save("one.npy", np.ones((1, 4)))
    np.save("same.npy", np.ones((5, 4)))
    Path("old.npz").write_text("precious")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, text = cli(command)
    assert status == 2 and text.count("error:") == 1
    assert any(part in text.partition("error:")[2] for part in message.split("|")), text
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_list_and_schema_include_the_example_plugin(cli):
    plugin = Path(__file__).parents[1] / "docs" / "examples" / "box_filter.py"
    Path("plugin.py").write_bytes(plugin.read_bytes())
    text = cli("list --plugin plugin.py")[1]
    assert all(word in text for word in ("digits", "numax", "omp", "box_filter", "overlap"))
    designers = json.loads(cli("schema --plugin plugin.py")[1])["$defs"]["designer"]["anyOf"]
    assert "box_filter" in [option.get("const") for option in designers]
    options = "--set plugins=plugin.py --set sensing=box_filter --set measurements=64 --out out"
    assert cli(f"run digits {options}")[0] == 0
    assert float(Path("out/results.csv").read_text().splitlines()[1].split(",")[3]) < 1e-12


def test_noise_models_and_quantisers_are_listed_and_infinity_is_no_noise(cli):
    assert all(word in cli("list")[1] for word in ("Noise models", "Quantisers", "uniform"))
    assert "### quantiser `uniform`" in cli("schema --markdown")[1]
    schema = json.loads(cli("schema")[1], parse_constant=pytest.fail)
    assert {"noise", "quantiser"} <= set(schema["$defs"])
    options = "--set task=classify --set target=null --dry-run --set noise.snr_db="
    assert cli(f"run digits {options}.inf")[0] == 0
    assert "snr_db must be a number in (-1000, 1000)" in cli(f"run digits {options}-.inf")[1]
