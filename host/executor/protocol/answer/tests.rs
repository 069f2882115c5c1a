use serde_json::json;

use super::*;
use crate::corpus::review::Severity;

const FINDING: &str = r#"{"title": "a } b", "severity": "major", "line": 3}"#;
const ANSWER: &str = r#"{"verdict": "changes_required", "findings": [{"title": "a } b", "severity": "major", "line": 3}]}"#;
const CLEAN: &str = r#"{"verdict": "clean", "findings": []}"#;

fn read(text: &str) -> Result<Answer, AttemptStatus> {
    let answer = Reply::read(text.as_bytes()).answer;
    answer.map_err(|failure| failure.status)
}

/// Asserts that `text` is read as [`ANSWER`] is, with these repairs.
#[track_caller]
fn assert_same(text: &str, repairs: &str) {
    let answer = read(text).unwrap_or_else(|status| panic!("{status:?}: {text}"));
    let expected = read(ANSWER).unwrap();
    assert_eq!(
        json!([answer.verdict, answer.findings, answer.repairs.to_string()]),
        json!([expected.verdict, expected.findings, repairs]),
        "{text}"
    );
}

#[track_caller]
fn assert_malformed(text: &str) {
    let status = read(text).err();
    assert_eq!(
        status,
        Some(AttemptStatus::Malformed),
        "{}",
        head(text, 200)
    );
}

fn with_finding(finding: &Value) -> Answer {
    read(&json!({"verdict": "changes_required", "findings": [finding]}).to_string()).unwrap()
}

#[test]
fn prose_around_the_answer_changes_nothing() {
    for text in [
        format!("\u{feff}{ANSWER}\r\n"),
        format!("```json\n{ANSWER}\n```"),
        format!("I read `if (x) {{ é }}` and {{\"a\": 1}}.\n\n{ANSWER}\nThat is all {{."),
        format!("For example {{\"verdict\": \"clean\"}}, but:\n{ANSWER}"),
        format!("{{{ANSWER}"),
        format!("The key in {{\"name is open. {ANSWER}"),
        format!("The key in {{\"name is open.\n{ANSWER}"),
        format!("{ANSWER}\nWith the fix I would answer {CLEAN}."),
        format!("{ANSWER}\nI kept to the form {{\"verdict\": ...}} as asked."),
        format!("{ANSWER}\n{{\"verdict\": \"clean\" | \"blocked\"}}"),
        format!("{ANSWER}\nThe file starts with {{\"name\": \"x"),
        format!("{ANSWER}\n{{\"status\": \"ok\"}}"),
        format!("{CLEAN}\nNo, my final answer: {ANSWER}"),
        format!("It strips `<think>` and the <think> tag.\n{ANSWER}\nSo </think> is lost."),
        ANSWER
            .replace("changes_required", "Changes Required")
            .replace("major", "MAJOR")
            .replace('3', "\"3\", \"detail\": null"),
    ] {
        assert_same(&text, "");
    }
    let changed_mind = read(&format!("{ANSWER}\nOn reflection: {CLEAN}")).unwrap();
    assert_eq!(changed_mind.verdict, Verdict::Clean);
}

#[test]
fn a_draft_in_thinking_is_never_the_answer() {
    for (start, end) in [
        ("<think>", "</think>"),
        ("", "</think>"),
        ("<Thinking>\n", "\n</Thinking>\n"),
        ("[THINK]", "[/THINK]"),
        (
            "<|channel|>analysis<|message|>",
            "<|end|><|channel|>final<|message|>",
        ),
    ] {
        let thinking = format!("{start}Perhaps:\n{CLEAN}\nOr {{\"a. No.{end}");
        assert_same(
            &format!("{}{ANSWER}", thinking.replace("No.", "\n")),
            "1 thinking",
        );
        assert_same(&format!("{thinking}{ANSWER}"), "1 thinking");
        assert_malformed(&format!("{thinking}It is wrong."));
    }
    assert_malformed(&format!("<think>{CLEAN}"));
    assert_same(
        &format!("{ANSWER}\n<think>\n{CLEAN}\n</think>"),
        "1 thinking",
    );
    let quoting = with_finding(&json!({"title": "<think>a</think>", "severity": "minor"}));
    assert_eq!(quoting.findings[0].title, "<think>a</think>");
    assert_eq!(Scan::of("a<think>b</think>c").without_thinking(), "ac");
}

#[test]
fn a_draft_that_an_earlier_version_graded_still_opens() {
    let stored = Answer::from_stored(format!("<think>{ANSWER}").as_bytes());
    assert_eq!(stored.unwrap().findings.len(), 1);
    assert!(Answer::from_stored(b"no answer").is_err());
}

#[test]
fn slips_are_repaired_and_counted() {
    for (from, to, repairs) in [
        ("3}]", "3,},]", "2 comma"),
        (", \"line", "\n\"line", "1 comma"),
        ("3}", "3 // it's here }\n /* ] */}", "2 comment"),
        ("\"major\"", "'major'", "1 quotes"),
        ("\"line\"", "line", "1 quotes"),
        ("3}", "3, \"file\": None}", "1 python-literal"),
        ("findings", "issues", "1 key-name"),
        ("findings", "things_to_fix", "1 key-name"),
        ("verdict", "decision", "1 key-name"),
        ("title", "Title", "1 key-name"),
        ("changes_required", "REQUEST_CHANGES", "1 verdict-word"),
        ("major", "Medium", "1 severity-word"),
        ("major", "spicy", "1 missing-severity"),
        (
            "\"verdict\": \"changes_required\",",
            "",
            "1 missing-verdict",
        ),
        ("3", "\"line 3\"", "1 location"),
        ("\"line\": 3", "\"location\": {\"line\": 3}", "1 location"),
        ("]}", "], \"usage\": \"lots\"}", "1 usage"),
        ("]}", "], \"format\": \"json\"}", ""),
    ] {
        assert_same(&ANSWER.replace(from, to), repairs);
    }
    assert_same(&format!(r#"{{"review": {ANSWER}}}"#), "1 shape");
    assert_same(&ANSWER.replace(['[', ']'], ""), "1 shape");
    for title in ["a\nb\tc", r"(\d+) C:\users", r#"calls "f" twice"#] {
        let answer = read(&ANSWER.replace("a } b", title)).unwrap();
        assert_eq!(answer.findings[0].title, title);
        assert_eq!(answer.repairs.to_string(), "1 escape");
    }
}

#[test]
fn quotation_marks_that_lack_their_escapes_stay_in_the_text() {
    for said in [
        r#"When x is "", the check fails"#,
        r#"it accepts "a", "b" and "c", but not "d""#,
        r#"reads row["id"] and f("a", b)"#,
        r#"returns {"a": "b", "c": "d"} here"#,
        r#"the key "name": it is lost"#,
        r#"split(",") and join(", ") disagree"#,
        r#"x == "" || y == "}""#,
        "prints \"a\"\nand then \"b\", twice",
    ] {
        for form in [
            r#"{"verdict": "changes_required", "findings": [{"detail": "@", "title": "t"}]}"#,
            r#"{"verdict": "changes_required", "findings": [{"title": "a 5" disk", "detail": "@"}]}"#,
            "{\n \"findings\": [\n  {\n   \"detail\": \"@\"\n  }\n ],\n \"verdict\": \"clean\"\n}\nDone.",
        ] {
            let text = form.replace('@', said);
            let answer = read(&text).unwrap_or_else(|status| panic!("{status:?}: {text}"));
            assert_eq!(answer.findings[0].detail, said);
            assert!(answer.repairs.count(Repair::Escape) > 0);
            assert_malformed(&text[..text.rfind(']').unwrap()]);
        }
    }
    assert_same(&format!("It starts {{\"a\": \"open, so: {ANSWER}"), "");
}

#[test]
fn a_wrapped_answer_is_read_under_any_of_its_names() {
    let renamed = format!(r#"{{"decision": "REQUEST_CHANGES", "issues": [{FINDING}]}}"#);
    let repairs = |shapes| format!("2 key-name, {shapes} shape, 1 verdict-word");
    for (text, shapes) in [
        (format!(r#"{{"review": {renamed}}}"#), 1),
        (format!(r#"{{"reviews": [{renamed}]}}"#), 1),
        (format!(r#"{{"pull_request_review": {renamed}}}"#), 1),
        (
            format!(r#"{{"status": "ok", "data": {{"review": {renamed}}}}}"#),
            2,
        ),
        (
            format!(r#"{{"decision": "reject", "review": {{"issues": [{FINDING}]}}}}"#),
            1,
        ),
    ] {
        assert_same(&text, &repairs(shapes));
    }
    assert_same(
        &format!(r#"{{"status": "ok", "result": {{"issues": [{FINDING}]}}}}"#),
        "1 key-name, 1 shape, 1 missing-verdict",
    );
    let approved = read(r#"{"review": {"decision": "APPROVE", "issues": []}}"#);
    assert_eq!(approved.unwrap().verdict, Verdict::Clean);
    assert_malformed(r#"{"result": {"status": "ok"}}"#);
    assert_malformed(&format!(r#"{{"example": {CLEAN}}}"#));
}

#[test]
fn a_finding_keeps_its_words_and_its_place() {
    let said = "the last page is lost";
    for key in ["description", "message", "what_goes_wrong"] {
        let finding = &with_finding(&json!({key: said, "severity": "critical"})).findings[0];
        assert_eq!((&*finding.title, &*finding.detail), (said, said), "{key}");
        assert_eq!(finding.severity, Severity::Blocking);
    }
    assert_eq!(with_finding(&json!(said)).findings[0].title, said);
    for (place, expected) in [
        (
            json!({"path": "a.py", "line": "L2-L4"}),
            json!(["a.py", 2, 4]),
        ),
        (
            json!({"file": "a.py", "lines": [2, 4]}),
            json!(["a.py", 2, 4]),
        ),
        (
            json!({"start_line": 2.0, "end_line": 4}),
            json!([null, 2, 4]),
        ),
        (json!({"location": "a.py:2"}), json!(["a.py:2", null, null])),
        (
            json!({"location": {"path": "a.py", "range": {"start": {"line": 2}, "end": {"line": 4}}}}),
            json!(["a.py", 2, 4]),
        ),
        (json!({"file": 7, "line": -1}), json!([null, null, null])),
    ] {
        let finding = &with_finding(&place).findings[0];
        assert_eq!(
            json!([finding.file, finding.line, finding.end_line]),
            expected
        );
    }
}

#[test]
fn a_finding_that_is_not_graded_is_counted() {
    for key in ["issues", "dismissed", "findings"] {
        let text = ANSWER.replace("]}", &format!(r#"], "{key}": [{FINDING}]}}"#));
        assert_same(&text, "1 unread-finding");
    }
    let praised = read(r#"{"verdict": "clean", "comments": ["Nice work"]}"#).unwrap();
    assert!(praised.findings.is_empty());
    let passed_on = read(r#"{"verdict": "changes_required", "repairs": {"comment": 1}}"#).unwrap();
    assert!(passed_on.findings.is_empty());
}

#[test]
fn an_answer_cut_anywhere_is_malformed() {
    for whole in [
        ANSWER.to_owned(),
        ANSWER.replace('"', "'").replace('3', "3,"),
    ] {
        for end in 0..whole.len() {
            assert_malformed(&whole[..end]);
        }
        assert_malformed(&format!("{CLEAN} is the form. {}", &whole[..60]));
        assert_malformed(&format!("{CLEAN}\n{}", &whole[..20]));
    }
}

#[test]
fn what_breaks_the_contract_is_no_verdict() {
    assert_malformed(r#"{"verdict": "perhaps"}"#);
    assert_malformed(r#"{"findings": []}"#);
    assert_malformed(&ANSWER.replace(FINDING, &vec![FINDING; 1001].join(",")));
    let newer = read(r#"{"verdict": "clean", "format": 2}"#);
    assert_eq!(newer.err(), Some(AttemptStatus::Protocol));
}

/// If each opening were followed to the end of the text, these would take hours.
#[test]
fn many_openings_are_read_in_linear_time() {
    for opening in [
        "{\"a\":",
        "{'a ",
        "{/*",
        "<think>",
        "{",
        "{\"a\": \"x \"y\", z",
    ] {
        assert_malformed(&opening.repeat(100_000));
    }
}

#[test]
fn usage_is_read_apart_from_the_answer() {
    let usage = |usage: &str| {
        let text = format!(r#"{{"verdict": "perhaps", "usage": {usage}}}"#);
        let usage = Reply::read(text.as_bytes()).usage;
        json!([usage.tokens.input_tokens, usage.cost_usd])
    };
    assert_eq!(usage(r#"{"cost_usd": 0.5}"#), json!([null, 0.5]));
    assert_eq!(
        usage(r#"{"input_tokens": 12.0, "cost_usd": "$0.5"}"#),
        json!([12, 0.5])
    );
    assert_eq!(
        usage(r#"{"input_tokens": "12", "cost_usd": -1}"#),
        json!([12, null])
    );
    assert_eq!(
        usage(r#"{"input_tokens": 1, "output_tokens": "many"}"#),
        json!([null, null])
    );
}
