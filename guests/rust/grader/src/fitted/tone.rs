//! Written by `scripts/grader/fit_tone.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 72] = [
    -7.519, // bias
    2.705, // argued
    1.770, // argued with no remedy
    1.228, // titled with no
    0.815, // approval, anywhere
    2.544, // approval, opening
    1.160, // approval, closing
    0.896, // approval, in an argument
    0.000, // protection, anywhere
    1.327, // protection, opening
    0.000, // protection, closing
    0.000, // protection, in an argument
    0.825, // dismissal, anywhere
    0.135, // dismissal, opening
    1.310, // dismissal, closing
    0.833, // dismissal, in an argument
    1.290, // suspicion, anywhere
    0.000, // suspicion, opening
    0.000, // suspicion, closing
    1.303, // suspicion, in an argument
    0.906, // inquiry, anywhere
    0.000, // inquiry, opening
    0.000, // inquiry, closing
    0.907, // inquiry, in an argument
    0.000, // turn, anywhere
    0.000, // turn, opening
    0.000, // turn, closing
    0.000, // turn, in an argument
    0.000, // hearsay, anywhere
    0.000, // hearsay, opening
    0.000, // hearsay, closing
    0.000, // hearsay, in an argument
    1.415, // speaker, anywhere
    0.000, // speaker, opening
    0.000, // speaker, closing
    1.415, // speaker, in an argument
    -0.438, // remedy, anywhere
    0.000, // remedy, opening
    -0.414, // remedy, closing
    -0.290, // remedy, in an argument
    -0.838, // complaint, anywhere
    0.000, // complaint, opening
    0.000, // complaint, closing
    -0.518, // complaint, in an argument
    -1.359, // request, anywhere
    -0.825, // request, opening
    -0.459, // request, closing
    -1.351, // request, in an argument
    0.000, // negation, anywhere
    1.402, // negation, opening
    0.000, // negation, closing
    0.321, // negation, in an argument
    0.117, // supposition, anywhere
    0.000, // supposition, opening
    0.000, // supposition, closing
    0.181, // supposition, in an argument
    0.239, // success, anywhere
    3.445, // success, opening
    1.987, // success, closing
    0.480, // success, in an argument
    0.561, // harm negated, anywhere
    1.120, // harm negated, opening
    0.072, // harm negated, closing
    0.568, // harm negated, in an argument
    -0.781, // blame, anywhere
    -0.086, // blame, opening
    -0.235, // blame, closing
    -0.770, // blame, in an argument
    -1.125, // affirmation, anywhere
    0.000, // affirmation, opening
    -1.078, // affirmation, closing
    -1.124, // affirmation, in an argument
];
pub const DOUBTED_FROM: f64 = 0.4;
pub const DENIED_FROM: f64 = 3.0;
