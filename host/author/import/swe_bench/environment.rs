//! Makes an instance's environment, from the harness's pinned conda file or from its image.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::record::{Instance, Record};
use super::script::Script;
use crate::author::project::Project;
use crate::author::project::python::Declared;
use crate::base::command::Command;
use crate::base::error::InputError;
use crate::base::toml_file::read_text;
use crate::corpus::environment::{Ecosystem, Environment, EnvironmentSpec, normalize_package_name};
use crate::corpus::history::Date;
use crate::corpus::tree::Tree;
use crate::runner::environment::conda::{CONDA_PACKAGES, UNPINNED, UNPINNED_BUILD};
use crate::runner::environment::python::REQUIREMENTS;

const WORKDIR: &str = "/testbed";
/// The one UTF-8 locale that every system has.
const LOCALE: &str = "C.UTF-8";
/// The project is built again for each instance, which takes several times as long if it is optimised.
const QUICK_BUILD: &str = "export CFLAGS=-O0";

/// A repository, and one of its release lines. The harness has one recipe for each.
type Recipe = (String, Option<String>);

/// What the instances of one recipe have in common.
#[derive(Default)]
struct Shared {
    /// The day of the latest. Packages that have no pin are chosen as of then.
    day: Option<Date>,
    /// The conda file of one of them, for those that have none of their own.
    file: Option<PathBuf>,
}

pub struct Environments<'a> {
    /// The harness's folder of conda files. With none, images are used.
    folder: Option<&'a Path>,
    shared: BTreeMap<Recipe, Shared>,
}

/// conda's `environment.yml`.
#[derive(Deserialize)]
struct CondaFile {
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Dependency {
    /// `name=version=build`.
    Conda(String),
    Pip {
        pip: Option<Vec<String>>,
    },
}

fn recipe_of(instance: &Instance) -> Recipe {
    (instance.repo.clone(), instance.version.clone())
}

fn file_of(folder: &Path, instance: &Instance) -> Option<PathBuf> {
    let (repository, number) = instance.instance_id.rsplit_once('-')?;
    let path = folder.join(repository).join(number).join("environment.yml");
    Some(path).filter(|path| path.is_file() && !instance.instance_id.contains('/'))
}

/// The file of the repository's instance whose number, that of its pull request, is nearest.
fn nearest_file(folder: &Path, instance: &Instance) -> Option<PathBuf> {
    let (repository, number) = instance.instance_id.rsplit_once('-')?;
    let own: u64 = number.parse().ok().filter(|_| !repository.contains('/'))?;
    let entries = folder.join(repository).read_dir().ok()?.flatten();
    let files = entries.filter_map(|entry| {
        let other: u64 = entry.file_name().to_str()?.parse().ok()?;
        let path = entry.path().join("environment.yml");
        path.is_file().then(|| (other.abs_diff(own), path))
    });
    files.min().map(|(_, path)| path)
}

fn bash(lines: impl IntoIterator<Item = String>) -> Command {
    let text = Vec::from_iter(lines).join("\n");
    Command::Arguments(vec!["bash".into(), "-c".into(), text])
}

impl<'a> Environments<'a> {
    /// `records` are all of the file's, so that which are imported makes no difference to any.
    pub fn new(folder: Option<&'a Path>, records: &[Record]) -> Result<Self, InputError> {
        if let Some(folder) = folder {
            folder
                .read_dir()
                .map_err(|error| InputError::in_file(folder, error))?;
        }
        let mut shared: BTreeMap<Recipe, Shared> = BTreeMap::new();
        for instance in records.iter().flat_map(|record| &record.instance) {
            let own = shared.entry(recipe_of(instance)).or_default();
            own.day = own.day.max(instance.created_at);
            own.file = own.file.take().or_else(|| file_of(folder?, instance));
        }
        Ok(Self { folder, shared })
    }

    /// Returns the environment, and the command that runs the tests in it.
    pub fn for_instance(
        &self,
        instance: &Instance,
        script: &Script,
        base: &Tree,
    ) -> Result<(Environment, Command), InputError> {
        let mut spec = EnvironmentSpec::new(Ecosystem::Image, String::new());
        spec.workdir = script.workdir.clone().or(Some(WORKDIR.into()));
        spec.variables.extend(script.variables.clone());
        // The tree has no git tags from which a build could take the project's version.
        if let Some(version) = &instance.version {
            let name = "SETUPTOOLS_SCM_PRETEND_VERSION".into();
            spec.variables.insert(name, version.clone());
        }
        let (files, activation) = match self.folder {
            Some(folder) => (
                self.fill_conda(&mut spec, folder, instance, script, base)?,
                &[][..],
            ),
            None => {
                fill_image(&mut spec, instance, script)?;
                (Tree::default(), &script.activation[..])
            }
        };
        spec.validate()
            .map_err(|(message, _)| InputError::new(message))?;
        let command = bash(activation.iter().chain(&script.tests).cloned());
        Ok((Environment::new(spec, files), command))
    }

    /// Returns the environment's files.
    fn fill_conda(
        &self,
        spec: &mut EnvironmentSpec,
        folder: &Path,
        instance: &Instance,
        script: &Script,
        base: &Tree,
    ) -> Result<Tree, InputError> {
        let shared = &self.shared[&recipe_of(instance)];
        let path = file_of(folder, instance).or(shared.file.clone());
        let path = path.or_else(|| nearest_file(folder, instance));
        let path = path.ok_or_else(|| {
            let (folder, repository) = (folder.display(), &instance.repo);
            let message = format!("{folder} has no environment.yml for {repository}");
            InputError::new(message)
                .hint("--environments names the harness's swebench/resources/swebench-og")
        })?;
        let declared = Declared::by(&Project {
            tree: base,
            time: jiff::Timestamp::UNIX_EPOCH,
            version: None,
        });
        let repository = instance.repo.rsplit('/').next().unwrap_or_default();
        let name = declared.name.unwrap_or(repository.into());
        let pins = Pins::read(&path, &normalize_package_name(&name))?;
        spec.ecosystem = Ecosystem::Conda;
        spec.version.clone_from(&pins.python);
        spec.project.insert(name, ".".into());
        if !script.install.is_empty() {
            spec.install = Some(bash(
                [QUICK_BUILD.into()]
                    .into_iter()
                    .chain(script.install.clone()),
            ));
        }
        for (name, value) in &mut spec.variables {
            if (name == "LANG" || name.starts_with("LC_")) && value.ends_with(".UTF-8") {
                *value = LOCALE.into();
            }
        }
        let unpinned = |requirements: Vec<(String, String)>| {
            // One with a marker is for some other system or Python, or else it would be pinned.
            let is_lacking =
                |(name, line): &(String, String)| !pins.names.contains(name) && !line.contains(';');
            let lacking = requirements.into_iter().filter(is_lacking);
            Vec::from_iter(lacking.map(|(_, line)| line))
        };
        let mut for_build = unpinned(declared.build);
        for_build.retain(|line| line != "editables");
        let for_tests = [unpinned(declared.runtime), script.requirements.clone()].concat();
        spec.as_of = shared
            .day
            .filter(|_| !(for_tests.is_empty() && for_build.is_empty()));
        let files = [
            (CONDA_PACKAGES, &pins.conda),
            (REQUIREMENTS, &pins.pip),
            (UNPINNED, &for_tests),
            (UNPINNED_BUILD, &for_build),
        ];
        let files = files.into_iter().filter(|(_, lines)| !lines.is_empty());
        let texts = Vec::from_iter(files.map(|(name, lines)| (name, lines.join("\n") + "\n")));
        Ok(Tree::of(&Vec::from_iter(
            texts.iter().map(|(name, text)| (*name, text.as_str())),
        )))
    }
}

/// The image has the project installed already, so like the harness this goes on if that fails now.
fn fill_image(
    spec: &mut EnvironmentSpec,
    instance: &Instance,
    script: &Script,
) -> Result<(), InputError> {
    let lacking = || InputError::new("it has no `image`").hint("give --environments");
    spec.image = Some(instance.image.clone().ok_or_else(lacking)?);
    spec.path.extend(script.programs());
    if !script.install.is_empty() {
        let lines = script.activation.iter().chain(&script.install).cloned();
        spec.install = Some(bash(lines.chain(["true".into()])));
    }
    Ok(())
}

/// The parts of a conda file that can be had from conda-forge and pip.
#[derive(Default)]
struct Pins {
    python: String,
    conda: Vec<String>,
    pip: Vec<String>,
    /// The normalised names of all of them, and of the project.
    names: BTreeSet<String>,
}

impl Pins {
    /// The builds are those of another channel, and are dropped. So are the system's libraries, which
    /// conda-forge's packages bring along in the versions that they need.
    fn read(path: &Path, project: &str) -> Result<Self, InputError> {
        let file: CondaFile = serde_saphyr::from_str(&read_text(path)?)
            .map_err(|error| InputError::in_file(path, error))?;
        let mut pins = Self::default();
        let mut is_other = |name: &str| {
            let name = normalize_package_name(name);
            pins.names.insert(name.clone());
            name != project
        };
        let (mut python, mut conda, mut from_pip) = (None, Vec::new(), Vec::new());
        for dependency in file.dependencies {
            match dependency {
                Dependency::Conda(line) => match Vec::from_iter(line.split('='))[..] {
                    ["python", version, ..] => python = Some(version.to_owned()),
                    [name, version, build] if build.contains("py") && is_other(name) => {
                        conda.push(format!("{name}={version}"));
                    }
                    _ => {}
                },
                Dependency::Pip { pip } => {
                    let is_wanted =
                        |line: &String| is_other(line.split('=').next().unwrap_or(line));
                    from_pip.extend(pip.into_iter().flatten().filter(is_wanted));
                }
            }
        }
        pins.names.insert(project.into());
        Ok(Self {
            python: python.ok_or_else(|| InputError::in_file(path, "it names no Python"))?,
            conda,
            pip: from_pip,
            ..pins
        })
    }
}
