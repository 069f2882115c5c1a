//! A working start for a case's oracle, in each language that runs inside WebAssembly.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::runtime::embedded;
use crate::base::problem::Problem;
use crate::base::tree::Tree;
use crate::corpus::Corpus;
use crate::corpus::oracle_spec::OracleSpec;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Python,
    Javascript,
    Rust,
    Go,
    C,
}

type Files = &'static [(&'static str, &'static str)];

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

struct Template {
    /// The code under test, as it is before the change and after the fix.
    source: Files,
    oracle: Files,
    table: &'static str,
    /// What the change removes from the source's first file.
    guard: &'static str,
}

impl Language {
    /// The start's oracle, and a tree on which it holds.
    pub(super) fn sample(self) -> (OracleSpec, Tree) {
        let template = self.template();
        let spec = toml::from_str(&template.table.replace("[oracle]", ""));
        (
            spec.expect("our own tables are valid"),
            Tree::of(&[template.source, template.oracle].concat()),
        )
    }

    fn template(self) -> Template {
        let (source, oracle, table, guard): (Files, Files, _, _) = match self {
            Self::Python => (
                embedded! { "clamp.py" => "guests/starts/python/clamp.py", },
                embedded! { "test_clamp.py" => "guests/starts/python/test_clamp.py", },
                include_str!("../../guests/starts/python/oracle.toml"),
                "    if value > high:\n        return high\n",
            ),
            Self::Javascript => (
                embedded! { "clamp.mjs" => "guests/starts/javascript/clamp.mjs", },
                embedded! { "clamp.test.mjs" => "guests/starts/javascript/clamp.test.mjs", },
                include_str!("../../guests/starts/javascript/oracle.toml"),
                "  if (value > high) return high;\n",
            ),
            Self::Rust => (
                embedded! { "clamp.rs" => "guests/starts/rust/clamp.rs", },
                embedded! { "clamp_test.rs" => "guests/starts/rust/clamp_test.rs", },
                include_str!("../../guests/starts/rust/oracle.toml"),
                "    if value > high {\n        return high;\n    }\n",
            ),
            Self::Go => (
                embedded! {
                    "clamp.go" => "guests/starts/go/clamp.go",
                    "go.mod" => "guests/starts/go/go.mod",
                },
                embedded! { "clamp_test.go" => "guests/starts/go/clamp_test.go", },
                include_str!("../../guests/starts/go/oracle.toml"),
                "\tif value > high {\n\t\treturn high\n\t}\n",
            ),
            Self::C => (
                embedded! { "clamp.c" => "guests/starts/c/clamp.c", },
                embedded! { "clamp_test.c" => "guests/starts/c/clamp_test.c", },
                include_str!("../../guests/starts/c/oracle.toml"),
                "  if (value > high) return high;\n",
            ),
        };
        Template {
            source,
            oracle,
            table,
            guard,
        }
    }
}

/// The corpus that a case's directory is or will be in.
pub fn corpus_around(case: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(case)?;
    let root = absolute
        .parent()
        .filter(|dir| dir.ends_with("cases"))
        .and_then(Path::parent);
    let problem = Problem::in_file(case, "a case's directory must be in a `cases` directory");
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
                Problem::in_file(case.join(EXPECT), "the case has an oracle already").into(),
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
        let stratum = toml::Value::from(stratum.unwrap_or("correctness".into()));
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
        return Err(Problem::in_file(path, "exists already; nothing was written").into());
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
