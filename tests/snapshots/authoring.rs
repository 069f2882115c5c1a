//! Commands that make, edit and import cases.

use super::*;

#[test]
fn oracle_new() {
    let project = Project::empty();
    Transcript::new(&project)
        .run("oracle new new/cases/a --lang python")
        .run("oracle new new/cases/b --lang c --json")
        .run("oracle new new/cases/a --lang go")
        .assert_snapshot("oracle-new");
}

#[test]
fn case_new() {
    let project = Project::empty();
    for (folder, text) in [("old", GOOD), ("bad", BAD), ("good", GOOD)] {
        write(project.path(folder).join(SOURCE), text);
    }
    write(project.path("good/test_limit.py"), TEST);
    let flags = "--base old --change bad --fix good --goal Tidy --cause 'the cap is lost'";
    Transcript::new(&project)
        // This command has no `--no-cache`, and other tests share the cache.
        .filter((r" \(cached\)", ""))
        .filter(PYTHON_RUNTIME)
        .run(&format!("case new first/cases/a {flags}"))
        .file("first/corpus.toml")
        .file("first/cases/a/case.toml")
        .file("first/cases/a/private/expect.toml")
        .run(&format!("case new second/cases/a {flags} --json"))
        .assert_snapshot("case-new");
}

#[test]
fn case_edit_save_rule_and_plant() {
    let project = Project::new();
    let faults = format!(
        "[[faults]]\nid = 'high'\nseverity = 'major'\nformulations = ['the cap is eleven']\n\
         edits = [{{ file = '{SOURCE}', find = '10', replace = '11' }}]"
    );
    project
        .case("a")
        .oracle(&format!(
            "runtime = 'process'\ncommand = 'grep -q 10 {SOURCE}'"
        ))
        .file("private/faults.toml", faults);
    Transcript::new(&project)
        .filter(NATIVE_RECEIPT)
        .run("case edit corpus/cases/a --out candidate")
        .run("case edit corpus/cases/a --out fixed --state fixed --json")
        .run_text_and_json("case save fixed")
        .run("case rule corpus/cases/a --by ada")
        .run("case rule corpus/cases/a --by bob --kind owner --dispute --notes Unclear --json")
        .run("case plant corpus/cases/a --out first")
        .run("case plant corpus/cases/a --out second --json")
        .file("first/cases/a--high/private/expect.toml")
        .assert_snapshot("case-edit");
}

#[test]
fn import() {
    let project = Project::empty();
    write(project.path("reviews/cap.yaml"), crate::importing::YAML);
    write(
        project.path("reviews/old.yaml"),
        "format: benchmark-case/v1\n",
    );
    write(
        project.path("tasks/add/meta.yaml"),
        "language: python\nfiles: [calc.py]\naccept: python3 check.py >/dev/null\nchange: Add.\n",
    );
    write(project.path("tasks/add/seed/calc.py"), "");
    write(project.path("tasks/add/seed/check.py"), "import calc\n");
    crate::importing::write_compris_source(&project, str::to_owned);
    for (format, source, case) in [
        ("benchmark-case", "reviews", "cap"),
        ("red-baseline", "tasks", "add"),
        ("compris", "repo/review-suite/evals/strata/s1", "cap"),
    ] {
        Transcript::new(&project)
            .run(&format!("import {format} {source} --out {format}"))
            .run(&format!("import {format} {source} --out {format}-2 --json"))
            .file(&format!("{format}/corpus.toml"))
            .file(&format!("{format}/cases/{case}/case.toml"))
            .file(&format!("{format}/cases/{case}/private/expect.toml"))
            .assert_snapshot(&format!("import-{format}"));
    }
}
