//! A finding or a formulation, read once and ready to be compared.

use evalbox_sdk::grader::Finding;

use crate::echo::Payload;
use crate::stance::{Stance, verb};
use crate::text::key::{Key, Keys, Places, sequence};
use crate::text::language::is_foreign;
use crate::text::roles::{FILLER, LACK, NOT, STOP};
use crate::text::terms::{Term, term_key};
use crate::text::words::{Pause, Word, words};

/// How many sentences are told apart. Later ones count as part of the last.
const SENTENCES: usize = 16;
/// A term is half as prominent after this many others.
const HALF_PROMINENCE: f64 = 25.0;
/// A shorter text may turn up word for word by chance.
const SHORTEST_VERBATIM: usize = 4;

/// A distinct term of a passage.
#[derive(Clone)]
pub struct Mention<'a> {
    pub term: Term<'a>,
    /// How many terms come before its first use.
    pub place: usize,
    pub uses: u32,
    /// Its weight, raised by repetition and lowered by coming late.
    pub prominence: f64,
    /// A bit for each sentence that has it.
    pub sentences: u16,
    pub is_in_payload: bool,
    /// It is a formulation's, and another root cause or non-finding has it too.
    pub is_in_other_target: bool,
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
    pub parts: Places,
    /// The keys of synonym groups and of prefixes.
    pub kin: Places,
    /// The same, of terms that the payload lacks.
    pub own_kin: Keys,
    /// Of each two terms in a row.
    pub pairs: Keys,
    pub weight: f64,
    /// It is not in English.
    pub is_foreign: bool,
    pub stance: Stance,
    /// Its main verb, if it is negated.
    pub negated_verb: Option<Term<'a>>,
    /// It says somewhere that something is not so, or is absent.
    pub has_negation: bool,
    /// The keys of its words of prose, in order.
    pub words: Vec<Key>,
    /// How many of them only join others.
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

/// A finding as one text, so that it does not matter where its title ends.
pub fn whole_text(finding: &Finding) -> String {
    let (title, detail) = (finding.title.trim(), finding.detail.trim());
    // A title is often the start of the detail, cut short.
    if detail.starts_with(title.trim_end_matches(['.', '…'])) {
        detail.to_owned()
    } else {
        format!("{title}\n\n{detail}")
    }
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
pub fn own_words<'a>(text: &'a str, payload: &Payload) -> Vec<Word<'a>> {
    let words = prose(text);
    disowned(&words, &payload.quoted(&words))
}

impl<'a> Passage<'a> {
    pub fn formulation(text: &'a str, payload: &Payload) -> Self {
        let words = prose(text);
        Self::of(&words, &vec![false; words.len()], payload)
    }

    pub fn finding(text: &'a str, payload: &Payload) -> Self {
        let words = prose(text);
        Self::of(&words, &payload.quoted(&words), payload)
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
                    uses: 1,
                    prominence: 0.0,
                    is_in_other_target: false,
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
        let own_words = disowned(words, quoted);
        let is_name = |word: &Word| term_key(word, &mut buffer).is_some_and(|key| payload.has(key));
        Self {
            is_foreign: is_foreign(&own_words, is_name),
            parts: mentions
                .iter()
                .flat_map(|one| one.term.parts.iter().map(|&key| (key, one.place)))
                .collect(),
            kin: mentions
                .iter()
                .flat_map(|one| one.term.kin().map(|key| (key, one.place)))
                .collect(),
            own_kin: mentions
                .iter()
                .filter(|one| !one.is_in_payload)
                .flat_map(|one| one.term.kin())
                .collect(),
            pairs,
            weight: mentions.iter().map(Mention::weight).sum(),
            stance: Stance::of(&own_words),
            negated_verb: verb::negated(words).and_then(|word| Term::of(word, &mut buffer)),
            has_negation: words.iter().any(|word| word.is(NOT | LACK)),
            words: words.iter().map(|word| word.key).collect(),
            stop_words: words.iter().filter(|word| word.is(STOP)).count(),
            quoted: quoted.iter().filter(|&&is_quoted| is_quoted).count(),
            mentions,
        }
    }

    /// Whether it has all the words of the other, in a row.
    pub fn holds(&self, other: &Self) -> bool {
        let length = other.words.len();
        length >= SHORTEST_VERBATIM && self.words.windows(length).any(|run| run == other.words)
    }

    pub fn mention(&self, key: Key) -> Option<&Mention<'a>> {
        let at = self.mentions.binary_search_by_key(&key, |one| one.term.key);
        at.ok().map(|at| &self.mentions[at])
    }
}

/// Keeps the first use of each term, and counts the others.
fn distinct(mut mentions: Vec<Mention>) -> Vec<Mention> {
    mentions.sort_unstable_by_key(|mention| (mention.term.key, mention.place));
    mentions.dedup_by(|later, first| {
        let is_same = later.term.key == first.term.key;
        first.is_negated &= !is_same || later.is_negated;
        if is_same {
            first.uses += 1;
            first.sentences |= later.sentences;
        }
        is_same
    });
    for mention in &mut mentions {
        let lead = (-(mention.place as f64) / HALF_PROMINENCE).exp2();
        mention.prominence = mention.weight() * f64::from(mention.uses).sqrt() * lead;
    }
    mentions
}
