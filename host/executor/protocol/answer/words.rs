//! The other names that models give to an answer's keys, verdicts and severities.

use serde_json::{Map, Value};

use crate::corpus::review::{Severity, Verdict};
use crate::ledger::{Repair, Repairs};

// In each list of names, the first is the documented one. Names are compared as `plain` gives them.
pub const VERDICT: &str = "verdict finalverdict overallverdict reviewverdict decision conclusion \
    recommendation assessment outcome result status";
pub const FINDINGS: &str = "findings finding issues problems bugs defects concerns violations \
    vulnerabilities errors comments reviewcomments results blockingissues criticalissues blockers \
    majorissues warnings minorissues nits";
pub const WRAPPER: &str = "review reviews codereview reviewresult answer finalanswer response result \
    output data report analysis";
pub const TITLE: &str = "title summary headline heading issue problem finding name";
pub const DETAIL: &str = "detail details description explanation message body comment text reason \
    reasoning rationale impact";
pub const SEVERITY: &str = "severity level priority importance";
pub const FILE: &str = "file path filepath filename files";
pub const LINE: &str = "line lines linenumber linenumbers lineno startline linestart linerange \
    range start";
pub const END_LINE: &str = "endline lineend end";
pub const LOCATION: &str = "location locations codelocation position where";
pub const SYMBOL: &str = "symbol";
pub const QUOTE: &str = "quote";
/// What a finding proposes is not what it says is wrong.
pub const REMEDY: &str = "fix suggestion suggestedfix recommendation remediation code snippet";

const VERDICTS: [(Verdict, &str); 3] = [
    (
        Verdict::Clean,
        "clean approve approved accept accepted lgtm pass passed ok looksgood noissues \
         noissuesfound nochangesrequired nochangesneeded approvewithcomments approvewithnits \
         approvedwithcomments",
    ),
    (
        Verdict::ChangesRequired,
        "changesrequired changerequired requireschanges requestchanges requestedchanges \
         changesrequested changesneeded needschanges needswork needsfixes needsrevision reject \
         rejected fail failed",
    ),
    (
        Verdict::Blocked,
        "blocked cannotreview cannotjudge insufficientinformation insufficientcontext \
         needsmoreinformation inconclusive",
    ),
];

const SEVERITIES: [(Severity, &str); 3] = [
    (
        Severity::Blocking,
        "blocking blocker blockers block critical fatal severe high error p0 blockingissues \
         criticalissues",
    ),
    (
        Severity::Major,
        "major medium moderate important significant serious warning warn p1 p2 majorissues",
    ),
    (
        Severity::Minor,
        "minor low nit nits nitpick trivial info informational note suggestion style cosmetic \
         optional nonblocking none p3 p4 minorissues",
    ),
];

/// A name in lower case, with only its letters and digits.
pub fn plain(name: &str) -> String {
    let kept = name.chars().filter(|c| c.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

pub fn is_among(name: &str, names: &str) -> bool {
    let name = plain(name);
    names.split(' ').any(|other| other == name)
}

/// What `word` means in `table`, and whether it is the documented word for that.
fn meaning<T: Copy>(table: &[(T, &str)], word: &str) -> Option<(T, bool)> {
    let (meaning, names) = table.iter().find(|(_, names)| is_among(word, names))?;
    Some((*meaning, names.split(' ').next() == Some(&plain(word))))
}

pub fn verdict(word: &str) -> Option<(Verdict, bool)> {
    meaning(&VERDICTS, word)
}

pub fn severity(word: &str) -> Option<(Severity, bool)> {
    meaning(&SEVERITIES, word)
}

/// An object whose keys can be looked up under any of their names. A null counts as absent.
pub struct Fields<'a>(Vec<(String, &'a str, &'a Value)>);

impl<'a> Fields<'a> {
    pub fn new(object: &'a Map<String, Value>) -> Self {
        let present = object.iter().filter(|(_, value)| !value.is_null());
        let with_names = present.map(|(key, value)| (plain(key), key.as_str(), value));
        Self(with_names.collect())
    }

    /// Each key as it was written, with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.0.iter().map(|(_, key, value)| (*key, *value))
    }

    /// Removes the first of `names` whose value `read` accepts, and returns what it read.
    pub fn take<T>(
        &mut self,
        names: &str,
        repairs: &mut Repairs,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Option<T> {
        for (rank, name) in names.split(' ').enumerate() {
            let mut fields = self.0.iter().enumerate().rev();
            let found = fields.find_map(|(index, (plain, _, value))| {
                (plain == name).then(|| Some((index, read(value)?)))?
            });
            if let Some((index, value)) = found {
                let (_, key, _) = self.0.remove(index);
                let is_documented = rank == 0 && key.replace('_', "") == name;
                repairs.note_times(Repair::KeyName, (!is_documented).into());
                return Some(value);
            }
        }
        None
    }
}
