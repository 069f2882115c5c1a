//! Works out how to run a Rust project's tests.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use toml::Value;

use super::{
    Project, Reader, Suite, at_least, line_in, lookup, minor_of, new_spec, within, words, written,
};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::environment::Ecosystem;
use crate::corpus::path::{file_name, folders_above, join};
use crate::runner::environment::Request;
use crate::runner::environment::rust::package_name;
use crate::runner::inline_tests;

const MANIFEST: &str = "Cargo.toml";
/// Rust stays compatible, so where the machine has none, all projects get this minor version.
const DEFAULT_MINOR: u32 = 95;

pub const READER: Reader = Reader {
    ecosystem: Ecosystem::Rust,
    defines_tests: |path, text| {
        // Deeper files may be examples for the tests to compile.
        let is_integration_test = file_name(folders_above(path)[0]) == "tests"
            || path.contains("tests/") && path.ends_with("/main.rs");
        inline_tests::source_of(path).is_some()
            || (path.ends_with(".rs") && {
                let text = text();
                TEST.is_match(&text) || (is_integration_test && MAKES_TESTS.is_match(&text))
            })
    },
    manifests: &[MANIFEST],
    suites,
};

static TEST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"#\[[\w:]*test\w*[\](]").unwrap());
/// Tests are often made by a macro, or by a harness of the project's own.
static MAKES_TESTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(\w+! *[({]|fn main\()").unwrap());
static FEATURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"feature *= *"([\w-]+)""#).unwrap());
/// A package's own version, which says nothing of what it needs.
static OWN_VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^version *=.*").unwrap());

fn suites(project: &Project, tests: &[&str], installed: Option<&str>) -> Vec<Suite> {
    let Some(package) = project.nearest(tests[0], READER.manifests) else {
        return Vec::new();
    };
    let is_workspace = |dir: &&str| {
        project
            .toml(&join(dir, MANIFEST))
            .get("workspace")
            .is_some()
    };
    let manifest_path = join(package, MANIFEST);
    let root = folders_above(&manifest_path)
        .into_iter()
        .find(is_workspace)
        .unwrap_or(package);
    let manifest = project.toml(&manifest_path);
    let is_own = |test: &&str| project.nearest(test, READER.manifests) == Some(package);
    let tests = Vec::from_iter(tests.iter().copied().filter(is_own));

    let mut command = words("cargo test --no-fail-fast");
    if let Some(name) = package_name(&project.text(&manifest_path)).filter(|_| root != package) {
        command.extend(["--package".into(), name]);
    }
    let targets = tests
        .iter()
        .map(|test| target(project, package, &manifest, test));
    command.extend(BTreeSet::from_iter(targets).into_iter().flatten());

    let request = request(project, root, &manifest, installed);
    let with = |features: Vec<String>| Suite {
        request: request.clone(),
        command: line_in(root, &[command.clone(), features].concat()),
        tests: tests.iter().map(ToString::to_string).collect(),
    };
    feature_options(project, &manifest, &tests)
        .into_iter()
        .map(with)
        .collect()
}

fn request(project: &Project, root: &str, manifest: &Value, installed: Option<&str>) -> Request {
    let workspace = project.toml(&join(root, MANIFEST));
    let oldest = lookup(manifest, "package.rust-version").and_then(Value::as_str);
    let oldest = oldest.or_else(|| lookup(&workspace, "workspace.package.rust-version")?.as_str());
    let version = at_least(
        oldest.and_then(minor_of).unwrap_or(0),
        installed,
        DEFAULT_MINOR,
    );
    let mut spec = new_spec(Ecosystem::Rust, version, root);
    let lock = join(root, "Cargo.lock");
    if !project.has(&lock) {
        spec.install = Some(Command::Line("cargo generate-lockfile".into()));
    }
    let mut needs = vec![project.text(&lock)];
    for path in project
        .tree
        .paths()
        .filter(|path| file_name(path) == MANIFEST)
    {
        let is_fixture = |inner: &str| {
            inner
                .split('/')
                .any(|part| ["tests", "testdata", "fixtures"].contains(&part))
        };
        if within(root, path).is_some_and(|inner| !is_fixture(inner)) {
            let text = project.text(path);
            let dir = folders_above(path)[0];
            if let Some(name) = package_name(&text) {
                let manifest = project.toml(path);
                let version = lookup(&manifest, "package.version").and_then(Value::as_str);
                let shared = || lookup(&workspace, "workspace.package.version")?.as_str();
                spec.add_project(
                    &name,
                    written(dir),
                    version.or_else(shared),
                    project.version.as_deref(),
                );
            }
            needs.push(OWN_VERSION.replacen(&text, 1, "").into_owned());
        }
    }
    Request {
        spec,
        tree: project.tree.clone(),
        needs: Digest::of_parts(needs),
        time: project.time,
    }
}

/// The option of `cargo test` that runs a file's tests.
fn target(project: &Project, package: &str, manifest: &Value, test: &str) -> Vec<String> {
    let path = within(package, test).unwrap_or(test);
    let declared = manifest
        .get("test")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    let declared = declared
        .filter_map(|test| Some((test.get("name")?.as_str()?, test.get("path")?.as_str()?)));
    let is_automatic =
        lookup(manifest, "package.autotests").and_then(Value::as_bool) != Some(false);
    let by_place = match Vec::from_iter(path.split('/'))[..] {
        ["tests", file] if is_automatic => file.strip_suffix(".rs"),
        ["tests", folder, ..]
            if project.has(&join(package, &format!("tests/{folder}/main.rs"))) =>
        {
            Some(folder)
        }
        _ => None,
    };
    let name = { declared }
        .find(|(_, file)| *file == path)
        .map(|(name, _)| name);
    let has_library = manifest.get("lib").is_some() || project.has(&join(package, "src/lib.rs"));
    match name.or(by_place) {
        Some(name) => vec!["--test".into(), name.into()],
        None if path.starts_with("src/bin/") || path.starts_with("src/main.rs") => words("--bins"),
        None if path.starts_with("src/") && has_library => words("--lib"),
        None => words("--tests"),
    }
}

/// The default features, then also those that the tests mention, and then all.
fn feature_options(project: &Project, manifest: &Value, tests: &[&str]) -> Vec<Vec<String>> {
    let names = |key: &str| {
        manifest
            .get(key)
            .and_then(Value::as_table)
            .into_iter()
            .flatten()
    };
    let optional = names("dependencies").filter(|(_, value)| value.get("optional").is_some());
    let known = BTreeSet::from_iter(
        names("features")
            .chain(optional)
            .map(|(name, _)| name.as_str()),
    );
    let sources = tests
        .iter()
        .flat_map(|test| [Some(*test), inline_tests::source_of(test)]);
    let text = String::from_iter(sources.flatten().map(|path| project.text(path)));
    let mentioned = FEATURE
        .captures_iter(&text)
        .map(|found| found.extract::<1>().1[0]);
    let mentioned = Vec::from_iter(BTreeSet::from_iter(
        mentioned.filter(|name| known.contains(name)),
    ));
    let mut options = vec![Vec::new()];
    if !mentioned.is_empty() {
        options.push(vec!["--features".into(), mentioned.join(",")]);
    }
    if known
        .iter()
        .any(|name| *name != "default" && !mentioned.contains(name))
    {
        options.push(words("--all-features"));
    }
    options
}
