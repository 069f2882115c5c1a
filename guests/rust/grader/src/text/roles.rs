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
        static TABLE: Table<1024> = {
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
    /// May stand between a negation and the word that it negates.
    FILLER = "a an the any all at be been being to of as in by is are was were am has have had do
        does did will would can could out there actually really actual real genuine truly perfectly
        completely entirely totally simply just quite indeed fact already fully clearly definitely
        certainly still now ever even such able longer further here this that it valid practice
        reality";
    NOT = "not no never cannot nothing none nor neither nope hardly unable non";
    /// Says that something is absent, without `not`.
    LACK = "without missing lacks lack lacking fails fail omits omitted instead skips skipped
        ignores ignored absent forgets only removed removes dropped drops rather should must needs
        need";
    /// Takes back what came before it.
    CONTRAST = "but however yet except whereas unfortunately nevertheless nonetheless";
    JOIN = "and so";
    /// Brings in the matter that a remark is about.
    LINK = "that whether where which if think thought say said says claim claims claimed
        believe believed assume assumed suspect suspected like though about doubt glance";
    /// Points back at the finding.
    THIS = "this that it these which everything all above code behaviour behavior implementation
        logic things they case scenario situation following";
    IS = "is are looks look seems appears works work behaves remains turns turned proved proves
        working";
    CHECKED = "checked verified confirmed tested investigated examined traced looked considered
        reviewed";
    /// Starts a clause within another.
    SUBORDINATOR = "if when whenever unless because since which that who where while though although";
    /// Starts what is said of a subject.
    AUXILIARY = "is was does did has seems turns turned proved proves would cannot";
}

pub fn roles(word: Key) -> Roles {
    TABLE.get(word)
}
