"""A slow, obvious Gaussian process in float64. It refits for every prediction."""

import numpy as np


def places(parts, weights, table):
    """For each row, its value on every axis and then on every level of every category."""
    weights, axes, levels = iter(weights), [], []
    for kind, column, marks, fill, start in parts:
        cells, own = table[:, column], [next(weights) for _ in start]
        if kind == "gaps":
            axes.append(own[0] * np.isnan(cells))
        elif kind == "category":
            levels += [w * (cells == code) for w, code in zip(own, marks, strict=False)]
            levels.append(own[-1] * ~np.isin(cells, marks))
        else:
            cells, total = np.where(np.isnan(cells), fill, cells), 0
            for i, weight in enumerate(own):
                along = (cells - marks[i]) / (marks[i + 1] - marks[i])
                total += weight * along.clip(-0.5 * (i == 0), 1 + 0.5 * (i == len(own) - 1))
            axes.append(total)
    return np.column_stack(axes + levels)


def between(similarity, a, b):
    parts, mixing = similarity.pieces.parts, similarity.mixing
    rough, smooth = (
        places(parts, weights, a)[:, None] - places(parts, weights, b)
        for weights in similarity.weights
    )
    smooth[..., : len(mixing)] = smooth[..., : len(mixing)] @ mixing
    d, r = np.abs(rough).sum(axis=2), np.sqrt((smooth**2).sum(axis=2))
    sizes = similarity.sizes
    return (
        sizes.rough * np.exp(-d)
        + sizes.smooth * (1 + r) * np.exp(-r)
        + sizes.close * np.exp(-16 * d)
    )


def covariance(similarity, table, weights, groups):
    rough, smooth, close, group_noise, noise = similarity.sizes
    own = noise / weights + 1e-4 * (rough + smooth + close + group_noise)
    shared = group_noise * (groups[:, None] == groups)
    return between(similarity, table, table) + shared + np.diag(own)


def row_weights(similarity, table, weights, groups, queries):
    """As (queries, rows)."""
    matrix = covariance(similarity, table, weights, groups)
    return np.linalg.solve(matrix, between(similarity, table, queries)).T


def probabilities(link, sums):
    powers = np.exp(link.sharpness * sums + link.biases)
    return powers / powers.sum(axis=1, keepdims=True)


def loss(similarity, link, table, y, n_classes, weights, groups):
    centred = (np.eye(n_classes)[y] if n_classes else y[:, None]) - link.means
    matrix = covariance(similarity, table, weights, groups)
    if not n_classes and len(set(groups)) == len(y):
        factor = (centred * np.linalg.solve(matrix, centred)).mean() + 1e-6
        return np.linalg.slogdet(factor * matrix)[1] / len(y) / 2
    sums = np.empty_like(centred)
    for group in set(groups):
        out, known = groups == group, groups != group
        solved = np.linalg.solve(matrix[known][:, known], centred[known])
        sums[out] = matrix[out][:, known] @ solved
    if n_classes:
        return -np.average(np.log(probabilities(link, sums)[range(len(y)), y]), weights=weights)
    return np.log(np.average((centred - sums)[:, 0] ** 2, weights=weights) + 1e-6) / 2
