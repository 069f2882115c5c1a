//! Written by `scripts/grader/fit_stance.py`. Do not edit.

#[rustfmt::skip]
pub const WEIGHTS: [f64; 76] = [
    -4.197, // bias
    6.241, // denied by rule
    4.123, // doubted by rule
    -1.131, // argued
    1.775, // argued with no remedy
    1.444, // titled with no
    2.749, // opens with talk
    0.744, // closes with talk
    0.942, // approval, anywhere
    1.214, // approval, opening
    2.845, // approval, closing
    0.295, // approval, in an argument
    0.195, // protection, anywhere
    1.070, // protection, opening
    1.011, // protection, closing
    0.000, // protection, in an argument
    3.133, // dismissal, anywhere
    0.559, // dismissal, opening
    2.711, // dismissal, closing
    0.053, // dismissal, in an argument
    1.633, // suspicion, anywhere
    0.000, // suspicion, opening
    0.000, // suspicion, closing
    0.327, // suspicion, in an argument
    0.778, // inquiry, anywhere
    0.325, // inquiry, opening
    0.000, // inquiry, closing
    0.457, // inquiry, in an argument
    0.802, // turn, anywhere
    0.081, // turn, opening
    0.000, // turn, closing
    0.000, // turn, in an argument
    0.604, // hearsay, anywhere
    1.229, // hearsay, opening
    0.000, // hearsay, closing
    0.000, // hearsay, in an argument
    2.235, // speaker, anywhere
    0.000, // speaker, opening
    2.213, // speaker, closing
    0.582, // speaker, in an argument
    0.000, // remedy, anywhere
    0.000, // remedy, opening
    0.000, // remedy, closing
    0.000, // remedy, in an argument
    0.000, // complaint, anywhere
    -0.293, // complaint, opening
    0.000, // complaint, closing
    -0.477, // complaint, in an argument
    -1.023, // request, anywhere
    -0.356, // request, opening
    -1.360, // request, closing
    -1.863, // request, in an argument
    0.172, // negation, anywhere
    0.387, // negation, opening
    0.369, // negation, closing
    0.913, // negation, in an argument
    1.420, // supposition, anywhere
    0.158, // supposition, opening
    0.000, // supposition, closing
    0.000, // supposition, in an argument
    0.776, // success, anywhere
    2.552, // success, opening
    0.834, // success, closing
    1.669, // success, in an argument
    0.832, // harm negated, anywhere
    0.554, // harm negated, opening
    0.705, // harm negated, closing
    0.508, // harm negated, in an argument
    0.000, // blame, anywhere
    0.000, // blame, opening
    0.000, // blame, closing
    -1.053, // blame, in an argument
    -2.405, // affirmation, anywhere
    -2.054, // affirmation, opening
    -1.255, // affirmation, closing
    -0.753, // affirmation, in an argument
];
