//! Written by `scripts/grader/fit_raw.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 9] = [
    -3.168, // bias
    4.575, // recall
    1.123, // word for word
    2.550, // in other words
    0.973, // title on the subject
    -0.198, // title off the subject
    -1.687, // dwells on something else
    -3.204, // asks
    0.997, // blames
];
