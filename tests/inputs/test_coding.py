"""The design's columns, against formulaic's own matrices and against arithmetic."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import complik as cl

TERMS = """
f | 0 + f | f * g | 0 + f:g | f / x | x:z:f + g | C(k) * x | flag * f | C(f, Sum) * g
C(f, contr.poly):x | C(f, Treatment('b')) | C(f, levels=['c', 'a', 'b']) | C(f, {'u': [1, 0, -1]})
np.log(z):f | I(x > 0) + f | center(x) * f | g * bs(z, df=4, include_intercept=True) | poly(z, 2):g
pd.cut(z, [0, 1.5, 3]) | 2:x + f | np.c_[x, z]:f | (f + g + x) ** 2
"""


def table(n=200):
    rng = np.random.default_rng(0)
    columns = {"y": rng.normal(size=n), "x": rng.normal(size=n), "z": rng.uniform(1, 2, n)}
    columns |= {"k": rng.integers(3, size=n), "flag": rng.random(n) < 0.5}
    g = pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"])
    return pd.DataFrame(columns).assign(f=rng.choice(list("cab"), n), g=g)


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize("terms", TERMS.strip().replace("\n", " | ").split(" | "))
def test_least_squares_on_formulaics_matrix(terms, has_gaps):
    data = table()
    if has_gaps:
        data.loc[:2, "y"] = data.loc[5:6, ["x", "z", "f", "g"]] = np.nan
    kept = data.dropna()
    X = formulaic.model_matrix(terms, kept, context={"pd": pd})
    expected = np.linalg.lstsq(X.to_numpy(float), kept.y)[0]
    fit = cl.QuasiGLM(f"y ~ {terms}", data).fit()
    assert list(fit.params.index) == list(X.columns)
    assert_allclose(fit.params, expected, atol=1e-9)
    assert_allclose(fit.predict(kept[7:9]), (X.to_numpy(float) @ expected)[7:9], atol=1e-9)


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "uint64"])
@pytest.mark.parametrize("terms", ["a:b", "I(a ** 3)", "I(a - b)", "offset(a * b / 1e4)"])
def test_small_integers_do_not_wrap_round(terms, kind):
    a, b = np.random.default_rng(1).integers(20, 100, (2, 200))
    found, expected = (
        cl.QuasiGLM(f"y ~ {terms}", table().assign(a=a.astype(each), b=b.astype(each))).fit()
        for each in (kind, float)
    )
    assert_allclose(found.params, expected.params)


def test_a_missing_value_counts_in_a_factor_of_one_level():
    data = table().assign(site=["only"] * 195 + [None] * 5)
    assert cl.QuasiGLM("y ~ x + site", data).n_dropped == 5


def test_levels_listed_from_the_data_are_kept_for_new_rows():
    data = table()
    fit = cl.QuasiGLM("y ~ C(f, levels=sorted(set(f)))", data).fit()
    assert_allclose(fit.predict(data[data.f == "c"]), data.y[data.f == "c"].mean())


def test_too_many_levels_are_refused():
    data = pd.DataFrame({"y": np.arange(20_000.0), "a": np.arange(20_000) // 200})
    with pytest.raises(cl.InputError, match="has 20,000 levels"):
        cl.QuasiGLM("y ~ C(a):C(y % 200)", data)


@pytest.mark.parametrize("terms", ["x + `1`", "x:`1`", "."])
def test_a_column_named_as_the_intercept_is_refused(terms):
    with pytest.raises(cl.InputError, match="named 1"):
        cl.QuasiGLM(f"y ~ {terms}", table().rename(columns={"z": "1"}))


@pytest.mark.parametrize("terms", ["x + pd.cut(z, [1.5, 3, 9])", "pd.cut(z, [1.5, 3])"])
def test_rows_outside_the_only_bin_are_dropped(terms):
    data = table()
    fit = cl.QuasiGLM(f"y ~ {terms}", data).fit()
    assert fit.nobs == (data.z > 1.5).sum()
    assert fit.predict().isna().equals(data.z <= 1.5)


def test_no_prediction_is_made_for_a_level_without_a_response():
    data = table()
    fit = cl.QuasiGLM("y ~ x + f", data.assign(y=data.y.where(data.f == "a"))).fit()
    assert fit.predict().isna().equals(data.f != "a")


@pytest.mark.parametrize("term", ["shuffled", "I(z.groupby(f).rolling(1).sum())"])
def test_rows_that_are_plainly_out_of_order_are_refused(term):
    data = table()
    shuffled = data[["z"]].sample(frac=1, random_state=1)  # noqa: F841  A formula names it.
    with pytest.raises(cl.InputError, match="rows"):
        cl.QuasiGLM(f"y ~ {term}", data)


def test_an_expression_may_look_up_other_rows():
    data = table().assign(partner=np.arange(200) ^ 1)
    expected = np.polyfit(data.z.to_numpy()[data.partner], data.y, 1)[::-1]
    assert_allclose(cl.QuasiGLM("y ~ I(z[partner])", data).fit().params, expected)


@pytest.mark.parametrize("term", ["w", "pd.get_dummies(f, drop_first=True)"])
def test_new_rows_that_cannot_give_the_columns_are_refused(term):
    data = table()
    w = data.z.to_numpy()  # noqa: F841  A formula names it.
    fit = cl.QuasiGLM(f"y ~ f:x + {term}", data).fit()
    with pytest.raises(cl.InputError, match="column"):
        fit.predict(data[data.f == "a"])


def test_a_column_and_the_callers_own_table_can_be_mixed():
    data = table().sample(frac=1, random_state=0)
    expected = np.polyfit(data.x / data.z, data.y, 1)[::-1]
    fit = cl.QuasiGLM("y ~ I(x / data.z)", data).fit()
    assert_allclose(fit.params, expected)
    with pytest.raises(cl.InputError, match="rows are not these"):
        fit.predict(data[::-1])
