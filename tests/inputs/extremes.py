"""Ways to spoil a clean table, and the check that what follows is an answer or a refusal."""

import contextlib

import numpy as np
import pandas as pd

import complik as cl

SIZES = [1e-300, 1e-150, 1e-99, 1e-30, 1e-8, 1e8, 1e12, 1e30, 1e99, 1e150, 1e300]


def first_rows(count):
    return lambda entry, data, rng: data.iloc[:count]


def some_rows(entry, data, rng):
    return data.iloc[np.sort(rng.permutation(len(data))[: rng.integers(2, 16)])]


def any_column(entry, rng):
    """The name of one column, or of all the response's."""
    name = str(rng.choice(entry.columns))
    return entry.response if name in entry.response and rng.random() < 0.5 else [name]


def replaced(data, names, change):
    with np.errstate(all="ignore"):
        return data.assign(**{name: change(data[name].to_numpy(float)) for name in names})


def one_group(entry, data, rng):
    return data.iloc[:24].assign(g=0.0, t=np.arange(len(data[:24]), dtype=float))


def singletons(entry, data, rng):
    return data.assign(g=np.arange(len(data)))


def scaled(entry, data, rng):
    size = rng.choice(SIZES)
    return replaced(data, any_column(entry, rng), lambda v: v * size)


def shifted(entry, data, rng):
    size = rng.choice([-1e3, 1e3, 1e6, 1e11, 1e15, 1e99])
    return replaced(data, any_column(entry, rng), lambda v: v + size)


def outlier(entry, data, rng):
    size = rng.choice([*SIZES, 0, 1e3, 1e5]) * rng.choice([1, 1, -1])
    hit = np.arange(len(data)) == rng.integers(max(len(data), 1))
    return replaced(data, any_column(entry, rng), lambda v: np.where(hit, size, v))


def huge_counts(entry, data, rng):
    size = rng.choice([1e3, 1e10])
    return replaced(data, entry.response, lambda v: v * size)


def constant(entry, data, rng):
    return data.assign(**dict.fromkeys(any_column(entry, rng), rng.choice([0, 1, 0.1, 7])))


def constant_response(entry, data, rng):
    return data.assign(**dict.fromkeys(entry.response, rng.choice([0.0, 1.0, 3.0])))


def exact_fit(entry, data, rng):
    if "x" not in entry.kinds:
        if "matrix" in entry.kinds:
            return data.assign(**dict.fromkeys(entry.response, data["a"]))
        return data.assign(y=np.arange(len(data)) % rng.choice([2, 3, 1000]))
    if "survival" in entry.kinds:
        return data.assign(time=3 - data["x"], y=1)
    return data.assign(y=1 + 2 * data["x"] if "real" in entry.kinds else 1.0 * (data["x"] > 0))


def all_ties(entry, data, rng):
    """Tie the times or the sites, or else the responses within each group."""
    if names := [name for name in ("time", "t", "e", "n") if name in entry.columns]:
        return data.assign(**dict.fromkeys(names, 1.0))
    return replaced(data, entry.response, lambda v: v[np.arange(len(v)) // 3 * 3])


def nearly_all_missing(entry, data, rng):
    share = rng.choice([0.8, 0.95, 0.99, 1])
    return replaced(
        data, any_column(entry, rng), lambda v: np.where(rng.random(len(v)) < share, np.nan, v)
    )


def one_success(entry, data, rng):
    return replaced(data, entry.response, lambda v: 1.0 * (rng.permutation(len(v)) == 0))


def shuffled_response(entry, data, rng):
    return replaced(data, entry.response, rng.permutation)


def retyped(entry, data, rng):
    kind = rng.choice(["float16", "int8", "uint64", "bool", "str", "category", "M8[s]"])
    names = any_column(entry, rng)
    with np.errstate(all="ignore"):
        if kind in ("str", "category"):
            return data.astype(dict.fromkeys(names, str(kind)))
        whole = kind == "M8[s]"
        return replaced(data, names, lambda v: (v.astype("i4") if whole else v).astype(kind))


SHAPES = {f"{count} rows": first_rows(count) for count in range(4)} | {
    "one group": one_group,
    "singletons": singletons,
    "some rows": some_rows,
}
VALUES = {
    spoil.__name__.replace("_", " "): spoil
    for spoil in (
        *(scaled, shifted, outlier, huge_counts, constant, constant_response, exact_fit),
        *(all_ties, nearly_all_missing, one_success, shuffled_response, retyped),
    )
}
SPOILERS = SHAPES | VALUES


def spoiled(entry, how, seed):
    return SPOILERS[how](entry, entry.data(), np.random.default_rng(seed))


def numbers(result):
    return pd.DataFrame(result).to_numpy(float)


def check_answer_or_refusal(entry, data):
    """Use a fit in every way. Return whether there was one."""
    refusal = contextlib.suppress(cl.InputError, cl.FitError)
    try:
        model = entry.build(data)
        fit = model.fit(cov=entry.cov())
    except cl.InputError, cl.FitError:
        return False
    assert np.isfinite(fit.params).all(), f"estimates {fit.params.to_dict()}"
    assert np.isfinite(fit.bse).all(), f"errors {fit.bse.to_dict()}"
    with refusal:
        assert "nan" not in str(fit.summary()).lower().split(), "NaN in the summary"
    with refusal:
        lower, upper = fit.conf_int().to_numpy().T
        slack = 1e-9 * fit.params.abs()
        inside = (lower <= fit.params + slack) & (fit.params - slack <= upper)
        assert inside.all(), f"intervals {lower} to {upper}, for {fit.params.to_dict()}"
    results = {"predict": fit.predict, "residuals": fit.residuals}
    if hasattr(model, "simulate"):
        results["simulate"] = lambda: model.simulate(fit.params, seed=0)
    # Only a gap, a weight of 0 or the start of an autoregression explains a missing result.
    complete = data[entry.columns].notna().all(axis=None) and not fit.n_dropped
    complete = complete and ("w" not in data or (data["w"] != 0).all())
    for name, result in results.items():
        with refusal:
            found = result()
            values = numbers(found)[int(entry.model is cl.Autoregression) :]
            assert not np.isinf(values).any(), f"infinity from {name}"
            assert not (complete and np.isnan(values).any()), f"NaN from {name}"
    return True
