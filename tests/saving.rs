//! `case save` leaves a case wholly old or wholly new, and can always be tried again.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const EDIT: &str = "case edit corpus/cases/a --state base --out edited";

/// A case whose base has been edited in a way that changes the base and both diffs.
fn edited_case() -> Project {
    let project = Project::new();
    project
        .case("a")
        .oracle("runtime = 'process'\ncommand = \"grep -q min code_under_test.py\"");
    project.evalbox(EDIT).exits(0);
    write(
        project.path("edited").join(SOURCE),
        format!("import os\n\n\n{GOOD}"),
    );
    write(project.path("edited/data.txt"), "line\n".repeat(60_000));
    project
}

fn files(project: &Project, dir: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(project.path(dir)).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.clone(), fs::read(path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

#[test]
fn a_save_that_is_refused_a_write_or_killed_at_one_changes_nothing() {
    // A write past the limit on file size kills the process, or fails if the signal is ignored.
    for start in ["", "trap '' XFSZ;"] {
        let project = edited_case();
        let before = files(&project, "corpus/cases/a");
        let script = format!("{start} ulimit -c 0; ulimit -f 64; exec \"$0\" case save edited");
        let mut limited = Command::new("sh");
        limited.args(["-c", &script, env!("CARGO_BIN_EXE_evalbox")]);
        let failed = CommandOutput::of(limited.current_dir(project.path("")));
        assert!(!failed.0.status.success(), "{}", failed.text());
        assert!(files(&project, "corpus/cases/a") == before);

        project.evalbox("case save edited").exits(0);
        assert_eq!(project.read("corpus/cases/a/base/data.txt").len(), 300_000);
        assert!(files(&project, "corpus/cases") == files(&project, "corpus/cases/a"));
    }
}

#[test]
fn a_save_that_was_killed_after_it_replaced_the_case_can_be_repeated() {
    let project = edited_case();
    let path = "edited/.evalbox-state.json";
    let read_marker = || serde_json::from_str::<Value>(&project.read(path)).unwrap();
    let mut marker = read_marker();
    project.evalbox("case save edited").exits(0);
    marker["saving"] = read_marker()["digest"].take();
    write(project.path(path), marker.to_string());
    write(project.path(&format!("{path}.new")), "{");
    write(project.path("edited/data.txt"), "shorter\n");

    project.evalbox("case save edited").exits(0);
    assert_eq!(project.read("corpus/cases/a/base/data.txt"), "shorter\n");
    assert_eq!(files(&project, "corpus/cases/a/base").len(), 2);
}
