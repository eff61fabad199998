"""A penalised fit in plain numpy, for numeric columns that need no bending."""

import math
import re

import numpy as np


def term_values(factors, training, rows):
    """The product of the factors, each a column's position and a function's name."""
    values = np.ones(rows.shape[1])
    for column, function in factors:
        known = training[column]
        standard = (np.r_[known.min(), known.max(), rows[column]] - known.mean()) / known.std()
        if function == "Raw":
            values *= standard[2:]
        else:
            squashed = standard / np.sqrt(standard**2 + 9)
            place = np.clip((squashed[2:] - squashed[0]) / (squashed[1] - squashed[0]), 0, 1)
            angle = np.pi / 2 * (1 - 2 * place)
            first = sum(
                (-1) ** k * angle ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(5)
            )
            first = first.astype(np.float32).astype(float)  # as the axes store it
            frequency = int(re.fullmatch(r"Cosine\((\d+)\)", function)[1])
            values *= np.polynomial.Chebyshev.basis(frequency)(first)
    return values


def fit(target, z, others, weights, terms, penalties):
    design, new = (
        np.column_stack([term_values(term, z, rows) for term in terms]) for rows in (z, others)
    )
    weighted = design.T * weights
    inverse = np.linalg.inv(weighted @ design + np.diag(penalties))
    coefficients = inverse @ weighted @ target
    residuals = target - design @ coefficients
    leverages = np.einsum("ij,jk,ki->i", design, inverse, weighted)
    # The penalised terms are noise with a covariance, once the others are projected out.
    root, free = np.sqrt(weights), np.asarray(penalties) == 0
    basis = np.linalg.qr(root[:, None] * design[:, free], mode="complete")[0][:, free.sum() :]
    random = basis.T @ (root[:, None] * design[:, ~free]) / np.sqrt(np.asarray(penalties)[~free])
    covariance, left = np.eye(len(random)) + random @ random.T, basis.T @ (root * target)
    variance = left @ np.linalg.solve(covariance, left) / len(target)
    spread = len(target) * np.log(2 * np.pi * np.e * variance) + np.linalg.slogdet(covariance)[1]
    return {
        "residuals": residuals,
        "leverages": leverages,
        "predictions": new @ coefficients,
        "degrees_of_freedom": leverages.sum(),
        "log_likelihood": -spread / 2,
    }
