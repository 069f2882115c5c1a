//! Written by `scripts/grader/fit.py`. Do not edit.

use crate::features::Features;

#[rustfmt::skip]
pub const WEIGHTS: Features = [
    -4.504, // bias
    3.599, // cosine
    1.406, // recall
    2.394, // lead
    -0.342, // shared
    2.428, // pairs
    -6.739, // rival
    6.669, // support
    -0.994, // choices
];
pub const REFERRED_FROM: f64 = 0.24;
pub const MATCHED_FROM: f64 = 0.76;
