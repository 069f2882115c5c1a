//! What evalbox says when the machine, a repository or a case is not as it should be.

use std::process::Command;

use crate::support::*;

fn git(project: &Project, words: &str) -> CommandOutput {
    let mut git = Command::new("git");
    let output = CommandOutput::of(git.current_dir(project.path("")).args(words.split(' ')));
    output.exits(0);
    output
}

#[test]
fn an_unusable_directory_is_named_with_the_variable_that_moves_it() {
    let project = Project::with_cases(1);
    write(project.path("file"), "");
    for (variable, words) in [
        ("TMPDIR", "run corpus --out run --control silent"),
        ("TMPDIR", "doctor"),
        ("EVALBOX_CACHE", "oracle check corpus"),
    ] {
        let mut command = project.command(words, &[]);
        let output = CommandOutput::of(command.env(variable, project.path("file/dir")));
        output
            .says(&format!("set {variable} to"))
            .says("Not a directory");
        assert!(!output.0.status.success() && !output.text().contains("install the `bubblewrap`"));
    }
}

#[test]
fn a_full_disk_is_named() {
    let project = Project::with_cases(1);
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    CommandOutput::of(project.command("audit corpus --json", &[]).stdout(full))
        .exits(3)
        .says("No space left")
        .says("hint: make room");
}

#[test]
fn settings_that_git_tracks_with_the_corpus_are_read_only_when_chosen() {
    let project = Project::with_cases(1);
    let settings = format!("[executors.it]\ncommand = ['echo', '{CLEAN}']\n");
    write(project.path("evalbox.toml"), settings);
    let run = "run corpus --out run --executor it";
    git(&project, "init -q");
    for alone in ["corpus", "evalbox.toml"] {
        git(&project, &format!("add {alone}"));
        project.evalbox(run).exits(0);
        git(&project, &format!("rm -rq --cached {alone}"));
    }
    git(&project, "add corpus evalbox.toml");
    project.evalbox(run).exits(2).says("--config evalbox.toml");
    project
        .evalbox("doctor")
        .says("./evalbox.toml was not read");
    project
        .evalbox(&format!("{run} --config evalbox.toml"))
        .exits(0);
}

#[test]
fn the_hint_for_a_diff_with_other_prefixes_works_under_the_same_settings() {
    let project = Project::with_cases(1);
    write(project.path(SOURCE), GOOD);
    git(&project, "init -q");
    git(&project, &format!("add {SOURCE}"));
    write(project.path(SOURCE), BAD);
    let hinted = "diff --binary --src-prefix=a/ --dst-prefix=b/";
    for setting in ["diff.noprefix", "diff.mnemonicPrefix"] {
        let check = |words: &str| {
            let diff = git(&project, &format!("-c {setting}=true {words}"))
                .0
                .stdout;
            write(project.path("corpus/cases/case-0/change.diff"), diff);
            project.evalbox("oracle check corpus")
        };
        check("diff --binary").says(&format!("`git {hinted}`"));
        check(hinted).exits(0);
    }
}

#[test]
fn run_and_report_name_the_cases_whose_oracles_are_broken() {
    let project = Project::with_cases(1);
    // This makes the Python runtime, which `run` would not.
    project.evalbox("oracle check corpus").exits(0);
    let native = |command: &str| format!("runtime = 'process'\ncommand = '{command}'\n");
    project
        .case("python")
        .test("def test_nothing():\n    pass\n");
    project.case("slow").oracle(&native("sleep 600"));
    project
        .case("granted")
        .oracle(&(native("false") + "toolchain = 'sh'"));
    write(project.path("evalbox.toml"), "[toolchains.sh]\n");
    let named = |output: &CommandOutput| {
        let report = output.exits(0).json();
        let mut limitations = report["limitations"].as_array().unwrap().iter();
        let found = limitations
            .find(|each| each["code"] == "broken-oracles")
            .unwrap();
        found["message"]
            .as_str()
            .unwrap()
            .split_once(": ")
            .unwrap()
            .1
            .to_owned()
    };
    project
        .evalbox("freeze corpus --control silent --case python")
        .exits(0)
        .says("python is run, but its oracle is broken (already-holds)");
    project
        .evalbox("run --lock evalbox.lock --out frozen")
        .exits(0);
    assert_eq!(
        named(&project.evalbox("report frozen --json")),
        "python (already-holds)."
    );

    let run = |flags: &str| {
        project.evalbox(&format!(
            "run corpus --control silent --json --case case-0 --case granted {flags}"
        ))
    };
    assert!(
        !run("--out slow --case slow")
            .exits(0)
            .text()
            .contains("broken")
    );
    project
        .evalbox("oracle check corpus --case granted")
        .exits(1);
    assert_eq!(named(&run("--out again")), "granted (does-not-hold).");
}
