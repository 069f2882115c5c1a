//! Credentials in a case. Only forms that cannot be anything else count, and none is ever printed.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Code, Finding, Subject};
use crate::base::text::line_at;
use crate::corpus::CHANGE;
use crate::executor::protocol::payload::Payload;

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

static ANY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        "(?-u){}",
        KINDS.map(|(_, pattern)| format!("({pattern})")).join("|")
    ))
    .unwrap()
});

pub(super) fn check(subject: &Subject, payload: &Payload) -> Vec<Finding> {
    let case = subject.case;
    let trees = [
        ("base", case.base.as_ref()),
        ("private/oracle", Some(&case.overlay)),
    ];
    let files = trees.into_iter().flat_map(|(dir, tree)| {
        tree.into_iter()
            .flat_map(|tree| tree.iter())
            .map(move |(path, entry)| (dir, path, &entry.bytes()[..]))
    });
    let mut found: Vec<_> = files
        .filter_map(|(dir, path, bytes)| first(bytes, || format!("{dir}/{path}")))
        .collect();
    found.extend(first(payload.request.diff.as_bytes(), || CHANGE.into()));
    let brief = serde_json::to_vec(&case.brief).expect("it is plain data");
    found.extend(first(&brief, || "case.toml".into()).map(|finding| Finding {
        line: None,
        ..finding
    }));
    found
}

fn first(bytes: &[u8], file: impl FnOnce() -> String) -> Option<Finding> {
    let is_sample = |secret: &[u8]| {
        let text = String::from_utf8_lossy(secret).to_uppercase();
        ["EXAMPLE", "XXXXXXXX", "00000000"]
            .iter()
            .any(|sign| text.contains(sign))
    };
    let found = ANY
        .captures_iter(bytes)
        .find(|found| !is_sample(&found[0]))?;
    let (kind, _) = KINDS[found.iter().skip(1).position(|group| group.is_some())?];
    let message = format!("{kind} is here; the case must not keep it, nor send it to a model");
    Some(Code::Secret.at(
        file(),
        Some(line_at(bytes, found.get_match().start())),
        message,
    ))
}
