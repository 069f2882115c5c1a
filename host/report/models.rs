//! Finds which models answered in a run, and whether they are the one that its lock names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::ledger::Spend;
use crate::ledger::lock::Lock;

/// At most this many names are kept, since a provider can send any.
const MAX_MODELS: usize = 100;

/// The parts of an id that say where or how a model is served, and not which model it is.
static DECORATION: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"^.*/",
        r"^([a-z-]+\.)?anthropic\.",
        r"\[\w+\]$",
        r"-v\d+:\d+$",
        r"[-:@]latest$",
        r":(free|nitro|floor)$",
        r"\.gguf$",
    ];
    Regex::new(&parts.join("|")).expect("the pattern is valid")
});
/// The date or serial number that ends the id of a snapshot.
static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[-@](\d{4}-\d\d-\d\d|\d\d-\d{4}|\d{8}|\d{6}|\d{4}|0\d\d)$")
        .expect("the pattern is valid")
});

/// The models of one run.
#[derive(Debug, Default)]
pub struct Models {
    asked: BTreeSet<String>,
    /// Each model that answered the executor, and in how many tries.
    pub answered: BTreeMap<String, u64>,
}

impl Models {
    pub fn add(&mut self, spend: &Spend, lock: &Lock) {
        let developers = lock.developer.as_ref();
        let developers = developers.and_then(|developer| developer.settings.model.as_ref());
        let is_executors = |model: &&String| {
            Some(*model) != developers || developers == lock.executor.settings.model.as_ref()
        };
        let asked: Vec<_> = spend.models.iter().filter(is_executors).collect();
        // Older ledgers, and some servers, do not say which model answered.
        let answered = if spend.answered_models.is_empty() && spend.tokens.output_tokens.is_some() {
            asked.clone()
        } else {
            spend.answered_models.iter().collect()
        };
        let room = MAX_MODELS.saturating_sub(self.asked.len());
        self.asked.extend(asked.into_iter().take(room).cloned());
        for model in answered.into_iter().filter(|model| !model.is_empty()) {
            if self.answered.len() < MAX_MODELS || self.answered.contains_key(model) {
                *self.answered.entry(model.clone()).or_default() += 1;
            }
        }
    }

    /// The models that answered and are not the lock's. If the lock's name fits several different
    /// models that answered, these are all but the one that answered most.
    pub fn unexpected(&self, lock: &Lock) -> Vec<&str> {
        match &lock.executor.settings.model {
            Some(frozen) => self.other_than(frozen),
            None => Vec::new(),
        }
    }

    fn other_than(&self, frozen: &str) -> Vec<&str> {
        // A CLI resolves an alias such as `default` itself, so its requests show what that means.
        let is_resolved = !ModelId::new(frozen).has_version() && !self.asked.contains(frozen);
        let fits = |model: &str| {
            is_same(frozen, model)
                || (is_resolved && self.asked.iter().any(|asked| is_same(asked, model)))
        };
        let fitting = self.answered.iter().filter(|(model, _)| fits(model));
        let main = fitting.max_by_key(|(_, tries)| **tries);
        let is_main = |model: &str| main.is_some_and(|(main, _)| is_same(main, model));
        let models = self.answered.keys().map(String::as_str);
        models.filter(|model| !is_main(model)).collect()
    }
}

/// A model's id, in the parts that tell one model from another.
struct ModelId {
    words: Vec<String>,
    snapshot: Option<String>,
}

impl ModelId {
    fn new(id: &str) -> Self {
        let id = id.to_lowercase();
        let id = DECORATION.replace_all(&id, "");
        let snapshot = SNAPSHOT.captures(&id).map(|date| date[1].replace('-', ""));
        let name = SNAPSHOT.replace(&id, "");
        // Claude's aliases leave out `claude`, and its version 4 is also written `4-0`.
        let words = name.split(|c: char| !c.is_alphanumeric());
        let words = words.filter(|word| !["", "claude", "0"].contains(word));
        Self {
            words: words.map(str::to_owned).collect(),
            snapshot,
        }
    }

    fn has_version(&self) -> bool {
        self.words.iter().any(|word| is_version(word))
    }

    /// Whether this is `other` with its version left out, as `sonnet` is of `claude-sonnet-4-5`.
    fn is_alias_of(&self, other: &Self) -> bool {
        let unversioned = other.words.iter().filter(|word| !is_version(word));
        unversioned.eq(&self.words)
    }
}

fn is_version(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_digit())
}

fn is_same(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(ModelId::new);
    let snapshots_differ = matches!((&one.snapshot, &other.snapshot), (Some(a), Some(b)) if a != b);
    !snapshots_differ
        && (one.words == other.words || one.is_alias_of(&other) || other.is_alias_of(&one))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dated_id_or_an_alias_names_the_same_model() {
        for (frozen, answered, same) in [
            ("gpt-4o", "gpt-4o-2024-08-06", true),
            ("gpt-4", "gpt-4-0613", true),
            ("claude-sonnet-4-0", "claude-sonnet-4-20250514", true),
            ("claude-3-5-haiku-latest", "claude-3-5-haiku@20241022", true),
            ("anthropic/claude-opus-4.5", "claude-opus-4-5", true),
            ("opus", "us.anthropic.claude-opus-4-1-20250805-v1:0", true),
            ("sonnet[1m]", "claude-sonnet-4-5-20250929", true),
            ("llama3", "llama3:latest", true),
            ("small", "/models/Small.gguf", true),
            ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", false),
            ("gpt-4o", "gpt-4o-mini-2024-07-18", false),
            ("gpt-5", "gpt-5.1", false),
            ("claude-opus-4-5", "claude-opus-4-1", false),
            ("sonnet", "claude-haiku-4-5", false),
            ("qwen3:8b", "qwen3:32b", false),
        ] {
            assert_eq!(is_same(frozen, answered), same, "{frozen}, {answered}");
        }
    }

    #[test]
    fn an_alias_stands_for_one_model_in_a_run() {
        let (new, old) = ("claude-opus-4-5", "claude-opus-4-1");
        for (frozen, answered, others) in [
            ("opus", &[(new, 5)][..], &[][..]),
            ("default", &[(new, 5)], &[]),
            ("opus", &[(new, 5), (old, 1)], &[old]),
            (new, &[(new, 1), (old, 5)], &[old]),
            (new, &[(old, 5)], &[old]),
        ] {
            let answered = answered.iter().map(|(id, tries)| (id.to_string(), *tries));
            let models = Models {
                asked: answered.clone().map(|(id, _)| id).collect(),
                answered: answered.collect(),
            };
            assert_eq!(models.other_than(frozen), others, "{frozen}");
        }
    }
}
