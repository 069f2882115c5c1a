//! An environment: what a project needs beside its own source. It is a folder of the corpus's
//! `environments/`, and many cases share one.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use cap_std::fs::Dir;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::WrittenPath;
use super::draft::to_toml;
use super::history::Date;
use super::tree::Tree;
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::scratch::{create_whole_dir, write_durably};
use crate::base::text::name_of;
use crate::base::toml_file::{TomlFile, read_text};

pub const ENVIRONMENTS: &str = "environments";
pub const SETTINGS: &str = "environment.toml";

/// What an environment is made of: a language with its usual package manager, or else one of the
/// last two.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Python,
    /// JavaScript and TypeScript.
    Node,
    Rust,
    Go,
    /// Python and other packages from conda-forge, and then pip's.
    Conda,
    /// An OCI image, such as Docker runs.
    Image,
}

/// The contents of `environment.toml`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EnvironmentSpec {
    pub ecosystem: Ecosystem,
    /// The version of the interpreter or compiler, such as `3.11`. Any that starts so will do.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    /// For an image: its name, such as `python:3.11@sha256:...`. `evalbox prepare` adds the digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The absolute path at which programs see the tree, such as `/testbed`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workdir: Option<String>,
    /// For an image: its folders that go first on `PATH`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    /// For conda: the day as of which the packages that have no pin are chosen.
    #[schemars(with = "Option<String>")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Date>,
    /// The project's folder in the tree, if it is not the root.
    pub dir: Option<WrittenPath>,
    /// Installs or builds the project itself, in its folder and with no network.
    pub install: Option<Command>,
    /// Whether npm packages are installed without running their install scripts.
    #[serde(default)]
    pub skip_install_scripts: bool,
    /// The packages under test, each with its folder in the tree. The environment holds no copy of
    /// them.
    #[serde(default)]
    pub project: BTreeMap<String, WrittenPath>,
    /// For some of those, the version below which a release is older than the tree. An npm package
    /// or a crate that needs such a release gets it, since it holds no fix.
    #[serde(default)]
    pub keep_below: BTreeMap<String, String>,
    /// Set for the install step, the tests and the agent.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// How the packages were chosen. A new case shares the environment only if this is there.
    pub resolved: Option<Resolved>,
}

/// The question that a resolver answered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolved {
    /// The day as of which the versions were chosen.
    #[schemars(with = "String")]
    pub date: jiff::civil::Date,
    /// A digest of what the project asked for.
    #[schemars(with = "String")]
    pub request: Digest,
}

#[derive(Debug, Clone)]
pub struct Environment {
    /// The name of its folder.
    pub name: String,
    pub spec: EnvironmentSpec,
    /// Its other files, which pin the packages in the ecosystem's own formats.
    pub files: Tree,
}

static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d+(\.\d+){0,2}$").unwrap());
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\w[\w.+-]*$").unwrap());
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[A-Za-z_]\w*$").unwrap());
static PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^@?\w[\w.~-]*(/\w[\w.~-]*)*$").unwrap());
static ABSOLUTE_PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(/\w[\w.+-]*)+$").unwrap());
/// The sandbox keeps its own files or the system's in these, so no tree can take their place.
const RESERVED_FOLDERS: [&str; 4] = ["/dev", "/proc", "/sandbox", "/sys"];
const SYSTEM_FOLDERS: [&str; 7] = ["/bin", "/etc", "/lib", "/lib64", "/sbin", "/tmp", "/usr"];
/// The sandbox sets these itself.
pub const RESERVED_VARIABLES: [&str; 3] = ["PATH", "HOME", "TMPDIR"];

/// The numbers of a version such as `1.4.0-rc.1`.
fn numbers(version: &str) -> Option<[u64; 3]> {
    let mut parts = version.split(['.', '-', '+']).map(|part| part.parse().ok());
    Some([parts.next()??, parts.next()??, parts.next()??])
}

impl EnvironmentSpec {
    pub fn new(ecosystem: Ecosystem, version: String) -> Self {
        Self {
            ecosystem,
            version,
            image: None,
            workdir: None,
            path: Vec::new(),
            as_of: None,
            dir: None,
            install: None,
            skip_install_scripts: false,
            project: BTreeMap::new(),
            keep_below: BTreeMap::new(),
            variables: BTreeMap::new(),
            resolved: None,
        }
    }

    /// The project's folder in the tree, which is `.` for the root.
    pub fn dir(&self) -> &str {
        self.dir.as_ref().map_or(".", WrittenPath::normalized)
    }

    /// The name of its image, if that has no digest.
    pub fn unpinned_image(&self) -> Option<&str> {
        self.image.as_deref().filter(|name| !name.contains('@'))
    }

    /// Adds a package under test. `version` is what its manifest says, which may be yet to be
    /// released, and `released` is the project's latest release.
    pub fn add_project(
        &mut self,
        name: &str,
        dir: WrittenPath,
        version: Option<&str>,
        released: Option<&str>,
    ) {
        self.project.insert(name.into(), dir);
        if let Some([major, minor, patch]) = version.and_then(numbers) {
            let patch = patch.saturating_add((version == released).into());
            self.keep_below
                .insert(name.into(), format!("{major}.{minor}.{patch}"));
        }
    }

    /// Whether this release of a package under test may be in the environment.
    pub fn keeps(&self, name: &str, version: &str) -> bool {
        numbers(version).is_some_and(|version| Some(version) < self.bound(name))
    }

    /// Whether `other` would keep every release that this does.
    pub fn keeps_no_more_than(&self, other: &Self) -> bool {
        let mut names = self.keep_below.keys();
        names.all(|name| self.bound(name) <= other.bound(name))
    }

    fn bound(&self, name: &str) -> Option<[u64; 3]> {
        numbers(self.keep_below.get(name)?)
    }

    /// Checks the keys that say where things are in the sandbox.
    fn validate_places(&self) -> Result<(), (String, &str)> {
        let is_image = self.ecosystem == Ecosystem::Image;
        if is_image && (self.image.is_none() || self.workdir.is_none()) {
            return Err(("an image needs `image` and `workdir`".into(), "ecosystem"));
        }
        if !is_image && (self.image.is_some() || !self.path.is_empty()) {
            let message = "only `ecosystem = \"image\"` has `image` and `path`";
            return Err((message.into(), "ecosystem"));
        }
        let mut paths = self.workdir.iter().chain(&self.path);
        if let Some(path) = paths.find(|path| !ABSOLUTE_PATH.is_match(path)) {
            return Err((format!("`{path}` is not a plain absolute path"), path));
        }
        let Some(workdir) = &self.workdir else {
            return Ok(());
        };
        let is_within = |folder: &&str| Path::new(workdir).starts_with(folder);
        let is_systems = |folder: &&str| workdir == folder || (!is_image && is_within(folder));
        if RESERVED_FOLDERS.iter().any(is_within) || SYSTEM_FOLDERS.iter().any(is_systems) {
            return Err((format!("the tree cannot be put at `{workdir}`"), workdir));
        }
        Ok(())
    }

    /// An error is a message, and the text that it is about.
    pub fn validate(&self) -> Result<(), (String, &str)> {
        self.validate_places()?;
        if self.ecosystem != Ecosystem::Image && !VERSION.is_match(&self.version) {
            return Err((
                "`version` must be a number such as \"3.11\"".into(),
                "version",
            ));
        }
        for path in self.dir.iter().chain(self.project.values()) {
            if path.normalized() != "." {
                path.validate()
                    .map_err(|error| (error.to_string(), path.as_str()))?;
            }
        }
        if let Some(version) = self
            .keep_below
            .values()
            .find(|version| numbers(version).is_none())
        {
            return Err((
                format!("`{version}` is not a version such as \"1.2.3\""),
                version,
            ));
        }
        if let Some(name) = self.project.keys().find(|name| !PACKAGE.is_match(name)) {
            return Err((format!("`{name}` is not the name of a package"), name));
        }
        for (name, value) in &self.variables {
            let is_reserved = RESERVED_VARIABLES.contains(&name.as_str());
            if is_reserved || !VARIABLE.is_match(name) || value.contains('\0') {
                return Err((format!("an environment cannot set `{name}`"), name));
            }
        }
        Ok(())
    }
}

impl Environment {
    /// Names a new environment after what it holds.
    pub fn new(spec: EnvironmentSpec, files: Tree) -> Self {
        let mut new = Self {
            name: String::new(),
            spec,
            files,
        };
        let digest = new.digest().to_string();
        let ecosystem = name_of(&new.spec.ecosystem);
        new.name = format!("{ecosystem}-{}-{digest:.8}", new.spec.version).replace("--", "-");
        new
    }

    /// Reads the environment `name` of the corpus in the folder `corpus`.
    pub fn read(corpus: &Path, name: &str) -> Result<Self, InputError> {
        let path = corpus.join(ENVIRONMENTS).join(name);
        if !NAME.is_match(name) || !path.exists() {
            let known = Self::names_in(corpus);
            return Err(InputError::unknown("environment", name, &known).file(corpus));
        }
        // Opening it through the corpus keeps a symlink from leading out.
        let dir = Dir::open_ambient_dir(corpus, cap_std::ambient_authority())
            .and_then(|corpus| corpus.open_dir(Path::new(ENVIRONMENTS).join(name)))
            .map_err(|error| InputError::in_file(&path, error))?;
        let settings = path.join(SETTINGS);
        let file = super::open_file(&dir, SETTINGS);
        let file = file.map_err(|error| InputError::in_file(&settings, error))?;
        let file = TomlFile::read(file, &settings)?;
        let spec: EnvironmentSpec = file.parse()?;
        spec.validate()
            .map_err(|(message, text)| file.locate_error(InputError::new(message), text))?;
        let mut files = Tree::read(&dir, &path)?;
        files.remove(SETTINGS);
        Ok(Self {
            name: name.to_owned(),
            spec,
            files,
        })
    }

    /// The names of a corpus's environments, sorted.
    pub fn names_in(corpus: &Path) -> Vec<String> {
        let entries = corpus.join(ENVIRONMENTS).read_dir().into_iter().flatten();
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut names = Vec::from_iter(names.filter(|name| NAME.is_match(name)));
        names.sort();
        names
    }

    /// Puts it in the corpus in the folder `corpus`, unless one of its name is there.
    pub fn write(&self, corpus: &Path) -> Result<()> {
        let path = corpus.join(ENVIRONMENTS).join(&self.name);
        if path.exists() {
            return Ok(());
        }
        fs::create_dir_all(corpus.join(ENVIRONMENTS))?;
        let written = create_whole_dir(&path, |staged| {
            self.files.write(staged)?;
            Ok(fs::write(staged.join(SETTINGS), to_toml(&self.spec)?)?)
        });
        // Another process may have written the same environment meanwhile.
        if path.exists() { Ok(()) } else { written }
    }

    /// Changes `image` in its settings in the folder `corpus`, and keeps their comments and layout.
    pub fn write_image(&self, corpus: &Path, image: &str) -> Result<()> {
        let path = corpus.join(ENVIRONMENTS).join(&self.name).join(SETTINGS);
        let mut settings: toml_edit::DocumentMut = read_text(&path)?.parse()?;
        settings["image"] = toml_edit::value(image);
        Ok(write_durably(&path, settings.to_string().as_bytes())?)
    }

    /// Its name, and comments and layout in its settings, do not count.
    pub fn digest(&self) -> Digest {
        Digest::of_parts([Digest::of_json(&self.spec), self.files.digest()])
    }
}

/// A package's name in the form in which names are compared: `Foo_Bar` and `foo.bar` are `foo-bar`.
pub fn normalize_package_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(settings: &str) -> Result<Environment, InputError> {
        let corpus = tempfile::tempdir().unwrap();
        let dir = corpus.path().join("environments/e");
        fs::create_dir_all(&dir).unwrap();
        fs::write(dir.join(SETTINGS), settings).unwrap();
        Environment::read(corpus.path(), "e")
    }

    #[test]
    fn bad_settings_are_refused_with_their_line() {
        for (rest, expected) in [
            ("version = '3.11 --channel x'", ":2: `version` must be"),
            ("version = '3'\ndir = '../x'", ":3: "),
            (
                "version = '3'\nproject = { '../x' = '.' }",
                ":3: `../x` is not the name",
            ),
            (
                "version = '3'\nvariables = { PATH = 'x' }",
                ":3: an environment cannot set",
            ),
            ("version = '3'\nworkdir = '/a/../b'", ":3: `/a/../b` is not"),
            ("version = '3'\nworkdir = '/usr/a'", ":3: the tree cannot"),
            ("version = '3'\nworkdir = '/sandbox'", ":3: the tree cannot"),
            ("version = '3'\nimage = 'a'", ":1: only `ecosystem"),
            ("version = '3'\nallow_hosts = ['a.test']", ":3: unknown"),
        ] {
            let error = read(&format!("ecosystem = 'python'\n{rest}")).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }

    #[test]
    fn the_editor_that_saved_the_settings_makes_no_difference() {
        let clean = read("ecosystem = 'go'\nversion = '1.22'\n").unwrap();
        let saved = read("\u{feff}# Go\r\necosystem = 'go'\r\n\r\nversion = '1.22'").unwrap();
        assert_eq!(clean.digest(), saved.digest());
    }

    #[test]
    fn a_name_cannot_lead_out_of_the_corpus() {
        let corpus = tempfile::tempdir().unwrap();
        fs::create_dir(corpus.path().join(ENVIRONMENTS)).unwrap();
        let error = Environment::read(corpus.path(), "..").unwrap_err();
        assert!(error.message.contains("environment"), "{error}");
    }

    #[test]
    fn only_releases_from_before_the_tree_are_kept() {
        let at = |version, released| {
            let mut spec = EnvironmentSpec::new(Ecosystem::Node, "22".into());
            spec.add_project("own", ".".into(), version, released);
            spec
        };
        let (after_release, before_release) = (
            at(Some("1.3.0"), Some("1.3.0")),
            at(Some("1.3.0"), Some("1.2.9")),
        );
        for (spec, version, expected) in [
            (&after_release, "1.3.0", true),
            (&after_release, "1.3.1", false),
            (&after_release, "", false),
            (&before_release, "0.11.0", true),
            (&before_release, "1.3.0-rc.1", false),
            (&at(None, None), "0.0.1", false),
        ] {
            assert_eq!(spec.keeps("own", version), expected, "{version}");
        }
        assert!(before_release.keeps_no_more_than(&after_release));
        assert!(!after_release.keeps_no_more_than(&before_release));
        let mut bad = after_release;
        bad.keep_below.insert("own".into(), "new".into());
        assert_eq!(bad.validate().unwrap_err().1, "new");
    }
}
