//! Written by `scripts/grader/fit_remark.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 2] = [
    -0.332, // bias of talk
    -1.490, // bias against
];
pub const DOUBTED_FROM: f64 = 0.2;
pub const RAW_DOUBTED_FROM: f64 = 0.45;
pub const DENIED_FROM: f64 = 0.92;
