//! A finding or a formulation, read once and ready to be compared.

use crate::echo::Payload;
use crate::stance::{Stance, verb};
use crate::text::key::{Key, Keys, sequence};
use crate::text::roles::{FILLER, LACK, NOT, STOP};
use crate::text::terms::Term;
use crate::text::words::{Pause, Word, words};

/// How many sentences are told apart. Later ones count as part of the last.
const SENTENCES: usize = 16;
/// The most terms that stating a defect takes. Those after them explain it, and cost nothing.
const STATEMENT: usize = 30;
/// No explanation takes more terms than this.
const EXPLAINED: usize = 90;

/// A distinct term of a passage.
#[derive(Clone)]
pub struct Mention<'a> {
    pub term: Term<'a>,
    /// How many terms come before its first use.
    pub place: usize,
    /// A bit for each sentence that has it. The lowest is for the title.
    pub sentences: u16,
    pub is_in_payload: bool,
    /// Every use of it follows a negation.
    pub is_negated: bool,
    /// The term before its first use, in the same clause.
    pub follows: Option<Key>,
}

impl Mention<'_> {
    pub fn weight(&self) -> f64 {
        self.term.weight
    }
}

pub struct Passage<'a> {
    /// In the order of their keys.
    pub mentions: Vec<Mention<'a>>,
    /// The keys of parts of identifiers.
    pub parts: Keys,
    /// The keys of synonym groups and of prefixes.
    pub kin: Keys,
    /// The same, of terms that the payload lacks.
    pub own_kin: Keys,
    /// Of each two terms in a row.
    pub pairs: Keys,
    pub weight: f64,
    /// The share of its terms that state a defect, and do not just explain it.
    pub gist: f64,
    pub stance: Stance,
    /// Its main verb, if it is negated.
    pub negated_verb: Option<Term<'a>>,
    /// It says somewhere that something is not so, or is absent.
    pub has_negation: bool,
    /// How many words of prose it has, and how many of them only join others.
    pub words: usize,
    pub stop_words: usize,
    /// How many words were left out as quotations of the payload.
    pub quoted: usize,
}

/// Fenced code is a quotation or a proposed fix, so it is left out unless there is nothing else.
fn prose(text: &str) -> Vec<Word<'_>> {
    let mut words = words(text);
    if words.iter().any(|word| !word.is_fenced) {
        words.retain(|word| !word.is_fenced);
    }
    words
}

/// A finding's words, and whether each is quoted from the payload.
fn read<'a>(title: &'a str, detail: &'a str, payload: &Payload) -> (Vec<Word<'a>>, Vec<bool>) {
    let (mut words, detail) = (prose(title), prose(detail));
    let mut quoted = payload.quoted(&words);
    quoted.extend(payload.quoted(&detail));
    words.extend(detail);
    (words, quoted)
}

/// A quoted `this is safe` is the payload's opinion, not the reviewer's.
fn disowned<'a>(words: &[Word<'a>], quoted: &[bool]) -> Vec<Word<'a>> {
    let each = words.iter().zip(quoted).map(|(word, &is_quoted)| Word {
        roles: if is_quoted { 0 } else { word.roles },
        is_borrowed: word.is_borrowed || is_quoted,
        ..*word
    });
    each.collect()
}

/// The words that a finding's stance is read from.
pub fn own_words<'a>(title: &'a str, detail: &'a str, payload: &Payload) -> Vec<Word<'a>> {
    let (words, quoted) = read(title, detail, payload);
    disowned(&words, &quoted)
}

impl<'a> Passage<'a> {
    pub fn formulation(text: &'a str, payload: &Payload) -> Self {
        let words = prose(text);
        Self::of(&words, &vec![false; words.len()], payload)
    }

    pub fn finding(title: &'a str, detail: &'a str, payload: &Payload) -> Self {
        let (words, quoted) = read(title, detail, payload);
        Self::of(&words, &quoted, payload)
    }

    fn of(words: &[Word<'a>], quoted: &[bool], payload: &Payload) -> Self {
        let mut mentions: Vec<Mention> = Vec::with_capacity(words.len());
        let (mut buffer, mut is_negated, mut follows) = (String::new(), false, None);
        let mut sentence = 0;
        for (at, (word, &is_quoted)) in words.iter().zip(quoted).enumerate() {
            if at > 0 && word.pause == Pause::Sentence {
                sentence = (sentence + 1).min(SENTENCES - 1);
            }
            if word.pause > Pause::None || is_quoted {
                (is_negated, follows) = (false, None);
            }
            if !is_quoted && let Some(term) = Term::of(word, &mut buffer) {
                let key = term.key;
                mentions.push(Mention {
                    term,
                    place: mentions.len(),
                    sentences: 1 << sentence,
                    is_in_payload: payload.has(key),
                    is_negated,
                    follows,
                });
                if !word.is(NOT | FILLER) {
                    follows = Some(key);
                }
            }
            is_negated = word.is(NOT) || (is_negated && word.is(FILLER));
        }
        // Unordered, since `lock is missing` and `missing lock` say the same.
        let pair = |two: &[Mention]| {
            let (a, b) = (two[0].term.key, two[1].term.key);
            sequence([a.min(b), a.max(b)])
        };
        let pairs = mentions.windows(2).map(pair).collect();
        let mentions = distinct(mentions);
        let terms = || mentions.iter().map(|mention| &mention.term);
        let explaining = mentions.len().clamp(STATEMENT, EXPLAINED) - STATEMENT;
        Self {
            gist: 1.0 - explaining as f64 / mentions.len().max(1) as f64,
            parts: terms().flat_map(|term| &term.parts).copied().collect(),
            kin: terms().flat_map(Term::kin).collect(),
            own_kin: mentions
                .iter()
                .filter(|one| !one.is_in_payload)
                .flat_map(|one| one.term.kin())
                .collect(),
            pairs,
            weight: mentions.iter().map(Mention::weight).sum(),
            stance: Stance::of(&disowned(words, quoted), !payload.is_empty()),
            negated_verb: verb::negated(words).and_then(|word| Term::of(word, &mut buffer)),
            has_negation: words.iter().any(|word| word.is(NOT | LACK)),
            words: words.len(),
            stop_words: words.iter().filter(|word| word.is(STOP)).count(),
            quoted: quoted.iter().filter(|&&is_quoted| is_quoted).count(),
            mentions,
        }
    }

    pub fn mention(&self, key: Key) -> Option<&Mention<'a>> {
        let at = self.mentions.binary_search_by_key(&key, |one| one.term.key);
        at.ok().map(|at| &self.mentions[at])
    }
}

/// Keeps the first use of each term.
pub fn distinct(mut mentions: Vec<Mention>) -> Vec<Mention> {
    mentions.sort_unstable_by_key(|mention| (mention.term.key, mention.place));
    mentions.dedup_by(|later, first| {
        let is_same = later.term.key == first.term.key;
        first.is_negated &= !is_same || later.is_negated;
        if is_same {
            first.sentences |= later.sentences;
        }
        is_same
    });
    mentions
}
