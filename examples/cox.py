"""Cox's model on a simulated trial in which the treatment wears off."""

import numpy as np
import pandas as pd
from matplotlib import pyplot

import complik as cl

rng = np.random.default_rng(0)
trial = pd.DataFrame({"age": rng.normal(60, 10, 800), "treated": rng.integers(2, size=800)})
trial["site"] = rng.choice(["north", "south", "west"], 800)
# The treatment halves the hazard for one year, and then does nothing.
exposure = rng.exponential(2 / np.exp(0.03 * (trial["age"] - 60) + 0.4 * (trial["site"] == "west")))
life = np.where(trial["treated"], np.minimum(2 * exposure, exposure + 0.5), exposure)
follow_up = rng.uniform(1, 6, 800)
trial["years"], trial["died"] = np.minimum(life, follow_up), life <= follow_up

fit = cl.Cox("Surv(years, died) ~ treated + I(age / 10) + site", trial).fit()
print(fit.summary())
print(fit.test_proportional_hazards().round(4))

figure, axes = pyplot.subplots(2, 2, figsize=(11, 8), layout="constrained")
arms = pd.DataFrame({"treated": [0, 1], "age": 60, "site": "north"}, index=["control", "treated"])
fit.plot("forest", axes[0, 0])
fit.plot("survival", axes[0, 1], new_data=arms)
fit.plot("schoenfeld", axes[1, 0], name="treated")
fit.plot("score-process", axes[1, 1])
figure.savefig("survival.png", dpi=110)
print("Saved survival.png")
