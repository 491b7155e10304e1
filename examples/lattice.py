"""Fit the auto-logistic model to real quadrats, then to a million simulated cells, and map it."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from scipy.ndimage import gaussian_filter

import complik as cl

quadrats = pd.read_csv(Path(__file__).parent / "data" / "hopkins.csv")
savanna = cl.Lattice((40, 40), directional=True)
fit = cl.AutoLogistic("burnt ~ 1", quadrats, neighbors=savanna).fit()
print(fit.summary())
print("Is the dependence the same along rows and columns?")
print(fit.test("dependence[0] = dependence[1]"), end="\n\n")

# A landscape with two smooth covariates, and lakes that lie outside the study area.
rng = np.random.default_rng(1)
shape = (1000, 1000)
surfaces = [gaussian_filter(rng.standard_normal(shape), scale) for scale in (40, 12)]
elevation, rainfall = (surface / surface.std() for surface in surfaces)
covariates = {"elevation": elevation, "rainfall": rainfall}
template = np.ma.masked_array(np.zeros(shape, np.uint8), mask=elevation < -1.8)
truth = {"Intercept": -2.0, "elevation": -0.5, "rainfall": 0.3, "dependence": 0.8}
present = cl.AutoLogistic.from_raster(template, covariates).simulate(truth, seed=1)

began = time.perf_counter()
fit = cl.AutoLogistic.from_raster(present, covariates).fit()
elapsed = time.perf_counter() - began
print(fit.summary())
print(f"Fitted, with standard errors, in {elapsed:.3f} s. The truth is {truth}.")

figure, (left, right) = pyplot.subplots(1, 2, figsize=(12, 5), layout="constrained")
fit.plot("conditional", ax=left)
fit.plot("residuals", ax=right)
figure.savefig("lattice_map.png", dpi=130)
print("Saved lattice_map.png")
