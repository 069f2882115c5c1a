//! Written by `scripts/grader/fit_raw.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 9] = [
    -4.783, // bias
    4.323, // recall
    1.125, // word for word
    2.329, // in other words
    1.643, // title on the subject
    -1.734, // dwells on something else
    -2.061, // asks
    1.279, // blames
    1.374, // detail on the subject
];
