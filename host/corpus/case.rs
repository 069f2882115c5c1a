//! One case as read from disk, and the states that follow from it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use cap_std::fs::Dir;

use super::environment::Environment;
use super::patch::Patch;
use super::private::Expectation;
use super::public::{Brief, Kind, PublicCase};
use super::review::Verdict;
use super::store::Store;
use super::tree::{MAX_FILE_BYTES, Tree};
use super::{Class, Manifest, open_file};
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::{TomlFile, read_limited};

pub const CHANGE: &str = "change.diff";
pub const FIX: &str = "private/fix.diff";
pub const EXPECT: &str = "private/expect.toml";
/// An optional public JSON file of the case, which becomes part of the payload.
pub const PACKET: &str = "packet.json";

pub struct Case {
    /// The case's directory, as the user named it.
    pub path: PathBuf,
    pub brief: Brief,
    pub expect: Expectation,
    expect_file: TomlFile,
    /// The code before the change. A case that is only a diff has none.
    pub base: Option<Tree>,
    /// The paths of version history found in `base/`, which is left out of every tree.
    pub skipped_vcs_paths: Vec<String>,
    /// The files of `private/oracle/`, which are laid over a tree before the oracle runs on it.
    pub overlay: Tree,
    /// The environment that the oracle names.
    pub environment: Option<Environment>,
    packet: Option<serde_json::Value>,
    /// A prebuilt WebAssembly oracle from `private/`.
    pub guest: Option<Bytes>,
    /// The case's diffs, by their paths within its folder.
    diffs: BTreeMap<String, Bytes>,
}

/// A diff, and the tree that it gives.
pub struct Patched {
    pub patch: Patch,
    pub tree: Tree,
}

/// The versions of a case's code.
pub struct States {
    pub change: Option<Patch>,
    /// What the executor is given: the base with the change applied, or a task's starting tree.
    pub candidate: Tree,
    /// The candidate with `private/fix.diff` applied.
    pub fixed: Option<Patched>,
    /// The candidate with only one root cause's own fix applied, by the id of that cause.
    pub partly_fixed: BTreeMap<String, Patched>,
}

/// The two TOML files of a case, which are enough to select and plan by.
pub struct CaseSummary {
    pub brief: Brief,
    pub expect: Expectation,
}

/// A case's folder, opened so that no path or symlink can lead out of it.
pub(super) struct CaseDir {
    pub dir: Dir,
    pub path: PathBuf,
}

impl CaseDir {
    pub fn toml(&self, name: &str) -> Result<TomlFile, InputError> {
        let path = self.path.join(name);
        let file = open_file(&self.dir, name).map_err(|error| InputError::in_file(&path, error))?;
        match name {
            // It may list many thousands of tests.
            EXPECT => TomlFile::read_up_to(file, 16 * crate::base::MIB, &path),
            _ => TomlFile::read(file, &path),
        }
    }

    fn bytes(&self, name: &str) -> Result<Option<Bytes>, InputError> {
        let path = self.path.join(name);
        match open_file(&self.dir, name) {
            Ok(file) => Ok(Some(read_limited(file, MAX_FILE_BYTES, &path)?.into())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(InputError::in_file(path, error)),
        }
    }

    fn tree(&self, name: &str) -> Result<Option<(Tree, Vec<String>)>, InputError> {
        let path = self.path.join(name);
        let fail = |error| InputError::in_file(&path, error);
        match self.dir.symlink_metadata(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(fail(error)),
            // A link could make the private files part of the public tree.
            Ok(meta) if !meta.is_dir() => Err(InputError::in_file(
                &path,
                "must be a directory, not a file or a symlink",
            )),
            Ok(_) => Tree::list(&self.dir.open_dir(name).map_err(fail)?, &path).map(Some),
        }
    }

    pub fn summary(&self, manifest: &Manifest) -> Result<CaseSummary, InputError> {
        let public = self.toml("case.toml")?;
        let brief: Brief = public.parse()?;
        if brief.goal.trim().is_empty() {
            return Err(public.locate_error(InputError::new("`goal` is blank"), "goal"));
        }
        for (key, is_empty) in [
            ("editable", brief.editable.is_empty()),
            ("forbid", brief.forbid.is_empty()),
        ] {
            if brief.kind == Kind::Review && !is_empty {
                return Err(
                    public.locate_error(InputError::new(format!("only a task has `{key}`")), key)
                );
            }
        }
        for written in brief.editable.iter().filter(|path| *path != ".") {
            let checked = written.validate();
            checked.map_err(|message| public.locate_error(InputError::new(message), written))?;
        }
        let private = self.toml(EXPECT)?;
        let expect: Expectation = private.parse()?;
        if !manifest.strata.contains_key(&expect.stratum) {
            let known = manifest.strata.keys();
            let mut error = InputError::unknown("stratum", &expect.stratum, known);
            error.message += ": corpus.toml does not declare it";
            return Err(private.locate_error(error, "stratum"));
        }
        for (dimension, values) in &expect.taxonomy {
            manifest
                .check_taxonomy_values(dimension, values)
                .map_err(|error| private.locate_error(error, dimension))?;
        }
        let valid = expect.validate(brief.kind);
        valid.map_err(|(error, needle)| private.locate_error(error, &needle))?;
        Ok(CaseSummary { brief, expect })
    }

    pub fn load(self, store: &Store, manifest: &Manifest) -> Result<Case, InputError> {
        let CaseSummary { brief, expect } = self.summary(manifest)?;
        let error_here =
            |name: &str, message: &str| Err(InputError::in_file(self.path.join(name), message));
        let mut diffs = BTreeMap::new();
        for name in [CHANGE, FIX] {
            diffs.extend(self.bytes(name)?.map(|bytes| (name.to_owned(), bytes)));
        }
        for fix in expect.root_causes.iter().flat_map(|cause| &cause.fix) {
            let name = format!("private/{fix}");
            let Some(bytes) = self.bytes(&name)? else {
                return error_here(&name, "missing, though a root cause names it as its `fix`");
            };
            diffs.insert(name, bytes);
        }
        let (mut base, history) = self.tree("base")?.unzip();
        if let Some(id) = &brief.base {
            if base.is_some() {
                return error_here("base", "case.toml names a stored `base` too; keep only one");
            }
            base = Some(store.get(id)?);
        }
        match (brief.kind, diffs.contains_key(CHANGE)) {
            (Kind::Review, false) => return error_here(CHANGE, "missing; a review case needs it"),
            (Kind::Task, true) => return error_here(CHANGE, "a task has no change under review"),
            (Kind::Task, false) if base.is_none() => {
                return error_here("base", "missing; a task needs it");
            }
            _ => {}
        }
        if expect.verdict == Some(Verdict::Clean) && diffs.contains_key(FIX) {
            return error_here(FIX, "a clean case has no fix");
        }
        // git keeps no empty directory, so a change that only adds files loses its `base/`.
        if base.is_none() && expect.oracle.is_some() && only_adds_files(&diffs[CHANGE]) {
            base = Some(Tree::default());
        }
        let prebuilt = expect.oracle.iter().filter(|spec| spec.build.is_none());
        let guest = match prebuilt.flat_map(|spec| &spec.component).next() {
            Some(name) => {
                self.bytes(&format!("private/{}", name.trim_start_matches("private/")))?
            }
            None => None,
        };
        Ok(Case {
            overlay: self.tree("private/oracle")?.unwrap_or_default().0,
            environment: None,
            expect_file: self.toml(EXPECT)?,
            skipped_vcs_paths: history.unwrap_or_default(),
            packet: self
                .bytes(PACKET)?
                .map(|bytes| crate::base::json::parse(&bytes, &self.path.join(PACKET)))
                .transpose()?,
            path: self.path,
            brief,
            expect,
            base,
            guest,
            diffs,
        })
    }
}

fn only_adds_files(diff: &Bytes) -> bool {
    let patch = Patch::parse(diff.clone(), Path::new(CHANGE));
    patch.is_ok_and(|patch| patch.files.iter().all(|file| file.old.is_none()))
}

impl Case {
    fn patch(&self, name: &str) -> Result<Option<Patch>, InputError> {
        let parse = |bytes: &Bytes| Patch::parse(bytes.clone(), &self.path.join(name));
        self.diffs.get(name).map(parse).transpose()
    }

    fn candidate(&self) -> Result<(Option<Patch>, Tree), InputError> {
        let change = self.patch(CHANGE)?;
        let tree = match (&self.base, &change) {
            (Some(base), Some(change)) => change.apply(base)?,
            (base, _) => base.clone().unwrap_or_default(),
        };
        Ok((change, tree))
    }

    /// Applies the case's diffs. It fails if one is malformed or does not apply.
    pub fn states(&self) -> Result<States, InputError> {
        let (change, candidate) = self.candidate()?;
        let step = |name: &str| -> Result<Option<Patched>, InputError> {
            let Some(patch) = self.patch(name)?.filter(|_| self.base.is_some()) else {
                return Ok(None);
            };
            let tree = patch.apply(&candidate)?;
            Ok(Some(Patched { patch, tree }))
        };
        let fixed = step(FIX)?;
        let mut partly_fixed = BTreeMap::new();
        for cause in &self.expect.root_causes {
            if let Some(fix) = &cause.fix {
                let step = step(&format!("private/{fix}"))?;
                partly_fixed.extend(step.map(|step| (cause.id.clone(), step)));
            }
        }
        Ok(States {
            change,
            candidate,
            fixed,
            partly_fixed,
        })
    }

    /// The part of the case that an executor may see.
    pub fn public(&self) -> Result<PublicCase, InputError> {
        Ok(self.public_with(self.candidate()?.1))
    }

    fn public_with(&self, tree: Tree) -> PublicCase {
        PublicCase {
            // Where the base is kept is no part of a payload, or of its digest.
            brief: Brief {
                base: None,
                ..self.brief.clone()
            },
            diff: self.change(),
            tree,
            packet: self.packet.clone(),
        }
    }

    /// Like [`Case::states`] and [`Case::public`], but gives what it can of a case whose diffs do
    /// not apply.
    pub fn best_effort_states(&self) -> (States, PublicCase) {
        let (change, candidate) = self
            .candidate()
            .unwrap_or((None, self.base.clone().unwrap_or_default()));
        let public = self.public_with(candidate.clone());
        (
            States {
                change,
                candidate,
                fixed: None,
                partly_fixed: BTreeMap::new(),
            },
            public,
        )
    }

    /// A digest of all the private files. Comments and layout in `expect.toml` do not count.
    pub fn private_digest(&self) -> Digest {
        self.digest_with(&self.expect)
    }

    /// A digest of the whole case, except for its adjudications, since they cite this digest.
    pub fn digest(&self) -> Result<Digest, InputError> {
        let unruled = Expectation {
            adjudications: Vec::new(),
            ..self.expect.clone()
        };
        Ok(Digest::of_parts([
            self.public()?.digest(),
            self.digest_with(&unruled),
        ]))
    }

    /// The last line of `expect.toml` that holds this text.
    pub fn line_of(&self, needle: &str) -> Option<usize> {
        self.expect_file
            .locate_error(InputError::new(""), needle)
            .line
    }

    /// The change's bytes; empty for a task.
    pub fn change(&self) -> Bytes {
        self.diffs.get(CHANGE).cloned().unwrap_or_default()
    }

    pub fn class(&self) -> Class {
        match self.expect.verdict {
            Some(Verdict::ChangesRequired) => Class::ChangesRequired,
            Some(Verdict::Clean) => Class::Clean,
            Some(Verdict::Blocked) => Class::Blocked,
            None => Class::Task,
        }
    }

    fn digest_with(&self, expect: &Expectation) -> Digest {
        let diffs = self.diffs.iter().filter(|(name, _)| *name != CHANGE);
        let diffs = diffs.map(|(_, bytes)| bytes).chain(&self.guest);
        let leading = [Digest::of_settings(expect), self.overlay.digest()];
        let environment = self.environment.iter().map(Environment::digest);
        Digest::of_parts(
            leading
                .into_iter()
                .chain(diffs.map(Digest::of))
                .chain(environment),
        )
    }
}
