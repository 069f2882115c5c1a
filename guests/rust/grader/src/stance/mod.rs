//! Whether a text asserts what it describes. Word overlap cannot see a denial.
//!
//! Real findings are full of `not`, so no single negation decides. A denial is either a remark at
//! an edge of the text, or the tone of the whole.

mod cues;
mod diagnosis;
mod edges;
mod lexicon;
mod phrases;
pub mod remark;
#[cfg(test)]
mod tests;
pub mod tone;
pub mod verb;

use self::cues::Cue;
use self::diagnosis::names_a_defect;
use self::phrases::SUSPICION;
use self::tone::Tone;
use crate::fitted;
use crate::text::key::Key;
use crate::text::terms::term_key;
use crate::text::words::Word;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Force {
    /// The text may be a denial.
    Doubt,
    Denial,
}

/// Words that stand against the text they are in.
pub struct Objection {
    pub force: Force,
    pub words: String,
    /// Those of a remark. They show whether it is about the code after all.
    pub terms: Vec<Key>,
}

/// How a text stands to what it describes.
pub struct Stance {
    /// The edges that may dismiss it, the likeliest first.
    pub remarks: Vec<Objection>,
    /// The cues that make the whole of it sound like a denial.
    pub tone: Option<Objection>,
    /// How much it asks for a look or a test.
    pub asks: f64,
    /// What its tone was weighed from.
    pub features: [f64; tone::COUNT],
}

fn written(words: &[Word]) -> String {
    let written: Vec<_> = words.iter().map(|word| word.written).collect();
    written.join(" ")
}

fn force(is_doubted: bool, is_denied: bool) -> Option<Force> {
    is_doubted.then_some(if is_denied {
        Force::Denial
    } else {
        Force::Doubt
    })
}

fn by_remarks(words: &[Word], tone: &Tone) -> Vec<Objection> {
    use fitted::remark::{ARGUED_DOUBTED_FROM, DENIED_FROM, DOUBTED_FROM};
    // An argument often ends in a plain aside or remedy, so it takes more to doubt one.
    let least = if tone.is_argued {
        ARGUED_DOUBTED_FROM
    } else {
        DOUBTED_FROM
    };
    let mut lexicon = lexicon::Lexicon::new();
    let all = remark::remarks(words, &tone.cues);
    let mut all: Vec<_> = all
        .filter(|(span, _)| !names_a_defect(words, &tone.cues, span))
        .map(|(span, tokens)| (remark::dismissal(&tokens, &mut lexicon), span))
        .collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut buffer = String::new();
    let each = all.into_iter().map_while(|(chance, span)| {
        // To open with a suspicion is not yet to drop it.
        let suspects = |cue: &Cue| cue.kind == SUSPICION && span.contains(&cue.span.start);
        let is_open = span.start == 0 && tone.cues.iter().any(suspects);
        let force = force(chance >= least, chance >= DENIED_FROM && !is_open)?;
        let remark = &words[span];
        let terms = remark.iter().filter_map(|word| term_key(word, &mut buffer));
        Some(Objection {
            force,
            words: written(remark),
            terms: terms.collect(),
        })
    });
    each.collect()
}

fn by_tone(words: &[Word], tone: &Tone) -> Option<Objection> {
    use fitted::tone::{DENIED_FROM, DOUBTED_FROM};
    let against = tone.against();
    let is_denied = tone.is_argued && against >= DENIED_FROM;
    let force = force(against >= DOUBTED_FROM, is_denied)?;
    let cues = tone.telling().into_iter();
    let cues: Vec<_> = cues.map(|span| written(&words[span])).collect();
    Some(Objection {
        force,
        words: cues.join(" … "),
        terms: Vec::new(),
    })
}

impl Stance {
    pub fn of(words: &[Word]) -> Self {
        let tone = Tone::of(words);
        Self {
            remarks: by_remarks(words, &tone),
            tone: by_tone(words, &tone),
            asks: tone.asks(),
            features: tone.features,
        }
    }
}
