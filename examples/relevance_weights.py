"""Hu and Zidek's relevance-weighted likelihood: follow a correlation that drifts over time.

Each row is one day's responses. To estimate the correlation on one day, the other days lend their
likelihood, each with a weight that says how relevant it is.
"""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import complik as cl

rng = np.random.default_rng(0)
days = np.arange(1500)
truth = 0.45 + 0.3 * np.sin(2 * np.pi * days / 1500)
common, own = rng.normal(size=(len(days), 1)), rng.normal(size=(len(days), 6))
Y = np.sqrt(truth)[:, None] * common + np.sqrt(1 - truth)[:, None] * own

rows = {}
for day in days[::25]:
    relevance = np.exp(-(((days - day) / 60) ** 2) / 2)
    model = cl.SymmetricNormal.from_arrays(Y, weights=relevance, weight_type="sampling")
    rows[day] = model.fit().to_frame().loc["rho"]
path = pd.DataFrame(rows).T
print(path[["estimate", "std_error", "lower", "upper"]].assign(truth=truth[::25])[::10].round(3))

figure, ax = pyplot.subplots(layout="constrained")
ax.fill_between(path.index, path["lower"], path["upper"], alpha=0.25, label="95% intervals")
ax.plot(path["estimate"], label="relevance-weighted estimate")
ax.plot(days, truth, "k--", label="truth")
ax.set(xlabel="day", ylabel="rho")
ax.legend()
figure.savefig("relevance_weights.png", dpi=110)
print("Saved relevance_weights.png")
