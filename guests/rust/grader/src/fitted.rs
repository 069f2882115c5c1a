//! Written by `scripts/grader/fit.py`. Do not edit.

use crate::features::Features;

#[rustfmt::skip]
pub const WEIGHTS: Features = [
    -5.458, // bias
    5.618, // similarity
    1.676, // lead
    0.562, // pairs
    -8.079, // rival
    7.763, // mean similarity
    -1.278, // choices
];
pub const REFERRED_FROM: f64 = 0.17;
pub const MATCHED_FROM: f64 = 0.55;
