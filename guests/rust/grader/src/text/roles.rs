//! What a word does in a sentence, as far as telling a claim from its denial needs.

use super::key::Key;
use super::table::Table;

/// A set of the roles below.
pub type Roles = u64;

macro_rules! roles {
    ($($(#[$doc:meta])* $name:ident = $words:literal;)+) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Bit { $($name),+ }
        $($(#[$doc])* pub const $name: Roles = 1 << Bit::$name as u32;)+
        static TABLE: Table<2048> = {
            let mut table = Table::new();
            $(table.add($words, false, $name, 0);)+
            table
        };
    };
}

roles! {
    /// Says nothing of the subject, and is no term.
    STOP = "a an the and or but nor so yet if then else than that this these those there here it its
        is are was were be been being am do does did done doing has have had having can cannot could
        may might must shall should will would to of in on at by for from with into onto as about
        over under up out via per through upon within which who whom whose what when whenever where
        while why how whether because since though although however thus therefore hence also too
        very just even still now again already not no i we you they he she them their our your my me
        us such some any each both either neither e g eg ie etc s t vs let itself rather";
    /// May stand between the words of a frame.
    FILLER = "a an the any all at be been being to of as in by is are was were am has have had do
        does did will can could out there actually really actual real genuine truly perfectly
        completely entirely totally simply just quite indeed fact already fully clearly definitely
        certainly still now ever even such able longer further here this that it valid practice
        reality working";
    NOT = "not no never cannot nothing none nor neither nope hardly unable non zero";
    /// Says that something is absent, without `not`.
    LACK = "without missing lacks lack lacking fails fail omits omitted instead skips skipped ignores
        ignored absent forgets only removed removes dropped drops rather should must needs need";
    /// Takes back what came before it.
    CONTRAST = "but however yet except whereas unfortunately nevertheless nonetheless";
    /// What follows it is supposed, wanted or past, and is not asserted of the code as it is.
    UNREAL = "if unless until although though while when whenever once should must ensure ensures
        ensuring sure assume assumes assuming assumed expects expecting supposed whether verify
        confirm consider previously formerly old original originally before says documented docs
        docstring promises pretends reports returns logs tells implies suggesting implying";
    /// Limits a reassurance that it follows.
    LIMIT = "for if when only unless until provided long except on with otherwise today";
    /// The sentence is about something other than the finding.
    ASIDE = "also other others rest otherwise else elsewhere separately apart aside unrelated
        remaining besides";
    /// Points back at the finding.
    THIS = "this that it these which everything all above code behaviour behavior implementation
        logic things they case scenario situation";
    IS = "is are looks look seems appears works work behaves remains turns turned proved proves
        checks gets";
    GOOD = "fine ok okay correct safe harmless intended intentional deliberate expected sound good
        well acceptable benign design designed correctly properly right impossible unreachable
        theoretical hypothetical inconsequential irrelevant";
    HANDLED = "handled handles guarded guards covered covers prevented prevents precludes fixed
        addressed addresses mitigated mitigates resolved protected protects accounted accounts
        avoided avoids care";
    ALREADY = "already correctly properly safely";
    TROUBLE = "issue issues problem problems problematic bug bugs concern concerns defect defects
        flaw worry worries worried concerned wrong broken amiss harm danger risk regression
        vulnerability vulnerable exploitable affected matter";
    CLAIM = "claim claims suspicion concern worry fear finding theory hypothesis allegation
        assertion suggestion idea notion report warning analysis impression";
    UNTRUE = "false wrong incorrect mistaken untrue invalid mistake inaccurate";
    FALSE = "false";
    ALARM = "alarm alarms positive";
    SAY = "say claim think believe suggest conclude report";
    THAT = "that";
    HAPPEN = "happen happens occur occurs apply applies applicable arise arises hold holds true
        case so reproduce reproduced reproducible triggered trigger materialise materialize
        accurate";
    POSSIBLE = "possible reachable exist exists present real observed confirmed";
    /// Takes a finding back, with no other word's help.
    RETRACT = "retract retracted retracting retraction withdrawn withdraw withdrawing debunked
        refuted disproved disproven unfounded baseless groundless moot myth misconception lgtm
        nevermind misread nonissue herring";
    IGNORE = "ignore ignored disregard disregarded dismiss dismissed dismissing rejected resolved
        scratch forget";
    RULE = "rule ruled rules ruling";
    OUT = "out";
    MIND = "mind";
    SELF = "i we my our";
    PERSON = "one you someone somebody reader readers reviewer reviewers linter people some";
    MAY = "might may could";
    THINK = "think believe agree convinced reproduce confirm substantiate";
    DOUBT = "doubt disagree dispute deny reject";
    EVIDENCE = "evidence sign signs indication reason proof basis grounds truth chance danger risk
        possibility way";
    SUSPECTED = "suspect suspected thought worried worry wondered feared fear tempting claimed
        alleged glance contrary";
    CHECKED = "checked verified confirmed tested investigated examined traced looked considered";
    WHETHER = "whether if";
    ACTION = "change changes action fix fixes fixing flag report";
    NEEDED = "needed required necessary warranted";
    NEED = "need needs requires";
}

pub fn roles(word: Key) -> Roles {
    TABLE.get(word)
}
