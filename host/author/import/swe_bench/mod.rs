//! Imports a SWE-bench data set. Each instance becomes a task, whose tree comes from the user's clone.

mod environment;
mod record;
mod script;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use self::environment::Environments;
use self::record::{Instance, Record};
use self::script::Script;
use super::git_apply::git_apply;
use super::source::Source;
use super::writer::{ConvertedCase, CorpusWriter};
use super::{Flags, Format, Options, single_corpus};
use crate::author::git::{Checkout, Repository};
use crate::base::error::InputError;
use crate::base::text::list_first_few;
use crate::corpus::draft::Draft;
use crate::corpus::history::Dates;
use crate::corpus::limits::Limits;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::patch::{self, Patch};
use crate::corpus::path::{file_name, is_within, parents};
use crate::corpus::private::Expectation;
use crate::corpus::public::{Brief, Kind};
use crate::corpus::tree::Tree;
use crate::corpus::{GroundTruth, Stratum, TreePath};

pub const IMPORTER: Format = Format {
    name: "swe-bench",
    help: "A SWE-bench data set: a file of Parquet, JSON or JSON Lines",
    flags: &["case", "repo", "environments"],
    takes_file: true,
    find_corpora: single_corpus,
    convert,
};

const STRATUM: &str = "swe-bench";
/// The harness's own limit on the tests' time.
const SECONDS: u64 = 1800;
const OUTPUT_MIB: u64 = 64;

fn convert(source: &Source, options: &Options, writer: &mut CorpusWriter) -> Result<()> {
    let Some(file) = options.file else {
        let error = InputError::in_file(&source.path, "is a directory");
        return Err(error.hint("give the data set's file").into());
    };
    let (path, flags) = (source.path.join(file), options.flags);
    let (digest, mut records) = record::read_all(&path)?;
    let environments = Environments::new(flags.environments.as_deref(), &records)?;
    let known = BTreeSet::from_iter(records.iter().map(|record| record.id.as_str()));
    if let Some(unknown) = flags.cases.iter().find(|id| !known.contains(id.as_str())) {
        return Err(InputError::unknown("instance", unknown, known)
            .file(&path)
            .into());
    }
    records
        .retain(|it| flags.cases.is_empty() || flags.cases.iter().any(|id| id.as_str() == it.id));
    let stratum = Stratum {
        public: true,
        ..Stratum::new(GroundTruth::RepositoryHistory)
    };
    writer.manifest.strata.insert(STRATUM.into(), stratum);
    // The lists of tests differ between revisions of one data set.
    writer.manifest.version = format!("{:.12}", digest.to_string());
    for error in leave_out_uncloned(&mut records, flags) {
        writer.add_case(&path, Err(error.file(&path)))?;
    }
    for (number, record) in records.iter().enumerate() {
        (options.on_case)(number, records.len());
        let converted = match &record.instance {
            Ok(instance) => convert_instance(instance, flags, &environments),
            Err(error) => Err(error.clone().into()),
        };
        let converted = match converted.map_err(anyhow::Error::downcast::<InputError>) {
            Ok(case) => Ok(case),
            Err(bad_input) => Err(record.locate(bad_input?, &path)),
        };
        writer.add_case(&path, converted)?;
    }
    Ok(())
}

fn clone_of<'a>(instance: &Instance, flags: &'a Flags) -> Option<&'a Path> {
    let mut clones = flags.repositories.iter();
    let (_, folder) = clones.rfind(|(name, _)| name.eq_ignore_ascii_case(&instance.repo))?;
    Some(folder)
}

/// Removes the instances of each repository that has no clone, and returns one error for each.
fn leave_out_uncloned(records: &mut Vec<Record>, flags: &Flags) -> Vec<InputError> {
    let mut uncloned: BTreeMap<String, Vec<String>> = BTreeMap::new();
    records.retain(|record| match &record.instance {
        Ok(instance) if clone_of(instance, flags).is_none() => {
            let ids = uncloned.entry(instance.repo.clone()).or_default();
            ids.push(record.id.clone());
            false
        }
        _ => true,
    });
    let error = |(repo, ids)| {
        let ids = list_first_few(ids);
        let error = InputError::new(format!("no clone of {repo} was given, for {ids}"));
        error.hint(format!("give --repo {repo}=DIR"))
    };
    uncloned.into_iter().map(error).collect()
}

/// An [`InputError`] refuses only this instance.
fn convert_instance(
    instance: &Instance,
    flags: &Flags,
    environments: &Environments,
) -> Result<ConvertedCase> {
    let log_format = instance.log_format()?;
    let script = Script::read(instance.script()?)?;
    let Checkout {
        tree: base,
        submodules,
        missing,
    } = base_of(instance, flags)?;
    let fixed = apply(&base, &instance.patch, "patch")?;
    let tested = apply(&base, &instance.test_patch, "test_patch")?;
    let overlay = Tree::default().with_paths_from(&tested, base.differences(&tested));
    let overlay = overlay.map_err(InputError::new)?;
    let (environment, command) = environments.for_instance(instance, &script, &base)?;
    let oracle = OracleSpec {
        runtime: Runtime::Process,
        command: Some(command),
        log_format: Some(log_format),
        environment: Some(environment.name.clone()),
        tests: overlay.paths().map(ToString::to_string).collect(),
        support: support(&overlay, &base.differences(&fixed)),
        fail_to_pass: instance.fail_to_pass.0.clone(),
        pass_to_pass: instance.pass_to_pass.0.clone(),
        limits: Limits {
            seconds: SECONDS,
            output_mib: OUTPUT_MIB,
            ..Limits::default()
        },
        ..OracleSpec::default()
    };
    let expect = Expectation {
        stratum: STRATUM.into(),
        dates: Dates {
            change: None,
            fix: instance.created_at,
        },
        oracle: Some(oracle),
        provenance: Some(instance.provenance()),
        ..Expectation::default()
    };
    expect.validate(Kind::Task).map_err(|(error, _)| error)?;
    let hints = instance
        .hints_text
        .clone()
        .filter(|it| !it.trim().is_empty());
    let draft = Draft {
        fix: Some(patch::between(&base, &fixed)),
        base: Some(base),
        stores_base: true,
        overlay,
        environment: Some(environment),
        files: Vec::from_iter(hints.map(|hints| ("private/hints.md", hints.into_bytes()))),
        ..Draft::new(
            Brief::new(Kind::Task, instance.problem_statement.clone()),
            expect,
        )
    };
    let lacking = [("submodules", submodules), ("files", missing)].into_iter();
    let lacking = lacking.filter(|(_, paths)| !paths.is_empty());
    let describe =
        |(what, paths)| format!("{what} that the clone lacks: {}", list_first_few(paths));
    Ok(ConvertedCase {
        id: instance.instance_id.as_str().into(),
        draft,
        not_carried: lacking.map(describe).collect(),
    })
}

fn base_of(instance: &Instance, flags: &Flags) -> Result<Checkout> {
    let clone = clone_of(instance, flags).expect("those with none were left out");
    let base_commit = &instance.base_commit;
    let repository = Repository(clone);
    repository.git(&["rev-parse", "--git-dir"], b"")?;
    let commit = repository.commit(base_commit).map_err(|_| {
        let message = format!("{} lacks the commit {base_commit}", clone.display());
        InputError::new(message).hint(format!("`git fetch origin {base_commit}` there may get it"))
    })?;
    repository.checkout_what_is_there(&commit.id)
}

/// Some of the data set's diffs apply only away from the lines that they state.
fn apply(base: &Tree, diff: &str, field: &str) -> Result<Tree> {
    let patch = Patch::parse(diff.to_owned().into(), Path::new(field));
    match patch.and_then(|patch| patch.apply(base)) {
        Ok(tree) => Ok(tree),
        Err(error) => Ok(git_apply(base, diff.as_bytes())?.ok_or(error)?),
    }
}

/// For each hidden file, the outermost folder of tests that holds it and nothing that the fix edits,
/// or else the file itself.
fn support(overlay: &Tree, fixed: &BTreeSet<&TreePath>) -> Vec<String> {
    let is_for_tests = |folder: &&str| {
        ["test", "tests", "testing"].contains(&file_name(folder))
            && !fixed.iter().any(|path| is_within(path, folder))
    };
    let entries = overlay
        .paths()
        .map(|path| parents(path).find(is_for_tests).unwrap_or(path));
    Vec::from_iter(BTreeSet::from_iter(entries.map(String::from)))
}
