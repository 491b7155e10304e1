"""Lattices, graphs, coordinates and rules for pairs."""

import networkx as nx
import numpy as np
import pytest
from scipy import sparse, spatial

import complik as cl
from tests.inputs.table import BY_NAME, PLACES, assert_same, each

SHAPE, CELL = (11, 12), 40
AROUND = [CELL - 12, CELL - 1, CELL + 1, CELL + 12]
MAXIMA = BY_NAME["MaxStableField"]


def grid_graph():
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(*SHAPE), ordering="sorted")


def adjacency():
    return nx.to_scipy_sparse_array(grid_graph(), range(132), dtype=float)


def structures():
    return [cl.Lattice(SHAPE), cl.Lattice.at("row", "col"), adjacency(), grid_graph()]


@each("lattice")
@pytest.mark.parametrize("name", ["y", "x"])
def test_a_missing_value_does_not_shift_the_grid(entry, name):
    data = entry.data()
    data.loc[CELL, name] = np.nan
    still_a_neighbor = name == "x" and entry.name == "AutoLogistic"
    lost = [CELL] if still_a_neighbor else [CELL, *AROUND]
    fits = [entry.fit(data, neighbors=neighbors) for neighbors in structures()]
    for fit in fits:
        assert_same(fit, fits[0])
        assert fit.n_dropped == len(lost)
        assert set(data.index[fit.residuals().isna()]) == set(lost)
    whole = entry.build(entry.data()).fit(fixed=fits[0].params.to_dict(), cov=None)
    np.testing.assert_allclose(fits[0].predict().drop(lost), whole.predict().drop(lost))


@each("lattice")
def test_a_row_with_no_position_is_dropped(entry):
    data = entry.data()
    fit = entry.fit(data.assign(row=data["row"].mask(data.index == CELL)))
    assert_same(fit, entry.fit(data.drop(index=CELL)))
    assert fit.n_dropped == 1
    assert fit.predict().index.equals(data.index)


@each("lattice")
@pytest.mark.parametrize("code", [255, -9999])
def test_a_cell_outside_the_study_area_has_no_edges(entry, code):
    data = entry.data()
    expected = entry.fit(data.drop(index=CELL))
    data.loc[CELL, ["y", "x"]] = code
    y, x = (data[name].to_numpy().reshape(SHAPE) for name in "yx")
    for raster, nodata in [(y, code), (np.ma.masked_equal(y, code), None)]:
        fit = entry.model.from_raster(raster, {"x": x}, nodata=nodata, **entry.options).fit()
        assert_same(fit, expected)
        assert (fit.n_dropped, fit.predict().shape) == (0, SHAPE)


@each("lattice")
def test_islands_are_kept_and_counted(entry):
    data = entry.data().drop(index=AROUND)
    for neighbors in (cl.Lattice.at("row", "col"), grid_graph()):
        fit = entry.fit(data, neighbors=neighbors)
        assert fit.nobs == len(data)
        assert np.isfinite(fit.residuals()[CELL])
        assert "1 island" in str(fit.summary())


@each("lattice")
def test_a_graph_with_no_edge_is_refused(entry):
    data = entry.data()
    apart = cl.Lattice.at(2 * data["row"], 2 * data["col"])
    for neighbors in (nx.empty_graph(len(data)), sparse.csr_array((132, 132)), apart):
        with pytest.raises(cl.InputError, match=r"edge|neighbour"):
            entry.build(data, neighbors=neighbors)


@each("lattice")
def test_asymmetric_weights_get_advice(entry):
    matrix = adjacency().toarray()
    for weights in (np.triu(matrix), matrix / matrix.sum(axis=1, keepdims=True)):
        with pytest.raises(cl.InputError, match=r"symmetric.*(\.T|binary|transform)"):
            entry.build(entry.data(), neighbors=sparse.csr_array(weights))


@each("lattice")
def test_a_labelled_graph_is_aligned(entry):
    graph = nx.relabel_nodes(grid_graph(), "plot {}".format)
    data = entry.data().rename(index="plot {}".format).sample(frac=1, random_state=0)
    assert_same(entry.fit(data, neighbors=graph), entry.clean)
    table = data.reset_index(names="id")
    assert_same(entry.fit(table, neighbors=graph, ids="id"), entry.clean)


MOVES = pytest.mark.parametrize(("shift", "scale"), [(1e6, 1), (0, 1e-6), (0, 1e6)])


@each("coords|positions")
@MOVES
def test_coordinates_far_from_zero_or_in_other_units(entry, shift, scale):
    data = entry.data()
    fit = entry.fit(data.assign(**{k: data[k] * scale + shift for k in "en" if k in data}))
    params = fit.params
    if "range" in params:
        params["range"] /= scale
    else:
        params["rho"] *= scale
    np.testing.assert_allclose(params, entry.clean.params, rtol=1e-4, atol=1e-6)


@MOVES
def test_coordinates_of_maxima_far_from_zero_or_in_other_units(shift, scale):
    fit = MAXIMA.fit(MAXIMA.data(), coords=PLACES * scale + shift)
    np.testing.assert_allclose(fit.params / [scale, 1], MAXIMA.clean.params, rtol=1e-5)


@each("coords|time|positions", without="moments")
@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_spacing_of_a_tenth_keeps_every_adjacent_pair(entry, shift):
    data = entry.data()
    data = data.assign(**{k: data[k] * 0.1 + shift for k in "ent" if k in data})
    exact, generous = (entry.build(data, pairs=cl.Within(d)) for d in (0.1, 0.11))
    theta = entry.clean.params
    assert exact.loglik(theta) == pytest.approx(generous.loglik(theta), rel=1e-12)


@each("coords|time|positions", without="moments")
def test_a_rule_that_selects_no_pair_is_refused(entry):
    with pytest.raises(cl.InputError, match="pair"):
        entry.build(entry.data(), pairs=cl.Within(0.01))


def test_a_rule_that_selects_no_pair_of_maxima_is_refused():
    with pytest.raises(cl.InputError, match="pair"):
        MAXIMA.build(MAXIMA.data(), pairs=cl.Within(0.01))


@each("coords")
def test_coincident_sites_are_paired_with_each_other_only(entry):
    data = entry.data()
    data.loc[53, ["e", "n"]] = data.loc[17, ["e", "n"]]
    theta = entry.clean.params
    if "nugget" in theta:
        theta["nugget"] = 0.3
    distances = spatial.distance.cdist(data[["e", "n"]], data[["e", "n"]])
    near = cl.Pairs(*np.nonzero(np.triu(distances <= 1, 1)))
    found, listed = (entry.build(data, pairs=pairs) for pairs in (cl.Within(1), near))
    assert found.loglik(theta) == pytest.approx(listed.loglik(theta))
    assert np.isfinite(entry.build(data).fit(fixed={"range": 1.5}, cov=None).params).all()


@each("nugget")
def test_coincident_sites_without_a_nugget_are_named(entry):
    data = entry.data()
    data.loc[53, ["e", "n"]] = data.loc[17, ["e", "n"]]
    with pytest.raises(cl.InputError, match=r"17.*53"):
        entry.build(data, nugget=False)


@each("nugget")
def test_coincident_sites_with_a_nugget_fixed_at_zero_are_named(entry):
    data = entry.data()
    data.loc[53, ["e", "n"]] = data.loc[17, ["e", "n"]]
    with pytest.raises((cl.InputError, cl.FitError), match=r"17.*53|coincide"):
        entry.build(data).fit(fixed={"nugget": 0}, cov=None)


def test_coincident_sites_of_maxima_are_named():
    with pytest.raises(cl.InputError, match="'b', 'd'"):
        MAXIMA.build(MAXIMA.data(), coords=PLACES[[0, 1, 2, 1]])
