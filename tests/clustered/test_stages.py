"""Two-stage and by-parts fits."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import complik as cl
from tests.cases import CASES

NAMES = (
    "ordinal",
    "odds ratio",
    "frailty",
    "copula",
    "Weibull",
    "factors",
    "logit mixed",
    "GEV",
    "field",
)
STAGED = [case for case in CASES if case.name in NAMES]


@pytest.mark.parametrize("case", STAGED, ids=lambda case: case.name)
def test_by_parts_reaches_the_joint_fit(case):
    model = case.build(case.data())
    assert_allclose(model.fit(method="by-parts").to_frame(), model.fit().to_frame(), 1e-5, 1e-8)


@pytest.mark.parametrize("case", STAGED, ids=lambda case: case.name)
def test_two_stages_are_near_the_joint_fit(case):
    model = case.build(case.data())
    fit, joint, name = model.fit(method="two-stage"), model.fit(), model.param_names[-1]
    assert (np.abs(fit.params - joint.params) < 2 * fit.bse).all()
    null = {name: fit.params[name] + 0.02 * fit.bse[name]}
    assert fit.test(null, "wald").statistic == pytest.approx(0.02**2)
    assert "two-stage" in str(fit.summary())
    with pytest.raises(cl.InputError, match="Wald or score"):
        fit.test(null, "lr")


def test_errors_carry_the_first_stage():
    data = next(case for case in CASES if case.name == "copula").data()

    def fit(weights=None, **options):
        model = cl.CopulaRegression(
            "y ~ x", data, groups="g", margin="poisson", copula="clayton", weights=weights
        )
        return model.fit(method="two-stage", **options)

    found = fit()
    glm = sm.GLM(data.y, sm.add_constant(data.x), sm.families.Poisson())
    glm = glm.fit(
        cov_type="cluster", cov_kwds={"groups": data.g, "use_correction": False}, tol=1e-13
    )
    assert_allclose([found.params[:2], found.bse[:2]], [glm.params, glm.bse], rtol=1e-6)
    moved = [fit(1 + 1e-4 * (data.g == g), cov=None).params for g in data.g.unique()]
    assert_allclose(found.bse, np.linalg.norm(moved - found.params.to_numpy(), axis=0) / 1e-4, 1e-3)
    assert_allclose(fit(cov="jackknife").bse, found.bse, rtol=0.15)
    assert_allclose(fit(cov=cl.Bootstrap(100)).bse, found.bse, rtol=0.25)
    null = {"theta": found.params.theta + 0.02 * found.bse.theta}
    assert found.test(null, "score").statistic == pytest.approx(0.02**2, rel=0.03)


def test_a_model_without_margins_refuses():
    with pytest.raises(cl.InputError, match="marginal and dependence"):
        cl.SymmetricNormal.from_arrays(np.eye(4)).fit(method="two-stage")
