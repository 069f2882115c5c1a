//! A case must hold no credential. Only forms that cannot be anything else count, and none is ever
//! printed.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Check, Code, Finding, Location, Rule, RuleLevel, Subject};
use crate::base::text::line_at;
use crate::corpus::CHANGE;
use crate::corpus::tree::Tree;

pub const RULE: Rule = Rule {
    code: Code("secret"),
    level: RuleLevel::Error,
    hint: "revoke the credential, and remove it from the case",
    check: Check::EveryCase(check),
};

/// The name and the pattern of each kind of credential. No pattern has a capturing group.
const KINDS: [(&str, &str); 8] = [
    (
        "a private key",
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
    let mut findings = Vec::new();
    for (folder, tree) in [
        ("base", case.base.as_ref()),
        ("private/oracle", Some(&case.overlay)),
    ] {
        for (path, entry) in tree.into_iter().flat_map(Tree::iter) {
            if let Some((kind, line)) = first_secret(&entry.load()) {
                let file = subject.file(&format!("{folder}/{path}"));
                findings.push(report(kind, file.line(line)));
            }
        }
    }
    if let Some((kind, line)) = first_secret(subject.payload.request.diff.as_bytes()) {
        findings.push(report(kind, subject.file(CHANGE).line(line)));
    }
    // This is not the file's own text, so its lines mean nothing.
    let brief = serde_json::to_vec(&case.brief).expect("it is plain data");
    if let Some((kind, _)) = first_secret(&brief) {
        findings.push(report(kind, subject.file("case.toml")));
    }
    findings
}

fn report(kind: &str, location: Location) -> Finding {
    let message = format!("{kind} is here; the case must not keep it, nor send it to a model");
    RULE.at(location, message)
}

/// The kind and the line of the first credential that is not a placeholder.
fn first_secret(bytes: &[u8]) -> Option<(&'static str, usize)> {
    let found = ANY_KIND
        .captures_iter(bytes)
        .find(|found| !is_placeholder(&found[0]))?;
    let index = found.iter().skip(1).position(|group| group.is_some())?;
    let (kind, _) = KINDS[index];
    Some((kind, line_at(bytes, found.get_match().start())))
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
            assert_eq!(first_secret(text.as_bytes()), expected);
        }
    }
}
