//! A case must hold no credential. Only forms that cannot be anything else count, and none is ever
//! printed.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Check, Code, Finding, Location, Rule, RuleLevel, Subject};
use crate::base::text::line_at;
use crate::corpus::CHANGE;
use crate::corpus::path::{file_name, parents};
use crate::corpus::tree::Tree;
use crate::runner::test_files::looks_like_test;

pub const RULE: Rule = Rule {
    code: Code("secret"),
    level: RuleLevel::Error,
    hint: "revoke the credential, and remove it from the case",
    check: Check::EveryCase(check),
};

const PRIVATE_KEY: &str = "a private key";
/// Folders whose keys are made for tests and examples, beside those that hold the tests themselves.
const SAMPLE_FOLDERS: &str = "fixtures __fixtures__ test-data test_data examples _examples example";

/// The name and the pattern of each kind of credential. No pattern has a capturing group.
const KINDS: [(&str, &str); 8] = [
    (
        PRIVATE_KEY,
        r"-----BEGIN [A-Z ]{0,12}PRIVATE KEY-----(?:\s|\\n|[+-])+(?:[\w-]+: [^\n]+\s+)*[A-Za-z0-9+/]{20}",
    ),
    ("an AWS access key", r"A[KS]IA[A-Z0-9]{16}\b"),
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{36}"),
    ("a GitHub token", r"github_pat_\w{60}"),
    ("a model provider's key", r"sk-(?:ant|proj)-[\w-]{32}"),
    ("a Stripe key", r"[sr]k_live_[A-Za-z0-9]{20}"),
    ("a Slack token", r"xox[abprs]-[0-9]{8,}-[\w-]{16}"),
    ("a Google API key", r"AIza[\w-]{35}"),
];

/// Matches any credential, with one group for each of [`KINDS`].
static ANY_KIND: LazyLock<Regex> = LazyLock::new(|| {
    let groups = KINDS.map(|(_, pattern)| format!("({pattern})"));
    Regex::new(&format!("(?-u){}", groups.join("|"))).unwrap()
});

fn check(subject: &Subject) -> Vec<Finding> {
    let case = subject.case;
    // Projects commit keys that they made for their tests. A token is issued by a service.
    let holds_test_keys = |path: &str| subject.is_from_history() && is_for_tests(path);
    let mut findings = Vec::new();
    for (folder, tree) in [
        ("base", case.base.as_ref()),
        ("private/oracle", Some(&case.overlay)),
    ] {
        for (path, entry) in tree.into_iter().flat_map(Tree::iter) {
            if let Some((kind, line)) = first_secret(&entry.load(), |_| holds_test_keys(path)) {
                let file = subject.file(&format!("{folder}/{path}"));
                findings.push(report(kind, file.line(line)));
            }
        }
    }
    let diff = subject.payload.request.diff.as_bytes();
    let is_test_key = |at| file_in_diff(&diff[..at]).is_some_and(holds_test_keys);
    if let Some((kind, line)) = first_secret(diff, is_test_key) {
        findings.push(report(kind, subject.file(CHANGE).line(line)));
    }
    // This is not the file's own text, so its lines mean nothing.
    let brief = serde_json::to_vec(&case.brief).expect("it is plain data");
    if let Some((kind, _)) = first_secret(&brief, |_| false) {
        findings.push(report(kind, subject.file("case.toml")));
    }
    findings
}

fn report(kind: &str, location: Location) -> Finding {
    let message = format!("{kind} is here; the case must not keep it, nor send it to a model");
    RULE.at(location, message)
}

fn is_for_tests(path: &str) -> bool {
    let is_sample = |dir: &str| SAMPLE_FOLDERS.split(' ').any(|name| name == file_name(dir));
    looks_like_test(path, &[]) || path.ends_with("_test.go") || parents(path).any(is_sample)
}

/// The file that the end of this part of a diff belongs to.
fn file_in_diff(diff: &[u8]) -> Option<&str> {
    let header = memchr::memmem::rfind(diff, b"\n+++ ")?;
    let new = diff[header + 1..].split(|byte| *byte == b'\n').next()?;
    let old = diff[..header].rsplit(|byte| *byte == b'\n').next()?;
    let path = new
        .strip_prefix(b"+++ b/")
        .or(old.strip_prefix(b"--- a/"))?;
    Some(str::from_utf8(path).ok()?.trim_end())
}

/// The kind and the line of the first credential that is no placeholder. `is_test_key` is asked
/// about the offset of each private key.
fn first_secret(
    bytes: &[u8],
    is_test_key: impl Fn(usize) -> bool,
) -> Option<(&'static str, usize)> {
    ANY_KIND.captures_iter(bytes).find_map(|found| {
        let index = found.iter().skip(1).position(|group| group.is_some())?;
        let (kind, _) = KINDS[index];
        let start = found.get_match().start();
        let is_harmless = is_placeholder(&found[0]) || (kind == PRIVATE_KEY && is_test_key(start));
        (!is_harmless).then(|| (kind, line_at(bytes, start)))
    })
}

fn is_placeholder(secret: &[u8]) -> bool {
    let text = String::from_utf8_lossy(secret).to_uppercase();
    ["EXAMPLE", "XXXXXXXX", "00000000"]
        .iter()
        .any(|sign| text.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::first_secret;

    #[test]
    fn a_credential_is_found_and_a_placeholder_is_not() {
        for (text, expected) in [
            (
                format!("\nghp_{}", "a1".repeat(18)),
                Some(("a GitHub token", 2)),
            ),
            (
                format!("AKIA{}", "B2".repeat(8)),
                Some(("an AWS access key", 1)),
            ),
            (format!("ghp_{}", "x".repeat(36)), None),
            ("ghp_short".into(), None),
        ] {
            assert_eq!(first_secret(text.as_bytes(), |_| false), expected);
        }
    }
}
