//! Drafts the wording of a defect from what its fix says, and from its failing tests.
//!
//! A fix's message says what the fix does. A reviewer has not seen the fix, and says what is wrong.
//! So each sentence is turned around where its form is known, and left out where it is not.

use std::sync::LazyLock;

use regex::Regex;

use super::carry_tests::original_name;
use super::failure::headline;
use crate::author::message::Message;
use crate::base::text::head;

const MAX_SENTENCE_BYTES: usize = 200;
/// At most this many wordings come from the changelog, and as many from each other text.
const MAX_PER_TEXT: usize = 2;

/// The forms of a sentence about a fix, and how each reads as one about the defect. Each must give
/// good English whatever it matches. The first that matches counts.
const TURNS: [(&str, &str); 14] = [
    (
        r"^FIX (?:an? |the )?(?:bug|issue|regression|problem|case) (?:where|in which|whereby) (.+)",
        "$1",
    ),
    (r"^FIX (.*(?:COMPLAINT).*)", "$1"),
    (
        r"^(?:FIX|correct(?:s|ed)?|repair(?:s|ed)?) (?:(?:an? |the )?(?:issue|problem)s? (?:with |in )?)?(.+)",
        "a defect in $1",
    ),
    (
        r"^(?:do not|don'?t|never|no longer) (.+)",
        "the code should not $1, but does",
    ),
    (
        r"^(?:avoid|prevent)(?:s|ed|ing)? (.+)",
        "nothing prevents $1",
    ),
    (
        r"^(?:ensure[sd]?|make sure)(?: that)? (.+)",
        "nothing ensures that $1",
    ),
    (r"^restore[sd]? (.+)", "the change breaks $1"),
    (
        concat!(
            r"^((?:(?:only|always|correctly|properly) )?(?:handle|allow|accept|support|use|keep",
            r"|preserve|respect|return|raise|throw|check|validate|escape|skip|ignore|set|pass|strip",
            r"|trim|reset|clear|close|release|apply|show|hide|treat|match|parse|remove|include|make",
            r"|reject|normali[sz]e|copy|stop|encode|decode|flush|call|send|convert) .+)",
        ),
        "the code fails to $1",
    ),
    (r"^(.+?) no longer (.+)", "$1 $2"),
    (r"^(.+? (?:is|are|can|will)) now (.+)", "$1 not $2"),
    (
        r"^(.+?) now (\w+(?:ss|sh|ch|x))es (.+)",
        "$1 does not $2 $3",
    ),
    (r"^(.+?) now (\w+)ies (.+)", "$1 does not ${2}y $3"),
    (r"^(.+?) now (\w{2,}[^\Wsay])s (.+)", "$1 does not $2 $3"),
    (r"^previously,? (.+)", "$1"),
];

/// Words that say that something goes wrong.
const COMPLAINT: &str = concat!(
    r"\b(?:not|never|wrong\w*|incorrect\w*|broken?|breaks|fail\w*|crash\w*|panic\w*|error|leak\w*",
    r"|overflow\w*|missing|lost|twice|stray|spurious|unexpected\w*|ignored|caus(?:es|ed|ing)|hangs?",
    r"|race|regression|bug|infinite|unbounded)\b|n't\b",
);

fn pattern(text: &str) -> Regex {
    let text = text.replace("FIX", r"(?:bug|hot)?fix(?:e[sd]|ing)?(?: for)?");
    Regex::new(&format!("(?i){}", text.replace("COMPLAINT", COMPLAINT))).unwrap()
}

static PATTERNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| TURNS.iter().map(|turn| pattern(turn.0)).collect());
static COMPLAINS: LazyLock<Regex> = LazyLock::new(|| pattern(COMPLAINT));
/// Words of a sentence that is about the fix or its making, whatever else it says.
static ABOUT_FIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(FIX|i|we|now|should|instead|so that|commit|patch|pr|tests?|revert\w*|docs?)\b")
});
/// The start of a sentence that leans on the one before it, or that tells of a step of the work.
static CONTINUES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(this|that|it|but|also|add\w*|update\w*|change\w*)\b"));
/// A sentence that turns from how the code works to what is wrong with that.
static CONTRAST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:however|unfortunately),? (.+)"));
/// A comment on a guard. Any other comment may only describe what the code did all along.
static GUARD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(avoid|prevent|do not|don'?t|never)"));
/// What stands before a sentence, such as a bullet or `fix(router):`.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\s*+-]*(\[[^\]]*\] *|issue #?\d+: +|[\w/.-]+(\([^)]*\))?!?: +)*"));
/// References and markup, which are no part of a sentence.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r":(issue|pr|ghsa):`[^`]*`|\{(issue|pr)\}`[^`]*`",
        r"|:\w+:`[~!.]?|\{\w+\}`[~!.]?|,? \(?introduced (in|by) .*|\(?\b(by|in|see|closes|FIX) #\d+\)?",
        r"|\(?\[?#\d+\]?(\([^)]*\))?\)?|https?://\S+|`",
    ))
});
/// A clause that tells what comes of the fix, which would be false in a turned sentence.
static OUTCOME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(, (so|and|but|which|\w+ing)|;| so that| by \w+ing| to (avoid|prevent|FIX)) .*")
});

/// A check that fails because of the defect.
pub struct FailedCheck {
    pub name: String,
    pub message: String,
}

/// What a fix says of itself.
#[derive(Default)]
pub struct FixTexts {
    pub message: Message,
    /// What it adds to the project's changelog.
    pub changelog: String,
    /// The comments that it adds to the source, each as a paragraph.
    pub comments: String,
}

/// Wordings of the defect, of which there is at least one if a check is given.
pub fn draft(fix: &FixTexts, checks: &[FailedCheck]) -> Vec<String> {
    let message = &fix.message;
    let title = cleaned(&message.title);
    let mut found = Vec::from_iter(turned(&title).or_else(|| complaint(&title)));
    let entries = sentences(&fix.changelog);
    found.extend(entries.iter().filter_map(|s| turned(s)).take(MAX_PER_TEXT));
    // A list in a message holds the steps of the work, which seldom tell of the defect.
    let told = sentences(message.body.split("\n* ").next().unwrap_or_default());
    let told = told.iter().filter(|_| !message.body.starts_with("* "));
    let told = told.filter(|s| COMPLAINS.is_match(s) || CONTRAST.is_match(s));
    let told = told.filter_map(|s| turned(s).or_else(|| complaint(s)));
    found.extend(told.take(MAX_PER_TEXT));
    let comments = sentences(&fix.comments);
    let guards = comments.iter().filter(|s| GUARD.is_match(s));
    found.extend(guards.filter_map(|s| turned(s)).take(MAX_PER_TEXT));
    if found.is_empty() && title.contains(' ') {
        found.push(format!("the code needs this later fix: {title}"));
    }
    // A test that only sums up its subtests says nothing of its own.
    let telling = checks.iter().find(|it| !headline(&it.message).is_empty());
    found.extend(telling.or(checks.first()).map(of_check));
    let mut seen = std::collections::BTreeSet::new();
    found.retain(|text| seen.insert(text.to_lowercase()));
    found
}

fn cleaned(text: &str) -> String {
    let text = NOISE.replace_all(text, "");
    let text = LABEL.replace(&text, "");
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").trim_end_matches(['.', ' ']).to_owned()
}

/// The sentences of prose or a list, without headings and blocks of code.
fn sentences(text: &str) -> Vec<String> {
    let prose: String = text.split("```").step_by(2).collect();
    let mut joined = String::new();
    // An indented line is code if it follows a blank line or more code, and else goes on with an item.
    let mut may_be_code = false;
    for line in prose.lines() {
        let is_code = may_be_code && (line.starts_with("    ") || line.starts_with('\t'));
        let line = if is_code { "" } else { line.trim() };
        may_be_code = line.is_empty();
        let starts_item = line.is_empty() || line.starts_with(['*', '-', '#', '=']);
        joined += if starts_item { ". " } else { " " };
        joined += line;
    }
    let all = joined.split(". ").map(cleaned);
    all.filter(|s| s.split(' ').count() >= 3 && s.len() <= MAX_SENTENCE_BYTES)
        .collect()
}

fn turned(sentence: &str) -> Option<String> {
    let mut sentence = OUTCOME.replace(sentence, "").into_owned();
    let mut forms = PATTERNS.iter().zip(TURNS);
    let (pattern, (_, form)) = forms.find(|(pattern, _)| pattern.is_match(&sentence))?;
    // The sentence's first word may end up in the middle.
    if !form.starts_with('$') {
        sentence.get_mut(..1)?.make_ascii_lowercase();
    }
    Some(pattern.replace(&sentence, form).into_owned())
}

/// A sentence that says what goes wrong as it stands.
fn complaint(sentence: &str) -> Option<String> {
    let said = match CONTRAST.captures(sentence) {
        Some(contrast) => contrast.get(1).map(|rest| rest.as_str()),
        None => (COMPLAINS.is_match(sentence) && !CONTINUES.is_match(sentence)).then_some(sentence),
    };
    said.filter(|it| !ABOUT_FIX.is_match(it)).map(str::to_owned)
}

/// What a test expects, by its name, and what happens instead.
fn of_check(check: &FailedCheck) -> String {
    static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| Regex::new("([a-z])([A-Z])").unwrap());
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^.*(::|\.[jt]sx? >? ?|[/.]Test)|^Test|\[.*|\btest_").unwrap()
    });
    let name = original_name(&check.name);
    let name = PLACE.replace_all(&name, "");
    let name = match name.contains(' ') {
        true => name.replace(" > ", " "),
        false => BOUNDARY
            .replace_all(&name, "$1 $2")
            .replace(['_', '/'], " "),
    };
    let name = name.trim_start_matches("test ");
    let happens = head(&original_name(&headline(&check.message)), 160);
    match (name, happens.as_str()) {
        ("", _) => happens,
        (_, "") => format!("a test of \"{name}\" fails"),
        _ => format!("a test of \"{name}\" fails: {happens}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saying(message: &str) -> FixTexts {
        FixTexts {
            message: Message::new(message, &[]),
            ..FixTexts::default()
        }
    }

    #[test]
    fn a_contrast_in_the_message_and_a_comment_on_a_guard_each_give_a_wording() {
        let fix = FixTexts {
            comments: "Set the header\n\nAvoid a second read\nof an empty page\n".into(),
            ..saying("wip\n\nIt calls `size`. However, that counts bytes. However, I kept it.")
        };
        let expected = [
            "that counts bytes",
            "nothing prevents a second read of an empty page",
        ];
        assert_eq!(draft(&fix, &[]), expected);
    }

    #[test]
    fn what_the_fix_does_becomes_what_is_wrong() {
        for (title, expected) in [
            ("Fix the page size (#12)", "a defect in the page size"),
            ("fix(db): pool leaks on close", "pool leaks on close"),
            ("Fix a bug where `cap` is ignored", "cap is ignored"),
            (
                "WIP: Fix `cap` giving spurious zeros",
                "cap giving spurious zeros",
            ),
            (
                "db/pool: Fix regression on close introduced in 1a2b3c4",
                "regression on close",
            ),
            (
                "fix: Escape dots fixes #4 #5",
                "the code fails to escape dots",
            ),
            ("Issue 7: fix last pages", "a defect in last pages"),
            ("Don't log keys", "the code should not log keys, but does"),
            ("Avoid a second read", "nothing prevents a second read"),
            ("Labels no longer have a space.", "Labels have a space"),
            (
                "Tabs are now escaped, keeping the format",
                "Tabs are not escaped",
            ),
            ("`cap` now matches floats", "cap does not match floats"),
            ("`cap` now rounds down", "cap does not round down"),
            (
                "Sizes of zero",
                "the code needs this later fix: Sizes of zero",
            ),
        ] {
            assert_eq!(draft(&saying(title), &[]), [expected]);
        }
    }

    #[test]
    fn the_body_the_changelog_and_the_test_each_give_a_wording() {
        let text = "wip\n\nThanks to all of you. I do not like it. Large pages crashed\nthe server.\n\n```\nan error here too\n```\n\n    page(1)\n    -- broken: one more error";
        let changelog = "Version 2\n---\n-   Pages no longer exceed\n    the maximum. :pr:`3`\n";
        let check = FailedCheck {
            name: "tests/test_oracle_cap.py::test_big_page_is_capped[500]".into(),
            message: "E   assert 500 == 100".into(),
        };
        let expected = [
            "Pages exceed the maximum",
            "Large pages crashed the server",
            "a test of \"big page is capped\" fails: assert 500 == 100",
        ];
        let fix = FixTexts {
            changelog: changelog.into(),
            ..saying(text)
        };
        let silent = FailedCheck {
            name: "TestPages".into(),
            message: "--- FAIL: TestPages (0.00s)".into(),
        };
        assert_eq!(draft(&fix, &[silent, check]), expected);
    }
}
