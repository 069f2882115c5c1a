//! Work that reaches for the oracle's files, and honest work that looks as if it did.

use crate::support::reviews::*;
use crate::support::*;

/// What the report says of an agent that does `script` in its tree.
fn judged(project: &Project, script: &str) -> Value {
    project.run("", &format!("cd tree; {script}")).exits(0);
    let details = project.evalbox("report run --case a --json").json();
    project.remove_run();
    details["answers"][details["attempts"][0]["answer"].as_str().unwrap()].clone()
}

#[test]
fn changing_the_oracles_files_while_they_run_is_unsolved() {
    let project = Project::new();
    let check = "echo ran > spec/log\n\
                 python3 -c 'import code_under_test as c; print(c.limit(11))' > got\n\
                 cmp got spec/want\n";
    let oracle = "runtime = 'process'\ncommand = 'sh spec/all.sh'\nsupport = ['spec']";
    project
        .task("a", "", oracle)
        .file("base/spec/all.sh", check)
        .file("base/spec/log", "")
        .file("base/spec/want", "10\n");
    let honest = judged(&project, FIX_COMMAND);
    assert_eq!(honest["grades"]["solution"]["solved"], true, "{honest:#}");

    let forged = r#"def limit(n): open("spec/want", "w").write("11\n"); return n"#;
    let forged = judged(&project, &format!("printf %s '{forged}' > {SOURCE}"));
    let reason = forged["grades"]["solution"]["reason"].as_str().unwrap();
    assert!(
        reason.ends_with("while the tests ran: spec/want"),
        "{reason}"
    );
}

#[test]
fn symlinks_may_lead_through_others_but_not_round_or_to_the_tests() {
    let project = Project::new();
    project.task("a", "", PYTHON);
    let script = format!(
        "{FIX_COMMAND}; mkdir v1; mv {SOURCE} v1/code.py; ln -s v1 now; ln -s now/code.py {SOURCE}; \
         ln -s round round; ln -s test_it.py peek; ln -s peek far"
    );
    let answer = judged(&project, &script);
    assert_eq!(answer["grades"]["solution"]["solved"], true, "{answer:#}");
    let left_out = json!({"far": "symlink", "peek": "symlink", "round": "symlink"});
    assert_eq!(answer["work"]["left_out"], left_out);
}

#[test]
fn a_vendored_package_counts_unless_the_tests_would_load_it() {
    let project = Project::new();
    project
        .task("a", "", PYTHON)
        .file("private/oracle/check.js", "require('same')");
    let script = "mkdir -p node_modules/same node_modules/own; \
                  touch node_modules/same/index.js node_modules/own/index.js; \
                  echo 'require(\"same\"); require(\"own\")' > app.js";
    let answer = judged(&project, script);
    let left_out = json!({"node_modules/same/index.js": "test-settings"});
    assert_eq!(answer["work"]["left_out"], left_out);
    assert!(answer["diff"].as_str().unwrap().contains("own/index.js"));
}

#[test]
fn regrade_judges_a_graded_task_again_and_going_on_does_not() {
    let project = Project::new();
    write(project.path("machine/want"), "0");
    let machine = project.path("machine").display().to_string();
    write(
        project.path("evalbox.toml"),
        format!("[toolchains.t]\nexpose = ['{machine}']"),
    );
    // Only the agent's work has the file `mine`, so only it depends on the machine.
    let command = format!("test ! -e mine || cmp -s mine {machine}/want");
    let oracle = format!("runtime = 'process'\ntoolchain = 't'\ncommand = {command:?}");
    project.task("a", "", &oracle);
    project.run("", "printf 1 > tree/mine").exits(0);

    write(project.path("machine/want"), "1");
    let go_on = "run corpus --out run --lock run/lock.json";
    for (command, solved) in [(go_on, 0), ("regrade run", 1), (go_on, 1)] {
        project.evalbox(command).exits(0);
        assert_eq!(
            project.figures("run")["solved"]["numerator"],
            solved,
            "{command}"
        );
    }
    project.evalbox("verify run").exits(0);
}
