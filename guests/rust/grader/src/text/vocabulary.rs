//! How much a word of software English tells, and which words mean much the same.
//!
//! These lists come from general knowledge. No corpus was counted for them.

use super::key::Key;
use super::table::Table;

/// Words that fit a remark on any code at all.
const GENERIC: &str = "add added affect allow always another appear apply attempt avoid bad based
    become behavior behaviour better break bug call caller case cause change check clear code come
    concern consider correct correctly could current defect different directly due edge
    ensure error even example exist existing expect fail failure find fix function get give go goes
    good handle happen help implement implementation improve include incorrect intend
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

/// Verbs that bring on a harm, or are one. A finding that negates its main verb among them denies.
const EFFECT: &str = "cause lead result trigger throw raise ignore expose introduce risk exceed
    violate override block drop discard swallow collide diverge omit lack";

/// A word is in the first group that lists it.
const SYNONYMS: &[&str] = &[
    "nil null none undefined nullptr npe nullable",
    "empty blank falsy unset",
    "crash panic abort segfault",
    "throw thrown raise exception",
    "race concurrent simultaneous parallel interleave atomic unsynchronized thread",
    "meanwhile meantime between interim",
    "lock mutex synchronize",
    "missing absent lack omit forget without never",
    "remove delete drop discard erase purge gone strip evict wipe",
    "free release",
    "lose lost loss destroy",
    "skip bypass circumvent ignore evade disable defeat",
    "wrong incorrect erroneous bad bogus inaccurate garbage",
    "check guard validate verify test condition",
    "mutate mutable modify alter write written wrote pollute contaminate",
    "overwrite overwritten clobber replace override",
    "duplicate repeat twice double redundant reappear overlap",
    "copy clone",
    "alias reference share reuse",
    "leak bleed spill carry persist accumulate inherit survive linger",
    "overflow underflow wrap wraparound",
    "subtract minus arithmetic",
    "long big large exceed greater oversized huge beyond",
    "short small less fewer",
    "whole entire complete everything",
    "string text textual lexicographic lexicographical lexical alphabetical",
    "number numeric numerical integer int digit",
    "order sort",
    "argument parameter arg param",
    "function method routine helper",
    "call invocation invoke",
    "map dict dictionary hashmap",
    "list array slice vector",
    "element item entry",
    "row record",
    "field attribute property member",
    "buffer queue",
    "start begin first",
    "last final end",
    "next subsequent later following successive consecutive future",
    "previous prior earlier preceding",
    "another other else different unrelated",
    "new fresh",
    "stale outdated obsolete",
    "slow expensive inefficient costly performance quadratic",
    "hang deadlock stall freeze stuck",
    "infinite endless forever unbounded unlimited",
    "limit cap capacity maximum max bound full",
    "inclusive exclusive strict boundary fencepost",
    "unescaped unquoted unsanitized unsanitised escape quote sanitize raw metacharacter",
    "interpolate concatenate splice embed substitute paste",
    "attacker malicious crafted untrusted hostile adversary",
    "inject xss rce exploit",
    "execute run command",
    "permission authorize privilege",
    "credential secret password",
    "typo misspell spelling",
    "unused dead unreachable",
    "mismatch inconsistent disagree discrepancy contradict diverge",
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
    "lower lowercase uncapitalized",
    "accent diacritic unicode",
    "hyphen dash",
    "recognize match detect",
    "move travel motion",
    "close shut",
    "stay remain keep kept left retain",
    "filter hide exclude",
    "read unread consume unconsumed",
    "worker process",
    "config configuration setting",
    "database db",
    "directory folder dir",
    "doc docstring documentation comment",
    "initialize init",
    "truncate cut",
    "hardcode magic",
    "expose disclose reveal",
    "swallow suppress mask",
    "loop iterate",
    "timeout deadline expire",
    "user customer client consumer",
    "retry resend redeliver replay reattempt",
    "send sent deliver emit dispatch",
    "show shown display render visible",
    "total sum",
    "round floor fraction remainder",
    "offset position index",
    "shift misalign drift",
    "zone timezone utc dst daylight",
    "charge bill debit pay paid",
    "commit flush durable",
    "reset clear invalidate",
    "increment increase grow advance bump",
    "decrement decrease shrink reduce",
    "equal identical tie",
    "collide collision conflict clash",
    "split divide separate",
    "merge combine join",
    "stop halt terminate cease",
    "restart reopen reboot recover",
    "early premature",
    "partial incomplete halfway midway partway",
    "revoke withdraw cancel",
    "tenant organisation organization org",
    "negative below",
    "needless needlessly unnecessary unnecessarily unneeded superfluous overkill yagni excessive
    overengineered engineered speculative",
    "convoluted complex complexity complicated intricate elaborate tangled obscure",
    "machinery framework engine abstraction infrastructure layer apparatus mechanism subsystem dsl",
    "general generic generality generalize configurable extensible pluggable flexible",
    "reimplement reinvent rewrite rederive handwritten homemade bespoke",
    "simple simpler simplify plain trivial straightforward",
    "exhaust drain spent deplete",
    "resurrect revive undelete",
    "cache memoize memoise memo",
    "cursor watermark checkpoint bookmark",
    "publish announce notify notification broadcast",
    "parent ancestor",
    "neighbour neighbor adjacent",
    "price cost fee tariff",
    "quantity amount",
    "rollback undo",
];

const GROUP: u64 = 0xff;
const IS_GENERIC: u64 = 1 << 8;
const IS_COMMON: u64 = 1 << 9;
const IS_STOCK: u64 = 1 << 10;
const IS_HARM: u64 = 1 << 11;
const IS_EFFECT: u64 = 1 << 12;

static TABLE: Table<2048> = {
    let mut table = Table::new();
    table.add(GENERIC, true, IS_GENERIC, 0);
    table.add(COMMON, true, IS_COMMON, 0);
    table.add(STOCK, true, IS_STOCK, 0);
    table.add(HARM, true, IS_HARM, 0);
    table.add(EFFECT, true, IS_EFFECT, 0);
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

    pub fn is_listed(self) -> bool {
        self.0 & !IS_EFFECT != 0
    }

    /// Stands in for inverse document frequency, which would need a corpus.
    pub fn weight(self) -> f64 {
        if self.0 & IS_GENERIC != 0 {
            0.35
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

    pub fn is_kind_of_defect(self) -> bool {
        self.0 & (IS_STOCK | IS_HARM) != 0 && self.0 & (IS_GENERIC | IS_COMMON) == 0
    }

    /// Whether it could only be said of some code, and not of any.
    pub fn is_specific(self) -> bool {
        self.0 & (IS_GENERIC | IS_STOCK) == 0
    }

    pub fn is_effect(self) -> bool {
        self.0 & (IS_EFFECT | IS_HARM) != 0
    }

    pub fn is_harm(self) -> bool {
        self.0 & IS_HARM != 0
    }
}
