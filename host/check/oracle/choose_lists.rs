//! Works out `fail_to_pass` and `pass_to_pass` from repeated runs of the candidate and the fix.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::test_lists::{TestResult, TestResults, TestsOfFix, declaration_for, keep_listed};
use super::varying_ids::holds_address;
use crate::corpus::oracle_spec::{FailsBy, OracleSpec};
use crate::corpus::patch::Patch;
use crate::isolate::wasm::CheckStatus;
use crate::runner::trial::{Cause, OracleError, Trial};

/// The tests that a case should list, each list sorted.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct TestLists {
    /// It is empty if no test shows the defect.
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// The candidate's error, if it gives one that the fix cures.
    pub fails_by: Option<FailsBy>,
    pub left_out: BTreeMap<String, LeftOut>,
}

/// Why a test is in neither list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeftOut {
    /// Its id is not the same in every run, or on both states.
    NameVaries,
    /// It passes in some runs of one state, and not in others.
    ResultVaries,
    FailsOnBoth,
    /// It passes on the candidate, and the fix makes it fail.
    FailsOnFix,
    /// It is skipped, or marked as expected to fail.
    Skipped,
    /// The fix's own source defines it, so no other solution would have it.
    DefinedByFix,
}

/// Why the runs give no lists.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum NoLists {
    #[error("the test runner gives only an exit status, and names no test")]
    Unnamed,
    #[error("the tests do not run to their end with the fix: {0}")]
    FixDoesNotRun(OracleError),
    #[error("no test passes with the fix: {0}")]
    NothingPasses(String),
    /// The candidate's error is the machine's or the sandbox's, and cannot be declared.
    #[error("the tests show nothing without the fix: {0}")]
    NoEvidence(OracleError),
    #[error("without the fix, the runs end in different ways: {0}; then {1}")]
    EndingsDiffer(String, String),
}

impl TestLists {
    /// Writes the lists and the declaration into an oracle.
    pub fn write_to(&self, spec: &mut OracleSpec) {
        spec.fail_to_pass.clone_from(&self.fail_to_pass);
        spec.pass_to_pass.clone_from(&self.pass_to_pass);
        spec.fails_by = self.fails_by;
    }
}

/// Chooses the lists. The trials, at least one of each state, come from an oracle with no lists.
/// `fix` is the diff between the two states, if the caller has it.
///
/// For a clean case, give the base as `candidate` and the change as `fixed`, and drop `fails_by`.
pub fn choose_lists(
    candidate: &[Trial],
    fixed: &[Trial],
    fix: Option<&Patch>,
) -> Result<TestLists, NoLists> {
    assert!(!candidate.is_empty() && !fixed.is_empty());
    if fixed.iter().any(|trial| trial.is_exit_status_only) {
        let failed = fixed.iter().find(|trial| !trial.holds());
        return Err(failed.map_or(NoLists::Unnamed, |trial| {
            NoLists::NothingPasses(trial.explanation())
        }));
    }
    let mut lists = sort_tests(candidate, fixed, fix);
    let listed = lists.fail_to_pass.iter().chain(&lists.pass_to_pass);
    let listed: Vec<&str> = listed.map(String::as_str).collect();
    if listed.is_empty() {
        return Err(match fixed.iter().find_map(|trial| trial.error.clone()) {
            Some(error) => NoLists::FixDoesNotRun(error),
            None => NoLists::NothingPasses(fixed[0].explanation()),
        });
    }
    // The lists are tried as `oracle check` will apply them.
    let apply = |trial: &Trial| keep_listed(&listed, trial.clone());
    if let Some(error) = fixed.iter().find_map(|trial| apply(trial).error) {
        return Err(NoLists::FixDoesNotRun(error));
    }
    let before: Vec<Trial> = candidate.iter().map(apply).collect();
    lists.fails_by = declaration(&before)?;
    Ok(lists)
}

fn declaration(candidate: &[Trial]) -> Result<Option<FailsBy>, NoLists> {
    let mut errors = candidate.iter().filter_map(|trial| trial.error.as_ref());
    if let Some(error) = errors.find(|error| declaration_for(error.cause).is_none()) {
        return Err(NoLists::NoEvidence(error.clone()));
    }
    let first = &candidate[0];
    match candidate.iter().find(|run| run.cause() != first.cause()) {
        Some(other) => Err(NoLists::EndingsDiffer(
            first.explanation(),
            other.explanation(),
        )),
        None => Ok(first.cause().and_then(declaration_for)),
    }
}

/// Where a test belongs, by its own results.
enum Place {
    FailToPass,
    PassToPass,
    /// It passes on the fix, and the candidate never reports it.
    OnlyOnFix,
    Out(LeftOut),
}

fn sort_tests(candidate: &[Trial], fixed: &[Trial], fix: Option<&Patch>) -> TestLists {
    let before: Vec<_> = candidate.iter().map(TestResults::of).collect();
    let after: Vec<_> = fixed.iter().map(TestResults::of).collect();
    let is_cut_short = candidate.iter().any(is_cut_short);
    let own_tests = fix.map(TestsOfFix::of).unwrap_or_default();
    // A file that does not load is reported as if it were a test, and is none.
    let on_candidate = candidate.iter().filter(|trial| !trial.is_exit_status_only);
    let on_candidate = on_candidate.flat_map(|trial| &trial.checks);
    let on_candidate = on_candidate.filter(|check| check.status != CheckStatus::LoadError);
    let on_fix = || fixed.iter().flat_map(|trial| &trial.checks);
    let ids: BTreeSet<&str> = on_fix().chain(on_candidate).map(|c| &*c.name).collect();
    let marked = on_fix().filter(|check| check.status == CheckStatus::Xpassed);
    let marked: BTreeSet<&str> = marked.map(|check| &*check.name).collect();

    let mut lists = TestLists::default();
    let mut only_on_fix = Vec::new();
    for id in ids {
        let results = |runs: &[TestResults]| runs.iter().map(|run| run.get(id)).collect();
        let place = match place(results(&before), results(&after), is_cut_short) {
            _ if holds_address(id) => Place::Out(LeftOut::NameVaries),
            _ if marked.contains(id) => Place::Out(LeftOut::Skipped),
            Place::OnlyOnFix if own_tests.has(id) => Place::Out(LeftOut::DefinedByFix),
            place => place,
        };
        match place {
            Place::FailToPass => lists.fail_to_pass.push(id.into()),
            Place::PassToPass => lists.pass_to_pass.push(id.into()),
            Place::OnlyOnFix => only_on_fix.push(id.to_owned()),
            Place::Out(why) => drop(lists.left_out.insert(id.into(), why)),
        }
    }
    // Beside a test that is seen to fail, an absent one is no evidence. It may only have come after
    // a crash, or have an id that the code under test decides.
    let did_not_load = candidate
        .iter()
        .any(|trial| trial.cause() == Some(Cause::Load) || trial.count(CheckStatus::LoadError) > 0);
    if lists.fail_to_pass.is_empty() || did_not_load {
        lists.fail_to_pass.extend(only_on_fix);
        lists.fail_to_pass.sort();
    } else if is_cut_short {
        lists.pass_to_pass.extend(only_on_fix);
        lists.pass_to_pass.sort();
    } else {
        let varying = only_on_fix.into_iter().map(|id| (id, LeftOut::NameVaries));
        lists.left_out.extend(varying);
    }
    lists
}

/// Places a test by the results that it had in the runs of each state.
fn place(
    mut before: BTreeSet<TestResult>,
    after: BTreeSet<TestResult>,
    is_cut_short: bool,
) -> Place {
    use TestResult::{Absent, Failed, Passed, Skipped};
    // Which tests end before a crash is a matter of timing.
    if is_cut_short && before.len() > 1 {
        before.remove(&Absent);
    }
    let varies = |results: &BTreeSet<TestResult>| {
        Place::Out(if results.contains(&Absent) {
            LeftOut::NameVaries
        } else {
            LeftOut::ResultVaries
        })
    };
    let only =
        |results: &BTreeSet<TestResult>| results.first().copied().filter(|_| results.len() == 1);
    match (only(&before), only(&after)) {
        (_, None) => varies(&after),
        (None, _) => varies(&before),
        (_, Some(Absent)) => Place::Out(LeftOut::NameVaries),
        (Some(Skipped), _) | (_, Some(Skipped)) => Place::Out(LeftOut::Skipped),
        (Some(Passed), Some(Failed)) => Place::Out(LeftOut::FailsOnFix),
        (_, Some(Failed)) => Place::Out(LeftOut::FailsOnBoth),
        (Some(Passed), Some(Passed)) => Place::PassToPass,
        (Some(Failed), Some(Passed)) => Place::FailToPass,
        (Some(Absent), Some(Passed)) => Place::OnlyOnFix,
    }
}

/// Whether the runner may have stopped before its last test. A panic stops Go's tests, and Cargo
/// stops after the first test program that fails; both report it as an ordinary failure.
fn is_cut_short(trial: &Trial) -> bool {
    let says = |words: &str| memchr::memmem::find(&trial.output, words.as_bytes()).is_some();
    let has_stopped = matches!(
        trial.cause(),
        Some(Cause::Crash | Cause::Time | Cause::Fuel | Cause::Memory | Cause::Setup)
    );
    has_stopped || says("\npanic: ") || says("error: test failed, to rerun")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::text::name_of;
    use crate::check::oracle::test_lists::tests::trial;

    /// The runs of a state are separated by `|`.
    fn choose(candidate: &str, fixed: &str) -> Result<TestLists, NoLists> {
        let runs = |text: &str| Vec::from_iter(text.split('|').map(trial));
        choose_lists(&runs(candidate), &runs(fixed), None)
    }

    #[test]
    fn each_test_is_placed_by_its_results() {
        let steady = "f=failed p=passed both=failed skip=skipped broken=passed old=passed";
        let cured = "f=passed p=passed both=failed skip=passed broken=failed new=passed";
        let lists = choose(
            &format!("{steady} flaky=failed late=passed | {steady} flaky=passed late=passed"),
            &format!(
                "{cured} flaky=passed late=passed id1=passed | {cured} flaky=passed late=failed"
            ),
        );
        let lists = lists.unwrap();
        assert_eq!(lists.fail_to_pass, ["f"]);
        assert_eq!(lists.pass_to_pass, ["p"]);
        assert_eq!(lists.fails_by, None);
        let left_out = lists.left_out.iter();
        let left_out = left_out.map(|(id, why)| format!("{id}:{}", name_of(why)));
        assert_eq!(
            Vec::from_iter(left_out).join(" "),
            "both:fails-on-both broken:fails-on-fix flaky:result-varies id1:name-varies \
             late:result-varies new:name-varies old:name-varies skip:skipped"
        );
    }

    #[test]
    fn an_error_that_the_fix_cures_is_declared() {
        for (candidate, fail_to_pass, fails_by) in [
            ("file=load-error", "a b", Some(FailsBy::Load)),
            ("a=passed !crash | !crash", "b", Some(FailsBy::Crash)),
            ("a=failed !crash", "a", Some(FailsBy::Crash)),
            ("!time", "a b", Some(FailsBy::Time)),
            ("a=error b=passed", "a", Some(FailsBy::Setup)),
            ("a=failed b=passed x=error", "a", None),
            ("a=passed", "b", None),
            ("a=passed b=passed", "", None),
        ] {
            let lists = choose(candidate, "a=passed b=passed x=error").unwrap();
            assert_eq!(lists.fail_to_pass.join(" "), fail_to_pass, "{candidate}");
            assert_eq!(lists.fail_to_pass.len() + lists.pass_to_pass.len(), 2);
            assert_eq!(lists.fails_by, fails_by, "{candidate}");
        }
    }

    #[test]
    fn runs_that_show_nothing_give_no_lists() {
        for (candidate, fixed, expected) in [
            ("!missing-toolchain", "a=passed", "show nothing"),
            ("", "a=passed", "show nothing"),
            ("!time | a=failed", "a=passed", "different ways"),
            ("a=failed", "a=failed", "no test passes"),
            ("a=failed", "!load", "do not run to their end"),
            ("a=failed", "a=passed !crash", "do not run to their end"),
        ] {
            let error = choose(candidate, fixed).unwrap_err().to_string();
            assert!(error.contains(expected), "{candidate}, {fixed}: {error}");
        }
    }

    #[test]
    fn a_test_in_the_source_of_the_fix_is_left_out() {
        let diff = "--- a/a.rs\n+++ b/a.rs\n@@ -1 +1,3 @@\n x\n+#[test]\n+fn own() {}\n";
        let fix = Patch::parse(diff.into(), "fix.diff".as_ref()).unwrap();
        let fixed = [trial("a=passed tests::own=passed")];
        let lists = choose_lists(&[trial("!load")], &fixed, Some(&fix)).unwrap();
        assert_eq!(lists.fail_to_pass, ["a"]);
        assert_eq!(lists.left_out["tests::own"], LeftOut::DefinedByFix);
    }
}
