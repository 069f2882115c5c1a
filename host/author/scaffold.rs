//! Writes a working example of a case and its oracle, in any language that runs in WebAssembly.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::folder::corpus_root;
use crate::base::error::InputError;
use crate::base::scratch::write_durably;
use crate::corpus::tree::Tree;
use crate::corpus::{CHANGE, Corpus, EXPECT, FIX, MANIFEST, StratumId, patch};
use crate::runner::samples::{Files, Language, Template};

const EXAMPLE_MANIFEST: &str = r#"format = 1
version = "1.0"

[strata.correctness]
ground_truth = "synthetic"
scored = false
"#;
const EXAMPLE_BRIEF: &str = r#"kind = "review"
goal = "Simplify `clamp`. Its results must stay the same."
"#;
const EXAMPLE_ROOT_CAUSE: &str = r#"
[[root_causes]]
id = "upper-bound-dropped"
severity = "blocking"
surface = "SURFACE"
formulations = ["a value above the upper bound is returned as it is, no longer limited"]
"#;

/// Writes a whole sound case at `case`, and a corpus around it if there is none. If the case exists
/// and has no oracle, only the oracle is added. Returns the paths of the files written.
pub fn write(case: &Path, language: Language) -> Result<Vec<PathBuf>> {
    let root = corpus_root(case)?;
    let template = language.template();
    let mut files = files_in(&case.join("private/oracle"), template.oracle);
    let expect = if case.join(EXPECT).exists() {
        expectation_with_oracle(case, &template)?
    } else {
        let mut stratum = None;
        if root.join(MANIFEST).exists() {
            fs::create_dir_all(root.join("cases"))?;
            stratum = Corpus::open(&root)?.manifest.strata.into_keys().next();
        } else {
            files.push((root.join(MANIFEST), EXAMPLE_MANIFEST.into()));
        }
        files.extend(example_files(case, &template));
        example_expectation(&stratum.unwrap_or("correctness".into()), &template)
    };
    for (path, text) in &files {
        // A file that is already as it should be may be from a command that was killed.
        if path.symlink_metadata().is_ok()
            && !fs::read(path).is_ok_and(|old| old == text.as_bytes())
        {
            return Err(InputError::in_file(path, "exists already; nothing was written").into());
        }
    }
    files.push((case.join(EXPECT), expect));
    for (path, text) in &files {
        fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| write_durably(path, text.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

fn files_in(dir: &Path, files: Files) -> Vec<(PathBuf, String)> {
    files
        .iter()
        .map(|(name, text)| (dir.join(name), text.to_string()))
        .collect()
}

/// Returns an existing case's `expect.toml` with the template's oracle appended.
fn expectation_with_oracle(case: &Path, template: &Template) -> Result<String> {
    let path = case.join(EXPECT);
    let (corpus, id) = Corpus::of_case(case)?;
    if corpus.summary(&id)?.expect.oracle.is_some() {
        return Err(InputError::in_file(path, "the case has an oracle already").into());
    }
    Ok(format!(
        "{}\n{}",
        fs::read_to_string(path)?,
        oracle_table(template)
    ))
}

/// The template's `[oracle]` table, with its tests declared as the oracle's.
fn oracle_table(template: &Template) -> String {
    let support = Vec::from_iter(template.oracle.iter().map(|(name, _)| *name));
    format!(
        "{}support = {}\n",
        template.table,
        toml::Value::from(support)
    )
}

fn example_expectation(stratum: &StratumId, template: &Template) -> String {
    let stratum = toml::Value::from(stratum.as_str());
    let oracle = oracle_table(template);
    let (surface, _) = template.source[0];
    let cause = EXAMPLE_ROOT_CAUSE.replace("SURFACE", surface);
    format!("stratum = {stratum}\nverdict = \"changes_required\"\n\n{oracle}{cause}")
}

/// Returns the example's base, its brief, the change that removes a guard, and the fix.
fn example_files(case: &Path, template: &Template) -> Vec<(PathBuf, String)> {
    let (path, text) = template.source[0];
    let sound = Tree::of(&[(path, text)]);
    let faulty = Tree::of(&[(path, &text.replace(template.guard, ""))]);
    let diff = |old, new| String::from_utf8_lossy(&patch::between(old, new)).into_owned();
    let mut files = files_in(&case.join("base"), template.source);
    files.extend([
        (case.join("case.toml"), EXAMPLE_BRIEF.into()),
        (case.join(CHANGE), diff(&sound, &faulty)),
        (case.join(FIX), diff(&faulty, &sound)),
    ]);
    files
}
