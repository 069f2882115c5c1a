//! Works out how to run a Go project's tests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{
    Project, Reader, Suite, at_least, line_in, minor_of, new_spec, resolve, within, words, written,
};
use crate::base::command::Command;
use crate::corpus::TreePath;
use crate::corpus::environment::Ecosystem;
use crate::corpus::path::{file_name, join};
use crate::corpus::tree::Tree;
use crate::runner::environment::Request;

/// Go stays compatible, so where the machine has none, all projects get this minor version.
const DEFAULT_MINOR: u32 = 26;
/// The version of the language that a project with no `go.mod` is taken to be written in.
const BEFORE_MODULES: &str = "1.16";

pub const READER: Reader = Reader {
    ecosystem: Ecosystem::Go,
    defines_tests: |path, text| path.ends_with("_test.go") && ANY_TEST.is_match(&text()),
    manifests: &["go.mod"],
    suites,
};

static ANY_TEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^func (\(.*?\) )?(Test|Example|Fuzz)|Describe\(").unwrap());
static TEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(").unwrap());
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m)^(module|go)\s+"?([^\s"]+)"#).unwrap());
static LOCAL_REPLACEMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"=>\s*(\.\S*)").unwrap());

fn suites(project: &Project, tests: &[&str], installed: Option<&str>) -> Vec<Suite> {
    let module_dir = project.nearest(tests[0], READER.manifests);
    let dir = module_dir.unwrap_or_default();
    let manifest = project.text(&join(dir, "go.mod"));
    let directive = |name: &str| {
        let mut all = DIRECTIVE.captures_iter(&manifest);
        all.find(|found| &found[1] == name)
            .map(|found| found[2].to_owned())
    };
    let minor = directive("go").and_then(|version| minor_of(&version));
    let version = at_least(minor.unwrap_or(0), installed, DEFAULT_MINOR);
    let mut spec = new_spec(Ecosystem::Go, version, dir);
    spec.project
        .extend(directive("module").map(|name| (name, written(dir))));
    if module_dir.is_none() {
        let name = import_path(project.tree);
        let manifest = format!(r"module {name}\ngo {BEFORE_MODULES}\n");
        spec.install = Some(Command::Line(format!(
            "[ -f go.mod ] || printf '{manifest}' > go.mod"
        )));
        spec.project.insert(name, written(dir));
    }

    let mut files = Tree::default();
    if manifest.contains("require") && !project.has(&join(dir, "vendor/modules.txt")) {
        let replaced = LOCAL_REPLACEMENT.captures_iter(&manifest);
        let modules = replaced
            .filter_map(|found| resolve(dir, &found[1]))
            .chain([dir.to_owned()]);
        for path in modules.flat_map(|module| ["go.mod", "go.sum"].map(|name| join(&module, name)))
        {
            if let Some(entry) = project.tree.get(&path) {
                files
                    .insert_at(&path, entry.clone())
                    .expect("it is part of a tree");
            }
        }
    }
    let is_own = |test: &&str| project.nearest(test, READER.manifests) == module_dir;
    let tests = Vec::from_iter(tests.iter().copied().filter(is_own));
    vec![Suite {
        command: line_in(dir, &command(project, dir, &tests)),
        tests: tests.into_iter().map(String::from).collect(),
        request: Request {
            spec,
            needs: files.digest(),
            tree: files,
            time: project.time,
        },
    }]
}

/// The path by which a project that has no `go.mod` imports its own packages.
pub fn import_path(tree: &Tree) -> String {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^(?:import)?\s+(?:[\w.]+ )?"(\w[\w-]*\.[\w.-]+(?:/\w[\w.-]*)+)"\r?$"#)
            .unwrap()
    });
    static PACKAGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^package (\w+)").unwrap());
    let sources = || tree.paths().filter(|path| path.ends_with(".go"));
    let text_of = |path: &TreePath| tree.get(path)?.load_text();
    let folders = BTreeSet::from_iter(sources().filter_map(|path| Some(path.rsplit_once('/')?.0)));
    let at_root = sources().filter(|path| !path.contains('/'));
    let package = |path: &TreePath| Some(PACKAGE.captures(&text_of(path)?)?[1].to_owned());
    let root_packages = BTreeSet::from_iter(at_root.filter_map(package));
    let mut votes: BTreeMap<String, usize> = BTreeMap::new();
    for text in sources().filter_map(text_of) {
        for (_, [import]) in IMPORT.captures_iter(&text).map(|found| found.extract()) {
            let without_folder = |folder: &&str| import.strip_suffix(folder)?.strip_suffix('/');
            let as_root = root_packages.contains(file_name(import)).then_some(import);
            if let Some(root) = as_root.or_else(|| folders.iter().find_map(without_folder)) {
                *votes.entry(root.to_owned()).or_default() += 1;
            }
        }
    }
    let most = votes.into_iter().max_by_key(|(_, count)| *count);
    most.map_or("project".into(), |(root, _)| root)
}

/// A newer `go vet` would fail old code, so it is off.
fn command(project: &Project, dir: &str, tests: &[&str]) -> Vec<String> {
    let mut command = words("go test -count=1 -vet=off");
    let names_in = |test: &&str| {
        let text = project.text(test);
        let names = TEST.captures_iter(&text).map(|found| found[1].to_owned());
        let names = Vec::from_iter(names.filter(|name| name != "TestMain"));
        // The tests of a suite are methods, which a function in another file may run.
        (!names.is_empty()).then_some(names)
    };
    if let Some(names) = tests.iter().map(names_in).collect::<Option<Vec<_>>>() {
        let names = Vec::from_iter(BTreeSet::from_iter(names.concat()));
        command.extend(["-run".into(), format!("^({})$", names.join("|"))]);
    }
    let packages = tests
        .iter()
        .filter_map(|test| within(dir, test))
        .map(|test| {
            test.rsplit_once('/')
                .map_or(".".into(), |(package, _)| format!("./{package}"))
        });
    command.extend(BTreeSet::from_iter(packages));
    command
}
