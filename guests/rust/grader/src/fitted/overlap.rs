//! Written by `scripts/grader/fit.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 7] = [
    -4.920, // bias
    5.119, // similarity
    1.296, // lead
    0.617, // pairs
    -7.860, // rival
    7.287, // mean similarity
    -1.128, // choices
];
pub const REFERRED_FROM: f64 = 0.19;
pub const MATCHED_FROM: f64 = 0.55;
