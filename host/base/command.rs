//! A command, as a settings file gives it.

use serde::{Deserialize, Deserializer, Serialize, de};

/// A command as written in TOML: a list of arguments, or a line for `sh -c`.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Command {
    Arguments(Vec<String>),
    Line(String),
}

impl Command {
    pub fn argv(&self) -> Vec<String> {
        match self {
            Self::Arguments(arguments) => arguments.clone(),
            Self::Line(line) => vec!["sh".into(), "-c".into(), line.clone()],
        }
    }

    /// The words as a shell would split them, with nothing expanded.
    pub fn words(&self) -> Vec<String> {
        match self {
            Self::Arguments(arguments) => arguments.clone(),
            Self::Line(line) => shlex::Shlex::new(line).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Command {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(
            untagged,
            expecting = "expected a command line, or a list of arguments"
        )]
        enum Written {
            Arguments(Vec<String>),
            Line(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Arguments(list) if !list.is_empty() => Ok(Self::Arguments(list)),
            Written::Line(line) if !line.trim().is_empty() => Ok(Self::Line(line)),
            _ => Err(de::Error::custom("the command is empty")),
        }
    }
}
