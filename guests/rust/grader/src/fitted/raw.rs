//! Written by `scripts/grader/fit_raw.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 9] = [
    -4.775, // bias
    4.341, // recall
    1.137, // word for word
    2.321, // in other words
    1.657, // title on the subject
    -1.734, // dwells on something else
    -2.063, // asks
    1.272, // blames
    1.348, // detail on the subject
];
