"""Data as people hold them give the fit of clean data, or an error that names the cause."""

import math

import dask.array
import libpysal
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import complik as cl
from tests.lattice.helpers import FORMS, adjacency, assert_same_fit, build, plots

SHAPE = (14, 15)
LATTICE = cl.Lattice(SHAPE)
DATA = plots()
C, cutoff = "not the transform", 6  # The caller's variables, for formulas.
Y, X = DATA.y.to_numpy().reshape(SHAPE), DATA.x.to_numpy().reshape(SHAPE)


def fit_of(data, formula="y ~ x + soil", neighbors=LATTICE, **options):
    return cl.AutoLogistic(formula, data, neighbors=neighbors, **options).fit()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda d: pl.from_pandas(d).cast({"soil": pl.Categorical}),
        lambda d: pl.from_pandas(d).cast({"soil": pl.Enum(["clay", "loam", "peat", "sand"])}),
        pa.Table.from_pandas,
        lambda d: pa.Table.from_pandas(d.astype({"soil": "category"})),
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: pa.table(d.astype({"soil": "category"})).to_pandas(types_mapper=pd.ArrowDtype),
        lambda d: d.astype(object),
        lambda d: d.to_dict("list"),
        lambda d: d.set_index(d.row),
        lambda d: d.astype({"soil": pd.CategoricalDtype(["bog", "clay", "loam", "sand"])}),
    ],
)
def test_kinds_of_table_with_missing_values(convert):
    data = DATA.astype({"y": float})
    data.loc[0, "y"], data.loc[50, "x"], data.loc[90, "soil"] = np.nan, np.nan, None
    dummies = [np.where(data.soil.isna(), np.nan, data.soil == level) for level in ("loam", "sand")]
    design = np.column_stack([np.ones(210), data.x, *dummies])
    fit = fit_of(convert(data))
    assert_same_fit(fit, cl.AutoLogistic.from_arrays(data.y, design, neighbors=LATTICE).fit())
    # The corner takes its two neighbours with it. Sites that lack a covariate go alone.
    assert fit.n_dropped == 3 + 2
    assert "5 dropped" in str(fit.summary())


def test_missing_values_can_be_refused():
    with pytest.raises(cl.InputError, match="missing values in 'x'"):
        fit_of(DATA.assign(x=DATA.x.mask(DATA.index == 4)), missing="raise")


def test_a_transform_does_not_hide_a_missing_value():
    data = DATA.assign(y=DATA.y.mask(DATA.index == 0))
    assert_same_fit(fit_of(data, "I(y > 0) ~ x"), fit_of(data, "y ~ x"))


@pytest.mark.parametrize(
    ("recode", "level"),
    [
        (lambda y: y == 1, "True"),
        (lambda y: y.map({0: "absent", 1: "present"}), "present"),
        (lambda y: pd.Categorical.from_codes(y, ["well", "ill"]), "ill"),
    ],
)
def test_binary_codings(recode, level):
    fit = fit_of(DATA.assign(y=recode(DATA.y)))
    assert_same_fit(fit, fit_of(DATA))
    assert f"{level!r} counts as 1" in str(fit.summary())


@pytest.mark.parametrize(
    "dtype", ["?", "u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", ">f8"]
)
def test_array_types_and_layouts(dtype):
    x = np.round(X * 8) / 8
    y = np.asfortranarray(Y.astype(dtype))
    strided = np.repeat(x[::-1].astype("f4"), 2, axis=1)[::-1, ::2]
    y.flags.writeable = strided.flags.writeable = False
    clean = cl.AutoLogistic.from_raster(Y.astype(float), {"x": x}).fit()
    assert_same_fit(cl.AutoLogistic.from_raster(y, {"x": strided}).fit(), clean)


def test_large_and_negative_integers_are_read_exactly():
    counts = (X * 1e12).astype(np.int64)
    fits = [cl.AutoLogistic.from_raster(Y, {"x": x}).fit() for x in (counts, counts.astype(float))]
    assert_array_equal(fits[0].params, fits[1].params)


@pytest.mark.parametrize("form", FORMS)
def test_ways_to_mark_the_study_area(form):
    data, outside = plots(form), np.hypot(*np.indices(SHAPE)) > 15
    y, x = (data[name].to_numpy(float).reshape(SHAPE) for name in "yx")
    expected = build(
        form, "", "y ~ x", data[~outside.ravel()], neighbors=cl.Lattice.at("row", "col")
    )
    coded = np.where(outside, -9999, y)
    for raster, nodata in [
        (coded, -9999),
        (np.ma.masked_array(coded, outside), None),
        (np.where(outside, np.nan, y), np.nan),
        (xr.DataArray(coded, attrs={"_FillValue": -9999}), None),
    ]:
        fit = build(form, "from_raster", raster, {"x": np.where(outside, -9999, x)}, nodata).fit()
        assert_same_fit(fit, expected.fit())
        assert fit.n_dropped == 0
        assert type(fit.predict()) is type(raster)
        assert_array_equal(np.isnan(np.asarray(fit.predict(kind="marginal", sweeps=4))), outside)
        redrawn = fit.model.simulate(fit.params, seed=0)
        assert build(form, "from_raster", redrawn, nodata=nodata).nobs == fit.nobs


def test_nodata_in_a_covariate_is_missing_unless_it_is_an_ordinary_value():
    x = X.copy()
    x[3, 3] = -9999
    assert cl.AutoLogistic.from_raster(Y, {"x": x}, nodata=-9999).n_dropped == 1
    height = np.arange(210).reshape(SHAPE) + 200
    assert cl.AutoLogistic.from_raster(Y, {"height": height}, nodata=255).n_dropped == 0
    assert cl.AutoNormal.from_raster(X, {"flag": Y == 1}, nodata=0).n_dropped == 0


def test_xarray_covariates_are_aligned_by_label():
    coords = {"north": np.arange(14) * 0.1, "east": np.arange(15) * 0.1}
    y, x = xr.DataArray(Y, coords), xr.DataArray(X, coords)
    fit = cl.AutoLogistic.from_raster(y, {"x": x[::-1].T}).fit()
    assert_same_fit(fit, fit_of(DATA, "y ~ x"))
    assert fit.residuals().dims == ("north", "east")
    with pytest.raises(cl.InputError, match="'east' coordinates"):
        cl.AutoLogistic.from_raster(y, {"x": x.assign_coords(east=x.east + 0.05)})


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("shift", "unit"), [(1e6, 1), (0, 1e-6), (0, 1e6)])
def test_origin_and_units_of_a_covariate(form, shift, unit):
    data = plots(form)
    clean, moved = (
        build(form, "", "y ~ x * col", table, neighbors=LATTICE).fit()
        for table in (data, data.assign(x=data.x * unit + shift))
    )
    assert moved.loglik == pytest.approx(clean.loglik, rel=1e-9)
    assert_allclose(moved.bse[["x", "x:col"]] * unit, clean.bse[["x", "x:col"]], rtol=1e-6)
    assert_allclose(moved.params["x:col"] * unit, clean.params["x:col"], rtol=1e-6)


def test_origin_and_units_of_a_response_and_of_weights():
    data, W = plots("normal"), adjacency(SHAPE)
    clean = cl.AutoNormal("y ~ x", data, neighbors=W).fit()
    moved = cl.AutoNormal("I(1e9 + 1e4 * y) ~ x", data, neighbors=1e-7 * W).fit()
    assert_allclose(moved.bse, clean.bse * [1e4, 1e4, 1e7, 1e8], rtol=1e-6)
    assert moved.loglik == pytest.approx(clean.loglik - 210 * np.log(1e4), rel=1e-9)


def test_labelled_graphs_are_aligned_by_label():
    names = [f"plot {i}" for i in range(210)]
    graph = nx.relabel_nodes(nx.from_scipy_sparse_array(adjacency(SHAPE)), dict(enumerate(names)))
    weights = libpysal.weights.W({name: list(graph[name]) for name in names})
    shuffled = DATA.assign(name=names).sample(frac=1, random_state=1)
    for neighbors in (graph, weights, libpysal.graph.Graph.from_W(weights)):
        assert_same_fit(fit_of(shuffled.set_index("name"), neighbors=neighbors), fit_of(DATA))
        assert_same_fit(fit_of(shuffled, neighbors=neighbors, ids="name"), fit_of(DATA))
        with pytest.raises(cl.InputError, match="ids="):
            fit_of(shuffled.reset_index(drop=True), neighbors=neighbors)


def test_islands_made_by_dropping_rows_are_kept_and_counted():
    data = DATA.drop([1, 15])
    on_graph = fit_of(data, neighbors=nx.from_scipy_sparse_array(adjacency(SHAPE)))
    assert_same_fit(on_graph, fit_of(data, neighbors=cl.Lattice.at(data.row, data.col)))
    assert on_graph.nobs == 208
    assert "1 island" in str(on_graph.summary())


def test_a_row_with_no_position_is_dropped():
    data = DATA.assign(row=DATA.row.mask(DATA.index == 40))
    fit = fit_of(data, neighbors=cl.Lattice.at("row", "col"))
    assert_same_fit(fit, fit_of(DATA.drop(40), neighbors=cl.Lattice.at("row", "col")))
    assert fit.n_dropped == 1
    assert fit.residuals().isna().tolist() == list(DATA.index == 40)


def test_awkward_names():
    data = DATA.rename(columns={"x": "élévation (m)", "row": "range", "col": "scale"})
    fit = fit_of(data, "y ~ `élévation (m)` + C(soil) + range + I(math.pi * scale > cutoff)")
    assert_same_fit(
        fit, fit_of(DATA.assign(east=DATA.col * math.pi > 6), "y ~ x + soil + row + east")
    )
    assert fit.test("C(soil)[T.loam] = C(soil)[T.sand], élévation (m) = 0").df == 2


def test_html_shows_names_as_text():
    html = (
        fit_of(DATA.rename(columns={"x": "<script>&"}), "y ~ `<script>&`").summary()._repr_html_()
    )
    assert "&lt;script&gt;&amp;" in html
    assert "<script>" not in html


def test_new_data_use_the_fitted_transforms_and_levels():
    data = plots("normal")
    fit = cl.AutoNormal("y ~ center(x) + soil", data, neighbors=LATTICE).fit()
    new = pd.DataFrame({"x": [2.0, np.nan], "soil": "sand"}, index=["a", "b"])
    b = fit.params
    expected = b["Intercept"] + b["center(x)"] * (2 - data.x.mean()) + b["soil[T.sand]"]
    pd.testing.assert_series_equal(
        fit.predict(new), pd.Series([expected, np.nan], new.index, name="marginal")
    )
    with pytest.raises(cl.InputError, match="'peat'"):
        fit.predict(new.assign(soil="peat"))


def test_new_rows_find_their_sites_and_keep_their_order():
    fit = fit_of(DATA, neighbors=cl.Lattice.at("row", "col"))
    shuffled = DATA.sample(frac=1, random_state=0)
    expected = fit.predict().to_numpy()[shuffled.index]
    for new in (shuffled.reset_index(drop=True), pl.from_pandas(shuffled), shuffled[["x", "soil"]]):
        assert_allclose(fit.predict(new, "conditional"), expected)
    with pytest.raises(cl.InputError, match="fitted sites"):
        fit.predict(DATA.assign(row=DATA.row + 1))


def test_labelled_arrays_are_aligned():
    shuffled = DATA[["x"]].sample(frac=1, random_state=0)
    fit = cl.AutoLogistic.from_arrays(DATA.y, shuffled, neighbors=LATTICE).fit()
    assert_same_fit(fit, fit_of(DATA, "y ~ 0 + x"))


def test_a_dask_array_keeps_its_mask():
    masked = np.ma.masked_array(np.where(X > 1, 255, Y), X > 1)
    lazy = cl.AutoLogistic.from_raster(dask.array.from_array(masked, chunks=5))
    assert_same_fit(lazy.fit(), cl.AutoLogistic.from_raster(masked).fit())


W = adjacency(SHAPE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: fit_of(DATA.assign(x=DATA.x.mask(DATA.index > 6, np.inf))),
            "'x' is infinite.*row 7",
        ),
        (lambda: fit_of(DATA, "y ~ np.log(col)"), r"'np.log\(col\)' is infinite.*row 0"),
        (lambda: cl.AutoNormal.from_raster(np.where(Y, -np.inf, X)), "'y' is infinite.*cell"),
        (lambda: fit_of(DATA.assign(y=DATA.y + 1)), r"I\(y == 2\)"),
        (lambda: fit_of(DATA, "soil ~ x"), "must be binary"),
        (lambda: cl.AutoNormal("soil ~ x", DATA, neighbors=LATTICE), "real numbers"),
        (lambda: fit_of(DATA, "y ~ depth"), "no column 'depth'"),
        (lambda: fit_of(DATA, "y ~ x +* col"), "Cannot read"),
        (lambda: fit_of(DATA, "x"), "response ~ terms"),
        (lambda: fit_of(DATA.assign(dependence=DATA.x), "y ~ dependence"), "Rename"),
        (lambda: fit_of(DATA.assign(C=DATA.x), "y ~ C + C(soil)"), "'C' has the name"),
        (lambda: fit_of(DATA.assign(x=["n/a", *DATA.x[1:].astype(str)])), "as text.*'n/a'"),
        (lambda: fit_of(DATA, "y ~ x - offset(col)"), r"offset\(-x\)"),
        (lambda: cl.AutoLogistic.from_raster(Y, X), "map names"),
        (lambda: cl.AutoLogistic.from_raster(Y, {"soil": Y.astype(str)}), "real numbers"),
        (lambda: fit_of(DATA[1:]), "Lattice.at"),
        (lambda: cl.AutoLogistic.from_arrays(Y.T, neighbors=LATTICE), "shape"),
        (lambda: fit_of(DATA, neighbors=W / W.sum(axis=1)[:, None]), r"W \+ W.T"),
        (lambda: fit_of(DATA, neighbors=0 * W), "no edge"),
        (lambda: fit_of(DATA, neighbors=W + np.eye(210)), "own neighbour"),
        (lambda: fit_of(DATA, neighbors=W[:9, :9]), "9 sites"),
        (lambda: fit_of(DATA, neighbors=cl.Lattice.at(2 * DATA.row, 2 * DATA.col)), "No two sites"),
        (lambda: fit_of(DATA, neighbors=cl.Lattice.at(DATA.row // 2, DATA.col)), "same position"),
        (lambda: fit_of(DATA, neighbors=cl.Lattice.at(DATA.row / 2, DATA.col)), "whole numbers"),
        (lambda: cl.AutoLogistic.from_raster(Y[:2], boundary="torus"), "3 or more"),
        (lambda: cl.Lattice(SHAPE, order=3), "order"),
        (lambda: fit_of(DATA, form="centred"), "'centered'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cl.InputError, match=message):
        call()


def test_expressions_on_text_and_with_builtins():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.normal(size=40), "s": rng.choice(["a", "b"], 40)})
    means = data.groupby("s").y.transform("mean")
    for term in ("s.map({'a': 10, 'b': 20})", "I((s > 'a').astype(int))"):
        assert_allclose(cl.QuasiGLM(f"y ~ {term}", data).fit().predict(data), means)
