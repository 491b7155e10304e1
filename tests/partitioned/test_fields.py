"""Fields in tiles give the fits of whole fields."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import complik as cl
from tests.partitioned.helpers import assert_same_fit, gathering

AT = {"coords": ["east", "north"]}


def sites(count=900):
    """Half are crowded into a corner, one is far away, and some share a place."""
    rng = np.random.default_rng(0)
    at = rng.uniform(0, 30, (count, 2)) * np.where(np.arange(count) % 2, 1, 0.4)[:, None]
    at[0], at[1:6] = (45, 40), at[6:11]
    data = pd.DataFrame({"east": at[:, 0], "north": at[:, 1], "x": rng.normal(size=count)})
    blank = cl.GaussianField("north ~ x", data, **AT)
    data["y"] = blank.simulate([0, 0.5, 1, 1, 0.3], 1)
    data["count"], data["year"] = rng.poisson(np.exp(data.y / 2)), np.arange(count) % 9
    data.loc[20:25, ["y", "count"]], data.loc[30, "east"] = np.nan, np.nan
    return data


DATA = sites()
MODELS = {
    "within": lambda d: cl.GaussianField("y ~ center(x)", d, **AT, pairs=cl.Within(2)),
    "nearest": lambda d: cl.GaussianField(
        "y ~ x", d, **AT, pairs=cl.Nearest(6), component="conditional"
    ),
    "sphere": lambda d: cl.GaussianField(
        "y ~ x", d, **AT, pairs=cl.Within(200), distance="great-circle"
    ),
    "binary": lambda d: cl.ThresholdField("I(y > 0) ~ x", d, **AT, pairs=cl.Nearest(8)),
    "counts": lambda d: cl.SpatialGLMM("count ~ x", d, **AT, pairs=cl.Within(1)),
}


@pytest.mark.parametrize("parts", [2, 11])
@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_tiles_are_exact(build, parts):
    """A field that is too large to simulate has window errors by default."""
    found = build(dd.from_pandas(DATA, npartitions=parts)).fit()
    assert_same_fit(found, build(DATA).fit(cov="window"))


def test_replicates_stay_whole():
    options = {**AT, "pairs": cl.Within(3), "replicates": "year"}
    given = dd.from_pandas(DATA, npartitions=3)
    assert_same_fit(*(cl.GaussianField("y ~ x", d, **options).fit() for d in (given, DATA)))


def test_a_field_that_can_be_gathered_has_the_usual_defaults():
    given = dd.from_pandas(DATA, npartitions=4)
    with pytest.raises(cl.InputError, match="Within"):
        cl.GaussianField("y ~ x", given, **AT)
    with gathering():
        found, expected = (MODELS["within"](d).fit() for d in (given, DATA))
        assert_same_fit(found, expected)
        np.testing.assert_allclose(found.predict(DATA[:5]), expected.predict(DATA[:5]))
        assert_same_fit(*(cl.GaussianField("y ~ x", d, **AT).fit() for d in (given, DATA)))
