//! Bringing in corpora of other formats as they are. An unsound case comes in too, for the audit to name.

mod benchmark_case;
mod compris;
mod fields;
mod red_baseline;
mod source;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use self::source::Source;
use crate::base::FORMAT;
use crate::base::error::InputError;
use crate::corpus::CaseId;
use crate::corpus::TreePath;
use crate::corpus::draft::{Draft, to_toml};
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{MANIFEST, Manifest};

const RECORD: &str = "import.json";

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Compris,
    BenchmarkCase,
    RedBaseline,
}

impl Format {
    pub const ALL: &[Self] = &[Self::Compris, Self::BenchmarkCase, Self::RedBaseline];

    /// The line that `evalbox import --help` shows for it.
    pub fn description(self) -> &'static str {
        match self {
            Self::Compris => "A folder with a corpus.json, or a repository of such folders",
            Self::BenchmarkCase => "A folder of YAML cases, of version 2 or 3",
            Self::RedBaseline => "A folder of tasks, each with a meta.yaml",
        }
    }
}

/// What one corpus got. It is also kept in the corpus, as `import.json`.
#[derive(Debug, Serialize)]
pub struct Imported {
    pub format: u32,
    pub from: Format,
    #[serde(skip)]
    pub path: PathBuf,
    pub cases: BTreeSet<CaseId>,
    pub not_carried: Vec<Omission>,
    /// Why each case that could not be read was left out.
    pub refused: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Omission {
    /// Null if it is the corpus's.
    pub case: Option<CaseId>,
    pub what: String,
}

/// A corpus being written.
struct Sink {
    dir: PathBuf,
    manifest: Manifest,
    /// Any beside the cases, such as licences and skills.
    files: Tree,
    imported: Imported,
}

/// `out` appears whole or not at all.
pub fn import(
    format: Format,
    source: &Path,
    out: &Path,
    solutions: Option<&Path>,
) -> Result<Vec<Imported>> {
    if solutions.is_some() && format != Format::RedBaseline {
        return Err(InputError::new("only red-baseline has --solutions").into());
    }
    if out.exists()
        && !out
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    {
        return Err(
            InputError::in_file(out, "exists, and is not an empty directory")
                .hint("give --out a new one")
                .into(),
        );
    }
    let source = Source::open(source)?;
    let parent = std::path::absolute(out)?
        .parent()
        .map(Path::to_owned)
        .unwrap_or_default();
    let cannot = || format!("cannot write {}", out.display());
    fs::create_dir_all(&parent).with_context(cannot)?;
    let staging = tempfile::tempdir_in(&parent).with_context(cannot)?;
    let parts = match format {
        Format::Compris => compris::corpora(&source)?,
        _ => vec![(String::new(), source)],
    };
    let mut all = Vec::new();
    for (name, source) in parts {
        let mut sink = Sink::new(
            format,
            staging.path().join("corpus").join(&name),
            out.join(&name),
        )?;
        match format {
            Format::Compris => compris::import(&source, &mut sink)?,
            Format::BenchmarkCase => benchmark_case::import(&source, &mut sink)?,
            Format::RedBaseline => {
                red_baseline::import(&source, solutions.map(Source::open).transpose()?, &mut sink)?
            }
        }
        all.push(sink.finish(&source)?);
    }
    fs::rename(staging.path().join("corpus"), out).with_context(cannot)?;
    Ok(all)
}

impl Sink {
    fn new(from: Format, dir: PathBuf, path: PathBuf) -> Result<Self> {
        fs::create_dir_all(dir.join("cases"))?;
        Ok(Self {
            dir,
            manifest: Manifest::new("imported".into()),
            files: Tree::default(),
            imported: Imported {
                format: FORMAT,
                from,
                path,
                cases: BTreeSet::new(),
                not_carried: Vec::new(),
                refused: Vec::new(),
            },
        })
    }

    fn omit(&mut self, case: Option<&str>, what: impl Into<String>) {
        self.imported.not_carried.push(Omission {
            case: case.map(CaseId::from),
            what: what.into(),
        });
    }

    fn keep(&mut self, path: String, bytes: Vec<u8>) -> Result<(), InputError> {
        self.files
            .insert_at(&path, Entry::file(bytes))
            .map_err(InputError::new)
    }

    /// Takes a case with its id and what it lost, or the reason why it cannot be read. `file` is where it came from.
    fn add(
        &mut self,
        file: &Path,
        case: Result<(String, Draft, Vec<String>), InputError>,
    ) -> Result<()> {
        let checked = case.and_then(|(id, draft, lost)| {
            if TreePath::new(&id).is_err() || id.contains('/') || id.starts_with('.') {
                return Err(InputError::in_file(
                    file,
                    format!("the id `{id}` is not a plain name"),
                ));
            }
            if self.imported.cases.contains(id.as_str()) {
                return Err(InputError::in_file(
                    file,
                    format!("another case has the id `{id}`"),
                ));
            }
            Ok((id, draft, lost))
        });
        match checked {
            Ok((id, draft, lost)) => {
                draft.write(&self.dir.join("cases").join(&id))?;
                lost.into_iter().for_each(|what| self.omit(Some(&id), what));
                self.imported.cases.insert(id.into());
            }
            Err(problem) => self.imported.refused.push(problem.to_string()),
        }
        Ok(())
    }

    fn finish(mut self, source: &Source) -> Result<Imported> {
        if self.imported.cases.is_empty() {
            let why: String = self
                .imported
                .refused
                .iter()
                .map(|why| format!("\n{why}"))
                .collect();
            return Err(
                InputError::in_file(&source.path, format!("no case to import{why}")).into(),
            );
        }
        for (name, bytes) in source.notices()? {
            self.keep(name, bytes)?;
        }
        self.keep(MANIFEST.into(), to_toml(&self.manifest)?.into())?;
        self.keep(RECORD.into(), serde_json::to_vec_pretty(&self.imported)?)?;
        // Line ends that git converted would spoil the diffs.
        self.keep(".gitattributes".into(), b"* -text\n".into())?;
        for (path, entry) in self.files.iter() {
            let path = self.dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, entry.bytes())?;
        }
        Ok(self.imported)
    }
}
