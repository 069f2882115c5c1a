//! The RED-baseline corpus: a folder for each task, with a `meta.yaml` and a seed.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::Sink;
use super::source::Source;
use crate::base::command::Command;
use crate::base::error::InputError;
use crate::corpus::TreePath;
use crate::corpus::WrittenPath;
use crate::corpus::draft::Draft;
use crate::corpus::limits::Limits;
use crate::corpus::oracle_spec::{FailsBy, OracleSpec, Runtime};
use crate::corpus::path::file_name;
use crate::corpus::private::Expectation;
use crate::corpus::public::{Brief, Kind};
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::corpus::{GroundTruth, Stratum, patch};

const META: &str = "meta.yaml";
const CONTEXT: &str = "context.md";
const PUBLIC: &str = "exercism";
const SECONDS: u64 = 600;

static SILENCED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" *> */dev/null +2>&1").unwrap());

pub(super) fn import(source: &Source, solutions: Option<Source>, sink: &mut Sink) -> Result<()> {
    let tasks = source.folder(if source.has("red-baseline") {
        "red-baseline"
    } else {
        ""
    })?;
    if let Some(root) = tasks.above("VERSION") {
        sink.manifest.version = root.text("VERSION")?.trim().into();
    }
    for (name, _) in tasks.names()? {
        let task = match tasks.folder(&name) {
            Ok(task) if task.has(META) => task,
            _ => {
                sink.omit(None, format!("{name}, which is not a folder with a {META}"));
                continue;
            }
        };
        let case = read_task(&task, &name, solutions.as_ref());
        if let Ok((_, draft, _)) = &case {
            let id = &draft.expect.stratum;
            sink.manifest.strata.insert(
                id.clone(),
                Stratum {
                    public: id == PUBLIC,
                    ..Stratum::new(GroundTruth::Synthetic)
                },
            );
        }
        sink.add(&task.path.join(META), case)?;
    }
    Ok(())
}

fn read_task(
    task: &Source,
    id: &str,
    solutions: Option<&Source>,
) -> Result<(String, Draft, Vec<String>), InputError> {
    let (mut meta, mut lost) = (task.document(META)?, Vec::new());
    if meta
        .maybe::<String>("id")?
        .is_some_and(|stated| stated != id)
    {
        lost.push("its `id`, which is not the name of its folder".into());
    }
    let (language, accept): (String, String) = (
        meta.take::<String>("language")?.to_lowercase(),
        meta.take("accept")?,
    );
    let context = task.has(CONTEXT).then(|| task.text(CONTEXT)).transpose()?;
    let mut texts = meta.maybe("change")?.into_iter().chain(context);
    let mut brief = Brief::new(
        Kind::Task,
        texts
            .next()
            .ok_or_else(|| meta.fault("change", "missing, and there is no context.md"))?,
    );
    (brief.context, brief.editable, brief.forbid) = (
        texts.next(),
        meta.take("files")?,
        meta.or_default("forbid")?,
    );
    brief
        .editable
        .iter()
        .try_for_each(|path| TreePath::new(path.as_str()).map(drop))
        .map_err(|error| meta.fault("files", error.to_string()))?;
    let seed = seed(task, &brief.editable, &mut lost)?;
    let (origin, requires): (Option<String>, Option<Vec<String>>) =
        (meta.maybe("provenance")?, meta.maybe("requires")?);
    // Before provenance was declared, only the public tasks had `requires`.
    let is_public = origin
        .as_ref()
        .map_or(requires.is_some(), |origin| origin == PUBLIC);
    let folders = [id]
        .into_iter()
        .chain((!is_public).then_some(language.as_str()));
    let reference = solutions
        .map(|solutions| reference(solutions, folders, &seed, &brief.editable))
        .transpose()?
        .flatten();
    let command = SILENCED.replace_all(&accept, "").into_owned();
    if command != accept {
        lost.push("the `>/dev/null` of `accept`, which would hide why it fails".into());
    }
    let program = match language.as_str() {
        "cpp" => Some("c++"),
        "go" => Some("go"),
        "java" => Some("javac"),
        "javascript" => Some("node"),
        "python" => Some("python3"),
        "rust" => Some("cargo"),
        _ => None,
    };
    let requires: std::collections::BTreeSet<_> = requires
        .into_iter()
        .flatten()
        .chain(program.map(str::to_owned))
        .collect();
    let oracle = OracleSpec {
        runtime: Runtime::Process,
        command: Some(Command::Line(command)),
        // With no toolchain, a Python task is given evalbox's own pytest.
        toolchain: Some(language.clone()).filter(|language| language != "python"),
        requires: requires.into_iter().collect(),
        fails_by: Some(FailsBy::Load),
        limits: Limits {
            seconds: SECONDS,
            ..Limits::default()
        },
        ..OracleSpec::default()
    };
    let mut provenance = meta.into_table();
    provenance.extend([
        ("language".into(), language.into()),
        ("accept".into(), accept.into()),
    ]);
    if let Some(origin) = &origin {
        let license = if is_public {
            "MIT, Exercism and contributors"
        } else {
            "that of the corpus"
        };
        provenance.extend([
            ("origin".into(), origin.as_str().into()),
            ("license".into(), license.into()),
        ]);
    }
    let bundled = [
        ("catch.hpp", "Catch2/BSL-1.0"),
        ("gradlew", "Gradle-wrapper/Apache-2.0"),
    ];
    let bundled = bundled
        .into_iter()
        .filter(|(name, _)| seed.paths().any(|path| file_name(path) == *name));
    let bundled: Vec<_> = bundled.map(|(_, license)| license).collect();
    provenance.extend((!bundled.is_empty()).then(|| ("third_party".into(), bundled.into())));
    let expect = Expectation {
        stratum: origin.as_deref().unwrap_or("undeclared").into(),
        oracle: Some(oracle),
        provenance: Some(provenance),
        ..Expectation::default()
    };
    let fix = reference
        .map(|solved| patch::between(&seed, &solved))
        .filter(|fix| !fix.is_empty());
    Ok((
        id.to_owned(),
        Draft {
            base: Some(seed),
            fix,
            ..Draft::new(brief, expect)
        },
        lost,
    ))
}

fn seed(
    task: &Source,
    editable: &[WrittenPath],
    lost: &mut Vec<String>,
) -> Result<Tree, InputError> {
    if task.has("seed") {
        let others = task
            .names()?
            .into_iter()
            .filter(|(name, _)| ![META, CONTEXT, "seed"].contains(&name.as_str()));
        lost.extend(others.map(|(name, _)| format!("{name}, which is outside its seed")));
        return task.folder("seed")?.tree();
    }
    // The older layout: the files lie beside the descriptor, and the stub is not yet under its own name.
    let mut tree = task.tree()?;
    tree.remove(META);
    tree.remove(CONTEXT);
    let stub = tree.paths().find(|path| path.starts_with("stub.")).cloned();
    if let Some((name, stub)) = editable
        .first()
        .and_then(|name| Some((name, tree.remove(&stub?)?)))
    {
        tree.insert_at(name, stub)
            .map_err(|message| InputError::in_file(&task.path, message))?;
    }
    Ok(tree)
}

/// The seed, with the editable files of the first folder that has any laid over it.
fn reference<'a>(
    solutions: &Source,
    folders: impl Iterator<Item = &'a str>,
    seed: &Tree,
    editable: &[WrittenPath],
) -> Result<Option<Tree>, InputError> {
    for folder in folders {
        let mut solved = seed.clone();
        for path in editable
            .iter()
            .filter(|path| solutions.has(&format!("{folder}/{path}")))
        {
            let entry = Entry::new(
                seed.get(path).map_or(Mode::File, Entry::mode),
                solutions.bytes(&format!("{folder}/{path}"))?,
            );
            solved
                .insert_at(path, entry)
                .map_err(|message| InputError::in_file(&solutions.path, message))?;
        }
        if solved != *seed {
            return Ok(Some(solved));
        }
    }
    Ok(None)
}
