//! Written by `scripts/grader/fit_remark.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 2] = [
    -0.659, // bias of talk
    -1.784, // bias against
];
pub const DOUBTED_FROM: f64 = 0.2;
pub const ARGUED_DOUBTED_FROM: f64 = 0.45;
pub const DENIED_FROM: f64 = 0.9;
