//! Who has ruled on a case, and which of them are independent.

use std::collections::BTreeSet;

use super::Code;
use crate::base::digest::Digest;
use crate::corpus::private::{Adjudication, Expectation};
use crate::executor::Executor;

const NEEDED: usize = 2;
/// Each family, and the words that name its models.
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

pub enum Reviewer {
    /// A control, or none in particular.
    NoModel,
    Model(String),
    /// It may be any model.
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

pub(super) enum Oracle {
    /// The case has no executable form.
    None,
    Discounted(&'static str),
    Counts,
}

/// A model that the table lacks is of the family that its first word names.
fn family(model: &str) -> String {
    let model = model.to_lowercase();
    let words = || {
        model
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| !word.is_empty())
    };
    let known = words().find_map(|word| FAMILIES.iter().find(|(_, names)| names.contains(&word)));
    known
        .map(|(family, _)| *family)
        .or(words().next())
        .unwrap_or_default()
        .to_owned()
}

/// The party that a ruling counts for, or why it counts for none.
fn party(ruling: &Adjudication, digest: Digest, reviewer: &Reviewer) -> Result<String, String> {
    let (by, kind) = (
        ruling.by.split_whitespace().collect::<Vec<_>>().join(" "),
        ruling.kind.to_lowercase(),
    );
    match (&ruling.digest, kind.as_str()) {
        _ if by.is_empty() => Err("a ruling names no one".into()),
        (Some(cited), _) if !cited.trim().eq_ignore_ascii_case(&digest.to_string()) => {
            Err(format!("the case has changed since {by} ruled"))
        }
        (None, "owner") => Err(format!(
            "the ruling of {by} is not tied to the case's digest"
        )),
        (_, "oracle") => Err("an oracle counts by being run, not by being listed".into()),
        (_, "model") => {
            let own = family(ruling.model_family.as_ref().unwrap_or(&by));
            match reviewer {
                Reviewer::Model(model) if family(model) == own => {
                    Err(format!("{by} is of the reviewer's family"))
                }
                Reviewer::Unnamed => Err(format!(
                    "{by} may be of the reviewer's family, as the executor names no `model`"
                )),
                _ => Ok(format!("model {own}")),
            }
        }
        _ => Ok(by.to_lowercase()),
    }
}

pub(super) fn lacks(
    expect: &Expectation,
    digest: Digest,
    oracle: Oracle,
    reviewer: &Reviewer,
) -> Vec<(Code, String)> {
    let (mut parties, mut discounted, mut lacks, mut has_owner) =
        (BTreeSet::new(), Vec::new(), Vec::new(), false);
    for ruling in &expect.adjudications {
        if ruling.disputes
            || ruling
                .verdict
                .is_some_and(|verdict| Some(verdict) != expect.verdict)
        {
            lacks.push((
                Code::Disagreement,
                format!("{} disagrees with it, so it cannot be scored", ruling.by),
            ));
            continue;
        }
        match party(ruling, digest, reviewer) {
            Ok(party) => {
                has_owner |= ruling.kind.eq_ignore_ascii_case("owner");
                discounted.extend(
                    (!parties.insert(party))
                        .then(|| format!("{} is a party that has ruled already", ruling.by)),
                );
            }
            Err(why) => discounted.push(why),
        }
    }
    match oracle {
        Oracle::None if !has_owner => lacks.push((
            Code::Owner,
            "it has no executable form, and awaits an owner's ruling".into(),
        )),
        Oracle::Discounted(why) => discounted.push(why.into()),
        _ => {}
    }
    let has = parties.len() + usize::from(matches!(oracle, Oracle::Counts));
    if has < NEEDED {
        let why: String = discounted.iter().map(|why| format!("; {why}")).collect();
        lacks.push((
            Code::Adjudications,
            format!("it has {has} of {NEEDED} independent adjudications{why}"),
        ));
    }
    lacks
}
