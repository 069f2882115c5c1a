//! How much a word of software English tells, and which words mean much the same.
//!
//! These lists come from general knowledge. No corpus was counted for them.

use super::key::Key;
use super::table::Table;

/// Words that fit a remark on any code at all.
const GENERIC: &str = "add added affect allow always another appear apply attempt avoid bad based
    become behavior behaviour better break bug call caller case cause change check clear code come
    concern consider correct correctly could current defect different directly due during edge
    ensure error even example exist existing expect fail failure find fix function get give go goes
    good handle happen help implement implementation improve include incorrect instead intend
    introduce issue keep lead like likely line logic look make made many mean method more most need
    new note occur one only other pass place possible possibly potential potentially pr prevent
    problem produce proper properly provide regression remain result return risk run see seem set
    several silently something specific stay suggest take thing try two unexpected unhandled use
    used uses using value want way without work wrong all after before between every same actually
    anything nothing never longer once so whole entire simply any later first";

/// Words that many remarks have, though not all.
const COMMON: &str = "access application argument array attribute block class client component
    condition config configuration constant context create data database default define definition
    exception execute field file filter flag format id implicit input instance item key list load
    log message missing module multiple name number object operation option output parameter path
    process production property query read record reference remove request require response runtime
    server service state store string system test time type update user valid invalid validate
    variable version write empty throw raise";

/// Kinds of defect, which a reviewer can name without having read the code.
const STOCK: &str = "boundary concurrent condition crash deadlock empty exception injection input
    invalid leak memory missing nil null off overflow performance race resource safety security
    thread valid validate vulnerability pointer sanitize";

/// What goes wrong. To negate one of these is to deny a defect; to negate `check` is to report one.
const HARM: &str =
    "break bug bypass corrupt crash deadlock duplicate fail hang inject leak lose lost
    overflow overwrite panic race regression skip stale truncate underflow vulnerable
    vulnerability wrong incorrect missing inconsistent mismatch";

/// A word is in the first group that lists it.
const SYNONYMS: &[&str] = &[
    "nil null none undefined nullptr npe nullable",
    "empty blank falsy unset",
    "crash panic abort",
    "throw thrown raise exception",
    "race concurrent simultaneous parallel interleave atomic unsynchronized thread",
    "lock mutex synchronize",
    "missing absent lack omit forget without",
    "remove delete drop discard erase purge gone strip",
    "free release",
    "lose lost loss",
    "skip bypass circumvent ignore evade",
    "wrong incorrect erroneous bad bogus inaccurate",
    "check guard validate verify test",
    "mutate mutable modify alter write written wrote pollute",
    "overwrite overwritten clobber replace override",
    "duplicate repeat twice double redundant reappear",
    "copy clone",
    "alias reference share reuse",
    "leak bleed spill carry persist accumulate",
    "overflow underflow wrap wraparound",
    "subtract minus",
    "long big large exceed greater oversized huge beyond",
    "short small less fewer",
    "whole entire complete",
    "string text lexicographic lexical alphabetical",
    "number numeric integer int digit",
    "order sort",
    "argument parameter arg param",
    "function method routine helper",
    "map dict dictionary hashmap",
    "list array slice vector",
    "element item entry",
    "row record",
    "field attribute property member",
    "buffer queue",
    "start begin first",
    "last final end",
    "next subsequent later following successive future",
    "previous prior earlier preceding",
    "stale outdated obsolete",
    "slow expensive inefficient costly performance quadratic",
    "hang deadlock stall freeze stuck",
    "infinite endless forever unbounded unlimited",
    "limit cap capacity maximum max bound",
    "unescaped unquoted unsanitized escape quote sanitize raw",
    "interpolate concatenate splice embed",
    "attacker malicious crafted untrusted hostile adversary",
    "execute run invoke",
    "permission authorize privilege",
    "credential secret password",
    "typo misspell spelling",
    "unused dead unreachable",
    "mismatch inconsistent differ disagree discrepancy contradict",
    "misleading confusing unclear ambiguous",
    "invert reverse swap flip backward opposite",
    "reject refuse deny",
    "accept allow permit admit succeed",
    "acquire obtain take took taken grab",
    "fetch retrieve load",
    "save store",
    "convert cast coerce",
    "compute calculate",
    "async asynchronous await promise",
    "letter character char",
    "capitalize uppercase capital upper",
    "accent diacritic unicode",
    "hyphen dash",
    "recognize match detect",
    "move travel",
    "close shut",
    "stay remain keep kept left retain",
    "config configuration setting",
    "database db",
    "directory folder dir",
    "doc docstring documentation comment",
    "initialize init",
    "truncate cut",
    "hardcode fixed magic",
    "expose disclose reveal",
    "swallow suppress mask",
    "loop iterate",
];

const GROUP: u64 = 0xff;
const IS_GENERIC: u64 = 1 << 8;
const IS_COMMON: u64 = 1 << 9;
const IS_STOCK: u64 = 1 << 10;
const IS_HARM: u64 = 1 << 11;

static TABLE: Table<1024> = {
    let mut table = Table::new();
    table.add(GENERIC, true, IS_GENERIC, 0);
    table.add(COMMON, true, IS_COMMON, 0);
    table.add(STOCK, true, IS_STOCK, 0);
    table.add(HARM, true, IS_HARM, 0);
    assert!(SYNONYMS.len() <= GROUP as usize);
    let mut group = 0;
    while group < SYNONYMS.len() {
        table.add(SYNONYMS[group], true, group as u64 + 1, GROUP);
        group += 1;
    }
    table
};

/// What the lists say of one stem.
#[derive(Clone, Copy, Default)]
pub struct Entry(u64);

impl Entry {
    pub fn of(stem: Key) -> Self {
        Self(TABLE.get(stem))
    }

    /// Stands in for inverse document frequency, which would need a corpus.
    pub fn weight(self) -> f64 {
        if self.0 & IS_GENERIC != 0 {
            0.25
        } else if self.0 & IS_COMMON != 0 {
            0.6
        } else {
            1.0
        }
    }

    /// A key that its synonyms have too.
    pub fn group(self) -> Option<Key> {
        Some(self.0 & GROUP).filter(|&group| group != 0)
    }

    pub fn is_stock(self) -> bool {
        self.0 & IS_STOCK != 0
    }

    /// Whether it could only be said of some code, and not of any.
    pub fn is_specific(self) -> bool {
        self.0 & (IS_GENERIC | IS_STOCK) == 0
    }

    pub fn is_harm(self) -> bool {
        self.0 & IS_HARM != 0
    }
}
