//! Imports corpora that are in other formats. Unsound cases are imported too, so that the audit
//! can report them.

mod fields;
mod git_apply;
mod source;
mod writer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use self::source::Source;
use self::writer::CorpusWriter;
pub use self::writer::Imported;
use crate::base::error::InputError;
use crate::base::scratch::{create_whole_dir, sweep_beside};
use crate::corpus::CaseId;

/// Declares each named module, and puts its `IMPORTER` in `Format::ALL`.
macro_rules! importers {
    ($($module:ident,)*) => {
        $(mod $module;)*
        impl Format {
            pub const ALL: &[Self] = &[$($module::IMPORTER),*];
        }
    };
}

// Every importer, in the order in which `--help` lists them. To add one, write `NAME.rs` with a
// `pub const IMPORTER: Format`, and add `NAME,` to this list.
importers! {
    compris,
    benchmark_case,
    red_baseline,
    martian,
    swe_bench,
}

/// One format that `evalbox import` reads.
#[derive(Clone, Copy, Serialize)]
#[serde(into = "&str")]
pub struct Format {
    /// The format's name on the command line and in `import.json`.
    name: &'static str,
    /// The line of `--help` that says what the source should be.
    help: &'static str,
    /// Which of the [`Flags`] it reads, by their names.
    flags: &'static [&'static str],
    /// Whether the source may be one file, and not only a folder.
    takes_file: bool,
    /// Lists the corpora in the source. Most formats use [`single_corpus`].
    find_corpora: fn(Source) -> Result<Vec<SourceCorpus>, InputError>,
    /// Converts one corpus: passes each case to `add_case`, and declares each stratum that it uses
    /// in the writer's `manifest`.
    convert: fn(&Source, &Options, &mut CorpusWriter) -> Result<()>,
}

impl Format {
    pub fn description(self) -> &'static str {
        self.help
    }
}

impl From<Format> for &str {
    fn from(importer: Format) -> Self {
        importer.name
    }
}

/// The flags that only some importers read.
#[derive(Default)]
pub struct Flags {
    pub solutions: Option<PathBuf>,
    /// If there are any, only these are imported.
    pub cases: Vec<CaseId>,
    /// The user's clones, by the names of their repositories.
    pub repositories: Vec<(String, PathBuf)>,
    pub environments: Option<PathBuf>,
}

impl Flags {
    /// Refuses a flag that the importer would ignore.
    fn check_read_by(&self, importer: Format) -> Result<(), InputError> {
        for (flag, is_given) in [
            ("solutions", self.solutions.is_some()),
            ("case", !self.cases.is_empty()),
            ("repo", !self.repositories.is_empty()),
            ("environments", self.environments.is_some()),
        ] {
            if is_given && !importer.flags.contains(&flag) {
                let takers = Format::ALL.iter().filter(|it| it.flags.contains(&flag));
                let names = Vec::from_iter(takers.map(|it| it.name)).join(" or ");
                return Err(InputError::new(format!("only {names} has --{flag}")));
            }
        }
        Ok(())
    }
}

/// What the user gave besides the source and the output.
struct Options<'a> {
    flags: &'a Flags,
    /// The name of the file that was given as the source. The source is then its folder.
    file: Option<&'a str>,
    /// Is told the number of each case that is about to be read, and how many there are.
    on_case: &'a dyn Fn(usize, usize),
}

/// One corpus within the source.
struct SourceCorpus {
    /// The folder under `--out` that it is written to. It is empty for `--out` itself.
    name: String,
    source: Source,
}

/// Treats the whole source as one corpus.
fn single_corpus(source: Source) -> Result<Vec<SourceCorpus>, InputError> {
    let name = String::new();
    Ok(vec![SourceCorpus { name, source }])
}

/// Imports each corpus in `source`. The folder `out` appears whole or not at all.
pub fn import(
    importer: Format,
    source: &Path,
    out: &Path,
    flags: &Flags,
    on_case: &dyn Fn(usize, usize),
) -> Result<Vec<Imported>> {
    flags.check_read_by(importer)?;
    sweep_beside(out);
    if out.exists() && !is_empty_directory(out) {
        let error = InputError::in_file(out, "exists, and is not an empty directory");
        return Err(error.hint("give --out a new one").into());
    }
    let (folder, file) = match importer.takes_file && source.is_file() {
        true => split_file(source)?,
        false => (source.to_owned(), None),
    };
    let options = Options {
        flags,
        on_case,
        file: file.as_deref(),
    };
    let source = Source::open(&folder)?;

    let absolute = std::path::absolute(out)?;
    let parent = absolute.parent().unwrap_or("".as_ref());
    fs::create_dir_all(parent).with_context(|| format!("cannot write {}", out.display()))?;
    create_whole_dir(out, |staged| {
        let mut imported = Vec::new();
        for SourceCorpus { name, source } in (importer.find_corpora)(source)? {
            tracing::info!(format = importer.name, source = ?source.path, "importing a corpus");
            let mut writer = CorpusWriter::new(importer.name, staged.join(&name), out.join(&name))?;
            (importer.convert)(&source, &options, &mut writer)?;
            imported.push(writer.finish(&source)?);
        }
        Ok(imported)
    })
}

/// The folder and the name of a file. The user named it, so it may be a symlink to anywhere.
fn split_file(path: &Path) -> Result<(PathBuf, Option<String>)> {
    let path = match path.is_symlink() {
        true => path.canonicalize()?,
        false => path.to_owned(),
    };
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    let name = path.file_name().map(|name| name.to_string_lossy().into());
    Ok((folder.unwrap_or(".".as_ref()).to_owned(), name))
}

fn is_empty_directory(path: &Path) -> bool {
    path.read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
}
