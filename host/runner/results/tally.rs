//! Reads the totals that a test runner prints when it does not name its tests.

use std::sync::LazyLock;

use regex::Regex;

use crate::runner::trial::Tally;

/// The summary line of libtest, Jest, Catch2 or unittest.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?mR)^(test result: |Tests: |test cases: ).*|^All tests passed \(.*|^Ran \d+ tests? in .*\s+(OK|FAILED).*").unwrap()
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<passed>\d+) (passed|test case)|(?<failed>\d+) failed|Ran (?<ran>\d+)|(skipped|expected failures)=(?<skipped>\d+)|(failures|errors|unexpected successes)=(?<bad>\d+)").unwrap()
});

/// Adds up every summary in the output. Returns `None` if there is none.
pub fn read(output: &str) -> Option<Tally> {
    let mut tally = None;
    for summary in SUMMARY.find_iter(output) {
        let sum = |name| {
            NUMBER
                .captures_iter(summary.as_str())
                .filter_map(|found| found.name(name)?.as_str().parse::<u32>().ok())
                .map(|number| number as usize)
                .sum::<usize>()
        };
        let tally: &mut Tally = tally.get_or_insert_default();
        tally.passed += (sum("passed") + sum("ran")).saturating_sub(sum("bad") + sum("skipped"));
        tally.failed += sum("failed") + sum("bad");
    }
    tally
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_runners_totals_are_read() {
        for (output, expected) in [
            (
                "test result: ok. 1 passed; 0 failed; 0 ignored\ntest result: FAILED. 2 passed; 12 failed; 1 ignored",
                Some((3, 12)),
            ),
            ("Tests:       12 failed, 2 passed, 14 total", Some((2, 12))),
            (
                "test cases: 14 | 2 passed | 12 failed\nassertions: 20 | 3 passed | 17 failed",
                Some((2, 12)),
            ),
            (
                "All tests passed (20 assertions in 14 test cases)",
                Some((14, 0)),
            ),
            (
                "Ran 15 tests in 0.1s\n\nFAILED (failures=10, errors=2, skipped=1)",
                Some((2, 12)),
            ),
            (
                "Ran 3 tests in 0.1s\n\nOK (expected failures=1)",
                Some((2, 0)),
            ),
            ("it printed 3 passed", None),
        ] {
            assert_eq!(
                super::read(output).map(|tally| (tally.passed, tally.failed)),
                expected,
                "{output}"
            );
        }
    }
}
