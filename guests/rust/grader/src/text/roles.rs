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
        us such some any each both either neither e g eg ie etc s t vs let itself rather
        during instead";
    /// May stand between the words of a frame.
    FILLER = "a an the any all at be been being to of as in by is are was were am has have had do
        does did will would can could out there actually really actual real genuine truly perfectly
        completely entirely totally simply just quite indeed fact already fully clearly definitely
        certainly still now ever even such able longer further here this that it valid practice
        reality";
    /// Belongs to talk about a finding, and has no other role.
    TALK = "confident correction please comment note above following regarding anything something means pr patch diff
        current existing review closer inspection second look reflection testing after see saw seen
        find found tried suffer suffers from purposes news earlier initially first upstream update
        edit conclusion verdict turn goes go going show shows cause causes pose poses
        elsewhere";
    NOT = "not no never cannot nothing none nor neither nope hardly unable non";
    /// Says that something is absent, without `not`.
    LACK = "without missing lacks lack lacking fails fail omits omitted instead skips skipped
        ignores ignored absent forgets only removed removes dropped drops rather should must needs
        need";
    /// Takes back what came before it.
    CONTRAST = "but however yet except whereas unfortunately nevertheless nonetheless";
    JOIN = "and so";
    /// Brings in the matter that a remark is about.
    LINK = "that whether where which";
    /// What follows it is supposed, wanted or past, and is not asserted of the code as it is.
    UNREAL = "if unless until although though while when whenever once should must ensure ensures
        ensuring sure assume assumes assuming assumed expects expecting supposed whether verify
        consider previously formerly old original originally before says documented docs docstring
        promises pretends reports returns logs tells implies suggesting implying needs use using
        replace make";
    SHOULD = "should";
    WOULD = "would";
    BOGUS = "spurious bogus unwarranted unjustified overblown misplaced nonsense";
    /// Limits a reassurance that it follows.
    LIMIT = "for if when only unless until provided long except on with otherwise today";
    /// Limits a clause that it starts.
    SCOPE = "for when if with while unless although though use replace previously";
    /// The sentence is about something other than the finding.
    ASIDE = "also other others rest otherwise else separately apart aside unrelated remaining
        besides";
    /// Points back at the finding.
    THIS = "this that it these which everything all above code behaviour behavior implementation
        logic things they case scenario situation following";
    IS = "is are looks look seems appears works work behaves remains turns turned proved proves
        working";
    WORK = "work works working";
    GOOD = "fine ok okay correct safe harmless intended intentional deliberate expected sound good
        well acceptable benign design designed correctly properly right impossible theoretical
        hypothetical inconsequential irrelevant satisfied";
    /// Reassures even as a lone word.
    FINE = "fine ok okay harmless intentional benign";
    HANDLED = "handled guarded covered prevented fixed addressed mitigated resolved protected
        accounted avoided care";
    HANDLES = "handles guards covers prevents precludes fixes addresses mitigates resolves protects
        accounts avoids";
    ALREADY = "already correctly properly safely";
    TROUBLE = "issue issues problem problems bug bugs concern concerns defect defects flaw worry
        worries harm danger risk regression vulnerability";
    AILING = "problematic worried concerned wrong broken amiss vulnerable exploitable affected
        affect";
    CLAIM = "claim claims claimed suspicion concern worry fear finding theory hypothesis allegation
        suggestion idea notion report analysis impression possibility";
    UNTRUE = "false wrong wrongly incorrect mistaken mistakenly untrue invalid mistake inaccurate
        misread unlikely doubtful";
    FALSE = "false untrue opposite";
    ALARM = "alarm alarms positive";
    SAY = "say follow think believe suggest suggests indicate indicates conclude argue";
    THAT = "that";
    HAPPEN = "happen happens occur occurs apply applies applicable arise arises hold holds true
        case reproduce reproduced reproducible materialise materialize matter matters possible
        observed confirmed";
    /// Takes a finding back, with no other word's help.
    RETRACT = "retract retracted retracting retraction debunked refuted disproved disproven
        unfounded baseless groundless moot myth misconception lgtm nevermind nonissue herring";
    IGNORE = "ignore disregard dismiss dismissing scratch forget withdraw withdrawing";
    /// Closes a finding when it is its label.
    CLOSED = "dismissed rejected withdrawn absent disregarded invalid cleared closed";
    RULE = "rule ruled ruling";
    OUT = "out";
    MIND = "mind";
    SELF = "i we me my our";
    PERSON = "one you someone somebody reader readers reviewer reviewers linter people";
    MAY = "might may could can";
    THINK = "think believe agree convinced reproduce confirm substantiate trigger";
    DOUBT = "doubt disagree dispute deny";
    EVIDENCE = "evidence sign signs indication reason proof basis grounds truth chance danger risk
        possibility way";
    SUSPECT = "suspect worry fear assume expect wonder";
    SUSPECTED = "suspected thought worried wondered feared assumed";
    /// Marks a first impression.
    GLANCE = "glance tempting contrary alleged allegedly supposedly superficially";
    CHECKED = "checked verified confirmed tested investigated examined traced looked considered
        reviewed";
    WHETHER = "whether if";
    ACTION = "change changes action fix fixing flag";
    NEEDED = "needed required necessary warranted";
    NEED = "need needs requires";
}

pub fn roles(word: Key) -> Roles {
    TABLE.get(word)
}
