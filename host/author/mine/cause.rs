//! Drafts the wording of a defect from its fix's message and failing tests.
//!
//! A fix's message says what the fix does. A reviewer has not seen the fix, and says what is wrong.
//! So each sentence is turned around where its form is known, and left out where it is not.

use std::sync::LazyLock;

use regex::Regex;

use super::carry_tests::original_name;
use super::failure::symptom;
use crate::author::message::Message;
use crate::base::text::head;

const MAX_FORMULATIONS: usize = 6;
const MAX_SENTENCE_BYTES: usize = 300;

/// The forms of a sentence about a fix, and how each reads as one about the defect.
const TURNS: [(&str, &str); 9] = [
    (r"^(.+?) no longer (.+)", "$1 $2"),
    (r"^(.+?) (?:now|correctly|properly) (.+)", "$1 fails to $2"),
    (
        r"^(?:bug|hot)?fix(?:e[sd]|ing)?(?: for)? (?:an? |the )?(?:(?:bug|issue|regression|problem) (?:where|in|with|when|that) )?(.+)",
        "$1",
    ),
    (r"^(?:do not|don'?t|never) (.+)", "the code does wrongly $1"),
    (
        r"^(?:avoid|prevent|stop)(?:s|ed|ing)? (.+)",
        "nothing prevents $1",
    ),
    (
        r"^(?:ensure[sd]?|make sure)(?: that)? (.+)",
        "nothing ensures that $1",
    ),
    (r"^(?:correct|repair)(?:s|ed)? (.+)", "$1"),
    (
        r"^(?:revert|restore)(?:s|e?d)? (.+)",
        "the change breaks $1",
    ),
    (
        concat!(
            r"^((?:handle|allow|accept|support|use|keep|preserve|respect|return|raise|throw|check",
            r"|validate|escape|skip|ignore|set|pass|strip|trim|reset|clear|close|release|apply|show",
            r"|treat|match|parse|add|remove|include|only|always|make|reject|normali[sz]e|copy)\b.+)",
        ),
        "the code fails to $1",
    ),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |(pattern, _)| Regex::new(&format!("(?i){pattern}")).unwrap();
    TURNS.into_iter().map(compile).collect()
});
/// Words that say that something goes wrong.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)\b(not|never|wrong\w*|incorrect\w*|invalid|broken?|breaks|fail\w*|crash\w*|panic\w*",
        r"|\w*error|exception|leak\w*|overflow\w*|missing|lost|twice|double\w*|duplicate\w*|stray",
        r"|unexpected\w*|ignore[sd]|instead of|previously|caus(es|ed|ing)|hangs?|nothing|race)\b|n't\b",
    ))
    .unwrap()
});
/// Labels, references and markup, which are no part of a sentence.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"^[\s*+-]*((?i:fix|bug|bugfix)(\([^)]*\))?!?: *)?|:(issue|pr|ghsa):`[^`]*`|\{(issue|pr)\}`[^`]*`",
        r"|:\w+:|\(?\[?#\d+\]?(\([^)]*\))?\)?|https?://\S+|`",
    ))
    .unwrap()
});

/// A check that fails because of the defect.
pub struct FailedCheck {
    pub name: String,
    pub message: String,
}

/// Wordings of the defect, of which there is at least one if a check is given. `changelog` is what
/// the fix adds to the project's changelog.
pub fn draft(message: &Message, changelog: &str, checks: &[FailedCheck]) -> Vec<String> {
    let title = cleaned(&message.title);
    let mut found = Vec::from_iter(turned(&title).or_else(|| complaint(&title)));
    if found.is_empty() && title.contains(' ') {
        found.push(format!("this does not work: {title}"));
    }
    found.extend(
        sentences(changelog)
            .iter()
            .filter_map(|s| turned(s))
            .take(2),
    );
    let told = sentences(&message.body);
    let told = told.iter().filter(|s| COMPLAINT.is_match(s));
    found.extend(
        told.filter_map(|s| turned(s).or_else(|| complaint(s)))
            .take(2),
    );
    found.truncate(MAX_FORMULATIONS - 1);
    found.extend(checks.first().map(of_check));
    let mut seen = std::collections::BTreeSet::new();
    found.retain(|text| seen.insert(text.to_lowercase()));
    found
}

fn cleaned(text: &str) -> String {
    let text = NOISE.replace_all(text, "");
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").trim_end_matches(['.', ' ']).to_owned()
}

/// The sentences of prose or a list, without headings and blocks of code.
fn sentences(text: &str) -> Vec<String> {
    let prose: String = text.split("```").step_by(2).collect();
    let mut joined = String::new();
    for line in prose.lines().map(str::trim) {
        let starts_item = line.is_empty() || line.starts_with(['*', '-', '#', '=']);
        joined += if starts_item { ". " } else { " " };
        joined += line;
    }
    let all = joined.split(". ").map(cleaned);
    all.filter(|s| s.split(' ').count() >= 3 && s.len() <= MAX_SENTENCE_BYTES)
        .collect()
}

fn turned(sentence: &str) -> Option<String> {
    let mut forms = PATTERNS.iter().zip(TURNS);
    let (pattern, (_, form)) = forms.find(|(pattern, _)| pattern.is_match(sentence))?;
    // The sentence's first word may end up in the middle.
    let mut sentence = sentence.to_owned();
    if !form.starts_with('$') {
        sentence.get_mut(..1)?.make_ascii_lowercase();
    }
    let text = pattern.replace(&sentence, form);
    // What is fixed may be named by the symptom, or only by the feature.
    Some(match COMPLAINT.is_match(&text) || form != "$1" {
        true => text.into_owned(),
        false => format!("{text} is wrong"),
    })
}

fn complaint(sentence: &str) -> Option<String> {
    COMPLAINT.is_match(sentence).then(|| sentence.to_owned())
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
    let happens = head(&original_name(&symptom(&check.message)), 160);
    let text = format!("this does not hold: {name}; {happens}");
    text.trim_end_matches([';', ' ']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_fix_does_becomes_what_is_wrong() {
        for (title, expected) in [
            ("Fix the page size (#12)", "page size is wrong"),
            ("fix(db): pool leaks on close", "pool leaks on close"),
            ("Fix a bug where `cap` is ignored", "cap is ignored"),
            ("fix: Escape dots", "the code fails to escape dots"),
            ("Avoid a second read", "nothing prevents a second read"),
            ("Labels no longer have a space.", "Labels have a space"),
            ("Sizes of zero", "this does not work: Sizes of zero"),
        ] {
            assert_eq!(draft(&Message::new(title, &[]), "", &[]), [expected]);
        }
    }

    #[test]
    fn the_body_the_changelog_and_the_test_each_give_a_wording() {
        let text = "wip\n\nThanks to all of you. Large pages crashed\nthe server.\n\n```\nan error here too\n```";
        let changelog = "Version 2\n---\n-   Pages no longer exceed\n    the maximum. :pr:`3`\n";
        let check = FailedCheck {
            name: "tests/test_oracle_cap.py::test_big_page_is_capped[500]".into(),
            message: "E   assert 500 == 100".into(),
        };
        let expected = [
            "Pages exceed the maximum",
            "Large pages crashed the server",
            "this does not hold: big page is capped; assert 500 == 100",
        ];
        assert_eq!(
            draft(&Message::new(text, &[]), changelog, &[check]),
            expected
        );
    }
}
