"""The risk-set loop, with every risk set listed afresh."""

import itertools
import math


def risk_sets(start, stop, event, strata):
    """Yield each event time, its events and the rows at risk."""
    rows = range(len(stop))
    for stratum, time in sorted({(strata[i], stop[i]) for i in rows if event[i]}):
        at_risk = [i for i in rows if strata[i] == stratum and start[i] < time <= stop[i]]
        yield time, [i for i in at_risk if event[i] and stop[i] == time], at_risk


def moments(weights, vectors):
    total, columns = math.fsum(weights), range(len(vectors[0]))
    mean = [math.fsum(w * v[j] for w, v in zip(weights, vectors)) / total for j in columns]
    centred = [[v[j] - mean[j] for j in columns] for v in vectors]
    spread = [
        [math.fsum(w * v[j] * v[k] for w, v in zip(weights, centred)) / total for k in columns]
        for j in columns
    ]
    return total, mean, spread


def partial_likelihood(start, stop, event, strata, X, weights, offset, beta, ties):
    """Return the value, gradient and Hessian, and each row's martingale and score residuals."""
    columns = range(len(beta))
    eta = [o + sum(b * x for b, x in zip(beta, row)) for row, o in zip(X, offset)]
    value, gradient, hessian = (
        0.0,
        [0.0 for _ in columns],
        [[0.0 for _ in columns] for _ in columns],
    )
    martingale, scores = [float(e) for e in event], [[0.0 for _ in columns] for _ in X]

    def subtract(weight, total, mean, spread):
        nonlocal value
        value -= weight * math.log(total)
        for j in columns:
            gradient[j] -= weight * mean[j]
            for k in columns:
                hessian[j][k] -= weight * spread[j][k]

    for _, events, at_risk in risk_sets(start, stop, event, strata):
        d = len(events)
        for i in events:
            value += weights[i] * eta[i]
            for j in columns:
                gradient[j] += weights[i] * X[i][j]
        if ties == "exact":
            subsets = list(itertools.combinations(at_risk, d))
            sums = [[sum(X[i][j] for i in subset) for j in columns] for subset in subsets]
            subtract(
                weights[events[0]],
                *moments([math.exp(sum(eta[i] for i in s)) for s in subsets], sums),
            )
            continue
        each = sum(weights[i] for i in events) / d
        for step in range(d):
            left = 1 - step / d if ties == "efron" else 1
            risks = [math.exp(eta[i]) * (left if i in events else 1) for i in at_risk]
            total, mean, spread = moments(
                [weights[i] * r for i, r in zip(at_risk, risks)], [X[i] for i in at_risk]
            )
            subtract(each, total, mean, spread)
            for i, risk in zip(at_risk, risks):
                martingale[i] -= risk * each / total
                for j in columns:
                    scores[i][j] += ((i in events) / d - risk * each / total) * (X[i][j] - mean[j])
    return value, gradient, hessian, martingale, scores


def concordance(start, stop, event, strata, eta, weights):
    concordant = pairs = 0.0
    for _, events, at_risk in risk_sets(start, stop, event, strata):
        for i, j in itertools.product(events, set(at_risk) - set(events)):
            concordant += weights[i] * weights[j] * ((eta[i] > eta[j]) + (eta[i] == eta[j]) / 2)
            pairs += weights[i] * weights[j]
    return concordant / pairs
