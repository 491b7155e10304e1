"""Missing, infinite, reordered, retyped and rescaled values, in every model."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import complik as cl
from tests.inputs.table import BY_NAME, MODELS, assert_same, each, each_column

ROW = 40


def labelled(entry):
    data = entry.data()
    return data.set_axis(1000 + np.arange(len(data)))


def with_value(data, name, value, row=ROW):
    return data.assign(**{name: data[name].mask(np.arange(len(data)) == row, value)})


@cache
def without_the_row(name):
    return BY_NAME[name].fit(BY_NAME[name].data().drop(index=ROW))


def row_results(fit):
    """The predictions and residuals that have an entry for each row."""
    if isinstance(fit.model, cl.Polychoric | cl.SymmetricNormal | cl.DichotomizedNormal):
        return []
    if isinstance(fit.model, cl.MaxStableField):
        return [fit.residuals()]
    if isinstance(fit.model, cl.ConditionalLogit | cl.MarkovChain | cl.HiddenMarkov):
        return [fit.predict()]
    if isinstance(fit.model, cl.NetworkTomography):
        return [fit.predict()] if "scale" in fit.params else []
    return [fit.predict(), fit.residuals()]


def test_the_table_has_every_public_model():
    public = {getattr(cl, name) for name in cl.__all__}
    assert {entry.model for entry in MODELS} == {x for x in public if hasattr(x, "fit")}


@each_column("formula|function", without="lattice")
def test_a_missing_value_drops_its_row(entry, name):
    data = labelled(entry)
    fit = entry.fit(with_value(data, name, np.nan))
    assert_same(fit, without_the_row(entry.name))
    assert (fit.nobs, fit.n_dropped) == (len(data) - 1, 1)
    assert "1 dropped" in str(fit.summary())
    if "formula" in entry.kinds:
        for result in row_results(fit):
            assert result.index.equals(data.index)
            assert np.isfinite(result.drop(index=1000 + ROW)).all(axis=None)


@each_column()
def test_missing_values_can_be_refused(entry, name):
    with pytest.raises(cl.InputError, match=r"missing|finite"):
        entry.build(with_value(entry.data(), name, np.nan, 5), missing="raise")


@each("series")
def test_a_gap_in_a_series_is_counted_and_not_closed(entry):
    data = labelled(entry)
    fit = entry.fit(with_value(data, "y", np.nan))
    closed = entry.build(data.drop(index=1000 + ROW))
    assert fit.n_dropped >= 1
    assert f"{fit.n_dropped} dropped" in str(fit.summary())
    assert fit.loglik > closed.loglik(fit.params)
    assert all(result.index.equals(data.index) for result in row_results(fit))


@each("matrix", without="positions")
def test_a_gap_in_a_matrix_drops_only_the_pairs_that_touch_it(entry):
    exchangeable = (cl.SymmetricNormal, cl.DichotomizedNormal, cl.Polychoric)
    options = {"cluster_weights": "none"} if entry.model in exchangeable else {}
    data, theta = labelled(entry), entry.clean.params.to_numpy()

    def loglik(gaps):
        table = data.copy()
        table.loc[1000 + ROW, gaps] = np.nan
        return entry.build(table, **options).loglik(theta)

    # The row's pairs are the sum of what is left when only each two of its entries are kept.
    names, none = entry.response, loglik(entry.response)
    pairs = [{r, s} for r in names[1:] for s in names[1:] if r < s]
    kept = sum(loglik([k for k in names if k not in pair]) - none for pair in pairs)
    if pairs:
        assert loglik(["a"]) - none == pytest.approx(kept)
    assert loglik([]) < loglik(["a"]) <= none
    for result in row_results(entry.fit(with_value(data, "a", np.nan))):
        assert result.index.equals(data.index)


@each("matrix", "weights")
def test_a_missing_weight_drops_a_row_of_a_matrix(entry):
    data = entry.data()
    fit = entry.fit(with_value(data, "w", np.nan))
    assert_same(fit, entry.fit(data.drop(index=ROW)))
    assert fit.n_dropped == 1


@each(without="function")
@pytest.mark.parametrize("code", [255, -9999])
def test_a_mask_holds(entry, code):
    data = entry.data()
    values = data[entry.response if "matrix" in entry.kinds else "y"].to_numpy()
    hidden = np.zeros(values.shape, bool)
    hidden.flat[[5, 41]] = True
    masked = np.ma.array(np.where(hidden, code, values), mask=hidden)
    if "lattice" in entry.kinds:  # A masked cell is outside the study area.
        expected = entry.from_response(values[~hidden], data[~hidden])
    else:
        expected = entry.from_response(np.where(hidden, np.nan, values), data)
    assert_same(entry.from_response(masked, data).fit(cov=None), expected.fit(cov=None))


@each("formula", "x")
def test_a_mask_on_the_covariates_holds(entry):
    data = entry.data()
    X = entry.design(data)
    X[ROW, -1] = -9999
    model = entry.from_response(data["y"].to_numpy(), data, X=np.ma.masked_equal(X, -9999))
    assert_same(model.fit(cov=None), entry.fit(with_value(data, "x", np.nan)))


@each_column()
def test_infinity_is_refused_by_column_and_row(entry, name):
    data = with_value(with_value(entry.data(), name, -np.inf, 19), name, np.inf, 17)
    with pytest.raises(cl.InputError) as caught:
        entry.build(data)
    message = str(caught.value)
    assert "17" in message
    if "formula" in entry.kinds:
        argument = {"w": "weights", "t": "time", "g": "groups"}.get(name, name)
        assert f"'{name}'" in message or argument in message.split() or f"'{argument}'" in message


@each(without="series")
def test_rows_in_any_order_and_groups_as_strings(entry):
    data = entry.data().sample(frac=1, random_state=0)
    if "g" in data:
        data["g"] = [f"site {7 * g % 41:.0f}" for g in data["g"]]
    fit = entry.fit(data)
    assert_same(fit, entry.clean)
    if not entry.kinds & {"function", "positions"}:
        for found, expected in zip(row_results(fit), row_results(entry.clean), strict=True):
            assert found.index.equals(data.index)
            np.testing.assert_allclose(found.sort_index(), expected, rtol=1e-4, atol=1e-5)


@each("series")
def test_a_series_is_put_in_the_order_of_its_dates(entry):
    data = entry.data()
    data.index = pd.date_range("2020-01-01", periods=len(data))
    assert_same(entry.fit(data.sample(frac=1, random_state=0)), entry.clean)


def whole_as(kind):
    return lambda data: data.astype({k: kind for k in data if (data[k] % 1 == 0).all()})


TABLES = {
    "float32": lambda data: data.astype("float32"),
    "integer": whole_as("int16"),
    "unsigned": whole_as("uint64"),
    "bool": lambda data: data.astype({k: bool for k in data if set(data[k]) == {0, 1}}),
    "nullable": lambda data: data.convert_dtypes(),
    "arrow-backed": lambda data: data.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda data: data.astype(object),
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
}


@each()
def test_any_type_of_table(entry):
    for kind, convert in TABLES.items():
        data = convert(entry.data())
        if kind in ("polars", "pyarrow") and "matrix" in entry.kinds:
            model = entry.from_response(data.select(entry.response), entry.data())
        else:
            model = entry.build(data)
        np.testing.assert_allclose(
            model.fit(cov=None).params, entry.clean.params, rtol=1e-5, atol=1e-6, err_msg=kind
        )


@each(without="function lattice positions")
def test_a_nullable_gap_is_missing(entry):
    data = entry.data()
    for row, name in enumerate(entry.columns):
        data = with_value(data, name, np.nan, 7 * row)
    assert_same(entry.fit(data.convert_dtypes()), entry.fit(data))


LAYOUTS = {
    "read-only": np.array,
    "float32": lambda values: values.astype("float32"),
    "big-endian": lambda values: values.astype(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda values: np.repeat(values, 2, axis=0)[::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
}


@each(without="function")
def test_any_layout_of_array_is_read_and_never_written(entry):
    data = entry.data()
    given = [data[entry.response if "matrix" in entry.kinds else "y"].to_numpy()]
    given += [entry.design(data)] if "x" in entry.kinds else []
    for kind, convert in LAYOUTS.items():
        arrays = [convert(values) for values in given]
        for values in arrays:
            values.flags.writeable = kind != "read-only"
        model = entry.from_response(arrays[0], data, **dict(zip("X", arrays[1:], strict=False)))
        np.testing.assert_allclose(
            model.fit(cov=None).params, entry.clean.params, rtol=1e-5, atol=1e-6, err_msg=kind
        )
        assert all(map(np.array_equal, arrays, given, strict=True)), kind


@each("binary", "formula")
@pytest.mark.parametrize(
    ("convert", "level"),
    [
        (lambda y: y == 1, "True"),
        (lambda y: y.map({0: "no", 1: "yes"}), "yes"),
        (lambda y: pd.Categorical.from_codes(y.astype(int), ["well", "ill"]), "ill"),
    ],
    ids=["bool", "string", "category"],
)
def test_a_binary_response_in_any_form(entry, convert, level):
    data = entry.data()
    fit = entry.fit(data.assign(y=convert(data["y"])))
    assert_same(fit, entry.clean)
    assert level == "True" or f"'{level}' counts as 1" in str(fit.summary())


@each("formula", "x")
@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-6)])
def test_a_covariate_far_from_zero_or_in_tiny_units(entry, shift, scale):
    data = entry.data()
    fit = entry.fit(data.assign(x=data["x"] * scale + shift))
    params = fit.params
    if "Intercept" in params:
        params["Intercept"] += shift * params["x"]
    params["x"] *= scale
    np.testing.assert_allclose(params, entry.clean.params, rtol=1e-4, atol=1e-5)


@each("real", "formula|series")
@pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-6)])
def test_a_response_far_from_zero_or_in_tiny_units(entry, shift, scale):
    data = entry.data()
    params = entry.fit(data.assign(y=data["y"] * scale + shift)).params
    for name in params.index:
        if name.startswith(("Intercept", "mean")):
            params[name] = (params[name] - shift) / scale
        elif name.startswith(("sigma2", "sill", "nugget", "var")):
            params[name] /= scale**2
        elif name == "x":
            params[name] /= scale
    np.testing.assert_allclose(params, entry.clean.params, rtol=1e-4, atol=1e-5)


def z_values(entry, data, **options):
    fit = entry.build(data, **options).fit(cov=entry.cov())
    assert ((fit.bse > 0) & (fit.bse < np.inf)).all(), fit.bse.to_dict()
    return fit.params / fit.bse


@each("real", "formula|series")
def test_errors_follow_a_response_to_the_ends_of_its_range(entry):
    data = entry.data()
    expected = z_values(entry, data)
    for scale in (2.0**-190, 2.0**190):
        found = z_values(entry, data.assign(y=data["y"] * scale))
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


@each("formula", "x")
def test_errors_follow_a_covariate_to_the_ends_of_its_range(entry):
    data = entry.data()
    expected = z_values(entry, data)
    for scale in (2.0**-300, 2.0**300):
        found = z_values(entry, data.assign(x=data["x"] * scale))
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


@each("weights")
@pytest.mark.parametrize("scale", [2.0**-100, 2.0**40], ids=["tiny", "huge"])
def test_the_scale_of_weights_leaves_the_estimates(entry, scale):
    data = entry.data()
    model = entry.build(data.assign(w=data["w"] * scale))
    np.testing.assert_allclose(model.fit().params, entry.clean.params, 1e-4, 1e-5)
