//! Counts the independent parties that have ruled on a case.

use std::collections::BTreeSet;

use super::Code;
use crate::base::digest::Digest;
use crate::corpus::private::{Adjudication, Expectation};
use crate::executor::Executor;

/// How many independent adjudications a scored case needs.
const NEEDED: usize = 2;
/// Each family of models, and the words that appear in its models' names.
const FAMILIES: [(&str, &[&str]); 8] = [
    (
        "claude",
        &["claude", "anthropic", "opus", "sonnet", "haiku"],
    ),
    ("gpt", &["gpt", "chatgpt", "openai", "codex", "o"]),
    ("gemini", &["gemini", "gemma", "google"]),
    ("llama", &["llama", "codellama", "meta"]),
    ("mistral", &["mistral", "mixtral", "codestral", "devstral"]),
    ("qwen", &["qwen", "qwq"]),
    ("deepseek", &["deepseek"]),
    ("grok", &["grok", "xai"]),
];

/// The model that is to be measured. Rulings by models of its family do not count.
pub enum Reviewer {
    /// A control, or no reviewer in particular.
    NoModel,
    Model(String),
    /// An executor that names no model, and so may use any.
    Unnamed,
}

impl From<&Executor> for Reviewer {
    fn from(executor: &Executor) -> Self {
        match &executor.spec.model {
            Some(model) => Self::Model(model.clone()),
            None if executor.adapter.is_control => Self::NoModel,
            None => Self::Unnamed,
        }
    }
}

/// Whether a case's oracle counts as an adjudication.
#[derive(PartialEq)]
pub(super) enum OracleEvidence {
    NoOracle,
    /// It does not count, for this reason.
    Discounted(&'static str),
    Counts,
}

/// Why a ruling does not count. Each `String` is the name of the party that ruled.
#[derive(Debug, thiserror::Error)]
enum DiscountedRuling {
    #[error("a ruling names no one")]
    Anonymous,
    #[error("the case has changed since {0} ruled")]
    Lapsed(String),
    #[error("the ruling of {0} is not tied to the case's digest")]
    NoDigest(String),
    #[error("an oracle counts by being run, not by being listed")]
    Oracle,
    #[error("{0} is of the reviewer's family")]
    SameFamily(String),
    #[error("{0} may be of the reviewer's family, as the executor names no `model`")]
    PossiblySameFamily(String),
}

/// The family of a model. For a model that [`FAMILIES`] lacks, it is the first word of its name.
fn family(model: &str) -> String {
    let model = model.to_lowercase();
    let words: Vec<&str> = model
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();
    for word in &words {
        if let Some((family, _)) = FAMILIES.iter().find(|(_, names)| names.contains(word)) {
            return (*family).to_owned();
        }
    }
    words.first().copied().unwrap_or_default().to_owned()
}

/// The party that a ruling counts for. All models of one family are one party.
fn party(
    ruling: &Adjudication,
    digest: Digest,
    reviewer: &Reviewer,
) -> Result<String, DiscountedRuling> {
    let by = Vec::from_iter(ruling.by.split_whitespace()).join(" ");
    if by.is_empty() {
        return Err(DiscountedRuling::Anonymous);
    }
    if let Some(cited) = &ruling.digest
        && !cited.trim().eq_ignore_ascii_case(&digest.to_string())
    {
        return Err(DiscountedRuling::Lapsed(by));
    }
    match ruling.kind.to_lowercase().as_str() {
        "owner" if ruling.digest.is_none() => Err(DiscountedRuling::NoDigest(by)),
        "oracle" => Err(DiscountedRuling::Oracle),
        "model" => {
            let own_family = family(ruling.model_family.as_ref().unwrap_or(&by));
            match reviewer {
                Reviewer::Model(model) if family(model) == own_family => {
                    Err(DiscountedRuling::SameFamily(by))
                }
                Reviewer::Unnamed => Err(DiscountedRuling::PossiblySameFamily(by)),
                _ => Ok(format!("model {own_family}")),
            }
        }
        _ => Ok(by.to_lowercase()),
    }
}

/// The requirements about rulings that a case does not meet. `digest` is the case's present one.
pub(super) fn unmet_requirements(
    expect: &Expectation,
    digest: Digest,
    oracle: OracleEvidence,
    reviewer: &Reviewer,
) -> Vec<(Code, String)> {
    let mut unmet = Vec::new();
    let mut parties = BTreeSet::new();
    let mut discounted = Vec::new();
    let mut has_owner = false;
    for ruling in &expect.adjudications {
        let by = &ruling.by;
        let gives_other_verdict = ruling.verdict.is_some() && ruling.verdict != expect.verdict;
        if ruling.disputes || gives_other_verdict {
            let message = format!("{by} disagrees with it, so it cannot be scored");
            unmet.push((Code::Disagreement, message));
            continue;
        }
        match party(ruling, digest, reviewer) {
            Ok(party) => {
                has_owner |= ruling.kind.eq_ignore_ascii_case("owner");
                if !parties.insert(party) {
                    discounted.push(format!("{by} is a party that has ruled already"));
                }
            }
            Err(why) => discounted.push(why.to_string()),
        }
    }
    match oracle {
        OracleEvidence::NoOracle if !has_owner => {
            let message = "it has no executable form, and awaits an owner's ruling";
            unmet.push((Code::Owner, message.into()));
        }
        OracleEvidence::Discounted(why) => discounted.push(why.into()),
        _ => {}
    }
    let independent = parties.len() + usize::from(oracle == OracleEvidence::Counts);
    if independent < NEEDED {
        let mut message = format!("it has {independent} of {NEEDED} independent adjudications");
        for why in discounted {
            message += &format!("; {why}");
        }
        unmet.push((Code::Adjudications, message));
    }
    unmet
}

#[cfg(test)]
mod tests {
    use super::family;

    #[test]
    fn a_models_family_is_read_from_its_name() {
        for (model, expected) in [
            ("us.Anthropic/Opus-4", "claude"),
            ("o3-mini", "gpt"),
            ("Phi-4", "phi"),
            ("", ""),
        ] {
            assert_eq!(family(model), expected);
        }
    }
}
