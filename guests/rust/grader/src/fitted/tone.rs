//! Written by `scripts/grader/fit_tone.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 72] = [
    -7.192, // bias
    1.987, // argued
    1.815, // argued with no remedy
    1.098, // titled with no
    0.958, // approval, anywhere
    2.132, // approval, opening
    1.475, // approval, closing
    1.087, // approval, in an argument
    0.000, // protection, anywhere
    1.384, // protection, opening
    0.000, // protection, closing
    0.000, // protection, in an argument
    0.959, // dismissal, anywhere
    0.107, // dismissal, opening
    1.327, // dismissal, closing
    0.966, // dismissal, in an argument
    1.274, // suspicion, anywhere
    0.000, // suspicion, opening
    0.000, // suspicion, closing
    1.281, // suspicion, in an argument
    0.895, // inquiry, anywhere
    0.000, // inquiry, opening
    0.000, // inquiry, closing
    0.895, // inquiry, in an argument
    0.000, // turn, anywhere
    0.000, // turn, opening
    0.000, // turn, closing
    0.000, // turn, in an argument
    0.233, // hearsay, anywhere
    0.000, // hearsay, opening
    0.000, // hearsay, closing
    0.255, // hearsay, in an argument
    1.301, // speaker, anywhere
    0.000, // speaker, opening
    0.000, // speaker, closing
    1.301, // speaker, in an argument
    -0.254, // remedy, anywhere
    0.000, // remedy, opening
    -0.568, // remedy, closing
    -0.120, // remedy, in an argument
    -0.656, // complaint, anywhere
    0.000, // complaint, opening
    0.000, // complaint, closing
    -0.358, // complaint, in an argument
    -1.386, // request, anywhere
    -0.820, // request, opening
    -0.515, // request, closing
    -1.382, // request, in an argument
    0.130, // negation, anywhere
    1.083, // negation, opening
    0.000, // negation, closing
    0.718, // negation, in an argument
    0.256, // supposition, anywhere
    0.000, // supposition, opening
    0.000, // supposition, closing
    0.305, // supposition, in an argument
    0.344, // success, anywhere
    3.244, // success, opening
    1.675, // success, closing
    0.618, // success, in an argument
    0.619, // harm negated, anywhere
    0.953, // harm negated, opening
    0.000, // harm negated, closing
    0.621, // harm negated, in an argument
    -0.735, // blame, anywhere
    -0.167, // blame, opening
    -0.310, // blame, closing
    -0.732, // blame, in an argument
    -1.037, // affirmation, anywhere
    0.000, // affirmation, opening
    -0.964, // affirmation, closing
    -1.036, // affirmation, in an argument
];
pub const DOUBTED_FROM: f64 = 0.4;
pub const DENIED_FROM: f64 = 3.0;
