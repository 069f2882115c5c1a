mod clamp;

#[test]
fn a_value_in_range_is_kept() {
    assert_eq!(clamp::clamp(5, 0, 10), 5);
}

#[test]
fn a_high_value_is_limited() {
    assert_eq!(clamp::clamp(11, 0, 10), 10);
}
