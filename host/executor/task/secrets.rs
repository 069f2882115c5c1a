//! Keeps secrets out of an agent's stored work, in a way that can be undone for judging.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

use super::AgentOutput;
use crate::base::text::redact;
use crate::corpus::tree::{Entry, Tree, TreeError};
use crate::executor::Executor;
use crate::executor::protocol::payload::Payload;
use crate::ledger::{Masking, Placeholder, Spelling};

/// Test runners shorten the values that they print, so a piece this long is removed too.
const MIN_PIECE_BYTES: usize = 8;
const SPELLINGS: [Spelling; 3] = [Spelling::Plain, Spelling::Json, Spelling::JsonWithSlashes];

/// The secrets that an agent could have written into its work, by their variables' names.
#[derive(Default)]
pub struct Secrets(BTreeMap<String, String>);

/// Why stored work cannot be made exact again.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum RestoreError {
    #[error("the work holds the secret in `{0}`, which is not set; set it as it was for the run")]
    NotSet(String),
    #[error("the work holds the secret in `{0}`, which has changed; set it as it was for the run")]
    Changed(String),
}

impl Secrets {
    /// The executor's secrets that are in its `output`, in any spelling. A value that the payload
    /// itself holds is no secret.
    pub fn of(executor: &Executor, payload: &Payload, output: &AgentOutput) -> Self {
        let texts = payload.request.texts();
        let changed = payload.tree.differences(&output.tree);
        let is_in_output = |spelt: String| {
            let finder = memmem::Finder::new(&spelt);
            let mut files = changed.iter().filter_map(|path| output.tree.get(path));
            let in_turns = output.transcript.iter().flat_map(|turn| &turn.changed);
            let mut paths = output
                .left_out
                .keys()
                .chain(in_turns)
                .chain(changed.clone());
            paths.any(|path| path.contains(&spelt))
                || files.any(|file| finder.find(&file.load()).is_some())
        };
        let mut secrets = BTreeMap::new();
        for value in &executor.secrets {
            // The output comes first, since it is small and seldom has one.
            if !SPELLINGS
                .into_iter()
                .any(|how| is_in_output(spell(value, how)))
                || holds(&payload.tree, value)
                || texts.iter().any(|text| text.contains(value))
            {
                continue;
            }
            let granted = executor.policy.env.iter().find(|(_, held)| *held == value);
            let name = granted.map(|(name, _)| name.clone());
            // The only secret that is not granted is the key which the model proxy adds.
            let name = name.or_else(|| variable_holding(value));
            secrets.insert(name.unwrap_or("API_KEY".into()), value.clone());
        }
        Self(secrets)
    }

    /// `text` with each secret replaced for good.
    pub fn redact(&self, text: &str) -> String {
        let values: Vec<_> = self.0.values().cloned().collect();
        String::from_utf8_lossy(&redact(text.as_bytes(), &values)).into_owned()
    }

    /// `text` without any secret, or any long piece of one.
    pub fn redact_pieces(&self, text: &str) -> String {
        let mut is_secret = vec![false; text.len()];
        let values = self.0.values();
        for piece in values.flat_map(|value| value.as_bytes().windows(MIN_PIECE_BYTES)) {
            for start in memmem::find_iter(text.as_bytes(), piece) {
                is_secret[start..start + piece.len()].fill(true);
            }
        }
        let mut clean = String::new();
        for (index, character) in text.char_indices() {
            if !is_secret[index] {
                clean.push(character);
            } else if !clean.ends_with("[redacted]") {
                clean.push_str("[redacted]");
            }
        }
        clean
    }

    /// Puts placeholders in place of the secrets in the files of `tree` that differ from `seed`.
    /// There is no [`Masking`] if they hold none.
    pub fn mask(&self, seed: &Tree, tree: Tree) -> Result<(Tree, Option<Masking>), TreeError> {
        let mut replacements: Vec<(String, String)> = Vec::new();
        let mut placeholders = BTreeMap::new();
        for (variable, value) in &self.0 {
            for spelling in SPELLINGS {
                let spelt = spell(value, spelling);
                if replacements.iter().any(|(known, _)| *known == spelt) || !holds(&tree, &spelt) {
                    continue;
                }
                let text = (1..)
                    .map(|number| format!("[redacted {variable} {number}]"))
                    .find(|text| !placeholders.contains_key(text) && !holds(&tree, text))
                    .expect("a tree cannot hold every number");
                let variable = variable.clone();
                placeholders.insert(text.clone(), Placeholder { variable, spelling });
                replacements.push((spelt, text));
            }
        }
        if placeholders.is_empty() {
            return Ok((tree, None));
        }
        let masking = Masking {
            placeholders,
            exact_tree: tree.digest(),
        };
        Ok((replace(seed, &tree, &replacements)?, Some(masking)))
    }

    /// Undoes [`Secrets::mask`] with the variables that `lookup` gives. Returns the exact tree, and
    /// the secrets that are now in it.
    pub fn restore(
        seed: &Tree,
        masked: &Tree,
        masking: &Masking,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Result<(Tree, Self), RestoreError> {
        // An API key is used without the blanks around it.
        for trims in [false, true] {
            let mut secrets = BTreeMap::new();
            let mut replacements = Vec::new();
            for (text, Placeholder { variable, spelling }) in &masking.placeholders {
                let value = lookup(variable).ok_or(RestoreError::NotSet(variable.clone()))?;
                let value = if trims { value.trim() } else { &value };
                replacements.push((text.clone(), spell(value, *spelling)));
                secrets.insert(variable.clone(), value.to_owned());
            }
            if let Ok(tree) = replace(seed, masked, &replacements)
                && tree.digest() == masking.exact_tree
            {
                return Ok((tree, Self(secrets)));
            }
        }
        let placeholders = masking.placeholders.values();
        let mut names: Vec<_> = placeholders.map(|it| it.variable.as_str()).collect();
        names.dedup();
        Err(RestoreError::Changed(names.join("` or `")))
    }
}

fn variable_holding(value: &str) -> Option<String> {
    let holders = std::env::vars_os().filter(|(_, held)| held.to_string_lossy().trim() == value);
    holders
        .filter_map(|(name, _)| name.into_string().ok())
        .min()
}

fn spell(value: &str, spelling: Spelling) -> String {
    let quoted = serde_json::Value::from(value).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    match spelling {
        Spelling::Plain => value.to_owned(),
        Spelling::Json => escaped.to_owned(),
        Spelling::JsonWithSlashes => escaped.replace('/', "\\/"),
    }
}

fn holds(tree: &Tree, text: &str) -> bool {
    let finder = memmem::Finder::new(text);
    tree.iter()
        .any(|(path, entry)| path.contains(text) || finder.find(&entry.load()).is_some())
}

/// Makes all the replacements at once, in the paths and contents of the files that differ from
/// `seed`.
fn replace(seed: &Tree, tree: &Tree, replacements: &[(String, String)]) -> Result<Tree, TreeError> {
    let (from, to): (Vec<_>, Vec<_>) = replacements.iter().cloned().unzip();
    let finder = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(from)
        .expect("a variable's value is far below the library's limit");
    let mut replaced = tree.clone();
    for (path, entry) in tree.iter() {
        if seed.get(path) != Some(entry) {
            let bytes = finder.replace_all_bytes(entry.bytes(), &to);
            let new_path = finder.replace_all(path, &to);
            replaced.remove(path);
            replaced.insert_at(&new_path, Entry::new(entry.mode(), bytes))?;
        }
    }
    Ok(replaced)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALUE: &str = "open/\"sesame\"\nplease";

    fn secrets() -> Secrets {
        let pairs = [("A_KEY", VALUE), ("B_KEY", "swordfish")];
        Secrets(
            pairs
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        )
    }

    #[test]
    fn masked_work_holds_no_secret_and_is_restored_exactly() {
        let seed = Tree::of(&[("kept", "[redacted B_KEY 1]")]);
        let json = spell(VALUE, Spelling::JsonWithSlashes);
        let text = format!("{VALUE} {json} [redacted A_KEY 1] swordfishswordfish");
        let work = Tree::of(&[("swordfish.txt", &text)]);
        let work = seed.overlaid(&work).unwrap();
        let (masked, masking) = secrets().mask(&seed, work.clone()).unwrap();
        assert!(!holds(&masked, "sesame") && !holds(&masked, "swordfish"));

        let masking = masking.unwrap();
        let restore = |lookup: &dyn Fn(&str) -> Option<String>| {
            Secrets::restore(&seed, &masked, &masking, lookup).map(|(tree, _)| tree)
        };
        assert_eq!(restore(&|name| secrets().0.remove(name)), Ok(work));
        let unset = RestoreError::NotSet("A_KEY".into());
        assert_eq!(restore(&|_| None), Err(unset));
        let changed = RestoreError::Changed("A_KEY` or `B_KEY".into());
        assert_eq!(restore(&|_| Some("another".into())), Err(changed));
    }

    #[test]
    fn work_without_a_secret_is_stored_as_it_is() {
        let work = Tree::of(&[("a", "sword")]);
        let (stored, masking) = secrets().mask(&Tree::default(), work.clone()).unwrap();
        assert!(stored == work && masking.is_none());
    }

    #[test]
    fn a_secret_that_was_cut_short_is_still_removed() {
        let clean = secrets().redact_pieces("é 'wordfish... sword");
        assert_eq!(clean, "é '[redacted]... sword");
    }
}
