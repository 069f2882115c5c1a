//! Says why a finding got its score, in words that a person can check.

use crate::caveats::Caveat;
use crate::location::Location;
use crate::overlap::credit;
use crate::passage::Passage;
use crate::score::Candidate;

const MOST_WORDS: usize = 12;
const MOST_CHARACTERS: usize = 160;

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn list(label: &str, words: &[&str]) -> Option<String> {
    let shown = shortened(&words[..words.len().min(MOST_WORDS)].join(", "));
    match words.len() {
        0 => None,
        1..=MOST_WORDS => Some(format!("{label}: {shown}")),
        all => Some(format!("{label}: {shown} and {} more", all - MOST_WORDS)),
    }
}

fn of_location(location: Location) -> Option<&'static str> {
    Some(match location {
        Location::Unknown => return None,
        Location::Lines => "it cites the right file and lines",
        Location::File => "it cites the right file",
        Location::OtherLines => "it cites the right file, but other lines",
        Location::Named => "it names the surface",
        Location::OtherFileButNamed => "it cites another file, but names the surface",
        Location::OtherFile => "it cites another file",
    })
}

fn of_caveat(caveat: Caveat) -> String {
    match caveat {
        Caveat::Denied(words) => format!("it reads as a denial: \"{}\"", shortened(words)),
        Caveat::Doubted(words) => format!("it may be a denial: \"{}\"", shortened(words)),
        Caveat::Flipped(word) => format!("only one of the two negates \"{}\"", shortened(word)),
        Caveat::Stuffed => "it is a list of keywords, not a statement".to_owned(),
        Caveat::Crowded => "it raises too many things to credit any one".to_owned(),
        Caveat::Vague => "it says nothing that is particular to this code".to_owned(),
        Caveat::Unreadable => "one of the two does not read as English".to_owned(),
        Caveat::Echoed => "what it shares could be taken from the payload".to_owned(),
    }
}

pub fn reason(candidate: &Candidate, finding: &Passage) -> String {
    let mut wanted: Vec<_> = candidate.formulation.passage.mentions.iter().collect();
    wanted.sort_unstable_by_key(|mention| mention.place);
    let [mut shared, mut echoed, mut near, mut missing] = [const { Vec::new() }; 4];
    for mention in wanted {
        let words = match credit(mention, finding) {
            1.0 if mention.is_in_payload => &mut echoed,
            1.0 => &mut shared,
            0.0 => &mut missing,
            _ => &mut near,
        };
        words.push(mention.term.written);
    }
    let quoted = finding.quoted;
    let parts = [
        Some(format!(
            "compared with \"{}\"",
            shortened(candidate.formulation.text)
        )),
        candidate.caveat.map(of_caveat),
        list("shared", &shared),
        list("shared, but in the payload", &echoed),
        list("in other words", &near),
        list("missing", &missing),
        (quoted > 0).then(|| format!("words ignored as quoted from the payload: {quoted}")),
        of_location(candidate.location).map(str::to_owned),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
