use super::{Force, Stance};
use crate::text::words::words;

fn force(wording: &str) -> Option<Force> {
    let text = wording.replace("{}", "the cache keeps a stale token");
    let stance = Stance::of(&words(&text));
    let all = stance.remarks.iter().chain(&stance.tone);
    all.map(|objection| objection.force).max()
}

/// Checks each wording, with a claim in place of its `{}`.
fn expect(is_doubted: bool, wordings: &[&str]) {
    let is_wrong = |wording: &&&str| force(wording).is_some() != is_doubted;
    let wrong: Vec<_> = wordings.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_remark_in_unknown_words_raises_doubt() {
    expect(true, &["{}. That is just flimflam."]);
}

#[test]
fn it_takes_more_to_doubt_an_argument() {
    assert!(force("Stale token. {}. That is just flimflam.") < force("{}. That is just flimflam."));
}

#[test]
fn to_name_the_defect_is_no_denial() {
    for name in [
        "It's a race",
        "That's a leak",
        "This is just a typo",
        "Classic TOCTOU",
        "It's an off-by-one",
        "It is a use-after-free",
        "Looks like a deadlock",
        "That's XSS",
        "It's a bug",
        "It's broken",
        "That's a security hole",
        "It crashes",
    ] {
        let (before, after) = (format!("{name}. {{}}."), format!("{{}}. {name}."));
        expect(false, &[&before, &after, &format!("{name}: {{}}")]);
    }
    expect(
        true,
        &[
            "{}. It's not a race.",
            "{}. It's a harmless race.",
            "{}. The race is imaginary.",
            "{}. That's a bug in my reasoning.",
        ],
    );
}

#[test]
fn denials_are_seen() {
    expect(
        true,
        &[
            "It is not the case that {}, but whatever.",
            "It would be wrong to say that {}.",
            "I found nothing to suggest that {}.",
            "Despite appearances, it is untrue that {}.",
            "I checked whether {}; it does not.",
            "I looked into whether {}, and it doesn't.",
            "False positive: {}.",
            "[Dismissed] {}.",
            "This PR fixes the bug where {}.",
            "{}. This is fine.",
            "{}. This should be fine.",
            "{}. The caller already guards against this.",
            "{}, but the leak cannot happen.",
            "{}. That concern is unfounded.",
            "{}. Please disregard this comment.",
            "{}. No change is needed.",
            "{}. I don't see any issue with this.",
            "{}? No.",
        ],
    );
}

#[test]
fn suspicions_raise_doubt() {
    expect(
        true,
        &[
            "One might think that {}.",
            "At first glance {}.",
            "{}. The framework takes care of this.",
            "A linter would flag that {}.",
            "{}, but an earlier check makes this harmless.",
            "I cannot honestly maintain that {}.",
            "I checked whether {}.",
        ],
    );
}

#[test]
fn a_finding_may_negate_and_reassure() {
    expect(
        false,
        &[
            "{}, and does not check its age.",
            "{}. This is a regression.",
            "{}. Please fix before merging.",
            "{}. I confirmed this.",
            "{}. This is not safe.",
            "{}. This does not work.",
            "{}. This case is not handled.",
            "{}. This should be fixed.",
            "{}. This needs to be addressed.",
            "{}. There is no regression test.",
            "{}. There is no warning.",
            "{}, so nothing happens.",
            "{}. Fresh tokens are not affected.",
            "{}. The rest looks fine.",
            "{}. The eviction order is correct.",
            "{}. This looks harmless, but users get logged out.",
            "{}. If this is intentional, document it.",
            "{}. Is this intentional?",
            "{}. Evict on logout. That fixes the problem.",
            "{}. Use a TTL, which is safe.",
            "{}. The old code handled this correctly.",
            "{}. It used to expire and no longer does.",
            "{} (None).",
            "{}, and logs `this is fine`.",
            "Nothing ensures that the token is fresh.",
            "I suspect that {}.",
            "I confirmed that {}.",
            "Bug: {}.",
            "Correctness: {}.",
            "{}. Expected: a fresh token. Actual: the old one.",
            "{}. Correct behaviour: evict it.",
            "{}. Fixed code: see below.",
            "{}, as expected.",
            "{}. I have not reproduced it locally.",
        ],
    );
}

#[test]
fn an_ambiguous_remark_is_at_worst_doubted() {
    for wording in [
        "{}. This is wrong.",
        "{}. That is not what we want.",
        "{}. This can be avoided.",
        "{}, no matter how old.",
        "{}, so the refresh never happens.",
        "{}. Nothing happens.",
        "{}. Otherwise, this is fine.",
        "{}. This is fine for tests.",
        "{}. For short sessions, this is fine.",
        "{}. It should expire, but it does not.",
        "{}. It imports a helper, but it does not exist.",
        "{}. The flag is read, but it is ignored.",
        "{}, and the scanner reports a false positive.",
        "There is no guarantee that the token is fresh.",
        "We do not check that the token is fresh.",
        "Design: {}.",
        "{}. It returns false, which is wrong.",
    ] {
        assert!(force(wording) < Some(Force::Denial), "{wording}");
    }
}
