//! Freezing a run, holding it to its lock, and checking its records afterwards.

use crate::support::*;

const WITH_SKILL: &str = "[strata.main]\nskill = 'demo'";

fn lab_with_skill() -> Lab {
    let lab = Lab::with_cases(2);
    lab.edit("corpus/corpus.toml", "[strata.main]", WITH_SKILL);
    write(lab.path("corpus/skills/demo/SKILL.md"), "Review it.\r\n");
    write(
        lab.path("corpus/skills/demo/references/a.md"),
        "Be brief.\n",
    );
    write(
        lab.path("corpus/skills/demo/references/review-suite/answers.md"),
        "left out",
    );
    write(lab.path("reviewer.sh"), format!("echo '{CLEAN}'"));
    write(
        lab.path("evalbox.toml"),
        "[executors.it]\ncommand = ['sh', 'reviewer.sh']\nexpose = ['reviewer.sh']\nmodel = 'one'",
    );
    lab
}

#[test]
fn any_change_is_refused_with_its_field_named() {
    let lab = lab_with_skill();
    lab.evalbox("freeze corpus --executor it --runs 2").exits(0);
    lab.evalbox("freeze corpus --executor it")
        .exits(2)
        .says("never written over");
    lab.evalbox("run --lock evalbox.lock --out run")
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
        let was = lab.read(path);
        lab.edit(path, from, to);
        lab.evalbox("run --lock evalbox.lock --out fresh")
            .exits(2)
            .says(field);
        lab.evalbox("run corpus --executor it --runs 2 --out run")
            .exits(2)
            .says(field);
        write(lab.path(path), was);
    }
    lab.evalbox("run --lock evalbox.lock --out fresh --runs 3")
        .exits(2)
        .says("runs: was 2, is now 3");
    assert!(!lab.path("fresh").exists());
    lab.evalbox("run corpus --executor it --out corpus/skills")
        .exits(2)
        .says("is not empty");
    lab.evalbox("run corpus --executor if --out fresh")
        .exits(2)
        .says("did you mean `it`?");
}

#[test]
fn a_moved_run_resumes_with_a_moved_corpus_and_regains_lost_grades() {
    let lab = Lab::with_cases(3);
    let whole = lab
        .evalbox("run corpus --out run --control parrot --json")
        .exits(0)
        .json();
    let ledger = lab.read("run/ledger/1.jsonl");
    std::fs::remove_dir_all(lab.path("run/grades")).unwrap();
    let report = lab.evalbox("report run --json").json();
    assert_eq!(
        (
            &report["attempts"]["ungraded"],
            &report["strata"]["main"]["missed"]
        ),
        (&json!(3), &json!(0))
    );
    for name in ["run", "corpus"] {
        std::fs::rename(lab.path(name), lab.path(&format!("moved-{name}"))).unwrap();
    }
    assert_eq!(
        lab.evalbox("run moved-corpus --out moved-run --control parrot --json")
            .exits(0)
            .json(),
        whole
    );
    assert_eq!(lab.read("moved-run/ledger/1.jsonl"), ledger);
}

#[test]
fn verify_finds_each_edit() {
    let lab = Lab::with_cases(2);
    lab.evalbox("freeze corpus --control silent --runs 2")
        .exits(0);
    lab.evalbox("run corpus --out run --control silent --jobs 1")
        .exits(0);
    lab.evalbox("verify run").exits(0);
    lab.evalbox("verify run --lock evalbox.lock")
        .exits(1)
        .says("runs: was 2, is now 1");
    let only = |dir: &str| {
        format!(
            "run/{dir}/{}",
            lab.path("run")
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
    let first_try = lab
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
                lab.records("ended")[0]["stdout"].as_str().unwrap()
            ),
            "clean",
            "blocked",
            "output",
        ),
        (only("grades"), "missed", "matched", "grades"),
    ] {
        let was = lab.read(&path);
        lab.edit(&path, from, to);
        assert_eq!(
            lab.evalbox("verify run --json").exits(1).json()["problems"][0]["code"],
            code,
            "{path}"
        );
        write(lab.path(&path), was);
    }
}

#[test]
fn the_skill_goes_into_the_payload_and_the_lock() {
    let lab = lab_with_skill();
    let lock = lab
        .evalbox("freeze corpus --executor it --json")
        .exits(0)
        .json();
    let skill = &lock["strata"]["main"]["skill"];
    assert_eq!(
        json!([skill["compris_digest"], skill["documents"], skill["bytes"]]),
        json!(["9bd4db0ec52531ef", 2, 21])
    );
    write(lab.path("variant/demo/SKILL.md"), "Review it harder.\n");
    let dry = lab
        .evalbox("run corpus --case case-0 --skill-root variant --dry-run --json --out run")
        .exits(0)
        .json();
    assert!(!lab.path("run").exists());
    lab.run(
        "--case case-0 --skill-root variant",
        &format!("cat >&2; echo '{CLEAN}'"),
    )
    .exits(0);
    let request: Value = serde_json::from_str(&lab.outputs("stderr")[0]).unwrap();
    assert_eq!(request, dry["payloads"][0]["request"]);
    assert_eq!(
        request["skill"],
        json!({"name": "demo", "documents": {"demo/SKILL.md": "Review it harder.\n"}})
    );
    lab.edit(
        "corpus/corpus.toml",
        WITH_SKILL,
        &format!("{WITH_SKILL}\nskill_dependencies = ['absent']"),
    );
    lab.evalbox("plan corpus --dry-run")
        .exits(2)
        .says("the skill `absent` is missing");
}
