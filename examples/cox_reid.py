"""Cox and Reid (2004): what the pairwise likelihood costs when responses are equally correlated."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from numpy.typing import NDArray
from scipy.stats import multivariate_normal

import complik as cl


def blank(kind: type, n: int, q: int) -> cl.SymmetricNormal:
    return kind.from_arrays(np.zeros((n, q)))


def efficiencies(kind: type, q: int, correlations: NDArray) -> list[float]:
    return [cl.efficiency(blank(kind, 2, q), [rho]) for rho in correlations]


table = pd.DataFrame(
    index=pd.Index([0.02, 0.05, 0.12, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98], name="rho")
)
table["normal"] = efficiencies(cl.SymmetricNormal, 10, table.index)
table["dichotomized"] = efficiencies(cl.DichotomizedNormal, 10, table.index)
table["as published"] = [
    0.998,
    0.995,
    0.992,
    0.968,
    0.953,
    0.968,
    0.953,
    0.903,
    0.9,
    0.874,
    0.869,
    0.85,
]
print("Efficiency at q = 10. The published dichotomized column is off by up to 0.03.")
print(table.round(4), end="\n\n")

figure, axes = pyplot.subplots(2, 2, figsize=(11, 8), layout="constrained")
grid = np.linspace(0, 0.99, 100)
for ax, kind in zip(axes[0], (cl.SymmetricNormal, cl.DichotomizedNormal), strict=True):
    for q in (3, 5, 8, 10):
        ax.plot(grid, efficiencies(kind, q, grid), label=f"q = {q}")
    ax.set(title=kind.__name__, xlabel="rho", ylabel="efficiency", ylim=(0.8, 1.01))
axes[0, 1].plot(table["as published"], "k.", label="published, q = 10")

# The pairwise curve is too sharp, until its curvature is matched to its variance.
Y = blank(cl.SymmetricNormal, 10, 5).simulate([0.8], seed=3)
model, grid = cl.SymmetricNormal.from_arrays(Y), np.linspace(0.55, 0.93, 150)
fit = model.fit(cov="simulated")
pairwise = np.array([model.loglik([rho]) for rho in grid]) - fit.loglik
full = np.array(
    [multivariate_normal(cov=rho + (1 - rho) * np.eye(5)).logpdf(Y).sum() for rho in grid]
)
axes[1, 0].plot(grid, full - full.max(), label="full")
axes[1, 0].plot(grid, pairwise, label="pairwise")
axes[1, 0].plot(
    grid,
    pairwise * (fit.sensitivity / fit.variability).iloc[0, 0],
    "--",
    label="pairwise, adjusted",
)
axes[1, 0].set(
    title="n = 10, q = 5, rho = 0.8", xlabel="rho", ylabel="log-likelihood", ylim=(-6, 0.3)
)

# Longer rows soon stop helping: with n fixed, the estimate is not consistent as q grows.
n, rho, lengths, rng = 10, 0.5, [2, 5, 20, 100, 1000], np.random.default_rng(0)
errors = []
for q in lengths:
    source = blank(cl.SymmetricNormal, n, q)
    fits = (
        cl.SymmetricNormal.from_arrays(source.simulate([rho], rng)).fit(cov=None)
        for _ in range(200)
    )
    errors.append(np.sqrt(np.mean([(fit.params["rho"] - rho) ** 2 for fit in fits])))
limit = np.sqrt(2 / n) * rho * (1 - rho) ** 2 / (1 + rho**2)
q = np.geomspace(2, 1000)
of_full = (1 - rho) * (1 + (q - 1) * rho) / np.sqrt(n * q * (q - 1) / 2 * (1 + (q - 1) * rho**2))
axes[1, 1].loglog(q, of_full, label="full, asymptotic")
axes[1, 1].loglog(lengths, errors, "o-", label="pairwise, simulated")
axes[1, 1].axhline(limit, color="grey", linestyle="--", label="pairwise, limit in q")
axes[1, 1].set(title=f"n = {n}, rho = {rho}", xlabel="q", ylabel="root mean square error")
print(
    pd.Series(errors, pd.Index(lengths, name="q"), name=f"error, with limit {limit:.3f}").round(3)
)

for ax in axes.flat:
    ax.legend()
figure.savefig("cox_reid.png", dpi=110)
print("Saved cox_reid.png")
