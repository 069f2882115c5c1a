//! Written by `scripts/grader/fit.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 7] = [
    -4.757, // bias
    4.846, // similarity
    0.884, // lead
    0.852, // pairs
    -7.596, // rival
    7.567, // mean similarity
    -1.133, // choices
];
pub const REFERRED_FROM: f64 = 0.21;
pub const MATCHED_FROM: f64 = 0.55;
