//! Works out the environment of a JavaScript or TypeScript project.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::node_command::test_commands;
use super::{MAX_RELATED_TESTS, Project, Reader, Suite, new_spec, resolve, within, written};
use crate::base::command::Command;
use crate::corpus::environment::{Ecosystem, EnvironmentSpec};
use crate::corpus::path::{file_name, folders_above, join};
use crate::corpus::tree::{Entry, Tree};
use crate::runner::environment::Request;
use crate::runner::test_files::{looks_like_test, names_package};

pub const MANIFEST: &str = "package.json";
const EXTENSIONS: [&str; 8] = [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"];
const DEPENDENCY_KEYS: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
];
/// Where the machine has no Node that is new enough, a project gets at least this.
const DEFAULT_MAJOR: u32 = 22;

pub const READER: Reader = Reader {
    ecosystem: Ecosystem::Node,
    defines_tests: |path, text| {
        let is_for_types =
            path.ends_with(".d.ts") || path.contains("-d.ts") || path.contains(".tst.");
        EXTENSIONS.iter().any(|extension| path.ends_with(extension))
            && !is_for_types
            && (looks_like_test(path, &[]) || file_name(path).contains("test"))
            && TEST.is_match(&text())
    },
    manifests: &[MANIFEST],
    suites,
};

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)(^|[\s;(])(describe|it|test|suite|tape?)(\.\w+)*\s*[(`]").unwrap()
});
/// Linters, browsers, and tools for documentation and releases. They are slow to install, and tests
/// that run in Node do not need them.
static TOOLING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"eslint|prettier|commitlint|semantic-release|size-limit|storybook|playwright|puppeteer|^karma|^@changesets/|^@biomejs/",
        r"|^(xo|standard|neostandard|tslint|oxlint|oxfmt|jshint|husky|lint-staged|pre-commit|simple-git-hooks|np|release-it|standard-version",
        r"|publint|tsd|typedoc|jsdoc|vitepress|coveralls|codecov|cypress|electron|phantomjs.*|airtap.*|zuul.*|turbo|editorconfig-checker)$"
    ))
    .unwrap()
});

/// A project, which may be a workspace of several packages.
struct Workspace<'a> {
    project: &'a Project<'a>,
    root: &'a str,
    /// The manifest of each package, by its folder.
    manifests: BTreeMap<String, Value>,
}

pub fn manifest_in(project: &Project, dir: &str) -> Value {
    serde_json::from_str(&project.text(&join(dir, MANIFEST))).unwrap_or_default()
}

/// Adds the tests that import one of `tests`. Cases that several suites share may run only there.
fn with_importers<'a>(project: &'a Project, tests: &[&'a str]) -> Vec<&'a str> {
    static RELATIVE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:from|import|require)\s*\(?\s*["'](\.\.?/[^"']+)["']"#).unwrap()
    });
    let module = |path: &str| {
        let stem = EXTENSIONS.iter().find_map(|end| path.strip_suffix(end));
        stem.unwrap_or(path).to_owned()
    };
    let modules = Vec::from_iter(tests.iter().map(|test| module(test)));
    let imports_one = |path: &&str| {
        RELATIVE.captures_iter(&project.text(path)).any(|found| {
            let imported = resolve(folders_above(path)[0], &found[1]);
            imported.is_some_and(|imported| modules.contains(&module(&imported)))
        })
    };
    let paths = project.tree.paths().map(|path| path.as_str());
    let others = paths.filter(|path| !tests.contains(path) && project.is_test(&READER, path));
    let importers = others.filter(imports_one).take(MAX_RELATED_TESTS);
    tests.iter().copied().chain(importers).collect()
}

/// The scripts that may have to run before the tests, likeliest first.
fn build_commands(project: &Project, root: &str, package: &str) -> Vec<Command> {
    static BUILDS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b(build|compile|tsc|tshy|tsup|rollup|babel)\b").unwrap());
    let in_folder = |dir: &str| {
        let manifest = manifest_in(project, dir);
        let builds = |name: &&str| {
            let line = manifest["scripts"][name].as_str();
            line.is_some_and(|line| BUILDS.is_match(name) || BUILDS.is_match(line))
        };
        let prefix = within(root, dir).filter(|_| dir != root);
        let prefix = prefix.and_then(|dir| shlex::try_quote(dir).ok());
        let prefix = prefix.map_or(String::new(), |dir| format!(" --prefix {dir}"));
        let names = ["pretest", "build", "compile", "prepare"]
            .into_iter()
            .filter(builds);
        let commands = names.map(|name| Command::Line(format!("npm run {name}{prefix}")));
        Some(Vec::from_iter(commands.take(2))).filter(|commands| !commands.is_empty())
    };
    [root, package]
        .into_iter()
        .find_map(in_folder)
        .unwrap_or_default()
}

fn suites(project: &Project, tests: &[&str], installed: Option<&str>) -> Vec<Suite> {
    let tests = &with_importers(project, tests);
    let workspace = Workspace::around(project, tests[0]);
    let version = workspace.node_version(installed);
    let mut folders = folders_above(tests[0]).into_iter();
    let package = folders
        .find(|dir| workspace.manifests.contains_key(*dir))
        .unwrap_or(workspace.root);
    let Some((commands, listed)) = test_commands(project, workspace.root, package, tests) else {
        return Vec::new();
    };
    let code = String::from_iter(tests.iter().map(|test| project.text(test)));
    let builds = build_commands(project, workspace.root, package);
    let steps = || [None].into_iter().chain(builds.iter().cloned().map(Some));
    let choices = [false, true]
        .into_iter()
        .flat_map(|with_tooling| steps().map(move |install| (with_tooling, install)));
    let mut requests: Vec<Request> = Vec::new();
    for (with_tooling, install) in choices {
        let mut spec = new_spec(Ecosystem::Node, version.clone(), workspace.root);
        spec.install = install;
        let is_wanted =
            |name: &str| with_tooling || !TOOLING.is_match(name) || names_package(&code, name);
        let request = workspace.request(spec, &is_wanted);
        let is_same =
            |other: &Request| (other.needs, &other.spec) == (request.needs, &request.spec);
        if !requests.iter().any(is_same) {
            requests.push(request);
        }
    }
    let mut suites = Vec::new();
    for command in commands {
        suites.extend(requests.iter().map(|request| Suite {
            request: request.clone(),
            command: command.clone(),
            tests: listed.clone(),
        }));
    }
    suites
}

impl<'a> Workspace<'a> {
    fn around(project: &'a Project, test: &'a str) -> Self {
        let folders = folders_above(test);
        let members = |dir: &str| Some(members(project, dir)).filter(|members| !members.is_empty());
        let workspace = folders
            .iter()
            .rev()
            .find_map(|dir| Some((*dir, members(dir)?)));
        // A manifest among the tests may only say that they are modules.
        let is_package = |dir: &&str| {
            let manifest = manifest_in(project, dir);
            manifest["scripts"].is_object() || manifest["devDependencies"].is_object()
        };
        let alone = || {
            (
                folders.iter().copied().find(is_package).unwrap_or_default(),
                Vec::new(),
            )
        };
        let (root, members) = workspace.unwrap_or_else(alone);
        let folders = members.into_iter().chain([root.to_owned()]);
        Self {
            manifests: folders
                .map(|dir| (dir.clone(), manifest_in(project, &dir)))
                .collect(),
            project,
            root,
        }
    }

    fn node_version(&self, installed: Option<&str>) -> String {
        let major = |text: &str| {
            let numbers = text.split('|').filter_map(|range| {
                let range = range.trim_start_matches(|c: char| !c.is_ascii_digit());
                range
                    .split(|c: char| !c.is_ascii_digit())
                    .next()?
                    .parse::<u32>()
                    .ok()
            });
            numbers.min()
        };
        let engines = self.manifests[self.root]["engines"]["node"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let files =
            [".nvmrc", ".node-version"].map(|name| self.project.text(&join(self.root, name)));
        let oldest = files
            .iter()
            .chain([&engines])
            .filter_map(|text| major(text))
            .max()
            .unwrap_or(0);
        let installed = installed
            .and_then(major)
            .filter(|installed| *installed >= oldest);
        // Only even versions are kept up for long.
        installed
            .unwrap_or(DEFAULT_MAJOR.max(oldest.next_multiple_of(2)))
            .to_string()
    }

    /// Gives npm manifests that hold only what is to be installed, and the project's lock file.
    fn request(&self, mut spec: EnvironmentSpec, is_wanted: &dyn Fn(&str) -> bool) -> Request {
        for (dir, manifest) in &self.manifests {
            if let Some(name) = manifest["name"].as_str() {
                let released = self.project.version.as_deref();
                spec.add_project(name, written(dir), manifest["version"].as_str(), released);
            }
        }
        let lock_names = ["yarn.lock", "pnpm-lock.yaml", "bun.lock"];
        let other_locks = lock_names
            .map(|name| self.project.text(&join(self.root, name)))
            .concat();
        let mut lock: Value =
            serde_json::from_str(&self.project.text(&join(self.root, "package-lock.json")))
                .unwrap_or_default();
        let mut files = BTreeMap::new();
        for (index, (dir, manifest)) in self.manifests.iter().enumerate() {
            let mut reduced =
                json!({ "name": format!("evalbox-package-{index}"), "private": true });
            for key in DEPENDENCY_KEYS {
                let mut kept = Map::new();
                for (name, range) in manifest[key].as_object().into_iter().flatten() {
                    let range = range.as_str().unwrap_or("*");
                    if let Some(("file" | "link", path)) = range.split_once(':') {
                        spec.project
                            .extend(resolve(dir, path).map(|dir| (name.clone(), written(&dir))));
                    } else if !spec.project.contains_key(name)
                        && (key != "devDependencies" || is_wanted(name))
                    {
                        let locked = lock
                            .is_null()
                            .then(|| locked_version(&other_locks, name, range));
                        kept.extend(
                            locked
                                .flatten()
                                .or(registry_range(range))
                                .map(|range| (name.clone(), range.into())),
                        );
                    }
                }
                if !kept.is_empty() {
                    reduced[key] = kept.into();
                }
            }
            if manifest["peerDependenciesMeta"].is_object() {
                reduced["peerDependenciesMeta"] = manifest["peerDependenciesMeta"].clone();
            }
            if dir == self.root && self.manifests.len() > 1 {
                let members = self.manifests.keys().filter(|dir| *dir != self.root);
                reduced["workspaces"] = members.filter_map(|dir| within(self.root, dir)).collect();
            }
            files.insert(join(dir, MANIFEST), reduced);
        }
        if lock.is_object() {
            forget_places(&mut lock);
            files.insert(join(self.root, "package-lock.json"), lock);
        }
        let mut tree = Tree::default();
        for (path, value) in files {
            tree.insert_at(&path, Entry::file(format!("{value:#}\n")))
                .expect("the project has these paths");
        }
        Request {
            spec,
            needs: tree.digest(),
            tree,
            time: self.project.time,
        }
    }
}

/// The folders of the packages that the workspace in `root` holds.
fn members(project: &Project, root: &str) -> Vec<String> {
    let manifest = manifest_in(project, root);
    let pnpm = project.text(&join(root, "pnpm-workspace.yaml"));
    let pnpm: Value = serde_saphyr::from_str(&pnpm).unwrap_or_default();
    let lists = [
        &manifest["workspaces"],
        &manifest["workspaces"]["packages"],
        &pnpm["packages"],
    ];
    let patterns = lists
        .into_iter()
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(Value::as_str);
    let globs = patterns.filter_map(|pattern| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .ok()
    });
    let globs = GlobSet::new(globs).unwrap_or_default();
    let manifests = project
        .tree
        .paths()
        .filter(|path| file_name(path) == MANIFEST);
    let folders = manifests.map(|path| folders_above(path)[0]);
    let members = folders
        .filter(|dir| *dir != root && within(root, dir).is_some_and(|dir| globs.is_match(dir)));
    members.map(String::from).collect()
}

/// The range as npm's registry takes it. A git repository or a URL has none.
fn registry_range(range: &str) -> Option<String> {
    match range.split_once(':') {
        Some(("catalog" | "workspace" | "patch", _)) => Some("*".into()),
        Some(("npm", _)) => Some(range.into()),
        Some(_) => None,
        None => (!range.contains('/')).then(|| range.into()),
    }
}

/// The version that a lock file of Yarn, pnpm or Bun has for a direct dependency.
fn locked_version(locks: &str, name: &str, range: &str) -> Option<String> {
    if locks.is_empty() || (range.contains(':') && !range.starts_with("catalog:")) {
        return None;
    }
    let after = |start: &str| {
        let starts = locks.match_indices(start).map(|(at, _)| at);
        Vec::from_iter(
            starts
                .filter(|&at| locks[..at].ends_with(['\n', ' ', '"', '\'']))
                .map(|at| &locks[at + start.len()..]),
        )
    };
    static IN_YARN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\A(?:[",].*)?:\n +version:? "?(\d[\w.+-]*)"#).unwrap());
    static IN_PNPM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A'?:\n +specifier: .*\n +version: (\d[\w.+-]*)").unwrap());
    static IN_BUN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\A(\d[\w.+-]*)").unwrap());
    let places = [
        (format!("{name}@{range}"), &IN_YARN),
        (format!("{name}@npm:{range}"), &IN_YARN),
        (name.to_owned(), &IN_PNPM),
        (format!("{name}\": [\"{name}@"), &IN_BUN),
    ];
    places.iter().find_map(|(start, pattern)| {
        after(start)
            .into_iter()
            .find_map(|rest| Some(pattern.captures(rest)?[1].to_owned()))
    })
}

/// Removes the project's own version from a lock file, and the registry that each package came from.
fn forget_places(lock: &mut Value) {
    fn forget_registries(value: &mut Value) {
        if let Some(object) = value.as_object_mut() {
            object.retain(|key, value| {
                key != "resolved" || !value.as_str().is_some_and(|url| url.contains("/-/"))
            });
            object.values_mut().for_each(forget_registries);
        }
    }
    forget_registries(lock);
    for pointer in ["", "/packages/"] {
        lock.pointer_mut(pointer)
            .and_then(Value::as_object_mut)
            .map(|object| object.remove("version"));
    }
}
