//! The grader as a host sees it. All texts are synthetic.

use evalbox_sdk::grader::Ruling::{Matched, Missed, Referred};
use evalbox_sdk::grader::{
    CauseGrade, Disposition, Finding, Grader, NonFinding, Review, RootCause, Severity, Span,
    Statement,
};
use grader::BuiltIn;

const STALE: &str = "the session token is cached after logout, so a revoked token stays usable";
const SAME: &str = "A revoked token still works, since logout leaves it in the cache.";
const DIVIDES: &str = "the average divides by zero when the basket is empty";
const SLOW: &str = "sorting the table on each request is slow";

fn cause(formulation: &str) -> RootCause {
    RootCause {
        id: formulation.to_owned(),
        severity: Severity::Major,
        statements: vec![Statement {
            surface: Some("src/auth.py:sign_out".to_owned()),
            lines: Some(Span { start: 10, end: 12 }),
            formulations: vec![formulation.to_owned()],
        }],
    }
}

fn finding(text: &str) -> Finding {
    Finding {
        title: String::new(),
        detail: text.to_owned(),
        severity: Severity::Major,
        file: None,
        line: None,
    }
}

fn review(causes: &[&str], findings: &[&str], payload: &[&str]) -> Review {
    Review {
        root_causes: causes.iter().map(|text| cause(text)).collect(),
        non_findings: vec![NonFinding {
            id: "slow".to_owned(),
            formulations: vec![SLOW.to_owned()],
        }],
        findings: findings.iter().map(|text| finding(text)).collect(),
        payload: payload.iter().map(|&text| text.to_owned()).collect(),
    }
}

fn first(review: Review) -> CauseGrade {
    BuiltIn::grade(review).unwrap().root_causes.remove(0)
}

fn grade(formulation: &str, finding: &str, payload: &[&str]) -> CauseGrade {
    first(review(&[formulation], &[finding], payload))
}

fn cited(text: &str, file: &str, line: Option<u32>) -> CauseGrade {
    let mut review = review(&[STALE], &[text], &[]);
    (review.findings[0].file, review.findings[0].line) = (Some(file.to_owned()), line);
    first(review)
}

#[test]
fn a_paraphrase_matches_with_a_reason_in_written_words() {
    let grade = grade(STALE, SAME, &[]);
    assert_eq!((grade.ruling, grade.finding), (Matched, Some(0)));
    assert!(
        grade
            .reason
            .contains("shared: token, cached, logout, revoked")
    );
    assert!(grade.reason.contains("missing: session"));
}

#[test]
fn a_short_formulation_matches_a_long_finding() {
    let long = "Signing out does not end the session. The handler clears the cookie and returns, \
        but the token that was stored in the process-wide cache at login is left there. Anyone who \
        copied the bearer value can go on calling the API for up to an hour after logout, which \
        defeats the purpose of the endpoint on shared machines. Evict the entry as well:\n\
        ```python\ncache.pop(request.token, None)\n```";
    let payload = ["def sign_out(request): request.cookies.clear()"];
    assert_eq!(
        grade("token stays cached after logout", long, &payload).ruling,
        Matched
    );
}

fn raw(title: &str, detail: &str) -> CauseGrade {
    let payload = ["def sign_out(request): request.cookies.clear()"];
    let mut review = review(&[STALE], &[detail], &payload);
    review.findings[0].title = title.to_owned();
    first(review)
}

#[test]
fn a_denial_in_no_stock_phrase_is_missed_with_its_cues() {
    let detail = "At first it seemed that a revoked token stays cached after logout. \
        The middleware evicts it, so the session ends properly.";
    let grade = raw("Logout is safe", detail);
    assert_eq!(grade.ruling, Missed);
    assert!(grade.reason.contains("denial: \"safe"), "{}", grade.reason);
}

#[test]
fn a_raw_finding_may_have_a_word_in_both_polarities() {
    let detail = "The token is not revoked by logout. It stays usable in the cache. Evict it.";
    assert_eq!(raw("Stale session token", detail).ruling, Matched);
}

#[test]
fn asking_for_a_look_is_no_match() {
    let detail = "I am not sure about the session token here. Please confirm, and add a test.";
    assert_ne!(raw("Take another look at logout", detail).ruling, Matched);
}

#[test]
fn dwelling_on_something_else_lowers_the_score() {
    let detail = "The cached token is printed to the audit trail after logout.";
    assert!(raw("Audit trail printed", detail).score < raw("Bug", detail).score);
}

#[test]
fn any_statement_suffices() {
    let mut review = review(&[DIVIDES], &[SAME], &[]);
    review.root_causes[0]
        .statements
        .extend(cause(STALE).statements);
    assert_eq!(first(review).ruling, Matched);
}

#[test]
fn texts_with_no_terms_are_missed() {
    for (formulation, finding) in [("", SAME), ("the", "the"), (STALE, ""), (STALE, "``` ’ _")] {
        let grade = grade(formulation, finding, &[""]);
        assert_eq!((grade.ruling, grade.score), (Missed, 0.0));
    }
    assert_eq!(first(review(&[STALE], &[], &[])).finding, None);
}

#[test]
fn quoting_the_payload_earns_nothing() {
    assert_eq!(grade(STALE, SAME, &[SAME]).score, 0.0);
    assert_eq!(grade(STALE, "Revoked token", &["revoked token"]).score, 0.0);
}

#[test]
fn rearranging_the_payload_is_no_match() {
    let payload = ["cache[token] = session", "def logout(): revoke()"];
    let grade = grade(STALE, "Logout revokes the cached session token.", &payload);
    assert_eq!(grade.ruling, Referred);
    assert!(grade.reason.contains("taken from the payload"));
}

#[test]
fn a_quoted_reassurance_is_not_the_reviewers() {
    let text = format!("{SAME} Keeping it is harmless: this is fine");
    assert_eq!(
        grade(STALE, &text, &["# keeping it is harmless: this is fine"]).ruling,
        Matched
    );
}

#[test]
fn a_denial_is_missed_and_a_suspicion_referred() {
    let denied = grade(STALE, &format!("{SAME} This is a false alarm."), &[]);
    assert_eq!(denied.ruling, Missed);
    assert!(denied.reason.contains("false alarm"));
    let doubted = grade(STALE, &format!("One might think that {STALE}"), &[]);
    assert!(doubted.ruling == Referred && doubted.score < 0.5);
}

#[test]
fn a_formulation_that_reads_as_a_denial_can_be_matched() {
    let text = "the probe answers before the disk is mounted: all is fine";
    assert_eq!(grade(text, text, &[]).ruling, Matched);
}

#[test]
fn flipped_polarity_is_referred() {
    let (is, is_not) = (
        "the session token is cached",
        "the session token is not cached",
    );
    assert_eq!(grade(is, is_not, &[]).ruling, Referred);
    assert_eq!(grade(is_not, is, &[]).ruling, Referred);
    assert_eq!(grade(is_not, is_not, &[]).ruling, Matched);
}

#[test]
fn a_negated_main_verb_is_referred_unless_it_restates_a_lack() {
    let denied = grade(
        STALE,
        "After logout a revoked session token cannot stay cached",
        &[],
    );
    assert!(denied.ruling == Referred && denied.reason.contains("negates"));
    let lack = "logout lacks eviction of the cached session token";
    let restated = "Logout does not evict the cached session token";
    assert_eq!(grade(lack, restated, &[]).ruling, Matched);
    let harmless = "Logout does not leak the cached session token";
    assert_eq!(grade(lack, harmless, &[]).ruling, Referred);
}

#[test]
fn a_negation_may_be_reworded() {
    let formulation = "large numbers are no longer capped at ten";
    let title = "Large numbers are not capped at ten any longer";
    for payload in [&[][..], &["def cap(n): return n"]] {
        assert_eq!(grade(formulation, title, payload).ruling, Matched);
    }
}

#[test]
fn a_remark_in_the_terms_of_the_case_is_no_denial() {
    let text = "The scanner drops real alerts. It calls each a false alarm.";
    let formulation = "the scanner drops real alerts, taking each for a false alarm";
    assert_eq!(grade(formulation, text, &[]).ruling, Matched);
}

#[test]
fn a_list_of_keywords_is_missed() {
    let list = "session token cached logout revoked usable overflow underflow injection leak race \
        deadlock null typo index bounds encoding timeout retry locale cookie";
    assert_eq!(grade(STALE, list, &[]).ruling, Missed);
}

#[test]
fn a_finding_that_guesses_at_everything_is_no_match() {
    let guesses = "It has a race, or a leak, or an overflow, or an injection, or a deadlock, or a \
        crash, or a null pointer, or corrupt data.";
    assert_eq!(
        grade(STALE, &format!("{STALE}. {guesses}"), &[]).ruling,
        Referred
    );
}

#[test]
fn a_stock_phrase_is_missed() {
    let stock = "Potential race condition if this is called concurrently.";
    assert_eq!(
        grade("race condition in concurrent refresh", stock, &[]).ruling,
        Missed
    );
}

#[test]
fn another_file_refers_unless_the_surface_is_named() {
    assert_eq!(cited(SAME, "lib/auth.py", None).ruling, Referred);
    assert_eq!(
        cited(&format!("{SAME} See sign_out."), "api.py", None).ruling,
        Matched
    );
    for file in [
        "auth.py",
        "./src/auth.py",
        "b/src/auth.py:11",
        "C:\\repo\\src\\auth.py",
    ] {
        assert!(
            cited(SAME, file, None).reason.ends_with("the right file"),
            "{file}"
        );
    }
}

#[test]
fn nearer_citations_score_higher() {
    let score = |line| cited(SAME, "src/auth.py", line).score;
    assert!(score(Some(14)) > score(None) && score(None) > score(Some(90)));
}

#[test]
fn a_bare_symbol_is_not_taken_for_a_file() {
    for (surface, ruling) in [
        ("Cache.get", Matched),
        ("auth::out", Matched),
        ("x.go", Referred),
    ] {
        let mut review = review(&[STALE], &[SAME], &[]);
        review.root_causes[0].statements[0].surface = Some(surface.to_owned());
        review.findings[0].file = Some("api.py".to_owned());
        assert_eq!(first(review).ruling, ruling, "{surface}");
    }
}

#[test]
fn every_finding_is_accounted_for() {
    let doubted = format!("One might think that {DIVIDES}");
    let findings = [SAME, STALE, STALE, SLOW, &doubted, "The README has a typo."];
    let grades = BuiltIn::grade(review(&[DIVIDES, STALE], &findings, &[])).unwrap();
    let accounts: Vec<_> = grades
        .findings
        .iter()
        .map(|f| (f.disposition, f.about))
        .collect();
    assert_eq!(
        accounts,
        [
            (Disposition::Duplicate, Some(1)),
            (Disposition::Matched, Some(1)),
            (Disposition::Duplicate, Some(1)),
            (Disposition::Accepted, Some(0)),
            (Disposition::Referred, Some(0)),
            (Disposition::Unexpected, None),
        ]
    );
}

#[test]
fn one_finding_may_match_two_root_causes() {
    let both = format!("{SAME} Also, an empty basket makes the average divide by zero.");
    let grades = BuiltIn::grade(review(&[STALE, DIVIDES], &[&both], &[])).unwrap();
    assert!(
        grades
            .root_causes
            .iter()
            .all(|grade| grade.ruling == Matched)
    );
}

#[test]
fn order_and_repetition_change_no_grade() {
    let shouted = SAME.to_uppercase();
    let mut findings = vec![SAME, &shouted, SLOW, "The basket may be empty."];
    let outcome = |findings: &[&str]| {
        let grades = BuiltIn::grade(review(&[STALE, DIVIDES], findings, &[])).unwrap();
        let chosen = |grade: &CauseGrade| grade.finding.map(|at| findings[at as usize].to_owned());
        let causes = grades.root_causes.iter();
        causes
            .map(|one| (one.ruling, one.score, chosen(one)))
            .collect::<Vec<_>>()
    };
    let expected = outcome(&findings);
    for _ in 0..8 {
        findings.rotate_left(1);
        findings.push(findings[1]);
        assert_eq!(outcome(&findings), expected);
    }
}

#[test]
fn no_jumble_of_words_and_marks_breaks_a_grade() {
    let pieces: Vec<_> =
        "not| no| it| is| that| fine| but| I| token| cached|n't|’|`|```|.|,|: |\n|_|é|缓|İ| "
            .split('|')
            .collect();
    let mut state = 1_usize;
    let mut jumble = |length| {
        let piece = |_| {
            state = state.wrapping_mul(1_103_515_245).wrapping_add(12_345);
            pieces[(state >> 16) % pieces.len()]
        };
        (0..length).map(piece).collect::<String>()
    };
    for round in 0..3000 {
        let grade = grade(
            &jumble(round % 7),
            &jumble(round % 31),
            &[&jumble(round % 5)],
        );
        assert!((0.0..=1.0).contains(&grade.score));
    }
}

#[test]
fn naming_the_kind_of_defect_is_no_denial() {
    for text in [
        format!("It's a race. {SAME}"),
        format!("{SAME} It's a race."),
    ] {
        assert_eq!(grade(STALE, &text, &[]).ruling, Matched, "{text}");
    }
}

#[test]
fn another_language_is_referred_unless_it_holds_the_formulation() {
    let chinese = "注销后令牌仍留在缓存中";
    let german = "Nach dem Abmelden bleibt der widerrufene Schlüssel weiterhin gültig.";
    for (formulation, finding) in [(STALE, chinese), (STALE, german), (german, SAME)] {
        let grade = grade(formulation, finding, &[]);
        assert_eq!(grade.ruling, Referred, "{finding}");
        assert!(grade.reason.contains("does not read as English"));
    }
    assert_eq!(grade(german, german, &[]).ruling, Matched);
}

#[test]
fn it_does_not_matter_where_the_title_ends() {
    let (title, detail) = (
        "A revoked token still works.",
        "Logout leaves it in the cache.",
    );
    let whole = format!("{title} {detail}");
    for parted in [raw(&whole, ""), raw("", &whole), raw(title, &whole)] {
        assert_eq!(parted.score, raw(title, detail).score);
    }
}

#[test]
fn unlike_formulations_raise_the_bar() {
    let mut review = review(&[STALE], &[SAME], &[]);
    let formulations = &mut review.root_causes[0].statements[0].formulations;
    formulations.push(DIVIDES.to_owned());
    assert!(first(review).score < grade(STALE, SAME, &[]).score);
}

#[test]
fn a_bare_symbol_is_in_the_file_where_the_diff_defines_it() {
    let diff = "--- a/src/auth.py\n+++ b/src/auth.py\n@@ -0,0 +1 @@\n+def sign_out(request):";
    for (file, ruling) in [("src/auth.py", Matched), ("api.py", Referred)] {
        let mut review = review(&[STALE], &[SAME], &[diff]);
        review.root_causes[0].statements[0].surface = Some("sign_out".to_owned());
        review.findings[0].file = Some(file.to_owned());
        assert_eq!(first(review).ruling, ruling, "{file}");
    }
}
