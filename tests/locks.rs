//! Freezing a run, enforcing its lock, and checking its records afterwards.

use crate::support::*;

const WITH_SKILL: &str = "[strata.main]\nskill = 'demo'";

fn project_with_skill() -> Project {
    let project = Project::with_cases(2);
    project.edit("corpus/corpus.toml", "[strata.main]", WITH_SKILL);
    write(
        project.path("corpus/skills/demo/SKILL.md"),
        "Review it.\r\n",
    );
    write(
        project.path("corpus/skills/demo/references/a.md"),
        "Be brief.\n",
    );
    write(
        project.path("corpus/skills/demo/references/review-suite/answers.md"),
        "left out",
    );
    write(project.path("reviewer.sh"), format!("echo '{CLEAN}'"));
    write(
        project.path("evalbox.toml"),
        "[executors.it]\ncommand = ['sh', 'reviewer.sh']\nexpose = ['reviewer.sh']\nmodel = 'one'",
    );
    project
}

#[test]
fn any_change_is_refused_with_its_field_named() {
    let project = project_with_skill();
    project
        .evalbox("freeze corpus --executor it --runs 2")
        .exits(0);
    project
        .evalbox("freeze corpus --executor it")
        .exits(2)
        .says("never written over");
    project
        .evalbox("run --lock evalbox.lock --out run")
        .exits(0)
        .says("4 of 4 attempts");
    for (path, from, to, field) in [
        (
            "corpus/corpus.toml",
            "version",
            "instructions = 'Be harsh.'\nversion",
            "prompt:",
        ),
        ("corpus/corpus.toml", "'1'", "'2'", "corpus_version:"),
        (
            "corpus/cases/case-1/case.toml",
            "goal 1",
            "goal one",
            "cases.case-1.payload:",
        ),
        (
            "corpus/cases/case-1/private/expect.toml",
            "large",
            "big",
            "cases.case-1.expectation:",
        ),
        (
            "corpus/skills/demo/SKILL.md",
            "it",
            "this",
            "strata.main.skill.digest:",
        ),
        (
            "evalbox.toml",
            "'one'",
            "'two'",
            "executor.settings.model: was \"one\", is now \"two\"",
        ),
        ("reviewer.sh", "echo", " echo", "executor.digest:"),
    ] {
        let was = project.read(path);
        project.edit(path, from, to);
        project
            .evalbox("run --lock evalbox.lock --out fresh")
            .exits(2)
            .says(field);
        project
            .evalbox("run corpus --executor it --runs 2 --out run")
            .exits(2)
            .says(field);
        write(project.path(path), was);
    }
    project
        .evalbox("run --lock evalbox.lock --out fresh --runs 3")
        .exits(2)
        .says("runs: was 2, is now 3");
    assert!(!project.path("fresh").exists());
    project
        .evalbox("run corpus --executor it --out corpus/skills")
        .exits(2)
        .says("is not empty");
    project
        .evalbox("run corpus --executor if --out fresh")
        .exits(2)
        .says("did you mean `it`?");
}

#[test]
fn a_moved_run_resumes_with_a_moved_corpus_and_regains_lost_grades() {
    let project = Project::with_cases(3);
    let whole = project
        .evalbox("run corpus --out run --control parrot --json")
        .exits(0)
        .json();
    let ledger = project.read("run/ledger/1.jsonl");
    std::fs::remove_dir_all(project.path("run/grades")).unwrap();
    let report = project.evalbox("report run --json").json();
    assert_eq!(
        (
            &report["attempts"]["ungraded"],
            &report["strata"]["main"]["missed"]
        ),
        (&json!(3), &json!(0))
    );
    for name in ["run", "corpus"] {
        std::fs::rename(project.path(name), project.path(&format!("moved-{name}"))).unwrap();
    }
    assert_eq!(
        project
            .evalbox("run moved-corpus --out moved-run --control parrot --json")
            .exits(0)
            .json(),
        whole
    );
    assert_eq!(project.read("moved-run/ledger/1.jsonl"), ledger);
}

#[test]
fn verify_finds_each_edit() {
    let project = Project::with_cases(2);
    project
        .evalbox("freeze corpus --control silent --runs 2")
        .exits(0);
    project
        .evalbox("run corpus --out run --control silent --jobs 1")
        .exits(0);
    project.evalbox("verify run").exits(0);
    project
        .evalbox("verify run --lock evalbox.lock")
        .exits(1)
        .says("runs: was 2, is now 1");
    let only = |dir: &str| {
        format!(
            "run/{dir}/{}",
            project
                .path("run")
                .join(dir)
                .read_dir()
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .file_name()
                .display()
        )
    };
    let first_try = project
        .read(&only("ledger"))
        .split_inclusive('\n')
        .take(2)
        .collect::<String>();
    for (path, from, to, code) in [
        (only("ledger"), "\"clean\"", "\"blocked\"", "ledger"),
        (only("ledger"), &first_try, "", "ledger"),
        (
            "run/lock.json".into(),
            "\"seed\": 0",
            "\"seed\": 1",
            "ledger",
        ),
        (
            format!(
                "run/output/{}",
                project.records("ended")[0]["stdout"].as_str().unwrap()
            ),
            "clean",
            "blocked",
            "output",
        ),
        (only("grades"), "missed", "matched", "grades"),
    ] {
        let was = project.read(&path);
        project.edit(&path, from, to);
        assert_eq!(
            project.evalbox("verify run --json").exits(1).json()["problems"][0]["code"],
            code,
            "{path}"
        );
        write(project.path(&path), was);
    }
}

#[test]
fn the_skill_goes_into_the_payload_and_the_lock() {
    let project = project_with_skill();
    let lock = project
        .evalbox("freeze corpus --executor it --json")
        .exits(0)
        .json();
    let skill = &lock["strata"]["main"]["skill"];
    assert_eq!(
        json!([skill["compris_digest"], skill["documents"], skill["bytes"]]),
        json!(["9bd4db0ec52531ef", 2, 21])
    );
    write(project.path("variant/demo/SKILL.md"), "Review it harder.\n");
    let dry = project
        .evalbox("run corpus --case case-0 --skill-root variant --dry-run --json --out run")
        .exits(0)
        .json();
    assert!(!project.path("run").exists());
    project
        .run(
            "--case case-0 --skill-root variant",
            &format!("cat >&2; echo '{CLEAN}'"),
        )
        .exits(0);
    let request: Value = serde_json::from_str(&project.outputs("stderr")[0]).unwrap();
    assert_eq!(request, dry["payloads"][0]["request"]);
    assert_eq!(
        request["skill"],
        json!({"name": "demo", "documents": {"demo/SKILL.md": "Review it harder.\n"}})
    );
    project.edit(
        "corpus/corpus.toml",
        WITH_SKILL,
        &format!("{WITH_SKILL}\nskill_dependencies = ['absent']"),
    );
    project
        .evalbox("plan corpus --dry-run")
        .exits(2)
        .says("the skill `absent` is missing");
}
