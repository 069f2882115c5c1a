//! Cases built or run by Rust's WASI target, Go, clang and Node, and all of `corpus/`.

use crate::support::*;
use crate::tool;

fn toolchain_flags() -> String {
    format!("--config {}", tool("evalbox.toml").display())
}

#[test]
fn every_case_of_our_corpus_is_sound() {
    let project = Project::new();
    let checked = project.evalbox(&format!(
        "oracle check {} {}",
        repository("corpus").display(),
        toolchain_flags()
    ));
    checked
        .exits(0)
        .says("35 sound, 0 broken, 11 with no oracle");
}

#[test]
fn oracle_new_writes_a_sound_case_in_each_language() {
    let project = Project::new();
    for language in ["python", "javascript", "rust", "go", "c"] {
        project
            .evalbox(&format!(
                "oracle new new/cases/{language} --lang {language}"
            ))
            .exits(0);
    }
    let checked = project
        .evalbox(&format!("oracle check new --json {}", toolchain_flags()))
        .exits(0)
        .json();
    for case in checked["cases"].as_array().unwrap() {
        // The test that passes comes after the one that traps.
        let candidate = &case["states"]["candidate"];
        assert_eq!(
            (&candidate["failed"], &candidate["passed"]),
            (&json!(1), &json!(1)),
            "{case:#}"
        );
        assert!(candidate["fuel"].is_u64());
    }
    project
        .evalbox("oracle new new/cases/go --lang c")
        .exits(2)
        .says("has an oracle already");
    project
        .evalbox("oracle run new/cases/python")
        .exits(1)
        .says("assert 11 == 10");
    project
        .evalbox("oracle run new/cases/python --state base")
        .exits(0);
    project
        .evalbox("oracle run new/cases/python --state best")
        .exits(2)
        .says("base, candidate, fixed");
    let doctor = project
        .evalbox(&format!("doctor --json {}", toolchain_flags()))
        .exits(0)
        .json();
    assert!(
        doctor["checks"]
            .as_array()
            .unwrap()
            .iter()
            .all(|check| check["works"] == true),
        "{doctor:#}"
    );
    project
        .evalbox("doctor")
        .says("grant it as `[toolchains.go]`");
}

#[test]
fn a_build_error_trap_or_missing_wasi_feature_is_not_a_defect() {
    let project = Project::new();
    let modify = |id: &str, language: &str, file: &str, from: &str, to: &str| {
        project
            .evalbox(&format!("oracle new corpus/cases/{id} --lang {language}"))
            .exits(0);
        project.edit(
            &format!("corpus/cases/{id}/private/oracle/{file}"),
            from,
            to,
        );
    };
    modify(
        "thread",
        "rust",
        "clamp_test.rs",
        "assert_eq!",
        "std::thread::spawn(|| ()); assert_eq!",
    );
    modify(
        "typo",
        "rust",
        "clamp_test.rs",
        "assert_eq!",
        "assert_equal!",
    );
    modify(
        "exec",
        "go",
        "clamp_test.go",
        "import \"testing\"",
        "import (\"os/exec\"; \"testing\")\nfunc TestRun(t *testing.T) { if exec.Command(\"true\").Run() != nil { t.Fail() } }",
    );
    modify(
        "abort",
        "c",
        "clamp_test.c",
        "assert(clamp(11, 0, 10) == 10)",
        "if (clamp(11, 0, 10) != 10) __builtin_trap()",
    );
    let files = "use std::fs; #[test] fn files() { fs::create_dir(\"/tmp/d\").unwrap(); fs::write(\"/tmp/d/a\", fs::read(\"clamp.rs\").unwrap()).unwrap(); \
        fs::rename(\"/tmp/d/a\", \"/tmp/d/b\").unwrap(); assert_eq!(fs::read_dir(\"/tmp/d\").unwrap().count(), 1); \
        assert!(fs::read_to_string(\"/tmp/d/b\").unwrap().contains(\"clamp\")); assert!(fs::write(\"clamp.rs\", \"\").is_err()); \
        let start = std::time::Instant::now(); std::thread::sleep(std::time::Duration::from_secs(3600)); assert_eq!(start.elapsed().as_secs(), 3600); } mod clamp;";
    modify("files", "rust", "clamp_test.rs", "mod clamp;", files);
    let cases = project.check(&toolchain_flags());
    assert_reason(&cases["thread"], "unsupported", "a_value_in_range_is_kept");
    assert_reason(&cases["typo"], "does-not-hold", "the build failed");
    assert_reason(&cases["exec"], "unsupported", "subprocesses");
    assert_reason(&cases["abort"], "wrong-reason", "trapped");
    assert_reason(&cases["files"], "sound", "");
}

#[test]
fn native_runners_report_each_check() {
    let project = Project::new();
    let table = [
        (
            "rust",
            "command = 'rustc --test clamp_test.rs && ./clamp_test'",
        ),
        ("go", "command = 'go test -json .'\ntoolchain = 'go'"),
        (
            "javascript",
            "command = 'node --test --test-reporter=tap'\ntoolchain = 'node'",
        ),
        (
            "python",
            "command = 'python3 -m pytest --junitxml=out/r.xml'\nresults = 'out'",
        ),
    ];
    let node = String::from_utf8(
        std::process::Command::new("node")
            .args(["-p", "process.execPath"])
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    write(
        project.path("evalbox.toml"),
        format!(
            "[toolchains.go]\nexpose = [{:?}]\n[toolchains.node]\nexpose = [{:?}]",
            tool("go"),
            std::path::Path::new(node.trim()).parent().unwrap()
        ),
    );
    for (language, keys) in table {
        project
            .evalbox(&format!(
                "oracle new corpus/cases/{language} --lang {language}"
            ))
            .exits(0);
        Case(project.path("corpus/cases").join(language))
            .oracle(&format!("runtime = 'process'\n{keys}"));
    }
    // Landlock's broker must let a linker make its output executable.
    let cases = project.check("--sandbox landlock");
    for (language, _) in table {
        assert_reason(&cases[language], "sound", "");
        let candidate = &cases[language]["states"]["candidate"];
        assert_eq!(
            (&candidate["failed"], &candidate["passed"]),
            (&json!(1), &json!(1)),
            "{candidate:#}"
        );
        assert!(candidate["toolchain"].is_string());
    }
}

#[test]
fn the_javascript_runner_agrees_with_node() {
    let project = Project::new();
    let case = project.case("a");
    case.oracle("runtime = 'javascript'\ntests = ['suite.test.mjs']")
        .file("base/data.json", "{\"n\": 1}");
    case.file("base/old.cjs", "exports.n = require('./data.json').n;");
    case.file(
        "base/suite.test.mjs",
        std::fs::read(repository("tests/programs/suite.test.mjs")).unwrap(),
    );
    let results = |runtime| {
        let checks = project.evalbox("oracle run corpus/cases/a --json").json()["checks"].take();
        let checks = checks.as_array().unwrap().iter().map(|check| {
            let name = check["name"]
                .as_str()
                .unwrap()
                .trim_start_matches("suite.test.mjs::");
            format!("{name}: {}", check["status"])
        });
        let checks: Vec<_> = checks.collect();
        assert!(checks.len() > 30, "{runtime}: {checks:?}");
        checks
    };
    let ours = results("javascript");
    case.oracle("runtime = 'process'\ncommand = 'node --test --test-reporter=tap suite.test.mjs'");
    assert_eq!(ours, results("node"));
}
