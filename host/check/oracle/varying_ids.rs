//! Finds the checks whose ids vary from one run to the next.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::case_oracle::CaseOracle;
use super::check_ids::{definition, test_name};
use super::proof::Proof;
use super::test_lists::TestResult;
use crate::corpus::oracle_spec::Runtime;
use crate::runner::Trial;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bat 0x[0-9a-f]{4,}").unwrap());
static RANDOM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)random|uuid|secrets|tempfile").unwrap());
/// Expressions whose value is fixed in WebAssembly, but not between trees or builds of a runtime.
static UNSTEADY: LazyLock<Regex> = LazyLock::new(|| {
    let sets = r#"\b(frozen)?set\(|[(,=]\s*\{\s*["'][^:{}]*,[^:{}]*\}"#;
    let clocks = r"\btime(_ns)?\(\)|\b(now|utcnow|today|monotonic|perf_counter)\(|new Date\(\)";
    Regex::new(&format!(r"{sets}|{clocks}|\b(id|hash)\(")).unwrap()
});

/// The ids of a proof's checks that vary, or are made from something that does.
#[derive(Default)]
pub struct VaryingIds {
    /// They hold an address, or were seen to differ.
    pub certain: BTreeSet<String>,
    /// Their source takes their parameters from a set, a clock or an object's identity.
    pub likely: BTreeSet<String>,
}

/// Finds the varying ids of the reference's checks.
pub fn find(oracle: &CaseOracle, proof: &Proof) -> Result<VaryingIds> {
    let mut found = VaryingIds::default();
    let (Some(trial), Some(reference)) = (proof.reference(), oracle.reference_patch()) else {
        return Ok(found);
    };
    let files = oracle.files(reference.after);
    let texts: Vec<&str> = files.test_texts().map(|(_, text)| text).collect();
    let own = ids(trial);
    let addresses = own.iter().filter(|id| holds_address(id));
    found.certain.extend(addresses.map(|id| id.to_string()));

    // Native states already differ in their random numbers, unless there is only one.
    let needs_other_seed = oracle.spec.runtime != Runtime::Process || oracle.is_clean();
    let may_vary = own != ids(proof.candidate())
        || (needs_other_seed && texts.iter().any(|text| RANDOM.is_match(text)));
    if may_vary && trial.holds() && proof.candidate().cause().is_none() {
        let again = oracle.run(reference.after, 1)?;
        if again.cause().is_none() {
            let again = ids(&again);
            found
                .certain
                .extend(own.difference(&again).map(|id| id.to_string()));
        }
    }

    // Lists are chosen by repeated runs, which is better evidence than the tests' source.
    if proof.has_lists() {
        return Ok(found);
    }
    let unsteady: Vec<&str> = texts
        .into_iter()
        .filter(|text| UNSTEADY.is_match(text))
        .collect();
    let with_parameters = own.iter().filter(|id| id.contains('['));
    let names: BTreeSet<&str> = with_parameters.map(|id| test_name(id)).collect();
    for name in names {
        if unsteady
            .iter()
            .any(|text| has_unsteady_parameters(text, name))
        {
            found.likely.insert(name.to_owned());
        }
    }
    let timed_titles = unsteady
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(timed_title);
    found.likely.extend(timed_titles);
    Ok(found)
}

pub(super) fn holds_address(id: &str) -> bool {
    ADDRESS.is_match(id)
}

fn ids(trial: &Trial) -> BTreeSet<&str> {
    let checks = trial.checks.iter();
    let checks = checks.filter(|check| TestResult::of(check) != TestResult::Absent);
    checks.map(|check| check.name.as_str()).collect()
}

/// Looks in a test's decorators, and in the module's variables that they name.
fn has_unsteady_parameters(text: &str, name: &str) -> bool {
    let Some((decorators, _)) = definition(text, name) else {
        return false;
    };
    let words: BTreeSet<&str> = decorators
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .collect();
    let is_named = |line: &&str| {
        line.split_once(" = ")
            .is_some_and(|(name, _)| words.contains(name))
    };
    let mut sources = text.lines().filter(is_named).chain([decorators.as_str()]);
    !decorators.contains("sorted(")
        && sources.any(|source| UNSTEADY.is_match(source) && !source.contains("sorted("))
}

/// The title of a JavaScript test that is defined on this line, if it reads the clock.
fn timed_title(line: &str) -> Option<String> {
    let line = line.trim_start();
    let arguments = line.strip_prefix("test(").or(line.strip_prefix("it("))?;
    let (title, _) = arguments.split_once(',')?;
    let is_computed = title.contains("${") || title.contains('+');
    (is_computed && UNSTEADY.is_match(title)).then(|| title.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_from_a_set_or_a_clock_are_unsteady() {
        for (values, expected) in [
            ("list(enumerate(set('abc')))", true),
            ("[time.time()]", true),
            ("NAMES", true),
            ("sorted(NAMES)", false),
            ("[{'a': 1, 'b': 2}]", false),
        ] {
            let text = format!(
                "NAMES = {{'a', 'b'}}\n@parametrize(\n    'v', {values}\n)\ndef test_a(v):\n    set()\n"
            );
            assert_eq!(
                has_unsteady_parameters(&text, "test_a"),
                expected,
                "{values}"
            );
        }
    }
}
