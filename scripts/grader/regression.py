"""Logistic regression, and its weights as Rust."""

import numpy as np
from inputs import GUESTS
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Strings = NDArray[np.str_]

# A ridge that holds a weight at zero.
HELD = 1e9
FITTED = GUESTS / "grader" / "src" / "fitted"


def logistic(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def regress(inputs: Floats, truth: Flags, shares: Floats, ridge: Floats, signs: Floats) -> Floats:
    """Each row counts by its share. A weight that goes against its sign is held at zero."""
    weights = np.zeros(len(ridge))
    for _ in range(16):
        chance = logistic(inputs @ weights)
        slope = inputs.T @ (shares * (chance - truth)) + ridge * weights
        curve = (inputs.T * shares * chance * (1 - chance)) @ inputs + np.diag(ridge)
        weights = weights - 0.9 * np.linalg.solve(curve, slope)
    contrary = np.round(weights, 3) * signs < 0
    if contrary.any():
        return regress(inputs, truth, shares, np.where(contrary, HELD, ridge), signs)
    return np.asarray(np.round(weights, 3) + 0.0)


def source(script: str, names: list[str], weights: Floats, constants: dict[str, float]) -> str:
    pairs = zip(names, weights, strict=True)
    return (
        f"//! Written by `scripts/grader/{script}`. Do not edit.\n\n"
        f"#[rustfmt::skip]\npub const WEIGHTS: [f64; {len(names)}] = [\n"
        + "".join(f"    {weight:.3f}, // {name}\n" for name, weight in pairs)
        + "];\n"
        + "".join(f"pub const {name}: f64 = {value};\n" for name, value in constants.items())
    )
