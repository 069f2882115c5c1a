//! All that an executor is given. It is built from the public type alone.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::FORMAT;
use crate::base::digest::Digest;
use crate::base::tree::{Tree, fix_time};
use crate::corpus::public::{Claim, Kind, PublicCase};
use crate::corpus::skill::Skill;

pub const REQUEST: &str = "request.json";
pub const TREE: &str = "tree";

pub const INSTRUCTIONS: &str = r#"Review the change in `diff` against its goal and acceptance criteria. The directory `tree/` holds the code with the change applied; if it is empty, the diff is all there is.

Answer with one JSON object:
{"verdict": "clean" | "changes_required" | "blocked",
 "findings": [{"title": "...", "detail": "...", "severity": "blocking" | "major" | "minor", "file": "path within tree/", "line": 1, "quote": "the code at that line"}]}

Give "changes_required" when a blocking or major finding should stop the change, "blocked" when what you were given is not enough to judge it, and "clean" otherwise. Report each problem once, and say in your own words what goes wrong and when."#;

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
}

pub struct Payload {
    pub request: Request,
    pub tree: Tree,
}

impl Payload {
    pub fn new(case: PublicCase, instructions: &str, skill: Option<&Skill>) -> Self {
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
            instructions: instructions.to_owned(),
            skill: skill.cloned(),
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
        };
        Self {
            request,
            tree: Tree::default(),
        }
    }

    pub fn write(&self, dir: &Path) -> std::io::Result<()> {
        let mut request = serde_json::to_vec_pretty(&self.request)?;
        request.push(b'\n');
        std::fs::write(dir.join(REQUEST), request)?;
        self.tree.write(&dir.join(TREE))?;
        fix_time(&dir.join(REQUEST))?;
        fix_time(dir)
    }
}

/// Names all that a case gives to a payload.
pub fn digest(case: &PublicCase) -> Digest {
    Digest::of_parts([
        Digest::of_settings(&case.brief),
        Digest::of(&case.diff),
        case.tree.digest(),
    ])
}

impl Request {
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
            .chain([&self.diff, &self.instructions]);
        own.chain(claims).chain(documents).cloned().collect()
    }
}
