//! Runs a project's install step, keeps what it made, and puts that into other workspaces.
//!
//! A layer is made again when a file that the step opened differs, or when a file comes or goes.
//! So the layer of a fixed tree never reaches an agent unless the agent's tree would give the same.
//! An [`editable`] install holds no code, and so does not depend on most files being there.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use super::super::native::{NativeRunner, TREE, exit_status};
use super::super::opened::OpenedFiles;
use super::super::setup::digest_of_files;
use super::super::{RunError, RunResult, Runtimes};
use super::session::INSTALL_SECONDS;
use super::{Entrance, Installation, REVISION, WarmUp, editable};
use crate::base::cache::Kind;
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::scratch::create_whole_dir;
use crate::corpus::limits::Limits;
use crate::corpus::path::parents;
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::End;
use crate::runner::trial::{Cause, OracleError, with_output};

/// In the home folder, where an install step puts what does not belong in the tree.
pub const PROJECT_DIR: &str = ".project";
/// In a layer, the file that says where the step saw its workspace.
pub(super) const VIEW: &str = "view";
/// A larger file outside the tree is linked to, and not copied.
const MAX_COPIED_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Layer {
    /// Holds `tree`, with the files that were added to the tree, and [`PROJECT_DIR`].
    pub dir: PathBuf,
    /// The files that it was made from.
    pub inputs: BTreeSet<String>,
}

impl Runtimes {
    pub(super) fn project_layer(
        &self,
        base: &Installation,
        tree: &Tree,
        install: &Command,
    ) -> RunResult<Layer> {
        let prepared = &base.prepared;
        let environment = (
            &prepared.dir,
            prepared.environment.digest(),
            &base.grants.alias,
        );
        let is_image = base.grants.image.is_some();
        let family_of =
            |paths: Vec<&str>| Digest::of_json(&(REVISION, environment, Digest::of_parts(paths)));
        let same_paths = family_of(tree.paths().map(|path| path.as_str()).collect());
        let dir = base.prepared.environment.spec.dir();
        let same_packages = family_of(editable::deciding_paths(tree, dir));
        let _lock = self.cache.lock(Kind::Environments, same_paths)?;
        for family in [same_packages, same_paths] {
            for inputs in self.known_inputs(family) {
                let layer = self.layer_of(family, tree, inputs)?;
                if layer.dir.is_dir() {
                    return Ok(layer);
                }
            }
        }
        let _busy = self.show_busy("running the project's install step");
        let mut installing = Installation {
            is_installing: true,
            ..base.clone()
        };
        if !is_image {
            installing.grants.expose(&prepared.dir)?;
            installing.layers.clear();
        }
        // The tools that build a project may need a copy of it, as pip does of `packaging`.
        installing.grants.masked.clear();
        if let Some(uv) = self.uv_for(&base.prepared)? {
            installing.grants.expose(&uv)?;
        }
        let (runner, placed) = self.enter_new_workspace(&installing, tree)?;
        let watch = OpenedFiles::watch(&runner.workspace.work().join(TREE), tree)?;
        let (installed, opened) = watch.during(tree, || run_step(&runner, base, install));
        installed?;
        let is_new = |path: &str| tree.get(path).is_none() && (is_image || !placed.contains(path));
        let is_editable = only_points_to_tree(&runner, &is_new);
        let family = if is_editable {
            same_packages
        } else {
            same_paths
        };
        let layer = self.layer_of(family, tree, opened)?;
        let _lock = self
            .cache
            .lock(Kind::Environments, Digest::of_parts([family]))?;
        if !layer.dir.is_dir() {
            let is_kept = |path: &str| is_new(path) && !editable::lists_source_files(path);
            store(&runner, &layer.dir, is_kept)?;
        }
        self.add_known_inputs(family, &layer.inputs)?;
        Ok(layer)
    }

    /// For each earlier run of the step on a tree of this family, the files that it opened.
    pub(super) fn known_inputs(&self, family: Digest) -> BTreeSet<BTreeSet<String>> {
        let known = self.cache.get_value(Kind::Environments, family);
        known.unwrap_or_default()
    }

    /// Adds to [`Self::known_inputs`]. The caller must hold a lock for the family.
    pub(super) fn add_known_inputs(
        &self,
        family: Digest,
        inputs: &BTreeSet<String>,
    ) -> anyhow::Result<()> {
        let mut known = self.known_inputs(family);
        known.insert(inputs.clone());
        self.cache.put_value(Kind::Environments, family, &known)
    }

    fn layer_of(&self, family: Digest, tree: &Tree, inputs: BTreeSet<String>) -> io::Result<Layer> {
        let contents = digest_of_files(tree, inputs.iter().map(String::as_str));
        let dir = self.layer_dir(Digest::of_parts([family, contents]))?;
        Ok(Layer { dir, inputs })
    }

    /// A warm-up only saves time, so there is no layer if it fails.
    pub(super) fn warm_layer(
        &self,
        base: &Installation,
        warm_up: &WarmUp,
    ) -> RunResult<Option<Layer>> {
        let key = Digest::of_json(&(REVISION, warm_up.key, &warm_up.command));
        let _lock = self.cache.lock(Kind::Environments, key)?;
        let dir = self.layer_dir(key)?;
        if !dir.is_dir() && self.cache.get(Kind::Environments, key).is_none() {
            let _busy = self.show_busy("compiling the environment's packages (once)");
            let (runner, _) = self.enter_new_workspace(base, &warm_up.tree)?;
            match run_step(&runner, base, &warm_up.command) {
                Ok(()) => store(&runner, &dir, |_| false)?,
                Err(RunError::Oracle(error)) => {
                    tracing::info!(%error, "the packages cannot be compiled ahead");
                    self.cache.put(Kind::Environments, key, b"")?;
                }
                Err(harness) => return Err(harness),
            }
        }
        let inputs = BTreeSet::new();
        Ok(dir.is_dir().then_some(Layer { dir, inputs }))
    }

    pub(super) fn layer_dir(&self, key: Digest) -> io::Result<PathBuf> {
        let folder = self
            .cache
            .root()
            .canonicalize()?
            .join(Kind::Environments.name());
        Ok(folder.join(format!("{key}.layer")))
    }

    fn enter_new_workspace(
        &self,
        installation: &Installation,
        tree: &Tree,
    ) -> RunResult<(NativeRunner, BTreeSet<String>)> {
        let mut runner = NativeRunner::new(&self.grant_toolchain(None)?, tree, None)?;
        let placed = installation.admit(&mut runner)?;
        Ok((runner, placed))
    }
}

fn run_step(runner: &NativeRunner, base: &Installation, command: &Command) -> RunResult<()> {
    let limits = Limits {
        seconds: INSTALL_SECONDS,
        ..Limits::default()
    };
    let finished = runner.run_in(base.prepared.environment.spec.dir(), command, &limits)?;
    if finished.end == End::Interrupted {
        return Err(anyhow::anyhow!("interrupted").into());
    }
    let status = exit_status(command, &finished, &limits);
    if status.map_err(|error| error.during("the project's install step"))? == 0 {
        return Ok(());
    }
    let message = with_output("the project's install step failed", &finished.stdout);
    Err(OracleError::new(Cause::Load, message).into())
}

/// Whether all that the step made is an editable install of a Python project.
fn only_points_to_tree(runner: &NativeRunner, is_new: &dyn Fn(&str) -> bool) -> bool {
    let tree = runner.workspace.work().join(TREE);
    let project = runner.workspace.home().join(PROJECT_DIR);
    let in_tree = files_in(&tree).filter(|(path, _)| is_new(path));
    editable::is_whole_install(in_tree.chain(files_in(&project)).map(|(path, _)| path))
}

/// Keeps [`PROJECT_DIR`] and the new files of the tree as the layer `dir`.
fn store(runner: &NativeRunner, dir: &Path, is_new: impl Fn(&str) -> bool) -> anyhow::Result<()> {
    let tree = runner.workspace.work().join(TREE);
    let project = runner.workspace.home().join(PROJECT_DIR);
    let is_kept = |path: &str| is_new(path) && !path.contains("__pycache__/");
    create_whole_dir(dir, |staged| {
        fs::create_dir(staged)?;
        copy_files(&tree, &staged.join(TREE), &is_kept)?;
        copy_files(&project, &staged.join(PROJECT_DIR), &|_| true)?;
        let view = runner.view().as_os_str().as_encoded_bytes();
        Ok(fs::write(staged.join(VIEW), view)?)
    })
}

/// The files and symlinks beneath `root`, each with its relative path. No symlink is followed.
pub(super) fn files_in(root: &Path) -> impl Iterator<Item = (String, walkdir::DirEntry)> {
    let entries = walkdir::WalkDir::new(root).follow_root_links(false);
    let entries = entries.min_depth(1).into_iter().flatten();
    entries.filter_map(move |entry| {
        let is_wanted = entry.file_type().is_file() || entry.file_type().is_symlink();
        let path = entry.path().strip_prefix(root).ok()?.to_str()?.to_owned();
        is_wanted.then_some((path, entry))
    })
}

/// Compilers go by the times of files, so those are kept.
pub(super) fn copy_files(
    from: &Path,
    to: &Path,
    is_wanted: &dyn Fn(&str) -> bool,
) -> io::Result<()> {
    for (path, entry) in files_in(from).filter(|(path, _)| is_wanted(path)) {
        let target = to.join(path);
        fs::create_dir_all(target.parent().unwrap_or(to))?;
        if entry.file_type().is_symlink() {
            std::os::unix::fs::symlink(entry.path().read_link()?, target)?;
        } else {
            fs::copy(entry.path(), &target)?;
            fs::File::open(target)?.set_modified(entry.metadata()?.modified()?)?;
        }
    }
    Ok(())
}

impl Layer {
    /// Puts the layer's files into a workspace that its program sees at `view`.
    pub(super) fn place(&self, entrance: &mut Entrance, view: &Path) -> io::Result<()> {
        let old_view = fs::read_to_string(self.dir.join(VIEW))?;
        let views = (old_view.as_str(), &*view.to_string_lossy());
        for (path, entry) in files_in(&self.dir.join(TREE)) {
            // The tree's own files come first, and may lie where the layer has a folder or a file.
            let kind = |path: &str| entrance.tree.symlink_metadata(path).ok();
            let has_room = parents(&path).all(|dir| kind(dir).is_none_or(|it| it.is_dir()));
            if has_room && kind(&path).is_none() {
                place_file(&entry, &entrance.tree, Path::new(&path), views)?;
                entrance.added.push(path);
            }
        }
        for (path, entry) in files_in(&self.dir.join(PROJECT_DIR)) {
            let path = Path::new(PROJECT_DIR).join(path);
            if entry.metadata()?.len() > MAX_COPIED_BYTES {
                create_parent(&entrance.home, &path)?;
                entrance.home.symlink_contents(entry.path(), &path)?;
            } else {
                place_file(&entry, &entrance.home, &path, views)?;
            }
        }
        Ok(())
    }
}

fn create_parent(dir: &Dir, path: &Path) -> io::Result<()> {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.map_or(Ok(()), |parent| dir.create_dir_all(parent))
}

/// Under Landlock each workspace has a path of its own, so texts that hold the old path get the new.
fn place_file(
    entry: &walkdir::DirEntry,
    dir: &Dir,
    path: &Path,
    (old_view, view): (&str, &str),
) -> io::Result<()> {
    create_parent(dir, path)?;
    if entry.file_type().is_symlink() {
        let target = entry.path().read_link()?;
        return dir.symlink_contents(target.to_string_lossy().replace(old_view, view), path);
    }
    let mut bytes = fs::read(entry.path())?;
    if old_view != view
        && let Ok(text) = str::from_utf8(&bytes)
    {
        bytes = text
            .replace(&format!("{old_view}/"), &format!("{view}/"))
            .into_bytes();
    }
    let meta = fs::symlink_metadata(entry.path())?;
    let mut file = dir.create(path)?.into_std();
    file.write_all(&bytes)?;
    file.set_permissions(meta.permissions())?;
    file.set_modified(meta.modified()?)
}
