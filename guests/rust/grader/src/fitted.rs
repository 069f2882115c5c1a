//! Written by `scripts/grader/fit.py`. Do not edit.

use crate::features::Features;

#[rustfmt::skip]
pub const WEIGHTS: Features = [
    -5.074, // bias
    5.041, // similarity
    1.438, // lead
    0.624, // pairs
    -7.864, // rival
    7.539, // mean similarity
    -1.186, // choices
];
pub const REFERRED_FROM: f64 = 0.18;
pub const MATCHED_FROM: f64 = 0.55;
