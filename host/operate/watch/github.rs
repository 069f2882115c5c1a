//! Reads and writes GitHub issues through `gh api`. Text is sent as JSON on stdin, never as an
//! argument.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::scratch::unnamed_file;
use crate::base::text::tail;

/// One repository on GitHub.
pub struct GitHub {
    /// `owner/name`.
    pub repository: String,
}

/// An issue or a comment.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Post {
    pub id: u64,
    /// An issue's number. It is 0 for a comment.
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

/// Runs `gh api` and returns its output.
fn api(arguments: &[&str], input: Option<&Value>) -> Result<Vec<u8>> {
    tracing::debug!(?arguments, "running gh api");
    let mut stdin = unnamed_file()?;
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
    /// Asks which user `gh` writes as.
    pub fn login() -> Result<String> {
        let user = api(&["user"], None)
            .context("cannot tell who gh writes as; `publisher` in watch.toml can say")?;
        Ok(serde_json::from_slice::<User>(&user)?.login)
    }

    /// Reads every page of a list in the repository. `query` is empty, or ends with `&`.
    pub fn list<T: DeserializeOwned>(&self, path: &str, query: &str) -> Result<Vec<T>> {
        let url = format!("repos/{}/{path}?{query}per_page=100", self.repository);
        let output = api(&["--paginate", &url], None)?;
        let mut items = Vec::new();
        for page in serde_json::Deserializer::from_slice(&output).into_iter::<Vec<T>>() {
            items.extend(page.context("gh printed no list")?);
        }
        Ok(items)
    }

    /// Creates or updates an issue or a comment, and returns it.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Post> {
        let url = format!("repos/{}/{path}", self.repository);
        let reply = api(&["--method", method, &url, "--input", "-"], Some(body))?;
        Ok(serde_json::from_slice(&reply)?)
    }
}
