use super::{Force, objection};
use crate::text::words::words;

/// Checks each wording, with a claim in place of its `{}`.
fn expect(force: Option<Force>, wordings: &[&str]) {
    let wrong = wordings.iter().filter_map(|wording| {
        let text = wording.replace("{}", "the cache keeps a stale token");
        let found = objection(&words(&text));
        let is_right = found.as_ref().map(|one| one.force) == force;
        (!is_right).then(|| (wording, found.map(|one| one.words)))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn denials_are_seen() {
    expect(
        Some(Force::Denial),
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
fn suspicions_and_verdicts_in_passing_raise_doubt() {
    expect(
        Some(Force::Doubt),
        &[
            "One might think that {}.",
            "At first glance {}.",
            "{}. The framework takes care of this.",
            "A linter would flag that {}.",
            "{}, but an earlier check makes this harmless.",
            "I cannot honestly maintain that {}.",
            "I checked whether {}.",
            "{}. That is fine. It then goes to a server that trusts any token, so a thief keeps it.",
        ],
    );
}

#[test]
fn a_finding_may_negate_and_reassure() {
    expect(
        None,
        &[
            "{}, and does not check its age.",
            "{}. This is not safe.",
            "{}. This is wrong.",
            "{}. That is not what we want.",
            "{}. This does not work.",
            "{}. This case is not handled.",
            "{}. This should be fixed.",
            "{}. This needs to be addressed.",
            "{}. This can be avoided.",
            "{}. There is no regression test.",
            "{}. There is no warning.",
            "{}, no matter how old.",
            "{}, so the refresh never happens.",
            "{}, so nothing happens.",
            "{}. Nothing happens.",
            "{}. Fresh tokens are not affected.",
            "{}. The rest looks fine.",
            "{}. Otherwise, this is fine.",
            "{}. The eviction order is correct.",
            "{}. This is fine for tests.",
            "{}. For short sessions, this is fine.",
            "{}. This looks harmless, but users get logged out.",
            "{}. If this is intentional, document it.",
            "{}. Is this intentional?",
            "{}. Evict on logout. That fixes the problem.",
            "{}. Use a TTL, which is safe.",
            "{}. The old code handled this correctly.",
            "{}. It should expire, but it does not.",
            "{}. It imports a helper, but it does not exist.",
            "{}. The flag is read, but it is ignored.",
            "{}. It used to expire and no longer does.",
            "{} (None).",
            "{}, and logs `this is fine`.",
            "{}, and the scanner reports a false positive.",
            "Nothing ensures that the token is fresh.",
            "There is no guarantee that the token is fresh.",
            "I suspect that {}.",
            "We do not check that the token is fresh.",
            "I confirmed that {}.",
            "Bug: {}.",
            "Correctness: {}.",
            "Design: {}.",
            "{}. Expected: a fresh token. Actual: the old one.",
            "{}. Correct behaviour: evict it.",
            "{}. Fixed code: see below.",
            "{}, as expected.",
            "{}. It returns false, which is wrong.",
            "{}. I have not reproduced it locally.",
        ],
    );
}
