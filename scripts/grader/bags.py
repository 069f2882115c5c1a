"""Logistic regression on bags of tokens, where words with like vectors get like weights."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from regression import Flags, Floats, logistic

Indices = NDArray[np.int64]
STEPS = 90
RATE = 0.35
# A bag that counts for less is not worth the time.
LEAST_SHARE = 0.01
# How firmly a token's own weight is held at zero, and the weight of a dimension of the vectors.
OWN_RIDGE = 0.025
SHARED_RIDGE = 0.06


@dataclass
class Bags:
    """One entry for each token of each bag."""

    bag: Indices
    token: Indices
    # 1 if the token takes its weight for after a negation.
    column: Indices
    # The token that keeps no weight.
    blank: int

    def only(self, kept: Flags) -> "Bags":
        rows = kept[self.bag]
        bag = (np.cumsum(kept) - 1)[self.bag[rows]]
        return Bags(bag, self.token[rows], self.column[rows], self.blank)

    def scale(self) -> Floats:
        return np.asarray(np.bincount(self.bag) ** -0.5)


@dataclass
class Model:
    bias: float
    own: Floats
    shared: Floats

    def weights(self, vectors: Floats) -> Floats:
        """For each token: plain, and after a negation."""
        return np.asarray(self.own + vectors @ self.shared)

    def chances(self, bags: Bags, vectors: Floats) -> Floats:
        sums = np.bincount(bags.bag, self.weights(vectors)[bags.token, bags.column])
        return logistic(self.bias + sums * bags.scale())


def fit(bags: Bags, vectors: Floats, truth: Flags, shares: Floats) -> Model:
    """By Adam. Each bag counts by its share."""
    kept = shares > LEAST_SHARE
    bags, truth, shares = bags.only(kept), truth[kept], shares[kept]
    used, token = np.unique(bags.token, return_inverse=True)
    few, near = replace(bags, token=token), vectors[used]
    parts = [np.zeros(1), np.zeros((len(used), 2)), np.zeros((near.shape[1], 2))]
    means, squares = [0 * part for part in parts], [0 * part for part in parts]
    scale = bags.scale()
    for step in range(1, STEPS + 1):
        error = shares * (Model(parts[0][0], parts[1], parts[2]).chances(few, near) - truth)
        each = np.bincount(2 * token + bags.column, (error * scale)[bags.bag], 2 * len(used))
        pull = each.reshape(-1, 2) * (used != bags.blank)[:, None]
        slopes = error.sum(), pull + OWN_RIDGE * parts[1], near.T @ pull + SHARED_RIDGE * parts[2]
        for part, mean, square, slope in zip(parts, means, squares, slopes, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            spread = np.sqrt(square / (1 - 0.99**step)) + 1e-6
            part -= RATE * min(1, 3 * (1 - step / STEPS)) * mean / (1 - 0.9**step) / spread
    own = np.zeros((len(vectors), 2))
    own[used] = parts[1]
    return Model(float(parts[0][0]), own, parts[2])
