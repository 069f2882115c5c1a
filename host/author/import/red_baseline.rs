//! Imports the RED-baseline corpus: a folder for each task, with a `meta.yaml` and a starting
//! tree, which that format calls the seed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::fields::Fields;
use super::source::Source;
use super::writer::{ConvertedCase, CorpusWriter};
use super::{Format, Options, single_corpus};
use crate::base::command::Command;
use crate::base::error::InputError;
use crate::corpus::draft::Draft;
use crate::corpus::limits::Limits;
use crate::corpus::oracle_spec::{FailsBy, OracleSpec, Runtime};
use crate::corpus::path::file_name;
use crate::corpus::private::Expectation;
use crate::corpus::public::{Brief, Kind};
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::corpus::{GroundTruth, Stratum, TreePath, WrittenPath, patch};

pub(super) const IMPORTER: Format = Format {
    name: "red-baseline",
    help: "A directory of tasks, each with a meta.yaml",
    flags: &["solutions"],
    takes_file: false,
    find_corpora: single_corpus,
    convert,
};

const META: &str = "meta.yaml";
const CONTEXT: &str = "context.md";
/// Tasks whose `provenance` is this come from Exercism, and so are public.
const PUBLIC: &str = "exercism";
/// The format's time limit for one run of `accept`.
const TIMEOUT_SECONDS: u64 = 600;
/// Files of third parties that a seed may hold, with their licences.
const BUNDLED: [(&str, &str); 2] = [
    ("catch.hpp", "Catch2/BSL-1.0"),
    ("gradlew", "Gradle-wrapper/Apache-2.0"),
];

static DISCARDED_OUTPUT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r" *> */dev/null +2>&1").unwrap());

fn convert(source: &Source, options: &Options, writer: &mut CorpusWriter) -> Result<()> {
    let solutions = options
        .flags
        .solutions
        .as_deref()
        .map(Source::open)
        .transpose()?;
    let is_repository = source.contains("red-baseline");
    let tasks = source.folder(if is_repository { "red-baseline" } else { "" })?;
    if let Some(root) = tasks.nearest_with("VERSION") {
        writer.manifest.version = root.text("VERSION")?.trim().into();
    }
    for (name, _) in tasks.entries()? {
        let Some(task) = tasks.folder(&name).ok().filter(|task| task.contains(META)) else {
            writer.omit(format!("{name}, which is not a directory with a {META}"));
            continue;
        };
        let case = read_task(&task, &name, solutions.as_ref());
        if let Ok(case) = &case {
            let id = &case.draft.expect.stratum;
            let stratum = Stratum {
                public: id == PUBLIC,
                ..Stratum::new(GroundTruth::Synthetic)
            };
            writer.manifest.strata.insert(id.clone(), stratum);
        }
        writer.add_case(&task.path.join(META), case)?;
    }
    Ok(())
}

fn read_task(
    task: &Source,
    id: &str,
    solutions: Option<&Source>,
) -> Result<ConvertedCase, InputError> {
    let mut meta = task.document(META)?;
    let mut not_carried = Vec::new();
    if meta
        .optional::<String>("id")?
        .is_some_and(|stated| stated != id)
    {
        not_carried.push("its `id`, which is not the name of its directory".into());
    }
    let language = meta.required::<String>("language")?.to_lowercase();
    let accept: String = meta.required("accept")?;
    let brief = read_brief(task, &mut meta)?;
    let seed = read_seed(task, &brief.editable, &mut not_carried)?;
    let origin: Option<String> = meta.optional("provenance")?;
    let requires: Option<Vec<String>> = meta.optional("requires")?;

    let is_public = match &origin {
        Some(origin) => origin == PUBLIC,
        // Before the format declared provenance, only the public tasks had `requires`.
        None => requires.is_some(),
    };
    let mut fix = None;
    if let Some(solutions) = solutions {
        let folders: &[&str] = if is_public { &[id] } else { &[id, &language] };
        fix = solved_tree(solutions, folders, &seed, &brief.editable)?
            .map(|solved| patch::between(&seed, &solved))
            .filter(|fix| !fix.is_empty());
    }

    let command = DISCARDED_OUTPUT.replace_all(&accept, "").into_owned();
    if command != accept {
        not_carried.push("the `>/dev/null` of `accept`, which would hide why it fails".into());
    }
    let oracle = oracle(command, &language, requires.unwrap_or_default());

    let mut provenance = meta.into_table();
    provenance.insert("language".into(), language.into());
    provenance.insert("accept".into(), accept.into());
    add_attribution(&mut provenance, origin.as_deref(), &seed);
    let expect = Expectation {
        stratum: origin.as_deref().unwrap_or("undeclared").into(),
        oracle: Some(oracle),
        provenance: Some(provenance),
        ..Expectation::default()
    };
    let draft = Draft {
        base: Some(seed),
        fix,
        ..Draft::new(brief, expect)
    };
    Ok(ConvertedCase {
        id: id.into(),
        draft,
        not_carried,
    })
}

/// The goal is the task's `change`. A `context.md` is further context, or else the goal itself.
fn read_brief(task: &Source, meta: &mut Fields) -> Result<Brief, InputError> {
    let mut context = None;
    if task.contains(CONTEXT) {
        context = Some(task.text(CONTEXT)?);
    }
    let goal = meta
        .optional("change")?
        .or_else(|| context.take())
        .ok_or_else(|| meta.error("change", "missing, and there is no context.md"))?;
    let brief = Brief {
        context,
        editable: meta.required("files")?,
        forbid: meta.or_default("forbid")?,
        ..Brief::new(Kind::Task, goal)
    };
    for path in &brief.editable {
        TreePath::new(path.as_str()).map_err(|error| meta.error("files", error))?;
    }
    Ok(brief)
}

fn read_seed(
    task: &Source,
    editable: &[WrittenPath],
    not_carried: &mut Vec<String>,
) -> Result<Tree, InputError> {
    if task.contains("seed") {
        for (name, _) in task.entries()? {
            if ![META, CONTEXT, "seed"].contains(&name.as_str()) {
                not_carried.push(format!("{name}, which is outside its `seed` directory"));
            }
        }
        return task.folder("seed")?.tree();
    }
    // In the older layout the files are beside `meta.yaml`, and the editable one is named `stub.*`.
    let mut tree = task.tree()?;
    tree.remove(META);
    tree.remove(CONTEXT);
    let stub_path = tree.paths().find(|path| path.starts_with("stub.")).cloned();
    if let Some(name) = editable.first()
        && let Some(stub_path) = stub_path
        && let Some(stub) = tree.remove(&stub_path)
    {
        tree.insert_at(name, stub)
            .map_err(|error| InputError::in_file(&task.path, error))?;
    }
    Ok(tree)
}

/// Lays the reference solution over the seed. It is taken from the first of `folders` that
/// changes an editable file.
fn solved_tree(
    solutions: &Source,
    folders: &[&str],
    seed: &Tree,
    editable: &[WrittenPath],
) -> Result<Option<Tree>, InputError> {
    for folder in folders {
        let mut solved = seed.clone();
        for path in editable {
            let solution = format!("{folder}/{path}");
            if solutions.contains(&solution) {
                let mode = seed.get(path).map_or(Mode::File, Entry::mode);
                solved
                    .insert_at(path, Entry::new(mode, solutions.bytes(&solution)?))
                    .map_err(|error| InputError::in_file(&solutions.path, error))?;
            }
        }
        if solved != *seed {
            return Ok(Some(solved));
        }
    }
    Ok(None)
}

fn oracle(command: String, language: &str, requires: Vec<String>) -> OracleSpec {
    // The format's own `requires` leaves out some languages' main program.
    let mut requires = BTreeSet::from_iter(requires);
    if let Some(program) = main_program(language) {
        requires.insert(program.to_owned());
    }
    OracleSpec {
        runtime: Runtime::Process,
        command: Some(Command::Line(command)),
        // With no toolchain, a Python task is given evalbox's own pytest.
        toolchain: (language != "python").then(|| language.to_owned()),
        requires: requires.into_iter().collect(),
        // The format counts tests that cannot be built against the stub as properly failing.
        fails_by: Some(FailsBy::Load),
        limits: Limits {
            seconds: TIMEOUT_SECONDS,
            ..Limits::default()
        },
        ..OracleSpec::default()
    }
}

fn main_program(language: &str) -> Option<&'static str> {
    match language {
        "cpp" => Some("c++"),
        "go" => Some("go"),
        "java" => Some("javac"),
        "javascript" => Some("node"),
        "python" => Some("python3"),
        "rust" => Some("cargo"),
        _ => None,
    }
}

/// Records where the task came from, and the licences that apply to it.
fn add_attribution(provenance: &mut toml::Table, origin: Option<&str>, seed: &Tree) {
    if let Some(origin) = origin {
        let license = match origin {
            PUBLIC => "MIT, Exercism and contributors",
            _ => "that of the corpus",
        };
        provenance.insert("origin".into(), origin.into());
        provenance.insert("license".into(), license.into());
    }
    let third_party: Vec<_> = BUNDLED
        .into_iter()
        .filter(|(name, _)| seed.paths().any(|path| file_name(path) == *name))
        .map(|(_, license)| license)
        .collect();
    if !third_party.is_empty() {
        provenance.insert("third_party".into(), third_party.into());
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::corpus::Corpus;

    #[test]
    fn an_imported_task_may_fail_by_not_building() {
        let dir = tempfile::tempdir().unwrap();
        let task = dir.path().join("source/add");
        fs::create_dir_all(task.join("seed")).unwrap();
        fs::create_dir(dir.path().join("source/.git")).unwrap();
        fs::write(task.join("seed/add.go"), "package add\n").unwrap();
        let meta = "language: go\naccept: go test\nchange: Write Add.\nfiles: [add.go]\n";
        fs::write(task.join(META), meta).unwrap();

        let out = dir.path().join("corpus");
        let (source, flags) = (dir.path().join("source"), Default::default());
        crate::author::import::import(IMPORTER, &source, &out, &flags, &|_, _| {}).unwrap();

        let case = Corpus::open(&out).unwrap().load(&"add".into()).unwrap();
        assert_eq!(case.expect.oracle.unwrap().fails_by, Some(FailsBy::Load));
    }
}
