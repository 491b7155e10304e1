"""The site loop and the Gibbs sampler, one site at a time.

`neighbors[s]` lists (t, direction, weight). Missing values are NaN.
"""

import itertools
import math


def grid_neighbors(shape, order=1, torus=False, directional=False, inside=None):
    cells = [c for c in itertools.product(*map(range, shape)) if inside is None or inside[c]]
    number = {cell: s for s, cell in enumerate(cells)}
    steps = [s for s in itertools.product((1, 0, -1), repeat=len(shape)) if s > (0,) * len(shape)]
    steps = sorted(steps, key=lambda step: sum(map(abs, step)))
    neighbors = [[] for _ in cells]
    for k, step in enumerate(s for s in steps if order == 2 or sum(map(abs, s)) == 1):
        for cell, s in number.items():
            to = tuple((c + d) % n if torus else c + d for c, d, n in zip(cell, step, shape))
            if to in number:
                neighbors[s].append((number[to], k if directional else 0, 1.0))
                neighbors[number[to]].append((s, k if directional else 0, 1.0))
    return neighbors


def matrix_neighbors(matrix):
    return [[(t, 0, float(w)) for t, w in enumerate(row) if w] for row in matrix]


def expit(x):
    return 1 / (1 + math.exp(-x))


def centre(form, mu):
    """What is subtracted from a neighbour, with its two derivatives in the neighbour's mu."""
    if form == "normal":
        return mu, 1.0, 0.0
    if form == "centered":
        p = expit(mu)
        return p, p * (1 - p), p * (1 - p) * (1 - 2 * p)
    return {"traditional": 0.0, "symmetric": 0.5}[form], 0.0, 0.0


def predictors(form, y, X, neighbors, theta, offset=None):
    p = len(X[0])
    mu = [sum(b * x for b, x in zip(theta, row)) for row in X]
    if offset is not None:
        mu = [m + o for m, o in zip(mu, offset)]
    centres = [centre(form, m) for m in mu]
    eta = [
        mu[s] + sum(theta[p + k] * w * (y[t] - centres[t][0]) for t, k, w in neighbors[s])
        for s in range(len(y))
    ]
    return eta, centres


def pseudo_likelihood(form, y, X, neighbors, theta, offset=None):
    """Return the value, gradient and Hessian, and each site's score (None if it is dropped)."""
    size, p = len(theta), len(X[0])
    eta, centres = predictors(form, y, X, neighbors, theta, offset)
    value, gradient, scores = 0.0, [0.0] * size, []
    hessian = [[0.0] * size for _ in range(size)]
    for s in range(len(y)):
        if math.isnan(y[s] + eta[s]):
            scores.append(None)
            continue
        if form == "normal":
            error, variance = y[s] - eta[s], theta[-1]
            value -= (math.log(2 * math.pi * variance) + error**2 / variance) / 2
            slope, curvature = error / variance, -1 / variance
        else:
            chance = expit(eta[s])
            value += math.log(chance if y[s] else expit(-eta[s]))
            slope, curvature = y[s] - chance, -chance * (1 - chance)
        d = [*X[s], *[0.0] * (size - p)]
        for t, k, w in neighbors[s]:
            level, rise, bend = centres[t]
            d[p + k] += w * (y[t] - level)
            for i in range(p if rise else 0):
                d[i] -= theta[p + k] * w * rise * X[t][i]
                hessian[i][p + k] -= slope * w * rise * X[t][i]
                hessian[p + k][i] -= slope * w * rise * X[t][i]
                for j in range(p):
                    hessian[i][j] -= slope * theta[p + k] * w * bend * X[t][i] * X[t][j]
        score = [slope * x for x in d]
        if form == "normal":
            score[-1] = (error**2 / variance - 1) / (2 * variance)
            hessian[-1][-1] += (0.5 - error**2 / variance) / variance**2
            for i in range(size - 1):
                hessian[i][-1] -= slope * d[i] / variance
                hessian[-1][i] -= slope * d[i] / variance
        for i in range(size):
            gradient[i] += score[i]
            for j in range(size):
                hessian[i][j] += curvature * d[i] * d[j]
        scores.append(score)
    return value, gradient, hessian, scores


def local_variability(scores, neighbors):
    size = len(next(score for score in scores if score))
    total = [[0.0] * size for _ in range(size)]
    for s, score in enumerate(scores):
        for t in [s, *(t for t, _, _ in neighbors[s])]:
            if score and scores[t]:
                for i, j in itertools.product(range(size), repeat=2):
                    total[i][j] += score[i] * scores[t][j]
    return total


def gibbs_sweeps(form, y, X, neighbors, theta, sweeps, random):
    """Update the binary list y in place. `random` is a `random.Random`."""
    p = len(X[0])
    field, _ = predictors(form, [0] * len(y), X, neighbors, theta)
    for _ in range(sweeps):
        for s in range(len(y)):
            eta = field[s] + sum(theta[p + k] * w * y[t] for t, k, w in neighbors[s])
            y[s] = int(random.random() < expit(eta))
    return y
