import numpy as np
import pytest
from scipy.spatial.distance import pdist

import cssim
from cssim import DesignWarning, FunctionManifold, InputError, NuMax


def curve(function, low=0.0, high=1.0, **options):
    """A manifold from a function of an (n, 1) array."""
    return FunctionManifold(
        lambda t: function(t[:, None]), {"t": (low, high)}, vectorized=True, **options
    )


def circle(N=2):
    def ring(t):
        return np.hstack([np.cos(t), np.sin(t), np.zeros((len(t), N - 2))])

    return curve(ring, 0, 2 * np.pi, periodic=("t",))


def ratios(Phi, X):
    """The ratio of every pair, in plain SciPy."""
    real = lambda A: np.hstack([A.real, A.imag])  # noqa: E731
    return pdist(real(X @ Phi.T), "sqeuclidean") / pdist(real(X), "sqeuclidean")


def densely(model, n=1500):
    return model.render(np.linspace(*model.bounds[0], n))


@pytest.fixture(scope="module")
def pulse():
    return cssim.Pulse(size=48, width=3)


@pytest.fixture(scope="module")
def design(pulse):
    return NuMax(0.2).fit(pulse)


@pytest.mark.parametrize("seed", range(4))
def test_on_a_flat_piece_the_worst_secant_is_an_eigenvector(seed):
    rng = np.random.default_rng(seed)
    d = 1 + seed % 3
    basis = np.linalg.qr(rng.normal(size=(9, d)))[0]
    Phi = rng.normal(size=(5, 9)) / np.sqrt(5)
    if seed % 2:
        Phi = Phi * np.exp(1j * rng.normal(size=Phi.shape))
    flat = FunctionManifold(
        lambda **t: 7 + np.column_stack(list(t.values())) @ basis.T,
        {f"t{k}": (0, 1 + k) for k in range(d)},
        vectorized=True,
    )
    values = np.linalg.eigvalsh(((Phi @ basis).conj().T @ (Phi @ basis)).real)
    assert cssim.distortion(Phi, flat).worst == pytest.approx(abs(values - 1).max(), abs=1e-6)


def test_the_search_finds_a_tangent_at_an_edge():
    # The secant of (t, t^2) from a to b has slope a + b, which is steepest in the tangent at 1.
    found = cssim.distortion([[1.0, 0.0]], curve(lambda t: np.hstack([t, t**2])))
    assert found.worst == pytest.approx(4 / 5, abs=1e-4)
    assert [end["t"] for end in found.ends] == pytest.approx([1, 1], abs=1e-3)
    assert f"search from {found.n_starts:,} starts" in str(found)


def test_the_search_finds_a_narrow_step_between_two_kinks():
    # Only over a ten-thousandth of its range does the curve move along the unmeasured axis.
    ramp = curve(lambda t: np.hstack([t, (t - 0.3137).clip(0, 1e-4)]))
    assert cssim.distortion([[1.0, 0.0]], ramp).worst == pytest.approx(0.5, abs=1e-4)


def test_the_reported_ends_have_the_reported_distortion():
    square = cssim.Square(side=3.3, size=6)
    design = NuMax(0.2).fit(square.sample(150))
    found = cssim.distortion(design, square)
    X = square.render([list(end.values()) for end in found.ends])
    assert abs(ratios(design.components_, X)[0] - 1) == pytest.approx(found.worst, abs=1e-6)
    sampled = cssim.distortion(design, square.sample(1500, 1))
    assert found.worst > sampled.worst > 0.2
    assert found.mean == pytest.approx(sampled.mean, rel=0.05)


def test_a_fit_holds_between_any_two_parameters(pulse, design):
    certificate = design.certificate_
    worst = abs(ratios(design.components_, densely(pulse)) - 1).max()
    assert certificate.converged
    assert worst <= 0.2
    assert certificate.distortion == pytest.approx(worst, abs=1e-3)
    assert design.transform(pulse.sample(3)).shape == (3, design.n_components_)


def test_the_trace_is_near_that_of_a_dense_sample_and_above_its_bound(pulse, design):
    least = NuMax(0.2).fit(densely(pulse, 300)).certificate_.trace
    assert design.certificate_.lower_bound <= 1.002 * least
    assert least < design.certificate_.trace < 1.07 * least


def test_a_search_is_never_called_certified(design, tmp_path):
    text = str(design.certificate_)
    assert "certified" not in text
    assert f"search from {design.certificate_.n_starts:,} starts" in text
    design.save(tmp_path / "design.npz")
    assert cssim.load(tmp_path / "design.npz").certificate_ == design.certificate_


def test_a_fit_repeats_and_can_go_on_from_another(pulse, design):
    assert np.array_equal(NuMax(0.2).fit(pulse).components_, design.components_)
    with pytest.warns(DesignWarning, match="max_iter = 1"):
        rough = NuMax(0.2, max_iter=1).fit(pulse)
    assert rough.certificate_.distortion > 0.2
    assert NuMax(0.2, init=rough).fit(pulse).certificate_.converged


def test_the_rank_objective_needs_fewer_rows():
    pulse = cssim.Pulse(size=96, width=2)
    plain, fewest = (NuMax(0.1, objective=goal).fit(pulse) for goal in ("trace", "rank"))
    assert fewest.n_components_ < plain.n_components_
    assert fewest.certificate_.gain <= 4
    assert abs(ratios(fewest.components_, densely(pulse)) - 1).max() <= 0.1


@pytest.mark.parametrize("delta", [0.002, 0.8])
def test_a_very_narrow_band_and_a_very_wide_one(pulse, delta):
    design = NuMax(delta).fit(pulse)
    assert design.certificate_.converged
    assert 0.8 * delta < abs(ratios(design.components_, densely(pulse)) - 1).max() <= delta


def test_a_complex_manifold():
    chirp = cssim.Chirp(size=32, width=3, analytic=True)
    Phi = NuMax(0.3).fit(chirp).components_
    assert np.iscomplexobj(Phi)
    assert abs(ratios(Phi, densely(chirp)) - 1).max() <= 0.3


@pytest.mark.parametrize("pairs", ["all", "inter-class", "directional"])
def test_a_union_of_manifolds_with_different_parameters(pairs):
    t = np.arange(24)
    wide = FunctionManifold(
        lambda at, height: height[:, None] * np.exp(-(((t - at[:, None]) / 5) ** 2)),
        {"at": (8, 16), "height": (0.9, 1.1)},
        vectorized=True,
    )
    union = cssim.Union([cssim.Pulse(24, 2), wide], ["narrow", "wide"])
    design = NuMax(0.3, pairs=pairs).fit(union)
    samples = union.draw(1200, np.random.default_rng(0))
    between = pdist((samples.labels == "wide")[:, None], "hamming") > 0
    found = ratios(design.components_, samples.X)
    assert found[between].min() >= 0.7
    assert (found[between].max() <= 1.3) or pairs == "directional"
    assert (found[~between].max() <= 1.3) or pairs == "inter-class"
    assert (found[~between].min() >= 0.7) == (pairs == "all")
    assert cssim.distortion(design, union, pairs).worst <= 0.3


@pytest.mark.parametrize("change", [lambda X: 1e-9 * X, lambda X: X + 1e4, np.float32])
def test_units_offset_and_single_precision_do_not_mislead(pulse, design, change):
    changed = curve(lambda t: change(pulse.render(t)), *pulse.bounds[0])
    assert cssim.distortion(design, changed).worst == pytest.approx(
        design.certificate_.distortion, abs=1e-3
    )


def test_a_manifold_that_needs_every_row_says_so():
    with pytest.warns(DesignWarning, match="no design of fewer than N = 2 rows"):
        NuMax(0.2).fit(circle())
    assert NuMax(0.2).fit(circle(5)).n_components_ == 2


@pytest.mark.parametrize(
    ("model", "place"),
    [
        (curve(lambda t: np.hstack([t, np.sin(9 * t) + 0.2 * (t > 0.625001)])), "t = 0.625001"),
        (curve(lambda t: 1.0 * (np.arange(8) < t), 0.5, 1.5), "t = 1"),
        (curve(lambda t: np.hstack([t, t**2]), periodic=("t",)), "t = 1"),
    ],
)
def test_a_jump_is_named(model, place):
    with pytest.raises(InputError, match=f"not continuous: its signal jumps by .* at {place},"):
        NuMax(0.2).fit(model)
    with pytest.raises(InputError, match="not continuous"):
        cssim.distortion(np.eye(model.n_features), model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 3}, "takes no n_components"),
        ({"n_pairs": 100}, "takes no n_pairs"),
        ({"pairs": "neighbors"}, "pairs must be"),
        ({"pairs": "inter-class"}, "needs two classes"),
        ({"init": np.eye(3)}, "length 3"),
    ],
)
def test_options_that_need_signals_are_refused(pulse, options, message):
    with pytest.raises(InputError, match=message):
        NuMax(**options).fit(pulse)


def test_a_finite_model_stands_for_its_signals_and_an_endless_one_needs_parameters():
    grid = cssim.Square(side=4, size=8, grid=True)
    design = NuMax(0.2).fit(grid)
    assert design.certificate_.message == "certified"
    assert cssim.distortion(design, grid).n_secants == 25 * 24 // 2
    with pytest.raises(InputError, match="no parameters to search"):
        NuMax(0.2).fit(cssim.Sparse(cssim.Identity(8), 2))


def test_a_study_can_fit_on_the_model(tmp_path):
    scenario = {
        "signal": {"kind": "pulse", "size": 48, "width": 3},
        "train": 8,
        "sensing": [
            {"kind": "numax", "delta": 0.2, "label": "samples"},
            {"kind": "numax", "delta": 0.2, "whole_manifold": True, "label": "whole"},
        ],
        "task": "distortion",
        "trials": 2000,
    }
    table = cssim.run(scenario, out=tmp_path).table
    rows = table[table["metric"] == "distortion_q99"]
    high = dict(zip(rows["sensing"], rows["mean"], strict=True))
    assert high["whole"] <= 0.2 < high["samples"]
    with pytest.raises(InputError, match="not a continuous manifold"):
        cssim.run(scenario | {"signal": "digits"}, out=tmp_path / "digits")
