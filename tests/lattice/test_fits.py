"""Estimates against other software, and fits that must be refused."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize

import complik as cl
from tests.lattice.helpers import adjacency, example, plots
from tests.reference import sites as reference

LATTICE = cl.Lattice((14, 15))


def test_wheat_matches_r():
    # R 4.2.2, nls on the conditional means.
    lattice = cl.Lattice((20, 25), directional=True)
    fit = cl.AutoNormal("grain ~ 1", example("wheat"), neighbors=lattice).fit()
    assert_allclose(fit.params, [3.8061225, 0.3466365, 0.13924832, 0.12257697], rtol=1e-5)
    assert fit.loglik == pytest.approx(-184.715243041, rel=1e-9)


def test_centered_hopkins_matches_ngspatial():
    # ngspatial 1.2-2, autologistic.
    lattice = cl.Lattice((40, 40))
    fit = cl.AutoLogistic("burnt ~ 1", example("hopkins"), neighbors=lattice, form="centered").fit()
    assert_allclose(fit.params, [-0.49234537, 0.43335186], rtol=1e-5)
    assert fit.loglik == pytest.approx(-1028.01577573, rel=1e-9)


def test_traditional_form_is_a_logistic_regression_with_other_errors():
    data, W = plots(), adjacency((14, 15))
    design = np.column_stack([np.ones(len(data)), data.x, W @ data.y])
    glm = sm.Logit(data.y, design, offset=data.col / 20).fit(disp=False, tol=1e-12)
    model = cl.AutoLogistic("y ~ x + offset(col / 20)", data, neighbors=LATTICE)
    assert_allclose(model.fit().params, glm.params, rtol=1e-8)
    assert_allclose(model.fit(cov="naive").bse, glm.bse, rtol=1e-6)
    scores, bread = glm.model.score_obs(glm.params), glm.cov_params().to_numpy()
    expected = bread @ scores.T @ (scores + W @ scores) @ bread
    assert_allclose(model.fit().cov_params(), expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_centered_form_finds_the_highest_of_its_maxima(seed):
    shape = (20, 20)
    blank = cl.AutoLogistic.from_arrays(np.zeros(400), neighbors=cl.Lattice(shape), form="centered")
    y = blank.simulate([-0.5, 1.4], seed=seed)
    W, degree = adjacency(shape), adjacency(shape).sum(axis=1)

    def cost(theta):
        eta = theta[0] + theta[1] * (W @ y - degree / (1 + np.exp(-theta[0])))
        return np.logaddexp(0, (1 - 2 * y) * eta).sum()

    best = min(minimize(cost, [level, 1.4]).fun for level in np.linspace(-4, 4, 17))
    fit = cl.AutoLogistic.from_arrays(y, neighbors=cl.Lattice(shape), form="centered").fit()
    assert fit.loglik == pytest.approx(-best, rel=1e-8)


def test_centered_form_finds_a_steep_covariate_effect():
    # Starts with a flat Xβ end at a lower maximum, where the covariate has no effect.
    smooth = gaussian_filter(np.random.default_rng(3).normal(size=(30, 30)), 5)
    x, truth = {"x": (smooth - smooth.mean()) / smooth.std()}, [-1, 1.5, 1.6]
    blank = cl.AutoLogistic.from_raster(np.zeros((30, 30)), x, form="centered")
    for seed in range(5):
        model = cl.AutoLogistic.from_raster(blank.simulate(truth, seed), x, form="centered")
        from_truth = minimize(lambda theta, model=model: -model.loglik(theta), truth)
        assert model.fit(cov=None).loglik >= -from_truth.fun - 1e-8


def test_default_interval_of_a_loose_centered_intercept_holds_the_profile_interval():
    lattice = cl.Lattice((40, 40))
    blank = cl.AutoLogistic.from_arrays(np.zeros(1600), neighbors=lattice, form="centered")
    y = blank.simulate([-0.6, 1.0], seed=1)
    fit = cl.AutoLogistic.from_arrays(y, neighbors=lattice, form="centered").fit()
    both = np.array([fit.conf_int(method=method).iloc[0] for method in ("wald", "profile")])
    assert np.abs(both[0] - both[1]).max() > 0.01
    lower, upper = fit.conf_int().iloc[0]
    assert lower <= both.min() < both.max() <= upper


@pytest.mark.parametrize("model", [cl.AutoLogistic, cl.AutoNormal])
def test_constant_response(model):
    with pytest.raises(cl.FitError, match=r"constant.*'Intercept'"):
        model("y ~ x", plots().assign(y=1), neighbors=LATTICE).fit()


@pytest.mark.parametrize("form", ["traditional", "centered", "symmetric"])
def test_a_level_with_no_ones_is_named(form):
    data = plots()
    data.loc[data.soil == "sand", "y"] = 0
    with pytest.raises(cl.FitError, match=r"of 'soil\[T.sand\]' runs to infinity") as caught:
        cl.AutoLogistic("y ~ x + soil", data, neighbors=LATTICE, form=form).fit()
    assert caught.value.params["soil[T.sand]"] < -10


def test_complete_separation_is_named():
    data = plots()
    with pytest.raises(cl.FitError, match=r"'x'.* infinity"):
        cl.AutoLogistic("I(x > 0.2) ~ x", data, neighbors=LATTICE).fit()


def test_ones_that_never_touch_send_the_dependence_to_infinity():
    y = np.zeros((12, 12))
    y[::3, ::3] = 1
    with pytest.raises(cl.FitError, match="of 'dependence' runs to infinity"):
        cl.AutoLogistic.from_raster(y).fit()


def test_one_separated_site_in_a_large_lattice():
    rng = np.random.default_rng(0)
    y, rare = rng.random((500, 500)) < 0.4, np.zeros((500, 500))
    rare[300, 17] = 1
    with pytest.raises(cl.FitError, match="of 'rare' runs to infinity"):
        cl.AutoLogistic.from_raster(y, {"rare": rare}).fit()


@pytest.mark.parametrize("model", [cl.AutoLogistic, cl.AutoNormal])
def test_collinear_columns_are_named_and_fixing_one_cures_it(model):
    data = plots().assign(feet=lambda d: 3.28 * d.x)
    collinear = model("y ~ x + col + feet", data, neighbors=LATTICE)
    with pytest.raises(cl.FitError, match="identify 'x', 'feet':"):
        collinear.fit()
    reduced = model("y ~ x + col", data, neighbors=LATTICE).fit()
    assert_allclose(collinear.fit(fixed={"feet": 0}).bse.drop("feet"), reduced.bse, rtol=1e-6)


def test_an_exact_trend_has_no_variance_to_estimate():
    with pytest.raises(cl.FitError):
        cl.AutoNormal("I(2 * x + 1) ~ x", plots(), neighbors=LATTICE).fit()


def test_auto_normal_beyond_its_joint_law():
    rng = np.random.default_rng(0)
    rows, cols = np.indices((20, 20))
    y = np.sin(rows * np.pi / 5) * np.sin(cols * np.pi / 5) + 0.01 * rng.normal(size=(20, 20))
    fit = cl.AutoNormal.from_raster(y, boundary="torus").fit()
    assert fit.params["dependence"] > 0.25
    assert "No joint law" in str(fit.summary())
    assert (fit.bse > 0).all()
    with pytest.raises(cl.InputError, match="No joint law"):
        fit.model.simulate(fit.params)


def test_simulated_scores_replace_an_indefinite_local_sandwich():
    shape, neighbors = (6, 6), reference.grid_neighbors((6, 6))
    blank, kinds = cl.AutoNormal.from_raster(np.zeros(shape)), set()
    for seed in range(12):
        y = blank.simulate([0, 0.15, 1], seed=seed)
        fit = cl.AutoNormal.from_raster(y).fit()
        data = (y.ravel().tolist(), [[1.0]] * 36, neighbors, list(fit.params))
        local = reference.local_variability(
            reference.pseudo_likelihood("normal", *data)[3], neighbors
        )
        assert (fit.cov_type == "sandwich") == (np.linalg.eigvalsh(local)[0] > 0)
        assert np.linalg.eigvalsh(fit.variability)[0] > 0
        kinds.add(fit.cov_type)
    assert {"sandwich", "simulated"} <= kinds


@pytest.mark.parametrize("structure", ["lattice", "graph"])
@pytest.mark.parametrize(
    "cov", ["auto", "window", "jackknife", cl.Simulated(300), cl.Bootstrap(300)]
)
def test_estimators_approach_the_exact_auto_normal_variance(structure, cov):
    # With precision Q / sigma2 and Q = I - dW, the intercept's score is 1'Q²(y - mu) / sigma2 and
    # the dependence's is a quadratic form, whose variance is 2 tr(W²).
    shape, d = (60, 70), 0.15
    W = adjacency(shape, torus=True)
    neighbors = cl.Lattice(shape, boundary="torus") if structure == "lattice" else W
    y = cl.AutoNormal.from_arrays(np.zeros(4200), neighbors=neighbors).simulate([0, d, 1], seed=1)
    waves = np.add.outer(*(2 * np.cos(2 * np.pi * np.arange(n) / n) for n in shape))
    exact = [
        (4200 * (1 - 4 * d)) ** -0.5,
        np.sqrt(2 * W.sum()) / (waves**2 / (1 - d * waves)).sum(),
    ]
    fit = cl.AutoNormal.from_arrays(y, neighbors=neighbors).fit(cov=cov)
    # A few dozen blocks leave a relative error of about 1 / sqrt(2 * 32) = 0.125.
    assert_allclose(fit.bse[:2], exact, rtol=0.3 if cov in ("window", "jackknife") else 0.12)
