"""Designs with no answer, awkward names and levels, and survival times."""

import re

import numpy as np
import pandas as pd
import pytest

import complik as cl
from tests.inputs.table import assert_same, each

regressions = each("formula", "x")


def with_terms(entry, terms):
    return entry.formula.replace("~ x", f"~ {terms}")


def with_levels(entry):
    data = entry.data()
    return data.assign(k=np.random.default_rng(0).choice(["p", "q"], len(data)))


@each(without="function survival positions")
def test_a_constant_response_has_no_fit(entry):
    data = entry.data().assign(**dict.fromkeys(entry.response, 0.0 + ("real" in entry.kinds)))
    if entry.label == "delay":  # No delay at all is an answer.
        np.testing.assert_allclose(entry.fit(data).params, 0, atol=1e-8)
    elif entry.model in (cl.Polychoric, cl.MarkovChain):  # One level leaves no parameter to name.
        with pytest.raises(cl.InputError, match=r"fewer than two levels|not 1"):
            entry.build(data)
    else:
        names = "|".join(re.escape(f"'{name}'") for name in entry.clean.params.index)
        with pytest.raises(cl.FitError, match=f"{names}|constant|never varies|exactly"):
            entry.build(data).fit(cov=entry.cov())


@each("formula", "binary")
def test_separation_names_the_coefficient(entry):
    data = entry.data()
    with pytest.raises(cl.FitError, match="'x'"):
        entry.fit(data.assign(y=data["x"] > 0.1))


@each("formula", "binary|count|survival")
def test_a_level_with_no_events_names_its_coefficient(entry):
    data = with_levels(entry)
    data["y"] *= data["k"] == "p"
    with pytest.raises(cl.FitError, match=r"k\[T.q\]"):
        entry.fit(data, with_terms(entry, "x + k"))


@regressions
def test_collinear_columns_are_named(entry):
    data = entry.data()
    with pytest.raises(cl.FitError, match=r"'x'.*'twice'"):
        entry.fit(data.assign(twice=2 * data["x"]), with_terms(entry, "x + twice"))


@regressions
def test_an_unused_level_is_dropped_and_a_new_one_refused(entry):
    data, formula = with_levels(entry), with_terms(entry, "x + k")
    fit = entry.fit(data.assign(k=pd.Categorical(data["k"], ["o", "p", "q", "r"])), formula)
    assert_same(fit, entry.fit(data, formula))
    assert "k[T.q]" in fit.params
    for level in ("novel", "o"):
        with pytest.raises(cl.InputError, match=f"'{level}'"):
            fit.predict(data.assign(k=data["k"].mask(data.index == 3, level)))


@regressions
def test_a_covariate_named_as_a_parameter(entry):
    own = [name for name in entry.clean.params.index[2:] if name.isidentifier()]
    for name in {"range", "rho", *own}:
        data = entry.data().rename(columns={"x": name})
        if name in own:
            with pytest.raises(cl.InputError, match=f"'{name}'"):
                entry.fit(data, with_terms(entry, name))
        else:
            assert_same(entry.fit(data, with_terms(entry, name)), entry.clean)


@regressions
def test_a_variable_of_the_caller_named_as_a_transform(entry):
    data, C = with_levels(entry), np.eye(2)  # noqa: F841
    model = entry.model(with_terms(entry, "x + C(k)"), data, **entry.structure())
    assert "C(k)[T.q]" in model.param_names


@regressions
@pytest.mark.parametrize("name", ["âge à l'entrée", "<script>a & b</script>"])
def test_awkward_names_work_and_are_shown_as_text(entry, name):
    data = entry.data().rename(columns={"x": name, "y": "<b>y"})
    fit = entry.fit(data, with_terms(entry, f"`{name}`").replace("y", "`<b>y`", 1))
    assert_same(fit, entry.clean)
    assert name in fit.params
    assert name in str(fit.summary())
    page = fit.summary()._repr_html_()
    assert not any(markup in page for markup in ("<script>", "<b>y", " & "))
    assert "<" not in name or "&lt;script&gt;a &amp; b" in page


@each("ar1")
def test_the_same_visit_twice_is_refused(entry):
    data = entry.data()
    data.loc[4, "t"] = data.loc[3, "t"]
    with pytest.raises(cl.InputError, match="time"):
        entry.build(data)


@each("time|survival")
@pytest.mark.parametrize("origin", [pd.Timedelta(0), pd.Timestamp("2020-02-27")], ids=str)
def test_dates_and_durations_are_taken_in_days(entry, origin):
    data, name = entry.data(), "time" if "survival" in entry.kinds else "t"
    data[name] = origin + pd.to_timedelta(data[name], unit="D")
    if isinstance(origin, pd.Timestamp) and entry.model in (cl.ExponentialPH, cl.PairedSurvival):
        with pytest.raises(
            cl.InputError, match=r"date|since entry"
        ):  # A date alone gives no time at risk.
            entry.build(data)
        return
    fit = entry.fit(data)
    assert_same(fit, entry.clean)
    assert "days" in str(fit.summary())


@each("survival")
@pytest.mark.parametrize("censored", [[1], [0, 1]], ids=["1/2", "0/1/2"])
def test_other_event_codes_get_advice_that_works(entry, censored):
    data = entry.data()
    data["status"] = np.where(data["y"] == 1, 2, np.resize(censored, len(data)))
    with pytest.raises(cl.InputError, match=r"Surv\(time, status == 2\)"):
        entry.build(data, "Surv(time, status) ~ x")
    assert_same(entry.fit(data, "Surv(time, status == 2) ~ x"), entry.clean)


def rounded_apart(data):
    tenths = np.ceil(data["time"] * 10) / 10
    blurred = tenths.where(data.index % 2 == 0, tenths + 60 - 60)
    assert blurred.nunique() > tenths.nunique()
    return data.assign(time=tenths), data.assign(time=blurred)


@each("survival")
def test_times_equal_but_for_rounding_are_tied(entry):
    options = {"margin": "cox"} if entry.model is cl.PairedSurvival else {}
    tied, blurred = (entry.fit(data, **options) for data in rounded_apart(entry.data()))
    assert_same(blurred, tied, 1e-8)


@each("survival", "no-intercept")
def test_timefix_can_be_turned_off(entry):
    _, data = rounded_apart(entry.data())
    fit = entry.fit(data, timefix=False)
    ranked = entry.fit(data.assign(time=data["time"].rank(method="dense")))
    assert_same(fit, ranked, 1e-8)
    np.testing.assert_allclose(fit.residuals(), ranked.residuals(), atol=1e-8)
    np.testing.assert_allclose(fit.baseline_cumhaz()["cumhaz"], ranked.baseline_cumhaz()["cumhaz"])
    assert fit.concordance == pytest.approx(ranked.concordance)


@each("survival", "cluster")
@pytest.mark.parametrize("late", [0, 1])
def test_entry_at_or_after_exit_names_the_rows(entry, late):
    data = entry.data().assign(start=0.0)
    data.loc[[17, 53], "start"] = data["time"] + late
    with pytest.raises(cl.InputError, match=r"17.*53"):
        entry.build(data, "Surv(start, time, y) ~ x")


def dated():
    rng = np.random.default_rng(0)
    t = pd.date_range("2020", periods=90, freq="5D")
    return pd.DataFrame({"y": rng.normal(size=90), "s": rng.choice(list("abc"), 90), "t": t})


@pytest.mark.parametrize("term", ["t.dt.month", "np.where(s == 'a', 'first', 'rest')"])
def test_an_expression_fits_as_its_column_does(term):
    data = dated().assign(y=lambda d: d.y.mask(d.index == 3))
    column = eval(term, {"np": np}, dict(data.items()))
    fit, expected = (
        cl.QuasiGLM(f"y ~ {x}", data.assign(column=column)).fit() for x in (term, "column")
    )
    np.testing.assert_allclose(fit.params, expected.params)
    np.testing.assert_allclose(fit.predict(data[5:8]), expected.predict()[5:8])


def test_levels_that_leave_one_out_are_refused():
    with pytest.raises(cl.InputError, match="the level 'c'"):
        cl.QuasiGLM("y ~ C(s, levels=['a', 'b'])", dated())
    with pytest.raises(cl.InputError, match="the level 'a', 'b', 'c'"):
        cl.QuasiGLM("y ~ C(s, levels=[])", dated())
