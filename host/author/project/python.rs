//! Works out how to run a Python project's tests.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::civil::date;
use pep440_rs::{Version, VersionSpecifiers};
use regex::Regex;
use toml::Value;

use super::python_requirements::{
    Lists, ini, locked_versions, name_in, standard_versions, strings,
};
use super::{
    Project, Reader, Suite, argument, line_in, lookup, minor_of, new_spec, within, words, written,
};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::environment::{Ecosystem, EnvironmentSpec, normalize_package_name};
use crate::corpus::history::day_of;
use crate::corpus::path::{file_name, folders_above, join};
use crate::corpus::tree::Entry;
use crate::runner::environment::Request;
use crate::runner::environment::python::{BUILD_WANTED, CONSTRAINTS, WANTED};

const PACKAGE_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const SETTINGS_FILES: [&str; 5] = [
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "setup.py",
];
const TEST_LISTS: [&str; 6] = [
    "test",
    "tests",
    "testing",
    "pytest",
    "unittest",
    "unit-tests",
];
const DEVELOPMENT_LISTS: [&str; 6] = ["dev", "develop", "development", "devel", "ci", ""];
/// The oldest Python that uv supports.
const OLDEST_MINOR: u32 = 8;
const INSTALL: &str =
    r#"uv pip install --no-deps --no-build-isolation --target "$EVALBOX_PROJECT_DIR" --editable ."#;
/// For a project that is no package, or cannot be built.
const ADD_TO_PATH: &str = r#"mkdir -p "$EVALBOX_PROJECT_DIR" && printf '%s\n' "$PWD/" "$PWD/src" > "$EVALBOX_PROJECT_DIR/project.pth""#;
/// Text in pytest's settings, and the plugin that it needs.
const PLUGINS: [(&str, &str); 7] = [
    ("--cov", "pytest-cov"),
    ("--numprocesses", "pytest-xdist"),
    ("-n auto", "pytest-xdist"),
    ("--timeout", "pytest-timeout"),
    ("--benchmark", "pytest-benchmark"),
    ("asyncio_mode", "pytest-asyncio"),
    ("DJANGO_SETTINGS_MODULE", "pytest-django"),
];

pub const READER: Reader = Reader {
    ecosystem: Ecosystem::Python,
    defines_tests: |path, text| {
        let name = file_name(path);
        let has_tests_name =
            name.starts_with("test") || name.ends_with("_test.py") || name.ends_with("_tests.py");
        name.ends_with(".py") && has_tests_name && TEST.is_match(&text())
    },
    manifests: &[
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "tox.ini",
        "Pipfile",
    ],
    suites,
};

static TEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bdef test|(?m)^class \w*Test|TestCase").unwrap());
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^\s*(?:import|from) |importorskip\(["'])(\w+)"#).unwrap()
});
/// Linters, and tools for documentation and releases. They are slow to install, and no test needs them.
static TOOLING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"^(.*sphinx.*|mkdocs.*|mkautodoc|myst-.*|furo|flake8.*|autoflake|types-.*|.*-stubs|tox.*|nox|black|ruff|isort",
        r"|mypy|pyright|ty|pylint|pre-commit.*|prek|twine|build|towncrier|bump.*|codecov|coveralls|bandit|codespell",
        r"|pydocstyle|pycodestyle|pip-tools|pip-compile-multi|check-manifest|ipython|ipdb|jupyter.*|notebook|uv|hatch|poetry)$"
    ))
    .unwrap()
});
static OWN_VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?mi)^\s*_*version_*\s*=.*").unwrap());

/// A project, and what has been read of it.
struct Package<'a> {
    project: &'a Project<'a>,
    dir: &'a str,
    pyproject: Value,
    name: Option<String>,
    lists: Lists,
    /// The text of all its files of settings.
    settings: String,
    /// The packages that the tests import.
    imports: BTreeSet<String>,
}

/// What the manifests at the root of a Python project say, as far as that shows without running them.
pub struct Declared {
    pub name: Option<String>,
    /// The requirements of the project, and those of its build, each by its normalised name.
    pub runtime: Vec<(String, String)>,
    pub build: Vec<(String, String)>,
}

impl Declared {
    pub fn by(project: &Project) -> Self {
        let package = Package::read(project, "", &[]);
        let named = |lines: BTreeSet<String>| {
            let lines = lines.into_iter().filter(|line| !line.starts_with('.'));
            lines.map(|line| (name_in(&line), line)).collect()
        };
        Self {
            runtime: named(package.lists.named(&["runtime"])),
            build: named(package.build_requirements()),
            name: package.name,
        }
    }
}

fn suites(project: &Project, tests: &[&str], installed: Option<&str>) -> Vec<Suite> {
    let dir = project
        .nearest(tests[0], &PACKAGE_FILES)
        .unwrap_or_default();
    let tests = Vec::from_iter(
        tests
            .iter()
            .copied()
            .filter(|test| within(dir, test).is_some()),
    );
    let package = Package::read(project, dir, &tests);
    let version = package.python_version(installed);
    let needed = package.test_requirements();
    let mut everything = needed.clone();
    let chosen = BTreeSet::from_iter(needed.iter().map(|line| name_in(line)));
    let is_new = |line: &String| line.starts_with('.') || !chosen.contains(&name_in(line));
    everything.extend(package.optional_requirements().into_iter().filter(is_new));
    let mut choices = Vec::new();
    if package.is_installable() {
        choices.extend([(&needed, true), (&everything, true)]);
    }
    choices.extend([(&needed, false), (&everything, false)]);
    choices.dedup();
    let suite = |(requirements, is_installed): (&BTreeSet<String>, bool)| Suite {
        request: package.request(&version, requirements, is_installed),
        command: package.command(&tests, requirements),
        tests: tests.iter().map(ToString::to_string).collect(),
    };
    choices.into_iter().map(suite).collect()
}

impl<'a> Package<'a> {
    fn read(project: &'a Project, dir: &'a str, tests: &[&str]) -> Self {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?i)\bname\s*=\s*["']([\w.-]+)["']"#).unwrap());
        let text = |name| project.text(&join(dir, name));
        let pyproject = project.toml(&join(dir, "pyproject.toml"));
        let keys = [
            "project.name",
            "tool.poetry.name",
            "tool.flit.metadata.module",
        ];
        let name = keys
            .iter()
            .find_map(|keys| Some(lookup(&pyproject, keys)?.as_str()?.to_owned()));
        let name = name
            .or_else(|| ini(text("setup.cfg")).get("metadata", "name"))
            .or_else(|| Some(NAME.captures(&text("setup.py"))?[1].to_owned()));
        let helpers = tests
            .iter()
            .flat_map(|test| folders_above(test))
            .map(|dir| join(dir, "conftest.py"));
        let code = String::from_iter(
            helpers
                .chain(tests.iter().map(ToString::to_string))
                .map(|path| project.text(&path)),
        );
        Self {
            lists: Lists::read(project, dir, name.as_deref()),
            settings: SETTINGS_FILES.map(text).join("\n"),
            imports: IMPORT
                .captures_iter(&code)
                .map(|found| normalize_package_name(&found[1]))
                .collect(),
            project,
            dir,
            pyproject,
            name,
        }
    }

    fn is_installable(&self) -> bool {
        let is_off = |keys| lookup(&self.pyproject, keys).and_then(Value::as_bool) == Some(false);
        (self.name.is_some() || self.project.has(&join(self.dir, "setup.py")))
            && !is_off("tool.poetry.package-mode")
            && !is_off("tool.uv.package")
    }

    /// The machine's Python if the project supported it then, and otherwise the newest that it did.
    fn python_version(&self, installed: Option<&str>) -> String {
        static REQUIRED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r#"(?m)(?:requires-python|python_requires|^python)\s*=\s*["']?([<>=!~^][^"'\n]*)"#,
            )
            .unwrap()
        });
        static CLASSIFIER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r":: Python :: (3\.\d+)").unwrap());
        let required = REQUIRED
            .captures(&self.settings)
            .map(|found| standard_versions(&found[1]));
        let required: Option<VersionSpecifiers> = required.and_then(|text| text.parse().ok());
        let is_allowed = |minor: &u32| {
            let version = Version::new([3, u64::from(*minor), 50]);
            required
                .as_ref()
                .is_none_or(|required| required.contains(&version))
        };
        // Python 3.N came out in October of 2011 + N, and packages took months to follow.
        let is_out = |minor: &u32| date(2012 + *minor as i16, 2, 1) <= day_of(self.project.time);
        let classified = CLASSIFIER
            .captures_iter(&self.settings)
            .filter_map(|found| minor_of(&found[1]));
        let newest = classified.max().unwrap_or(u32::MAX);
        let allowed = Vec::from_iter((OLDEST_MINOR..40).filter(is_allowed));
        let fitting = Vec::from_iter(
            allowed
                .iter()
                .copied()
                .filter(|minor| is_out(minor) && *minor <= newest),
        );
        let installed = installed
            .and_then(minor_of)
            .filter(|minor| fitting.contains(minor));
        let minor = installed
            .or(fitting.last().copied())
            .or(allowed.first().copied());
        format!("3.{}", minor.unwrap_or(OLDEST_MINOR))
    }

    fn is_needed(&self, line: &str) -> bool {
        let name = name_in(line);
        !TOOLING.is_match(&name) || self.imports.contains(&name)
    }

    /// The project's list for tests, and whatever else the tests or pytest's settings call for.
    fn test_requirements(&self) -> BTreeSet<String> {
        let lists =
            [&TEST_LISTS[..], &["tox"], &DEVELOPMENT_LISTS].map(|names| self.lists.named(names));
        let names_packages =
            |lines: &BTreeSet<String>| lines.iter().any(|line| !line.starts_with('.'));
        let mut lines = lists.into_iter().find(names_packages).unwrap_or_default();
        lines.extend(
            self.lists
                .named(&["tox"])
                .into_iter()
                .filter(|line| line.starts_with('.')),
        );
        if self.project.has(&join(self.dir, "setup.py")) {
            // Only running it shows its extras, and one that it lacks does no harm.
            lines.insert(".[test,tests,testing]".into());
        }
        lines.retain(|line| self.is_needed(line));
        let mut names = BTreeSet::from_iter(lines.iter().map(|line| name_in(line)));
        let others = self.lists.0.iter().filter(|(list, _)| *list != "runtime");
        for line in others.flat_map(|(_, lines)| lines) {
            let name = name_in(line);
            if (self.imports.contains(&name) || name == "pytest") && names.insert(name) {
                lines.insert(line.clone());
            }
        }
        let is_unittest = self.imports.contains("unittest") && !self.imports.contains("pytest");
        let sections =
            crate::runner::test_files::pytest_sections(self.settings.as_bytes()).join("\n");
        let mut tools = Vec::from_iter(
            PLUGINS
                .iter()
                .filter(|(sign, _)| sections.contains(sign))
                .map(|(_, plugin)| *plugin),
        );
        tools.extend((!is_unittest || self.settings.contains("pytest")).then_some("pytest"));
        lines.extend(
            tools
                .into_iter()
                .filter(|tool| !names.contains(*tool))
                .map(String::from),
        );
        lines
    }

    /// All that the project names but for documentation and linting, without versions, which may
    /// differ from list to list.
    fn optional_requirements(&self) -> BTreeSet<String> {
        let is_for_tools = |list: &str| {
            ["doc", "lint", "typ", "release", "build", "bench"]
                .iter()
                .any(|start| list.starts_with(start))
        };
        let lists = self
            .lists
            .0
            .iter()
            .filter(|(list, _)| !is_for_tools(list) && *list != "runtime");
        let lines = lists
            .flat_map(|(_, lines)| lines)
            .filter(|line| self.is_needed(line));
        let loosen = |line: &String| match line.starts_with('.') || line.contains([';', '[']) {
            true => line.clone(),
            false => name_in(line),
        };
        let more = self
            .project
            .has(&join(self.dir, "setup.py"))
            .then(|| ".[all,dev]".to_owned());
        lines.map(loosen).chain(more).collect()
    }

    fn build_requirements(&self) -> BTreeSet<String> {
        let mut lines = self.lists.named(&["build"]);
        lines.retain(|line| self.is_needed(line) && !line.starts_with('.'));
        let declared = strings(lookup(&self.pyproject, "build-system.requires"));
        lines.extend(
            declared
                .filter(|line| !name_in(line).is_empty())
                .map(String::from),
        );
        // Back ends ask for these only once they are making an editable install.
        lines.extend(["setuptools", "wheel", "editables"].map(String::from));
        lines
    }

    fn spec(&self, version: &str, is_installed: bool) -> EnvironmentSpec {
        let mut spec = new_spec(Ecosystem::Python, version.into(), self.dir);
        spec.install = Some(Command::Line(
            if is_installed { INSTALL } else { ADD_TO_PATH }.into(),
        ));
        spec.project
            .extend(self.name.clone().map(|name| (name, written(self.dir))));
        // The tree has no history from which these tools could take the version.
        let release = self.project.version.as_deref().unwrap_or("0.1");
        for (sign, variable) in [
            ("setuptools_scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
            ("setuptools-scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
            ("flit_scm", "SETUPTOOLS_SCM_PRETEND_VERSION"),
            ("hatch-vcs", "SETUPTOOLS_SCM_PRETEND_VERSION"),
            ("pdm-backend", "PDM_BUILD_SCM_VERSION"),
            (
                "poetry-dynamic-versioning",
                "POETRY_DYNAMIC_VERSIONING_BYPASS",
            ),
            ("uv-dynamic-versioning", "UV_DYNAMIC_VERSIONING_BYPASS"),
            ("pbr=True", "PBR_VERSION"),
        ] {
            if self.settings.contains(sign) {
                spec.variables.insert(variable.into(), release.into());
            }
        }
        spec
    }

    fn request(
        &self,
        version: &str,
        requirements: &BTreeSet<String>,
        is_installed: bool,
    ) -> Request {
        let mut wanted = requirements.clone();
        let mut build = BTreeSet::new();
        if is_installed {
            wanted.insert(".".into());
            build = self.build_requirements();
        } else {
            wanted.extend(self.lists.named(&["runtime", "", "base"]));
            wanted.retain(|line| !line.starts_with('.') && self.is_needed(line));
        }
        let locked = locked_versions(self.project, self.dir, self.name.as_deref());
        let mut tree = self.project.tree.clone();
        let mut needs = Vec::new();
        for (name, lines) in [
            (WANTED, Vec::from_iter(wanted)),
            (BUILD_WANTED, Vec::from_iter(build)),
            (CONSTRAINTS, locked),
        ] {
            let text = lines.join("\n");
            // If the tree has no room for it, the resolver says that the file is missing.
            let _ = tree.insert_at(&join(self.dir, name), Entry::file(text.clone()));
            needs.push(text);
        }
        needs.extend(self.lists.named(&["runtime", ""]));
        needs
            .extend(lookup(&self.pyproject, "project.optional-dependencies").map(Value::to_string));
        needs.push(
            OWN_VERSION
                .replace_all(&self.project.text(&join(self.dir, "setup.py")), "")
                .into_owned(),
        );
        Request {
            spec: self.spec(version, is_installed),
            tree,
            needs: Digest::of_parts(needs),
            time: self.project.time,
        }
    }

    fn command(&self, tests: &[&str], requirements: &BTreeSet<String>) -> Command {
        let has = |name: &str| requirements.iter().any(|line| name_in(line) == name);
        let mut command = if has("pytest") {
            words("python -m pytest --maxfail=0")
        } else {
            words("python -m unittest")
        };
        // A few tests cannot reach the coverage that the project asks of all of them.
        if has("pytest") && has("pytest-cov") {
            command.push("--no-cov".into());
        }
        command.extend(
            tests
                .iter()
                .filter_map(|test| within(self.dir, test))
                .map(argument),
        );
        line_in(self.dir, &command)
    }
}
