//! What a rule of the audit consists of.

use std::path::PathBuf;

use anyhow::Result;

use super::finding::{Code, Finding, Level};
use super::subject::{Context, Subject};
use crate::base::error::InputError;

/// One rule. Each file in `rules/` defines one, as `RULE`.
pub struct Rule {
    pub code: Code,
    pub level: RuleLevel,
    /// What to do about a finding.
    pub hint: &'static str,
    pub check: Check,
}

/// The level of a rule's findings. A rule may lower a finding of which it is not certain.
#[derive(Clone, Copy, PartialEq)]
pub enum RuleLevel {
    Error,
    /// An error in a scored stratum, and a warning in any other.
    ErrorIfScored,
    Warning,
}

/// How a rule finds what it reports.
#[derive(Clone, Copy)]
pub enum Check {
    /// Looks at each case that can be read, even if its diffs do not apply.
    EveryCase(fn(&Subject) -> Vec<Finding>),
    /// Looks at each case whose diffs apply.
    PatchedCase(fn(&Subject) -> Vec<Finding>),
    /// Makes a [`Checker`] for each audit, for a rule that remembers something between cases.
    Stateful(fn() -> Box<dyn Checker>),
}

/// A rule's check, during one audit.
pub trait Checker: Sync {
    /// Looks at one case that can be read. Cases come from several threads, in any order. An error
    /// means that evalbox failed, and ends the audit.
    fn check_case(&self, subject: &Subject) -> Result<Vec<Finding>>;

    /// Reports what only the cases together show. It must set each finding's `case` and `stratum`.
    fn finish(self: Box<Self>, _context: &Context) -> Vec<Finding> {
        Vec::new()
    }
}

impl Check {
    pub fn start(self) -> Box<dyn Checker> {
        let (check, needs_patches) = match self {
            Self::EveryCase(check) => (check, false),
            Self::PatchedCase(check) => (check, true),
            Self::Stateful(make) => return make(),
        };
        Box::new(Stateless {
            check,
            needs_patches,
        })
    }
}

struct Stateless {
    check: fn(&Subject) -> Vec<Finding>,
    needs_patches: bool,
}

impl Checker for Stateless {
    fn check_case(&self, subject: &Subject) -> Result<Vec<Finding>> {
        if self.needs_patches && subject.patch_error.is_some() {
            return Ok(Vec::new());
        }
        Ok((self.check)(subject))
    }
}

/// The file that a finding points to, and perhaps a line of it.
#[derive(Clone)]
pub struct Location {
    pub file: PathBuf,
    pub line: Option<usize>,
}

impl Location {
    pub fn whole_file(file: PathBuf) -> Self {
        Self { file, line: None }
    }

    pub fn line(self, line: usize) -> Self {
        Self {
            line: Some(line),
            ..self
        }
    }
}

impl Rule {
    /// A finding of this rule.
    pub fn at(&self, location: Location, message: impl Into<String>) -> Finding {
        Finding {
            case: None,
            stratum: None,
            code: self.code,
            level: match self.level {
                RuleLevel::Error | RuleLevel::ErrorIfScored => Level::Error,
                RuleLevel::Warning => Level::Warning,
            },
            file: location.file,
            line: location.line,
            message: message.into(),
            waived: None,
            payload: None,
        }
    }

    /// A finding of this rule that reports an error in a file.
    pub fn for_error(&self, error: InputError) -> Finding {
        let location = Location {
            file: error.file.unwrap_or_default(),
            line: error.line,
        };
        match error.hint {
            Some(hint) => self.at(location, format!("{} ({hint})", error.message)),
            None => self.at(location, error.message),
        }
    }
}
