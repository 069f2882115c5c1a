//! `evalbox doctor` for one job: a corpus, a repository or an executor.

use crate::support::*;

/// Asserts that exactly these things are missing, each with a hint that holds the given text.
#[track_caller]
fn assert_lacks(output: &CommandOutput, expected: &[(&str, &str)]) {
    let json = output.exits(i32::from(!expected.is_empty())).json();
    let checks = json["checks"].as_array().unwrap().iter();
    let lacks = Vec::from_iter(checks.filter(|check| check["works"] == false));
    assert_eq!(lacks.len(), expected.len(), "{json:#}");
    for (lack, (name, hint)) in lacks.iter().zip(expected) {
        assert_eq!(lack["name"], *name, "{json:#}");
        assert!(lack["remedy"].as_str().unwrap().contains(hint), "{lack}");
    }
}

#[test]
fn a_corpus_is_told_only_what_its_cases_need() {
    let project = Project::with_cases(2);
    assert_lacks(&project.evalbox("doctor corpus --json"), &[]);
    let bare = || project.evalbox_with_only(&["bwrap"], "doctor corpus --json");
    assert_lacks(&bare(), &[("python", "apt install python3-pip")]);
    assert_eq!(bare().json()["checks"][1]["cases"], 2);

    let native = |id, keys: &str| {
        let oracle = format!("runtime = 'process'\ncommand = 'true'\n{keys}");
        project.case(id).oracle(&oracle);
    };
    native("granted", "toolchain = 'zig'");
    native(
        "required",
        "toolchain = 'unused'\nrequires = ['sh', 'no-such-program']",
    );
    for (name, version) in [("conda", "3.9"), ("go", "1.22")] {
        native(name, &format!("environment = '{name}'"));
        let path = project.path(&format!("corpus/environments/{name}/environment.toml"));
        write(
            path,
            format!("ecosystem = '{name}'\nversion = '{version}'\n"),
        );
    }
    let script = "runtime = 'javascript'\ntests = ['a.test.js']";
    project.case("script").oracle(script);
    let expected = [
        ("python", "python3-pip"),
        ("javascript", "apt install npm"),
        ("zig", "add `[toolchains.zig]`"),
        ("no-such-program", "under /usr"),
        ("go 1.22", "micromamba"),
        ("conda 3.9", "python3-pip"),
    ];
    assert_lacks(&bare(), &expected);
    bare().says("0 of 1 environment prepared");
}

#[test]
fn a_repository_is_told_of_git_its_history_and_its_tools() {
    let project = Project::empty();
    let doctor = |programs: &[&str], path: &str| {
        project.evalbox_with_only(programs, &format!("doctor {path} --json"))
    };
    let tools = ["bwrap", "git"];
    project.commit("Start", &[("main.rb", "")]);
    assert_lacks(&doctor(&["bwrap"], "repo"), &[("git", "apt install git")]);
    assert_lacks(&doctor(&tools, "repo"), &[("tests", "case new --command")]);

    let test = "package a\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n";
    project.commit("Add Go", &[("go.mod", "module a\n"), ("a_test.go", test)]);
    assert_lacks(&doctor(&tools, "repo"), &[("go", "apt install golang-go")]);
    let clone = "git clone -q --depth 1 file://$PWD/repo shallow";
    project.shell(clone).exits(0);
    let expected = [("history", "git fetch --unshallow"), ("go", "micromamba")];
    assert_lacks(&doctor(&tools, "shallow"), &expected);

    doctor(&tools, "absent").exits(2).says("name a corpus");
}

#[test]
fn an_executor_is_told_of_its_program_key_and_price() {
    let project = Project::empty();
    let settings = "[executors.ready]\ncommand = ['true']\n\
        [executors.absent]\ncommand = ['no-such-program']\n\
        [executors.script]\ncommand = ['./script']\n\
        [executors.hidden]\ncommand = ['evalbox']\n\
        [executors.modelless]\nadapter = 'openai'\n\
        [executors.model]\nadapter = 'openai'\nmodel = 'm'\nkey_env = 'DOCTOR_TEST_KEY'\n";
    write(project.path("evalbox.toml"), settings);
    write(project.path("script"), "#!/usr/bin/env no-such-language\n");
    let doctor = |name| project.shell(&format!("evalbox doctor --json --executor {name}"));
    assert_lacks(&doctor("ready"), &[]);
    assert_lacks(&doctor("absent"), &[("program", "install it")]);
    doctor("script").exits(1).says("`no-such-language` is not");
    assert_lacks(&doctor("hidden"), &[("program", "`expose`")]);
    assert_lacks(
        &doctor("modelless"),
        &[("settings", "[executors.modelless]")],
    );
    let expected = [("model API", "export"), ("price", "[prices.\"m\"]")];
    assert_lacks(&doctor("model"), &expected);
    doctor("redy").exits(2).says("did you mean `ready`?");

    write(
        project.path("evalbox.toml"),
        format!("{settings}[prices.m]\ninput = 1\noutput = 1\n"),
    );
    let ready = project.shell("DOCTOR_TEST_KEY=a-secret-value evalbox doctor --executor model");
    assert!(!ready.exits(0).text().contains("a-secret-value"));
}
