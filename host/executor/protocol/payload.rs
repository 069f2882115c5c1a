//! All that an executor is given. It is built only from the public part of a case.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::FORMAT;
use crate::corpus::patch::Patch;
use crate::corpus::public::{Claim, Forbidden, Instructions, Kind, PublicCase};
use crate::corpus::skill::Skill;
use crate::corpus::tree::{Tree, set_fixed_file_time};
use crate::corpus::{TreePath, WrittenPath};

/// The names of the request and the tree in the executor's working directory.
pub const REQUEST: &str = "request.json";
pub const TREE: &str = "tree";

/// What an executor is called for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Review,
    Task,
    /// A reply in text, as from a judge or a simulated developer.
    Question,
}

/// The contents of `request.json`. Every key is present in every case.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub format: u32,
    pub kind: Purpose,
    pub goal: String,
    pub acceptance_criteria: Vec<String>,
    /// Bytes that are not UTF-8 are replaced here; `tree/` has them as they are.
    pub diff: String,
    pub validation: Vec<Claim>,
    pub instructions: String,
    pub skill: Option<Skill>,
    /// Empty if the case gives no context.
    pub context: String,
    /// `None` unless the case was imported with files in another format.
    pub compris: Option<Imported>,
    /// This field and those after it apply only to a task.
    pub editable: Vec<WrittenPath>,
    pub forbid: Vec<Forbidden>,
    pub conversation: Vec<Message>,
    pub questions_left: u32,
}

/// One earlier turn of a task. It omits a scripted turn's kind, which the agent must work out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    pub from: Speaker,
    pub text: String,
}

/// Who wrote a [`Message`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    Agent,
    Developer,
}

/// What an importer kept in its own format. Only the adapter for that format interprets it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Imported {
    /// The case as that format states it, without the diff, which the request has.
    pub packet: Value,
    /// The documents that go with every case of the corpus, by file name.
    pub documents: BTreeMap<String, String>,
}

/// The request and the files of one call.
pub struct Payload {
    pub request: Request,
    pub tree: Tree,
}

impl Payload {
    pub fn new(case: PublicCase, instructions: &Instructions, skill: Option<&Skill>) -> Self {
        let request = Request {
            format: FORMAT,
            kind: match case.brief.kind {
                Kind::Review => Purpose::Review,
                Kind::Task => Purpose::Task,
            },
            goal: case.brief.goal,
            acceptance_criteria: case.brief.acceptance_criteria,
            diff: String::from_utf8_lossy(&case.diff).into_owned(),
            validation: case.brief.validation,
            instructions: match case.brief.kind {
                Kind::Review => instructions.instructions.clone(),
                Kind::Task => instructions.task_instructions.clone(),
            },
            editable: case.brief.editable,
            forbid: case.brief.forbid,
            conversation: Vec::new(),
            questions_left: 0,
            skill: skill.cloned(),
            context: case.brief.context.unwrap_or_default(),
            compris: case.packet.map(|packet| Imported {
                packet,
                documents: instructions.compris.clone(),
            }),
        };
        Self {
            request,
            tree: case.tree,
        }
    }

    /// A request for a reply in text, with no tree. `content` is shown as JSON with sorted keys.
    pub fn question(instructions: &str, content: &impl Serialize) -> Self {
        let content = serde_json::to_value(content).expect("its maps have text for keys");
        let request = Request {
            format: FORMAT,
            kind: Purpose::Question,
            goal: format!("{content:#}"),
            acceptance_criteria: Vec::new(),
            diff: String::new(),
            validation: Vec::new(),
            instructions: instructions.to_owned(),
            skill: None,
            context: String::new(),
            compris: None,
            editable: Vec::new(),
            forbid: Vec::new(),
            conversation: Vec::new(),
            questions_left: 0,
        };
        Self {
            request,
            tree: Tree::default(),
        }
    }

    /// Writes the request and the tree into `dir`.
    pub fn write(&self, dir: &Path) -> io::Result<()> {
        self.request.write(dir)?;
        self.tree.write(&dir.join(TREE))?;
        set_fixed_file_time(dir)
    }
}

impl Request {
    /// Writes `request.json` into `dir`. An agent may have put a link at that path, so whatever is
    /// there is removed and never followed.
    pub fn write(&self, dir: &Path) -> io::Result<()> {
        let path = dir.join(REQUEST);
        if path.symlink_metadata().is_ok() {
            std::fs::remove_file(&path)?;
        }
        let mut bytes = serde_json::to_vec_pretty(self)?;
        bytes.push(b'\n');
        File::create_new(&path)?.write_all(&bytes)?;
        set_fixed_file_time(&path)
    }

    /// The files that the diff adds or changes. There are none if it cannot be parsed.
    pub fn changed_files(&self) -> BTreeSet<TreePath> {
        let Ok(patch) = Patch::parse(self.diff.clone().into(), Path::new("diff")) else {
            return BTreeSet::new();
        };
        let remaining = patch.files.iter().filter(|file| file.new.is_some());
        remaining.map(|file| file.path().clone()).collect()
    }

    /// Each text that a reviewer could quote.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = vec![self.goal.clone()];
        texts.extend_from_slice(&self.acceptance_criteria);
        texts.extend([&self.context, &self.diff, &self.instructions].map(String::clone));
        for claim in &self.validation {
            texts.extend(claim.name.clone());
            texts.push(claim.command.clone());
            texts.extend(claim.result.clone());
        }
        if let Some(skill) = &self.skill {
            texts.extend(skill.documents.values().cloned());
        }
        if let Some(imported) = &self.compris {
            texts.extend(imported.documents.values().cloned());
            texts.extend(strings_in(&imported.packet));
        }
        texts
    }
}

/// Every string in a JSON value, at any depth.
fn strings_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(keys) => keys.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}
