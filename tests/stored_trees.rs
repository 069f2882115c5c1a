//! Cases whose base is in the corpus's `trees/`, and files that change while they are in use.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const ORACLE: &str = "grep -q min code_under_test.py";

fn git(project: &Project, words: &str) -> String {
    let mut git = Command::new("git");
    git.current_dir(project.path("repo"))
        .args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
        .args(words.split(' '));
    CommandOutput::of(&mut git).exits(0).text().trim().into()
}

/// The task `a` from the repository `repo/`, and the task `later`, whose base has the fix of `a`.
fn stored_tasks() -> Project {
    let project = Project::new();
    let file = |path: &str, text: &str| write(project.path("repo").join(path), text);
    let commit = |subject: &str| {
        git(&project, "add --all");
        git(&project, &format!("commit -qm {subject}"));
    };
    let new_case = |id: &str, command: &str| {
        let words = format!("case new corpus/cases/{id} --repo repo --fix HEAD --command");
        CommandOutput::of(&mut project.command(&words, &[command])).exits(0);
    };
    for path in ["docs.txt", "docs/a b", "docs0", "run.sh", "é"] {
        file(path, &format!("the file {path}\r\n"));
    }
    file(SOURCE, BAD);
    fs::set_permissions(
        project.path("repo/run.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    symlink("docs/a b", project.path("repo/link")).unwrap();
    git(&project, "init -q");
    commit("Start");
    file(SOURCE, GOOD);
    commit("Cap");
    new_case("a", ORACLE);
    file(SOURCE, &format!("{GOOD}LOW = 0\n"));
    commit("Floor");
    new_case("later", "grep -q LOW code_under_test.py");
    project
}

/// The store's packs, the largest first.
fn packs(project: &Project) -> Vec<PathBuf> {
    let entries = project.path("corpus/trees").read_dir().unwrap();
    let mut packs = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    packs.retain(|path| path.extension().is_some_and(|it| it == "pack"));
    packs.sort_by_key(|path| std::cmp::Reverse(path.metadata().unwrap().len()));
    packs
}

fn base_line(project: &Project, case: &str) -> String {
    let text = project.read(&format!("{case}/case.toml"));
    let line = text.lines().find(|line| line.starts_with("base = "));
    line.unwrap().to_owned()
}

#[test]
fn a_stored_base_needs_no_clone_and_has_the_digest_of_the_same_folder() {
    let project = stored_tasks();
    let line = base_line(&project, "corpus/cases/a");
    assert!(line.contains(&git(&project, "rev-parse HEAD~2^{tree}")));
    for pack in packs(&project) {
        git(&project, &format!("verify-pack {}", pack.display()));
    }
    fs::remove_dir_all(project.path("repo")).unwrap();
    assert!(!project.path("corpus/cases/a/base").exists());
    let locked_cases = |run: &str| {
        let words = format!("run corpus --out {run} --json -- true");
        project.evalbox(&words).exits(0);
        assert_eq!(project.check("")["a"]["status"], "sound");
        let lock = project.read(&format!("{run}/lock.json"));
        serde_json::from_str::<Value>(&lock).unwrap()["cases"].take()
    };
    let stored = locked_cases("first");
    assert!(stored["a"]["payload"].is_string());

    let to_folder = "case edit corpus/cases/a --state base --out corpus/cases/a/base";
    project.evalbox(to_folder).exits(0);
    fs::remove_file(project.path("corpus/cases/a/base/.evalbox-state.json")).unwrap();
    project.evalbox("audit corpus").says("keep only one");
    project.edit("corpus/cases/a/case.toml", &line, "");
    assert_eq!(locked_cases("second"), stored);
}

#[test]
fn an_agent_gets_a_sound_repository_with_nothing_but_its_own_tree() {
    let project = stored_tasks();
    let tree = git(&project, "rev-parse HEAD~2^{tree}");
    let fix = git(&project, &format!("rev-parse HEAD~1:{SOURCE}"));
    let store = project.path("corpus/trees");
    let script = format!(
        "set -ex; cd tree; git fsck --strict --no-dangling; test -z \"$(git status --porcelain)\"
         test $(git rev-parse 'HEAD^{{tree}}') = {tree}; test $(git rev-list --count --all) = 1
         test $(git cat-file --batch-all-objects --batch-check | wc -l) = 10
         if git cat-file -e {fix} || ls {} || grep {tree} ../request.json; then exit 1; fi
         rm docs0; git checkout docs0; echo '# min' >>{SOURCE}; git commit -qam Mend; git gc -q",
        store.display()
    );
    for enforcer in ENFORCERS {
        let run = project.run(&format!("--case a --sandbox {enforcer}"), &script);
        let solved = &run.json()["strata"]["history"]["solved"]["numerator"];
        assert_eq!(solved, 1, "{:?}", project.outputs("stderr"));
        project.remove_run();
    }
}

#[test]
fn a_stored_base_is_edited_and_planted_in_another_corpus() {
    let project = stored_tasks();
    let line = base_line(&project, "corpus/cases/a");
    project.edit("corpus/cases/a/case.toml", &line, &format!("{line} # kept"));
    project
        .evalbox("case edit corpus/cases/a --out work")
        .exits(0);
    write(project.path("work/docs/new"), "added\n");
    project.evalbox("case save work").exits(0).says("sound a");
    let saved = base_line(&project, "corpus/cases/a");
    assert!(!saved.contains(&line) && saved.ends_with(" # kept"));
    assert!(!project.path("corpus/cases/a/base").exists());

    let faults = format!(
        "[[faults]]\nid = 'low'\nseverity = 'major'\nformulations = ['the cap is a floor']\n\
         edits = [{{ file = '{SOURCE}', find = 'min', replace = 'max' }}]"
    );
    write(project.path("corpus/cases/a/private/faults.toml"), faults);
    project.evalbox("case plant corpus/cases/a --out planted");
    fs::remove_dir_all(project.path("corpus")).unwrap();
    assert!(saved.starts_with(&base_line(&project, "planted/cases/a--low")));
    project
        .evalbox("case edit planted/cases/a--low --out again")
        .exits(0);
    assert_eq!(project.read("again/docs/new"), "added\n");
}

#[test]
fn a_missing_pack_or_a_wrong_id_is_named() {
    let project = stored_tasks();
    let pack = packs(&project).remove(1);
    fs::remove_file(&pack).unwrap();
    let missing = format!("{}: missing", pack.file_name().unwrap().display());
    project
        .evalbox("oracle check corpus")
        .exits(2)
        .says(&missing);
    assert_eq!(project.check("")["a"]["status"], "sound");

    project.edit("corpus/cases/a/case.toml", "base = \"", "base = \"HEAD");
    let check = project.evalbox("oracle check corpus --case a");
    check.exits(2).says("case.toml:3").says("40 hex digits");
}

#[test]
fn a_damaged_file_in_a_pack_is_a_failure_of_the_harness_and_no_verdict() {
    let project = stored_tasks();
    let pack = packs(&project).remove(0);
    let mut bytes = fs::read(&pack).unwrap();
    // This is within the first object, which is the file that the fix edits.
    bytes[20] ^= 0xff;
    fs::write(&pack, bytes).unwrap();
    for command in [
        "oracle check corpus",
        "audit corpus",
        "run corpus --out run -- true",
    ] {
        let output = project.evalbox(command);
        output.exits(3).says(".pack: damaged").says("hint: restore");
        assert!(!output.text().contains("panicked"), "{}", output.text());
    }
}

#[test]
fn a_base_that_changes_during_an_attempt_stops_the_run_and_grades_nothing() {
    let project = Project::new();
    project.task(
        "a",
        "",
        &format!("runtime = 'process'\ncommand = '{ORACLE}'"),
    );
    let file = project.path("corpus/cases/a/base/data.txt");
    write(&file, "old");
    let edited = file.clone();
    let server = model::MockModel::start(move |_| {
        write(&edited, "new");
        model::Reply::Error(200, String::new())
    });
    let host = format!("127.0.0.1:{}", server.port);
    let script = format!(
        "python3 -c 'import urllib.request as r; r.urlopen(\"http://{host}/\")'
         echo '# min' >>tree/{SOURCE}"
    );
    let run = project.run(&format!("--allow-host {host}"), &script);
    run.exits(3).says("base/data.txt: changed while");
    assert_eq!(project.figures("run")["solved"]["denominator"], 0);
}
