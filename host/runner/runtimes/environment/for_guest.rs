//! An environment as files that a WebAssembly guest can be given.
//!
//! The packages and the project are installed natively, once. What a guest can use of them is then
//! cached under keys that name no interpreter and no path. So a prepared case needs no Python or
//! Node, and its receipt is the same for every user.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::super::native::TREE;
use super::super::setup::digest_of_files;
use super::super::{Job, RunError, RunResult, Runtimes};
use super::layer::{Layer, PROJECT_DIR, VIEW, files_in};
use super::{PACKAGES, REVISION, editable, open_dir};
use crate::base::cache::Kind;
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::text::{list_first_few, name_of};
use crate::corpus::environment::{Ecosystem, Environment};
use crate::corpus::path::file_name;
use crate::corpus::tree::{Entry, Folder, Mode, Tree, TreeError};
use crate::isolate::sandbox::WORK;
use crate::runner::trial::{Cause, OracleError};

/// Where a guest sees the tree.
const GUEST_TREE: &str = "/tree";
/// Part of each key. Raise it when a guest gets other files from the same installation.
const GUEST_REVISION: u32 = 2;
/// Installers' own records, which differ between machines, and hooks that only a native run needs.
const INSTALLER_FILES: [&str; 11] = [
    ".lock",
    ".package-lock.json",
    "INSTALLER",
    "REQUESTED",
    "WHEEL",
    "_virtualenv.pth",
    "_virtualenv.py",
    "direct_url.json",
    "evalbox-project.pth",
    "uv_build.json",
    "uv_cache.json",
];

/// What a guest gets beside the tree.
#[derive(Clone, Default)]
pub struct GuestEnvironment {
    /// For Python, the contents of `site-packages`. For Node, each `node_modules` at its path in the
    /// tree, with a link to each of the project's own packages. Many jobs share this tree, and its
    /// contents are read on demand.
    pub packages: Tree,
    /// The compiled files that were left out of `packages`.
    pub compiled: Arc<BTreeSet<String>>,
    /// For Python, the project's own installed files, which belong beside the packages. Its `.pth`
    /// files and finders point into `/tree`, so `site.addsitedir` makes the project importable.
    pub project: Tree,
    /// The files that the project's install step added to the tree.
    pub added: Tree,
    /// The files of the tree that the install step opened.
    pub inputs: BTreeSet<String>,
    pub variables: BTreeMap<String, String>,
}

/// An environment's installed packages, as the cache lists them.
#[derive(Serialize, Deserialize)]
struct PackageList {
    /// Their folder, relative to the cache.
    dir: String,
    /// The path, size and digest of each file that is read from that folder.
    files: Vec<(String, u64, Digest)>,
    /// Links, and files that a guest gets in another form than they were installed in.
    rewritten: Tree,
    compiled: BTreeSet<String>,
}

/// What the project's install step made of one tree.
#[derive(Default, Serialize, Deserialize)]
struct InstalledProject {
    project: Tree,
    added: Tree,
    inputs: BTreeSet<String>,
    compiled: BTreeSet<String>,
}

impl Runtimes {
    /// The job's environment for a guest. It is empty if the job has none.
    pub(in crate::runner::runtimes) fn guest_environment(
        &self,
        job: &Job,
    ) -> RunResult<GuestEnvironment> {
        let Some(environment) = job.environment else {
            return Ok(GuestEnvironment::default());
        };
        let ecosystem = environment.spec.ecosystem;
        if ecosystem.guest_runtime() != Some(job.spec.runtime) {
            let [runtime, ecosystem] = [name_of(&job.spec.runtime), name_of(&ecosystem)];
            let why = format!("the `{runtime}` runtime cannot use a `{ecosystem}` environment");
            return Err(unsupported(why));
        }
        let packages = || self.guest_packages(environment);
        let shared = self
            .guest_environments
            .get(environment.digest(), packages)?;
        let installed = self.installed_project(environment, &job.tree)?;
        // A pure fallback could pass where the project's compiled code fails.
        if !installed.compiled.is_empty() {
            let files = list_first_few(&installed.compiled);
            return Err(unsupported(format!(
                "the project builds compiled code: {files}"
            )));
        }
        Ok(GuestEnvironment {
            project: installed.project,
            added: installed.added,
            inputs: installed.inputs,
            ..shared
        })
    }

    fn guest_packages(&self, environment: &Environment) -> RunResult<GuestEnvironment> {
        let key = key_of(environment, "packages");
        let root = self.cache.root().canonicalize()?;
        let stored = self.cache.get_value::<PackageList>(Kind::Environments, key);
        let list = match stored.filter(|list| root.join(&list.dir).is_dir()) {
            Some(list) => list,
            None => {
                let prepared = self.prepared(environment)?;
                let mut dir = prepared.dir.join(PACKAGES);
                if environment.spec.ecosystem == Ecosystem::Python {
                    let series = prepared.interpreter.series();
                    dir.push(format!("lib/python{series}/site-packages"));
                }
                let list = list_packages(environment, &root, &dir)?;
                self.cache.put_value(Kind::Environments, key, &list)?;
                list
            }
        };
        let dir = root.join(&list.dir);
        let folder = Folder::new(open_dir(&dir)?, &dir);
        let mut packages = list.rewritten;
        for (path, size, digest) in list.files {
            let entry = folder.file(&path, size, digest);
            let inserted = packages.insert_at(&guest_path(environment, &path), entry);
            inserted.map_err(unusable_packages)?;
        }
        Ok(GuestEnvironment {
            packages,
            compiled: Arc::new(list.compiled),
            variables: environment.spec.variables.clone(),
            ..GuestEnvironment::default()
        })
    }

    /// Like a layer, this is made again when a file that the install step opened differs.
    fn installed_project(
        &self,
        environment: &Environment,
        tree: &Tree,
    ) -> RunResult<InstalledProject> {
        if environment.spec.install.is_none() {
            return Ok(InstalledProject::default());
        }
        let family_of = |paths: Vec<&str>| key_of(environment, Digest::of_parts(paths));
        let same_packages = family_of(editable::deciding_paths(tree, environment.spec.dir()));
        let same_paths = family_of(tree.paths().map(|path| path.as_str()).collect());
        let key = |family, inputs: &BTreeSet<String>| {
            let contents = digest_of_files(tree, inputs.iter().map(String::as_str));
            Digest::of_parts([family, contents])
        };
        for family in [same_packages, same_paths] {
            for inputs in self.known_inputs(family) {
                let stored = self
                    .cache
                    .get_value(Kind::Environments, key(family, &inputs));
                if let Some(installed) = stored {
                    return Ok(installed);
                }
            }
        }
        let installation = self.install(environment, tree, &Command::Arguments(Vec::new()))?;
        let layer = installation.layers.last();
        let layer = layer.context("the install step left no layer")?;
        let installed = read_layer(environment, layer)?;
        let made = [TREE, PROJECT_DIR].map(|name| layer.dir.join(name));
        let made = made.iter().flat_map(|dir| files_in(dir));
        let family = match editable::is_whole_install(made.map(|(path, _)| path)) {
            true => same_packages,
            false => same_paths,
        };
        let _lock = self.cache.lock(Kind::Environments, family)?;
        let entry = key(family, &installed.inputs);
        self.cache
            .put_value(Kind::Environments, entry, &installed)?;
        self.add_known_inputs(family, &installed.inputs)?;
        Ok(installed)
    }
}

fn key_of(environment: &Environment, part: impl Serialize) -> Digest {
    let revisions = (REVISION, GUEST_REVISION);
    Digest::of_json(&("guest", revisions, environment.digest(), part))
}

fn unsupported(why: String) -> RunError {
    OracleError::new(Cause::Unsupported, why).into()
}

fn unusable_packages(error: TreeError) -> RunError {
    unsupported(format!(
        "a guest cannot be given the environment's files: {error}"
    ))
}

/// Where a guest's packages have the installed file at `path`.
fn guest_path(environment: &Environment, path: &str) -> String {
    match (environment.spec.ecosystem, environment.spec.dir()) {
        (Ecosystem::Node, dir) if dir != "." => format!("{dir}/{path}"),
        _ => path.to_owned(),
    }
}

/// Lists the packages in `dir`, which is beneath the cache's `root`.
fn list_packages(environment: &Environment, root: &Path, dir: &Path) -> RunResult<PackageList> {
    let relative = dir.strip_prefix(root).map_err(RunError::harness)?;
    let mut list = PackageList {
        dir: relative.display().to_string(),
        files: Vec::new(),
        rewritten: Tree::default(),
        compiled: BTreeSet::new(),
    };
    let is_node = environment.spec.ecosystem == Ecosystem::Node;
    let mut rewritten = BTreeMap::new();
    for (path, file) in files_in(dir) {
        if is_left_out(&path) || (is_node && !is_for_node(&path)) {
            continue;
        }
        if file.file_type().is_symlink() {
            let target = file.path().read_link()?.into_os_string();
            rewritten.insert(path, Entry::new(Mode::Symlink, target.into_encoded_bytes()));
        } else if is_compiled(file.path())? {
            list.compiled.insert(guest_path(environment, &path));
        } else if is_record(&path) {
            let text = without_machine_lines(&fs::read_to_string(file.path())?);
            rewritten.insert(path, Entry::file(text));
        } else {
            let (digest, size) = Digest::of_reader(fs::File::open(file.path())?)?;
            list.files.push((path, size, digest));
        }
    }
    // A package that needs the project gets the tree's.
    for (name, folder) in environment.spec.project.iter().filter(|_| is_node) {
        let link = format!("node_modules/{name}");
        let up = "../".repeat(guest_path(environment, &link).matches('/').count());
        let target = Entry::new(Mode::Symlink, format!("{up}{}", folder.normalized()));
        list.files
            .retain(|(path, ..)| !Path::new(path).starts_with(&link));
        rewritten.insert(link, target);
    }
    for (path, entry) in rewritten {
        let inserted = list
            .rewritten
            .insert_at(&guest_path(environment, &path), entry);
        inserted.map_err(unusable_packages)?;
    }
    Ok(list)
}

/// Reads what an install step made. Its paths to the tree become the guest's.
fn read_layer(environment: &Environment, layer: &Layer) -> RunResult<InstalledProject> {
    let view = fs::read_to_string(layer.dir.join(VIEW))?;
    let native_tree = format!("{view}/{WORK}/{TREE}");
    let for_guest = |text: &str| {
        let paths = environment.spec.workdir.iter().chain([&native_tree]);
        paths.fold(text.to_owned(), |text, path| text.replace(path, GUEST_TREE))
    };
    let mut compiled = BTreeSet::new();
    let mut read = |folder: &str| {
        let mut tree = Tree::default();
        for (path, file) in files_in(&layer.dir.join(folder)) {
            let entry = if is_left_out(&path) || (folder == PROJECT_DIR && path.starts_with("bin/"))
            {
                continue;
            } else if file.file_type().is_symlink() {
                let target = file.path().read_link()?;
                Entry::new(Mode::Symlink, for_guest(&target.to_string_lossy()))
            } else if is_compiled(file.path())? {
                compiled.insert(path);
                continue;
            } else {
                match String::from_utf8(fs::read(file.path())?) {
                    Ok(text) if is_record(&path) => Entry::file(without_hashes(&text)),
                    Ok(text) => Entry::file(for_guest(&text)),
                    Err(binary) => Entry::file(binary.into_bytes()),
                }
            };
            tree.insert_at(&path, entry).map_err(unusable_packages)?;
        }
        RunResult::Ok(tree)
    };
    Ok(InstalledProject {
        project: read(PROJECT_DIR)?,
        added: read(TREE)?,
        inputs: layer.inputs.clone(),
        compiled,
    })
}

/// Source maps and declarations of types never run, and can be half of all that npm installs.
fn is_for_node(path: &str) -> bool {
    let unused = [".map", ".d.ts", ".d.mts", ".d.cts"];
    path.contains("node_modules/") && !unused.iter().any(|ending| path.ends_with(ending))
}

/// Whether a guest has no use for the file, or it differs between machines.
fn is_left_out(path: &str) -> bool {
    INSTALLER_FILES.contains(&file_name(path))
        || path.contains("__pycache__/")
        || path.contains("node_modules/.bin/")
}

/// Whether the file is a program or library for this machine.
fn is_compiled(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    fs::File::open(path)?.take(4).read_to_end(&mut start)?;
    Ok(start == b"\x7fELF")
}

/// Whether it is a Python package's list of its installed files.
fn is_record(path: &str) -> bool {
    path.ends_with(".dist-info/RECORD")
}

/// Launchers hold this machine's paths, so their lines differ between machines.
fn without_machine_lines(record: &str) -> String {
    let is_kept = |line: &&str| {
        let path = line.split(',').next().unwrap_or_default();
        !(path.starts_with("../") || path.starts_with("bin/") || is_left_out(path))
    };
    record.split_inclusive('\n').filter(is_kept).collect()
}

/// The project's own files are rewritten for the guest, so only their names still hold.
fn without_hashes(record: &str) -> String {
    let record = without_machine_lines(record);
    let paths = record.lines().filter_map(|line| line.split(',').next());
    paths.map(|path| format!("{path},,\n")).collect()
}
