//! The words and phrases that lean for or against a finding. The weight of each kind is fitted.

/// Kinds of cue, by name. `_` joins the words of a phrase, and any contraction is read as `not`.
pub const KINDS: [(&str, &str); 17] = [
    (
        "approval",
        "fine ok okay harmless benign acceptable safe safely correct correctly properly sound
        intentional deliberate deliberately intended is_right are_right looks_right the_right_one
        looks_good is_good all_good is_well by_design as_designed on_purpose appropriate adequate
        sufficient suffices satisfied equivalent superfluous reasonable legitimate checks_out
        holds_up is_accurate robust solid purely cosmetic immune right_as_written unproblematic
        flawless innocuous as_it_should as_required as_specified consistent in_order all_clear
        clean_bill",
    ),
    (
        "protection",
        "handled guarded covered prevented protected mitigated preserved respected honoured
        honored enforced guaranteed guarantees unaffected untouched intact unchanged holds hold
        upheld already takes_care taken_care accounted rules_out rules_it rules_this rules_that
        precludes that_impossible this_impossible prevents protects covers continue_to
        continues_to still_get still_gets is_met are_met impossible unreachable cannot_happen
        never_happens cannot_occur never_occurs cannot_arise never_arises not_happen not_occur
        not_arise not_apply not_possible",
    ),
    (
        "dismissal",
        "no_change no_changes no_action no_fix nothing_to_fix nothing_to_do nothing_to_change
        nothing_to_see nothing_to_worry nothing_needs nothing_wrong nothing_is_wrong no_issue
        no_issues no_problem no_bug no_defect no_concern no_concerns no_risk no_objection
        no_vulnerability no_harm no_cause no_reason no_basis not_a_bug not_a_problem not_an_issue
        not_a_concern not_a_defect not_a_real not_an_actual not_real not_the_case not_so not_true
        not_worry non_issue false_alarm false_positive unfounded unwarranted spurious mistaken
        i_was_wrong withdrawn withdrawing retract retracted disregard dismissed ruled_out rule_out
        can_stay can_stand leave_it_as approving ship_it untrue disproved disproves refuted
        refutes rest_assured good_news happily fortunately thankfully luckily take_that_back
        take_it_back my_mistake sorry hold_water stand_up imaginary illusory wontfix i_misread
        i_withdraw merge_as_is fine_as_is no_such_problem no_such_issue no_circumstances
        by_no_means says_otherwise shows_otherwise proves_otherwise the_premise struck_from
        closing_this nobody_should not_raising leave_it no_impact misplaced misunderstood
        misunderstanding noise debunk overblown groundless fiction falsely erroneously no_merit
        without_merit without_foundation no_foundation not_borne not_hold no_longer_think
        not_believe not_think not_agree not_see not_find not_reproduce not_reproducible
        not_confirm not_an_error reject_the ignore_this ignore_that skip_this never_mind oops
        apologies misreading misleading_me illusion hallucination hallucinated overruled
        unsubstantiated unproven the_contrary the_opposite no_way no_chance no_trace no_sign
        no_evidence nothing_of nothing_here false_lead dead_end turned_up",
    ),
    (
        "suspicion",
        "at_first first_glance first_sight first_read first_reading initially wondered suspected
        suspicion suspicious worried worry feared fear tempting as_if looks_like looked_like
        seemed might_seem may_seem might_look may_look might_appear may_appear one_might you_might
        one_could might_expect would_normally normally ordinarily usually often in_theory
        in_principle appearances i_thought i_expected i_assumed concern concerns alleged
        supposed_bug hypothesis rumour someone_suggested it_appears so_it_seems",
    ),
    (
        "inquiry",
        "checked_whether verified_whether considered_whether at_whether into_whether see_whether
        see_if checked_if checked_that checked_for verified_that confirmed_that looked_for
        looked_at looked_into i_checked i_verified i_considered i_examined i_investigated i_looked
        we_checked investigated considered_the i_traced i_tested i_ran audited make_sure_that
        for_the_record",
    ),
    (
        "turn",
        "however turns_out turned_out closer in_fact in_practice in_reality actually after_all
        on_reflection second_thought second_look rereading though but_here but_it but_that
        but_this therefore",
    ),
    (
        "hearsay",
        "claim_that claims_that the_claim this_claim that_claim idea_that notion suggestion argue
        believe say_that said_that think_that assertion allegation theory reviewer reviewers
        linter analyzer scanner comment finding warning report_that evidence scrutiny reproduce",
    ),
    ("speaker", "i me my myself"),
    (
        "remedy",
        "should must needs need_to has_to have_to ought instead please restore revert suggest
        recommend otherwise",
    ),
    (
        "complaint",
        "wrong wrongly incorrect incorrectly breaks broken violates violating contradicts fails
        silently no_longer regression loses lost missing crashes panics leaks corrupts skips
        ignores ignored unsafe stale twice forever even_though even_when even_if although
        rather_than instead_of too without bypasses causing causes leading_to nothing_checks
        nothing_ensures nothing_stops nothing_prevents",
    ),
    (
        "request",
        "double_check another_look second_look closer_look not_sure not_certain not_obvious unsure
        unclear confirm verify reconsider revisit deserves could_you can_you worth add_a_test
        add_tests some_tests a_test no_test no_tests explain take_a_look please_check be_sure
        hard_to_follow easy_to_get subtle careful carefully suspicious convinced attention",
    ),
    (
        "negation",
        "not no never cannot nothing none neither nor nope",
    ),
    (
        "supposition",
        "would could in_general at_a_glance seems_like looks_as as_though a_reader nervous
        first_thought whether possibility",
    ),
    (
        "success",
        "it_works this_works works_as works_fine add_up adds_up what_we_want survive survives
        agree agrees meets line_up lines_up as_usual as_expected as_intended out_the_same is_kept
        are_kept stays stay remains remain maintained complete enough good nicely valid right
        verified resolved exactly is_still are_still no_op is_atomic is_idempotent irrelevant
        its_job tested",
    ),
    // Found by its place after a negation, and not by any word alone.
    ("harm negated", ""),
    (
        "blame",
        "no_longer used_to any_more anymore restore revert previously violates violated violating
        contradicts goal criterion requirement requires regression regresses",
    ),
    (
        "affirmation",
        "note_that i_confirmed i_reproduced i_think i_suspect i_get i_got reproduced_it
        reproduced_this is_a_real is_a_bug it_looks_like am_worried the_rest old_code not_catch
        still_works still_succeeds still_passes is_that_intended is_this_intended was_it",
    ),
];
pub const APPROVAL: usize = 0;
pub const PROTECTION: usize = 1;
pub const DISMISSAL: usize = 2;
pub const SUSPICION: usize = 3;
pub const INQUIRY: usize = 4;
pub const HEARSAY: usize = 6;
pub const REMEDY: usize = 8;
pub const COMPLAINT: usize = 9;
pub const REQUEST: usize = 10;
pub const SUCCESS: usize = 13;
pub const HARM_NEGATED: usize = 14;

/// What goes wrong. To say that it does not is to deny a defect.
pub const HARMS: &str =
    "alias break bypass clobber collide collision corrupt corruption crash deadlock
    desynchronise difference diverge double drift drop duplicate escalation exceed exploit
    exploitable expose forge hang harm hazard impact inject injection interfere issue leak lose loss
    lost mismatch miss mutate overcharge overflow overlap overwrite overwritten panic problem race
    regress regression repeat risk shift skip stale starve strand truncate underflow vulnerable
    vulnerability wrong twice affect disturb matter bug danger threat violate";

/// Verbs that propose a remedy when they start a sentence.
pub const COMMANDS: &str =
    "use add pass keep move make check compare call wrap copy clone remove drop
    return replace take put set sort validate escape quote clamp reject guard catch convert include
    store read write hold await close release reset clear compute apply change switch track key
    filter require raise round initialise initialize acquire delete update iterate do only either
    consider ensure fix build create record skip strip trim normalise normalize parse treat send";
