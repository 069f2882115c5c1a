mod range;

#[test]
fn a_long_suffix_is_the_whole_file() {
    assert_eq!(range::select("-500", 100), Some(0..100));
}

#[test]
fn a_suffix_is_the_end_of_the_file() {
    assert_eq!(range::select("-10", 100), Some(90..100));
}
