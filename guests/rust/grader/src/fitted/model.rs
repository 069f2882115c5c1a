//! Written by `scripts/grader/fit.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 11] = [
    -4.441, // bias
    10.065, // early
    3.470, // opening
    3.961, // distinctive
    0.372, // word for word
    0.464, // pairs
    -3.930, // digression
    -2.255, // asks
    -7.044, // rival
    -7.471, // outlier
    -0.855, // choices
];
