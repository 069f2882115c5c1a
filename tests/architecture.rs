//! The rules of `docs/architecture.md` that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// A folder may use only the folders in later rows.
const ROWS: [&str; 12] = [
    "cli",
    "operate",
    "run",
    "report",
    "score",
    "author",
    "check",
    "executor",
    "runner ledger",
    "isolate",
    "corpus",
    "base",
];

/// Text that may appear only in the files whose paths start with one of the prefixes.
const CONFINED: [(&[&str], &[&str]); 4] = [
    (&["wasmtime::", "wasmtime_wasi"], &["isolate/wasm/"]),
    (&["clap::", "clap_complete"], &["cli/"]),
    (&["println!", "io::stdout", "io::stderr"], &["cli/"]),
    (
        &["process::Command", "process::{Command"],
        &[
            "isolate/sandbox/",
            // Adapters run inside the sandbox.
            "executor/adapters/",
            // The rest start the user's own git, gh, Slurm, pip and npm.
            "author/git.rs",
            "author/import/git_apply.rs",
            "isolate/config/trust.rs",
            "operate/",
            "runner/runtimes/",
        ],
    ),
];

/// Text that must not appear in the files whose paths start with the prefix.
const FORBIDDEN: [(&str, &[&str]); 2] = [
    ("report/", &["std::fs", "std::io", "RunDir"]),
    (
        "executor/protocol/",
        &["private::", "Expectation", "corpus::Case;", "Corpus"],
    ),
];

/// Source text by path within `host/`.
type Sources = BTreeMap<String, String>;

fn read_host() -> Sources {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("host");
    let mut sources = Sources::new();
    for entry in walkdir::WalkDir::new(&root).min_depth(2) {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|ending| ending == "rs") {
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
            sources.insert(name.to_owned(), std::fs::read_to_string(&path).unwrap());
        }
    }
    assert!(sources.len() > 200);
    sources
}

fn module_of(path: &str) -> Vec<&str> {
    let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    module.split('/').collect()
}

/// The modules that a file names through `crate::` or `super::`, as paths from the crate's root.
fn used_by<'a>(path: &'a str, text: &'a str) -> Vec<Vec<&'a str>> {
    let paths = Regex::new(r"\b(?:crate|super)(?:::\w+)*(?:::\{([^;]*)\})?").unwrap();
    let group_members = Regex::new(r"(?:^|,)\s*(\w+)").unwrap();
    let tests_start = text.find("mod tests {").unwrap_or(text.len());
    let mut used = Vec::new();
    for found in paths.captures_iter(text) {
        let whole = found.get(0).unwrap();
        let mut module = module_of(path);
        if whole.start() > tests_start {
            module.push("tests");
        }
        for part in whole.as_str().split("::{").next().unwrap().split("::") {
            match part {
                "crate" => module.clear(),
                "super" => module.truncate(module.len() - 1),
                name => module.push(name),
            }
        }
        match found.get(1) {
            None => used.push(module),
            Some(group) => {
                for member in group_members.captures_iter(group.as_str()) {
                    used.push([&module[..], &[member.get(1).unwrap().as_str()]].concat());
                }
            }
        }
    }
    used
}

fn upward_imports(sources: &Sources) -> Vec<String> {
    let row = |folder: &str| {
        let holds_it = |row: &&str| row.split(' ').any(|name| name == folder);
        let position = ROWS.iter().position(holds_it);
        position.unwrap_or_else(|| panic!("the folder `{folder}` has no row"))
    };
    let mut found = Vec::new();
    for (path, text) in sources {
        let own = module_of(path)[0];
        for used in used_by(path, text).iter().filter_map(|used| used.first()) {
            if *used != own && row(used) <= row(own) {
                found.push(format!("{path} uses {used}"));
            }
        }
    }
    found
}

/// The folders, at any depth, that depend on themselves by way of a folder or file beside them.
fn folders_in_cycles(sources: &Sources) -> Vec<String> {
    let mut edges: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (path, text) in sources {
        let own = module_of(path);
        for used in used_by(path, text) {
            if let Some(depth) = own.iter().zip(&used).position(|(a, b)| a != b) {
                let targets = edges.entry(own[..=depth].join("/")).or_default();
                targets.insert(used[..=depth].join("/"));
            }
        }
    }
    let is_folder = |name: &&String| {
        let prefix = format!("{name}/");
        sources.keys().any(|path| path.starts_with(&prefix))
    };
    let reaches_itself = |start: &&String| {
        let mut seen = BTreeSet::new();
        let mut pending = vec![*start];
        while let Some(next) = pending.pop() {
            let targets = edges.get(next).into_iter().flatten();
            pending.extend(targets.filter(|target| seen.insert(*target)));
        }
        seen.contains(start)
    };
    let folders = edges.keys().filter(is_folder);
    folders.filter(reaches_itself).cloned().collect()
}

fn misplaced_text(sources: &Sources) -> Vec<String> {
    let mut found = Vec::new();
    for (path, text) in sources {
        let confined = CONFINED
            .iter()
            .filter(|(_, places)| !places.iter().any(|place| path.starts_with(place)))
            .flat_map(|(words, _)| *words);
        let forbidden = FORBIDDEN
            .iter()
            .filter(|(place, _)| path.starts_with(place))
            .flat_map(|(_, words)| *words);
        for word in confined
            .chain(forbidden)
            .filter(|word| text.contains(*word))
        {
            found.push(format!("{path} has `{word}`"));
        }
    }
    found
}

fn made_up(files: &[(&str, &str)]) -> Sources {
    let owned = |(path, text): &(&str, &str)| (path.to_string(), text.to_string());
    files.iter().map(owned).collect()
}

#[test]
fn a_folder_uses_only_the_rows_beneath_it() {
    assert_eq!(upward_imports(&read_host()), [""; 0]);
}

#[test]
fn no_folder_is_part_of_a_cycle() {
    assert_eq!(folders_in_cycles(&read_host()), [""; 0]);
}

#[test]
fn libraries_and_effects_stay_in_their_folders() {
    assert_eq!(misplaced_text(&read_host()), [""; 0]);
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    for text in [
        "use crate::runner::Trial;",
        "use crate::{base::MIB, runner::Trial};",
        "use super::super::runner::Trial;",
        "fn f() { crate::runner::run() }",
    ] {
        for path in ["corpus/case.rs", "ledger/lock.rs"] {
            let found = upward_imports(&made_up(&[(path, text)]));
            assert_eq!(found, [format!("{path} uses runner")]);
        }
        assert_eq!(upward_imports(&made_up(&[("run/plan.rs", text)])), [""; 0]);
    }
}

#[test]
fn a_cycle_between_inner_folders_is_found() {
    let mut sources = made_up(&[
        (
            "executor/adapters/http.rs",
            "use crate::executor::task::Task;",
        ),
        ("executor/task/mod.rs", "use super::setup::Executor;"),
        ("executor/setup.rs", ""),
    ]);
    assert_eq!(folders_in_cycles(&sources), [""; 0]);
    sources.insert("executor/setup.rs".into(), "use super::adapters;".into());
    let found = folders_in_cycles(&sources);
    assert_eq!(found, ["executor/adapters", "executor/task"]);
}

#[test]
fn a_process_started_outside_the_sandbox_is_found() {
    let sources = made_up(&[("score/grading.rs", "use std::process::Command;")]);
    assert_eq!(
        misplaced_text(&sources),
        ["score/grading.rs has `process::Command`"]
    );
}
