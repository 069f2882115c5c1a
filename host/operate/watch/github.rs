//! GitHub's issues, through `gh api`. What is written goes as JSON on stdin, never as an argument.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::text::tail;

pub struct GitHub {
    /// `owner/name`.
    pub repository: String,
}

/// An issue or a comment.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Post {
    pub id: u64,
    /// Of an issue.
    pub number: u64,
    pub state: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub labels: Vec<Label>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Label {
    pub name: String,
}

fn api(arguments: &[&str], input: Option<&Value>) -> Result<Vec<u8>> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.map(Value::to_string).unwrap_or_default().as_bytes())?;
    stdin.rewind()?;
    let output = Command::new("gh")
        .arg("api")
        .args(arguments)
        .stdin(stdin)
        .output()
        .context("cannot start gh")?;
    ensure!(
        output.status.success(),
        "gh api {}: {}",
        arguments.join(" "),
        tail(&String::from_utf8_lossy(&output.stderr), 500)
    );
    Ok(output.stdout)
}

impl GitHub {
    pub fn login() -> Result<String> {
        let user = api(&["user"], None)
            .context("cannot tell who gh writes as; `publisher` in watch.toml can say")?;
        Ok(serde_json::from_slice::<User>(&user)?.login)
    }

    /// Every page of a list within the repository.
    pub fn list<T: DeserializeOwned>(&self, path: &str, query: &str) -> Result<Vec<T>> {
        let pages = api(
            &[
                "--paginate",
                &format!("repos/{}/{path}?{query}per_page=100", self.repository),
            ],
            None,
        )?;
        let pages = serde_json::Deserializer::from_slice(&pages)
            .into_iter::<Vec<T>>()
            .collect::<Result<Vec<_>, _>>();
        Ok(pages
            .context("gh printed no list")?
            .into_iter()
            .flatten()
            .collect())
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Post> {
        let reply = api(
            &[
                "--method",
                method,
                &format!("repos/{}/{path}", self.repository),
                "--input",
                "-",
            ],
            Some(body),
        )?;
        Ok(serde_json::from_slice(&reply)?)
    }
}
