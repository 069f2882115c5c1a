//! All that an executor is given. It is built from the public type alone.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::FORMAT;
use crate::corpus::WrittenPath;
use crate::corpus::public::{Claim, Forbidden, Instructions, Kind, PublicCase};
use crate::corpus::skill::Skill;
use crate::corpus::tree::{Tree, fix_time};

pub const REQUEST: &str = "request.json";
pub const TREE: &str = "tree";

/// What an executor is called for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Purpose {
    Review,
    Task,
    /// It is to reply in text, as a judge does.
    Question,
}

/// `request.json`. Every key is present in every case.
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
    /// Empty if there is none.
    pub context: String,
    /// Null unless the case was imported from compris.
    pub compris: Option<Compris>,
    /// These four are a task's.
    pub editable: Vec<WrittenPath>,
    pub forbid: Vec<Forbidden>,
    pub conversation: Vec<Message>,
    pub questions_left: u32,
}

/// It does not tell a scripted turn's kind, which the agent must work out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    pub from: Speaker,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    Agent,
    Developer,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compris {
    /// Less its diff's content, which is the request's.
    pub packet: serde_json::Value,
    /// `PROMPT.md`, and the contract's documents.
    pub documents: BTreeMap<String, String>,
}

pub struct Payload {
    pub request: Request,
    pub tree: Tree,
}

impl Payload {
    pub fn new(case: PublicCase, framing: &Instructions, skill: Option<&Skill>) -> Self {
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
                Kind::Review => framing.instructions.clone(),
                Kind::Task => framing.task_instructions.clone(),
            },
            editable: case.brief.editable,
            forbid: case.brief.forbid,
            conversation: Vec::new(),
            questions_left: 0,
            skill: skill.cloned(),
            context: case.brief.context.unwrap_or_default(),
            compris: case.packet.map(|packet| Compris {
                packet,
                documents: framing.compris.clone(),
            }),
        };
        Self {
            request,
            tree: case.tree,
        }
    }

    /// A request for a reply in text, with no tree.
    pub fn question(instructions: &str, question: String) -> Self {
        let request = Request {
            format: FORMAT,
            kind: Purpose::Question,
            goal: question,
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

    pub fn write(&self, dir: &Path) -> std::io::Result<()> {
        self.request.write(dir)?;
        self.tree.write(&dir.join(TREE))?;
        fix_time(dir)
    }
}

impl Request {
    /// An agent may have put anything at its path, so that is removed and never followed.
    pub fn write(&self, dir: &Path) -> std::io::Result<()> {
        let path = dir.join(REQUEST);
        if path.symlink_metadata().is_ok() {
            std::fs::remove_file(&path)?;
        }
        let mut request = serde_json::to_vec_pretty(self)?;
        request.push(b'\n');
        std::io::Write::write_all(&mut std::fs::File::create_new(&path)?, &request)?;
        fix_time(&path)
    }

    /// Each text that a reviewer could quote.
    pub fn texts(&self) -> Vec<String> {
        let claims = self.validation.iter().flat_map(|claim| {
            claim
                .name
                .iter()
                .chain([&claim.command])
                .chain(&claim.result)
        });
        let documents = self.skill.iter().flat_map(|skill| skill.documents.values());
        let own = [&self.goal]
            .into_iter()
            .chain(&self.acceptance_criteria)
            .chain([&self.context, &self.diff, &self.instructions]);
        let mut texts: Vec<_> = own.chain(claims).chain(documents).cloned().collect();
        if let Some(Compris { packet, documents }) = &self.compris {
            texts.extend(documents.values().cloned());
            add_strings(packet, &mut texts);
        }
        texts
    }
}

fn add_strings(value: &serde_json::Value, texts: &mut Vec<String>) {
    match value {
        serde_json::Value::String(text) => texts.push(text.clone()),
        serde_json::Value::Array(items) => items.iter().for_each(|item| add_strings(item, texts)),
        serde_json::Value::Object(keys) => keys.values().for_each(|item| add_strings(item, texts)),
        _ => {}
    }
}
