//! Asks each of the user's package managers where it fetches from when no setting says, so that the
//! sandbox can let it go there. They run outside any project, which therefore has no say.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::super::{pip, tool};
use super::Interpreter;
use super::registries::variable;
use crate::base::scratch::ScratchDir;

const ASK_PIP: &str = "from pip._internal.models.index import PyPI; \
    print(PyPI.simple_url, 'https://' + PyPI.file_storage_domain)";

/// One of the programs that come with an interpreter.
fn command(interpreter: &Interpreter, program: &str) -> Command {
    let bin = interpreter.bin();
    let search_path = format!("{}:{}", bin.display(), variable("PATH").unwrap_or_default());
    let mut command = Command::new(bin.join(program));
    command.current_dir("/").env("PATH", search_path);
    command
}

/// Python's index, and the address that serves its files.
pub fn python() -> Option<(String, String)> {
    let mut python = pip::python_with_pip();
    let answer = tool::output(python.current_dir("/").args(["-c", ASK_PIP]))?;
    let (index, files) = answer.split_once(' ')?;
    Some((index.into(), files.into()))
}

pub fn node(interpreter: &Interpreter) -> Option<String> {
    tool::output(command(interpreter, "npm").args(["config", "get", "registry"]))
}

/// The value of `GOPROXY`.
pub fn go(interpreter: &Interpreter) -> Option<String> {
    let mut go = command(interpreter, "go");
    go.env_remove("GOPROXY").env("GOENV", "off");
    tool::output(go.args(["env", "GOPROXY"]))
}

/// The index of crates, and the address that serves them. `settings` is the user's `config.toml`.
///
/// Cargo prints neither, but a search leaves the index's own settings in a folder named for its host.
pub fn rust(interpreter: &Interpreter, settings: &str) -> Option<[String; 2]> {
    let home = ScratchDir::new().ok()?;
    fs::write(home.path().join("config.toml"), settings).ok()?;
    let mut cargo = command(interpreter, "cargo");
    cargo.env("CARGO_HOME", home.path());
    tool::output(cargo.args(["search", "--limit=1", "--registry=crates-io", "cargo"]));
    let index = home
        .path()
        .join("registry/index")
        .read_dir()
        .ok()?
        .next()?
        .ok()?;
    let name = index.file_name().into_string().ok()?;
    let (host, _hash) = name.rsplit_once('-')?;
    let stored = fs::read(index.path().join("config.json")).unwrap_or_default();
    let stored: Value = serde_json::from_slice(&stored).unwrap_or_default();
    let files = stored["dl"].as_str().unwrap_or_default();
    Some([format!("https://{host}"), files.into()])
}
