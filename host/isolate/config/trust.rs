//! Tells a settings file that came with a corpus from one that is the user's own.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::corpus::MANIFEST;

/// Whether one git repository tracks both `file` and the corpus, so that a clone brings both.
/// Where no corpus is named, any corpus counts. Both paths must be free of symlinked folders.
pub fn comes_with_corpus(file: &Path, corpus: Option<&Path>) -> bool {
    let is_repository = |dir: &&Path| dir.join(".git").exists();
    let Some(root) = file.ancestors().skip(1).find(is_repository) else {
        return false;
    };
    let corpus = match corpus {
        None => format!(":(glob)**/{MANIFEST}").into(),
        Some(corpus) if corpus.starts_with(root) => {
            // Of a submodule, the repository tracks only the folder.
            let inner = corpus.ancestors().take_while(|dir| *dir != root);
            literal(inner.filter(is_repository).last().unwrap_or(corpus))
        }
        Some(_) => return false,
    };
    may_track(root, literal(file)) && may_track(root, corpus)
}

fn literal(path: &Path) -> OsString {
    let mut pathspec = OsString::from(":(literal)");
    pathspec.push(path);
    pathspec
}

/// True unless git says that it tracks nothing that matches.
fn may_track(root: &Path, pathspec: OsString) -> bool {
    let status = Command::new("git")
        .current_dir(root)
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME"))
        // The repository's own settings must not start a program.
        .args(["-c", "core.fsmonitor=false"])
        .args(["ls-files", "--error-unmatch", "--"])
        .arg(pathspec)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    !status.is_ok_and(|status| status.code() == Some(1))
}
