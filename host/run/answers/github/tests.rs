//! The comments are synthetic. Their markup follows what hosted review bots write.

use serde_json::{Value, json};

use super::*;

fn by(login: &str, mut comment: Value) -> Value {
    comment["user"] = json!({ "login": login });
    comment
}

fn on_file(body: &str) -> Value {
    by(
        "rev[bot]",
        json!({"path": "a.py", "line": 9, "original_line": 2, "body": body}),
    )
}

fn general(body: &str) -> Value {
    by("rev[bot]", json!({ "body": body }))
}

fn read(value: &Value, requested: &[String]) -> Review {
    let comments = comments(value).unwrap();
    review(&comments, &choose_authors(&[&comments], requested).unwrap())
}

/// Each finding on one line, and then the reasons for what was set aside.
fn outline(value: &Value) -> Vec<String> {
    let review = read(value, &[]);
    let findings = review.answer.iter().flat_map(|answer| &answer.findings);
    let findings = findings.map(|it| {
        let (file, line) = (it.file.as_deref().unwrap_or("-"), it.line.unwrap_or(0));
        format!(
            "{:?} {file}:{line} {} / {}",
            it.severity, it.title, it.detail
        )
    });
    let reasons = review.set_aside.iter().map(|it| format!("{:?}", it.reason));
    findings.chain(reasons).collect()
}

#[test]
fn a_comment_on_a_file_is_one_finding_without_its_markup() {
    let table: [(&str, &[&str]); 9] = [
        (
            "_⚠️ Potential issue_ | _🔴 Critical_\r\n\r\n**The cap is gone.**\r\n\r\nA List<String> and `<b>` grow.\n\
             <details>\n<summary>🤖 Prompt for AI Agents</summary>\n\n```\n</details>\n```\n</details>\n<!-- id -->",
            &[
                "Blocking a.py:2 The cap is gone. / A List<String> and `<b>` grow.",
                "CollapsedSection",
            ],
        ),
        (
            "### No cap\n\n**Low Severity**\n\n<!-- START -->\nn &gt; 10 passes.\n<!-- PLACES\na.py#L1\nEND -->\n\
             <a href=\"https://example.com\"><picture><img alt=\"Fix in Web\" src=\"x\"></picture></a>",
            &["Minor a.py:2 No cap / n > 10 passes."],
        ),
        (
            "**<sub><sub>![P1 Badge](https://example.com/p.svg)</sub></sub>  Keep the cap**\n\nIt is gone.\n\nUseful? React with 👍 / 👎.",
            &["Major a.py:2 Keep the cap / It is gone."],
        ),
        (
            "![high](https://example.com/h.svg)\n\nNo cap.\n```suggestion\nreturn min(n, 10)\n```",
            &["Blocking a.py:2 No cap. / ", "SuggestedCode"],
        ),
        (
            "No cap.\n<details><summary>Why it matters</summary>\nMemory.\n</details>",
            &["Major a.py:2 No cap. / Why it matters\n\nMemory."],
        ),
        (
            "```suggestion\nx\n```",
            &["Major a.py:2 Suggested change / ```\nx\n```"],
        ),
        ("nit: rename `n`", &["Minor a.py:2 rename `n` / "]),
        ("Nice fix for that bug! 🎉", &["Praise"]),
        (
            "Looks good, but the cap is gone",
            &["Major a.py:2 Looks good, but the cap is gone / "],
        ),
    ];
    for (body, expected) in table {
        assert_eq!(outline(&on_file(body)), expected, "{body}");
    }
}

#[test]
fn a_general_comment_is_cut_into_findings_and_the_rest_is_counted() {
    let table: [(&str, &[&str]); 8] = [
        (
            "**Actionable comments posted: 0**\n\n> [!CAUTION]\n> <details>\n> <summary>⚠️ Outside diff range comments (1)</summary><blockquote>\n> \n\
             > <details>\n> <summary>src/a.py (1)</summary><blockquote>\n> \n> `7-9`: _Potential issue_ | _🟠 Major_\n> \n> **No cap.**\n> \n> It grows.\n> \n\
             > </blockquote></details>\n> </blockquote></details>\n\n<details>\n<summary>🧹 Nitpick comments (2)</summary><blockquote>\n\
             <details>\n<summary>Makefile (2)</summary>\n\n`1`: **Name it.**\n\n---\n\n`5`: **Sort them.**\n</details></blockquote></details>\n\
             <details>\n<summary>🔇 Additional comments (1)</summary>\n\n`3`: **LGTM!**\n</details>",
            &[
                "Major src/a.py:7 No cap. / It grows.",
                "Minor Makefile:1 Name it. / ",
                "Minor Makefile:5 Sort them. / ",
                "Summary",
                "Praise",
            ],
        ),
        (
            "## Pull Request Overview\n\nThis PR removes a check that should not be needed.\n\n<details>\n\
             <summary>Comments suppressed due to low confidence (2)</summary>\n\n**a.py:2**\n* No cap.\n\n**b.py:4**\n* Odd name.\n</details>",
            &[
                "Minor a.py:2 No cap. / ",
                "Minor b.py:4 Odd name. / ",
                "Summary",
            ],
        ),
        (
            "# Review summary\nIt simplifies `limit`.\n## ✅ Strengths\n- Never crashes\n## Critical issues\n### 1. No cap\n`a.py:2`\n\n\
             **Impact:**\n- memory\n### 2. No test\n## Suggestions\n1. Rename `n`\n   to `count`\n2. Add docs\n## Security concerns\nNone.",
            &[
                "Blocking a.py:2 No cap / `a.py:2`\n\n**Impact:**\n- memory",
                "Blocking -:0 No test / ",
                "Major -:0 Rename `n` / to `count`",
                "Major -:0 Add docs / ",
                "Summary",
                "Praise",
                "Praise",
            ],
        ),
        (
            "<table><tr><td>🔒&nbsp;<strong>No security concerns identified</strong></td></tr>\n\
             <tr><td>⚡&nbsp;<strong>Recommended focus areas for review</strong><br><br>\n\n\
             <details><summary><a href='https://example.com'><strong>Cap</strong></a>\n\nIt is gone.\n</summary>\n</details></td></tr></table>",
            &["Major -:0 Cap / It is gone.", "Praise"],
        ),
        (
            "Thanks for this!\n\nLarge numbers are no longer capped.",
            &["Major -:0 Large numbers are no longer capped. / ", "Praise"],
        ),
        (
            "This pull request simplifies `limit`. One bug is noted below.",
            &["Summary"],
        ),
        ("I didn't find any major issues or bugs.", &["Praise"]),
        ("> Is it wrong?\n\nIt should be fine.", &["Reply"]),
    ];
    for (body, expected) in table {
        assert_eq!(outline(&general(body)), expected, "{body}");
    }
}

#[test]
fn the_verdict_is_the_reviews_own_or_follows_from_the_findings() {
    let review = |state: &str, body: &str| by("rev[bot]", json!({"state": state, "body": body}));
    for (value, verdict, findings) in [
        (json!([]), Verdict::Clean, 0),
        (json!([on_file("No cap.")]), Verdict::ChangesRequired, 1),
        (json!([on_file("nit: a name")]), Verdict::Clean, 1),
        (
            json!([on_file("No cap."), review("APPROVED", "")]),
            Verdict::Clean,
            1,
        ),
        (
            json!([
                review("CHANGES_REQUESTED", "Die Grenze fehlt."),
                review("APPROVED", "")
            ]),
            Verdict::ChangesRequired,
            1,
        ),
    ] {
        let answer = read(&value, &[]).answer.unwrap();
        assert_eq!(
            (answer.verdict, answer.findings.len()),
            (verdict, findings),
            "{value}"
        );
    }
    let notice = general("> [!WARNING]\n> ## Rate limit exceeded\n> You must wait.");
    assert!(read(&notice, &[]).answer.is_none());
    assert_eq!(outline(&notice), ["Notice"]);
}

#[test]
fn one_bot_is_measured_apart_from_people_and_from_other_bots() {
    let comment =
        |login: &str, id: u32| by(login, json!({"id": id, "path": "a.py", "body": "No cap."}));
    let mut own = comment("Rev", 1);
    own["pull_request_review_id"] = 7.into();
    let mut reply = comment("rev[bot]", 2);
    reply["in_reply_to_id"] = 1.into();
    let review = by(
        "rev[bot]",
        json!({"id": 7, "state": "COMMENTED", "body": "LGTM"}),
    );
    let coverage = by("cov[bot]", json!({"body": "Coverage is 90%."}));
    let mut all = vec![review, own.clone(), own, reply, comment("ada", 3), coverage];
    assert_eq!(
        outline(&json!(all)),
        [
            "Major a.py:0 No cap. / ",
            "Duplicate",
            "OtherAuthor",
            "OtherAuthor",
            "Praise",
            "Reply"
        ]
    );
    all.push(comment("other[bot]", 4));
    let parsed = comments(&json!(all)).unwrap();
    let choose = |names: &[String]| choose_authors(&[&parsed], names);
    assert!(
        choose(&[])
            .unwrap_err()
            .message
            .ends_with("other[bot], rev[bot]")
    );
    assert_eq!(choose(&["OTHER".into()]).unwrap(), ["other[bot]"]);
    assert_eq!(
        choose(&["adda".into()]).unwrap_err().hint.unwrap(),
        "did you mean `ada`?"
    );
}

#[test]
fn graphql_threads_and_lines_of_the_old_file_are_read() {
    let said = |body: &str| json!({"author": {"login": "ada"}, "body": body});
    let thread = |side: &str| json!({"path": "a.py", "line": 4, "diffSide": side, "comments": {"nodes": [said("No cap."), said("Fixed.")]}});
    let value = json!({"data": {"repository": {"pullRequest": {
        "url": "https://example.com/Own/Name/pull/3",
        "body": "It must not crash.",
        "reviewThreads": {"nodes": [thread("RIGHT"), thread("LEFT")]},
    }}}});
    assert_eq!(
        outline(&value),
        [
            "Major a.py:4 No cap. / ",
            "Major a.py:0 No cap. / ",
            "Reply",
            "Reply"
        ]
    );
    let named = PullRequest::named_in("https://example.com/repos/own/name/pulls/3");
    assert_eq!(comments(&value).unwrap()[0].pull_request, named);
    assert!(named.is_some() && named == PullRequest::named_in("own/name#3"));
}

#[test]
fn a_comment_that_github_could_not_have_sent_is_refused() {
    for (value, why) in [
        (general(&"a".repeat(300_000)), "longer than the limit"),
        (json!({"body": 3}), "is not a string"),
        (json!({"comments": [{"path": "a.py"}]}), "no `body`"),
    ] {
        assert!(comments(&value).unwrap_err().message.contains(why));
    }
}

#[test]
fn what_a_bot_says_of_itself_or_of_rules_that_are_met_is_no_finding() {
    for body in [
        "<!-- a reply -->\n`@ada`: I will look again.\n\nIt does not look twice.",
        "Rev is free, and should stay so. Consider telling a friend.",
        "## Security concerns\n<details><summary>No security concerns</summary>\nNo vulnerabilities were seen.\n</details>",
        "## Issues\n<details><summary>Safe input</summary>\n\nStop any injection.\n\n**Status:** Passed\n</details>",
        "## Suggestions\n\nGeneral\n\n- [ ] Update",
    ] {
        let answer = review(&comments(&general(body)).unwrap(), &[])
            .answer
            .unwrap();
        assert!(answer.findings.is_empty(), "{body}");
    }
}

#[test]
fn a_finding_keeps_its_text_however_it_is_laid_out() {
    let collapsed = "## Suggestions\n<details><summary>Keep the cap</summary>\n\n___\n\nIt bounds memory.\n</details>";
    assert_eq!(
        outline(&general(collapsed)),
        ["Major -:0 Keep the cap / It bounds memory."]
    );
    let quoting = outline(&on_file("```py\nreturn n\n```\nNo cap."));
    assert!(
        quoting[0].starts_with("Major a.py:2 No cap. / ```"),
        "{quoting:?}"
    );
    assert_eq!(
        outline(&on_file("**Info:** No cap.")),
        ["Minor a.py:2 No cap. / "]
    );
    let thread = json!({"isResolved": false, "comments": [general("No cap.\n\nMemory grows.")]});
    assert_eq!(
        outline(&json!({"reviewThreads": [thread]})),
        ["Major -:0 No cap. / Memory grows."]
    );
}

#[test]
fn a_problem_in_the_overview_counts_unless_there_are_comments_on_files() {
    let overview = general("This PR adds paging. It is tidy, but the cap is missing.");
    assert_eq!(
        outline(&overview),
        ["Major -:0 It is tidy, but the cap is missing. / "]
    );
    assert_eq!(
        outline(&json!([overview, on_file("No cap.")])),
        ["Major a.py:2 No cap. / ", "Summary"]
    );
}
