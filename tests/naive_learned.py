"""The learned k-NN's loss and prediction, slowly and plainly. Imports nothing from Kinfold.

`parts` is a list of dicts, as in the saved state: `kind`, `column`, `marks` and `fill`.
"""

import numpy as np


def pieces_of(part, cell):
    marks = part["marks"]
    if part["kind"] == "gaps":
        return [float(np.isnan(cell))]
    if part["kind"] == "category":
        return [float(cell == code) for code in marks] + [float(cell not in marks)]
    cell = part["fill"] if np.isnan(cell) else cell
    ramps = []
    for i in range(len(marks) - 1):
        lowest = -0.5 if i == 0 else 0.0
        highest = 1.5 if i == len(marks) - 2 else 1.0
        ramps.append(min(max((cell - marks[i]) / (marks[i + 1] - marks[i]), lowest), highest))
    return ramps


def all_pieces(parts, table):
    return np.array(
        [[p for part in parts for p in pieces_of(part, row[part["column"]])] for row in table]
    )


def distances(pieces, other_pieces, weights):
    """The ramps of a column rise together, so no two of their differences can cancel."""
    return np.abs(pieces[:, None] - other_pieces[None]) @ weights


def loss(pieces, weights, y, classify, row_weights, allowed, n_queries):
    """`allowed[i, j]` says whether row j may be used to predict row i."""
    apart, total = distances(pieces[:n_queries], pieces, weights), 0.0
    for i in range(n_queries):
        say = np.exp(-apart[i]) * row_weights * allowed[i]
        if not say.any():
            continue
        say /= say.sum()
        if classify:
            total -= row_weights[i] * np.log(say[y == y[i]].sum() + 0.02)
        else:
            total += row_weights[i] * (say @ y - y[i]) ** 2
    return total / n_queries


def predict(values, arrays, queries):
    """From the saved state. Returns numbers, or a probability for each class."""
    blend, weights, row_weights = values["blend"], arrays["weights"], arrays["row_weights"]
    known, asked = (all_pieces(values["parts"], table) for table in (arrays["table"], queries))
    n_classes = values["n_classes"]
    targets = np.eye(n_classes)[arrays["y"]] if n_classes else arrays["y"][:, None]
    left = targets - known @ arrays["slopes"].T
    predictions = []
    for query, apart in zip(asked, distances(asked, known, weights), strict=True):
        near = np.argsort(apart.round(10), kind="stable")[: values["k"]]
        fading = np.exp(-apart[near] / blend["width"]) * row_weights[near]
        nearest = near[:32]
        system = np.ones((len(nearest) + 1, len(nearest) + 1))
        system[-1, -1] = 0
        among = distances(known[nearest], known[nearest], weights)
        system[:-1, :-1] = np.exp(-among / blend["reach"])
        system[:-1, :-1] += np.diag(blend["noise"] / row_weights[nearest])
        kriged = np.linalg.solve(system, [*np.exp(-apart[nearest] / blend["reach"]), 1])[:-1]
        rest = 1 - blend["fading_share"] - blend["kriging_share"]
        predictions.append(
            arrays["slopes"] @ query
            + blend["fading_share"] * fading @ left[near] / fading.sum()
            + blend["kriging_share"] * kriged @ left[nearest]
            + rest * row_weights @ left / row_weights.sum()
        )
    sums = np.array(predictions)
    if not n_classes:
        return sums[:, 0]
    margin = 0.01 * row_weights @ targets / row_weights.sum()
    positive = (sums + np.sqrt(sums**2 + 4 * margin**2)) / 2
    return positive / positive.sum(axis=1, keepdims=True)
