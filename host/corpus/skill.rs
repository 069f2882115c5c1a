//! The skill under test: the documents that tell a reviewer how to review.

use std::collections::BTreeMap;
use std::path::Path;

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use super::path::is_within;
use super::tree::{Mode, Tree};
use super::{Corpus, Stratum};
use crate::base::digest::sha256;
use crate::base::error::InputError;
use crate::corpus::TreePath;

const ENTRY: &str = "SKILL.md";
/// A skill may carry its own evaluation, with the answers, in this folder. It is never sent.
const EVALUATION: &str = "review-suite";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Skill {
    pub name: String,
    /// The text of each document by `skill/path`, with LF line ends.
    pub documents: BTreeMap<String, String>,
}

impl Corpus {
    /// Reads a stratum's skill and its dependencies from `root`, or else from the corpus's
    /// `skills/`.
    pub fn skill(
        &self,
        stratum: &Stratum,
        root: Option<&Path>,
    ) -> Result<Option<Skill>, InputError> {
        let Some(name) = &stratum.skill else {
            let error = InputError::in_file(
                self.path.join(super::MANIFEST),
                "`skill_dependencies` needs a `skill`",
            );
            return if stratum.skill_dependencies.is_empty() {
                Ok(None)
            } else {
                Err(error)
            };
        };
        let (shown, dir) = match root {
            Some(root) => (
                root.to_owned(),
                Dir::open_ambient_dir(root, cap_std::ambient_authority()),
            ),
            None => (self.path.join("skills"), self.dir.open_dir("skills")),
        };
        let missing = |what: &str| {
            InputError::in_file(&shown, what)
                .hint("--skill-root names the directory that holds the skills")
        };
        let dir =
            dir.map_err(|error| missing(&format!("the skill `{name}` cannot be read: {error}")))?;
        let mut documents = BTreeMap::new();
        for skill in std::iter::once(name).chain(&stratum.skill_dependencies) {
            TreePath::new(skill).map_err(|error| missing(&error.to_string()))?;
            let tree = dir
                .open_dir(skill)
                .ok()
                .map(|dir| Tree::read(&dir, &shown.join(skill)))
                .transpose()?;
            let tree = tree.filter(|tree| tree.get(ENTRY).is_some());
            let tree = tree.ok_or_else(|| {
                missing(&format!(
                    "the skill `{skill}` is missing: there is no {skill}/{ENTRY}"
                ))
            })?;
            for (path, entry) in tree.iter().filter(|(path, _)| is_document(path)) {
                let fail =
                    |message: &str| InputError::in_file(shown.join(skill).join(path), message);
                if entry.mode() == Mode::Symlink {
                    return Err(fail("a skill's document must not be a symlink"));
                }
                let text = str::from_utf8(entry.bytes()).map_err(|_| fail("not UTF-8 text"))?;
                let text = text
                    .trim_start_matches('\u{feff}')
                    .replace("\r\n", "\n")
                    .replace('\r', "\n");
                documents.insert(format!("{skill}/{path}"), text);
            }
        }
        let name = name.clone();
        Ok(Some(Skill { name, documents }))
    }
}

pub fn is_document(path: &str) -> bool {
    let is_reference = is_within(path, "references") && path.ends_with(".md");
    path == ENTRY || (is_reference && !path.split('/').any(|part| part == EVALUATION))
}

impl Skill {
    /// The documents as one text, laid out as compris does it.
    pub fn prompt(&self) -> String {
        let entry = format!("{}/{ENTRY}", self.name);
        let (first, rest): (Vec<_>, Vec<_>) =
            self.documents.iter().partition(|(name, _)| **name == entry);
        let first = first
            .into_iter()
            .map(|(name, text)| format!("## Target skill: {name}\n\n{text}"));
        let rest = rest
            .into_iter()
            .map(|(name, text)| format!("\n\n## Skill reference: {name}\n\n{text}"));
        first.chain(rest).collect()
    }

    /// compris's digest of that text, so that results can be matched with its own.
    pub fn short_digest(&self) -> String {
        sha256(self.prompt())[..16].to_owned()
    }
}
