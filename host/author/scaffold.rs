//! A working start for a case's oracle, in each language that runs inside WebAssembly.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::InputError;
use crate::corpus::Corpus;
use crate::corpus::tree::Tree;
use crate::runner::samples::{Files, Language, Template};

const EXPECT: &str = "private/expect.toml";
const MANIFEST: &str = "format = 1\nversion = \"1.0\"\n\n[strata.correctness]\nground_truth = \"synthetic\"\nscored = false\n";
const BRIEF: &str =
    "kind = \"review\"\ngoal = \"Simplify `clamp`. Its results must stay the same.\"\n";
const CAUSE: &str = r#"
[[root_causes]]
id = "upper-bound-dropped"
severity = "blocking"
surface = "SURFACE"
formulations = ["a value above the upper bound is returned as it is, no longer limited"]
"#;

/// The corpus that a case's directory is or will be in.
pub fn corpus_around(case: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(case)?;
    let root = absolute
        .parent()
        .filter(|dir| dir.ends_with("cases"))
        .and_then(Path::parent);
    let problem = InputError::in_file(case, "a case's directory must be in a `cases` directory");
    Ok(root
        .ok_or(problem.hint("name it like corpus/cases/ID"))?
        .to_owned())
}

/// Writes a whole sound case at `case`, and a corpus around it if there is none.
/// A case that exists, and has no oracle, gets the oracle alone. Returns the files written.
pub fn write(case: &Path, language: Language) -> Result<Vec<PathBuf>> {
    let root = &corpus_around(case)?;
    let template = language.template();
    let in_dir = |dir: &str, files: Files| -> Vec<(PathBuf, String)> {
        files
            .iter()
            .map(|(name, text)| (case.join(dir).join(name), text.to_string()))
            .collect()
    };
    let mut files = in_dir("private/oracle", template.oracle);
    let manifest = root.join("corpus.toml");
    let expect = if case.join(EXPECT).exists() {
        let (corpus, id) = Corpus::of_case(case)?;
        if corpus.summary(&id)?.expect.oracle.is_some() {
            return Err(
                InputError::in_file(case.join(EXPECT), "the case has an oracle already").into(),
            );
        }
        format!(
            "{}\n{}",
            fs::read_to_string(case.join(EXPECT))?,
            template.table
        )
    } else {
        let stratum = match manifest.exists() {
            true => {
                fs::create_dir_all(root.join("cases"))?;
                Corpus::open(root)?.manifest.strata.into_keys().next()
            }
            false => {
                files.push((manifest, MANIFEST.into()));
                None
            }
        };
        files.extend(in_dir("base", template.source));
        files.extend(example(&template).map(|(name, text)| (case.join(name), text)));
        let stratum = toml::Value::from(stratum.as_deref().unwrap_or("correctness"));
        let cause = CAUSE.replace("SURFACE", template.source[0].0);
        format!(
            "stratum = {stratum}\nverdict = \"changes_required\"\n\n{}{cause}",
            template.table
        )
    };
    if let Some((path, _)) = files
        .iter()
        .find(|(path, _)| path.symlink_metadata().is_ok())
    {
        return Err(InputError::in_file(path, "exists already; nothing was written").into());
    }
    files.push((case.join(EXPECT), expect));
    for (path, text) in &files {
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, text))
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

/// The example's public file, its change and its fix.
fn example(template: &Template) -> [(&'static str, String); 3] {
    let (path, good) = template.source[0];
    let bad = good.replace(template.guard, "");
    let (good, bad) = (Tree::of(&[(path, good)]), Tree::of(&[(path, &bad)]));
    let diff =
        |old, new| String::from_utf8_lossy(&crate::corpus::patch::between(old, new)).into_owned();
    [
        ("case.toml", BRIEF.into()),
        ("change.diff", diff(&good, &bad)),
        ("private/fix.diff", diff(&bad, &good)),
    ]
}
