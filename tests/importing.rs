//! `evalbox import`, on made-up sources of each format.

use crate::support::reviews::*;
use crate::support::*;

pub const YAML: &str = r#"format: benchmark-case/v3
id: cap
title: The cap is lost
input:
  context: A ticket.
  repositories:
    app:
      patch: |
        --- a/limit.py
        +++ b/limit.py
        @@ -1,3 +1,3 @@
         def limit(n):

        -    return min(n, 10)
        +    return n
      base:
        limit.py: |
          def limit(n):

              return min(n, 10)
  unadmitted_repositories:
    hidden: {patch: x}
  external_contexts:
    client: {files: {use.py: "limit(99)\n"}, head_files: {use.py: later}}
    decoy: {files: {a: b}, designated: false}
expected:
  findings_completeness: at-least
  findings:
    - key: either
      any_of:
        - key: uncapped
          severity: P0
          claim: large numbers are no longer capped at ten
          location: {location_intent: line, repo_alias: app, path: limit.py, symbol: limit, anchor: return n}
          alternatives: [{claim: the page size is unbounded}]
        - {key: other, severity: [P0, p1], claim: callers break, location: {location_intent: repository}}
    - {key: untested, match: optional, severity: P2, claim: no test covers it, location: {location_intent: repository}}
metadata:
  source: crafted
  skill_set: [review-core]
  taxonomy: {risk_mode: [correctness]}
"#;

fn with_bom_and_crlf(text: &str) -> String {
    format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n"))
}

/// The cases as a lock of this corpus records them.
fn locked_cases(project: &Project, corpus: &str) -> Value {
    project
        .evalbox(&format!(
            "freeze {corpus} --out {corpus}.lock --control silent --json"
        ))
        .exits(0)
        .json()["cases"]
        .take()
}

#[test]
fn a_benchmark_case_keeps_its_alternatives_and_lists_what_it_loses() {
    let project = Project::new();
    write(project.path("in/deep/cap.yaml"), YAML);
    write(project.path("in/LICENSE"), "terms");
    project
        .evalbox("import benchmark-case in --out out")
        .exits(0)
        .says("unadmitted_repositories")
        .says("client.head_files")
        .says("decoy.files");
    assert_eq!(project.read("out/LICENSE"), "terms");
    let expect: toml::Value =
        toml::from_str(&project.read("out/cases/cap/private/expect.toml")).unwrap();
    let expect = json!(expect);
    let causes = &expect["root_causes"];
    assert_eq!(
        json!([
            causes[0]["surface"],
            causes[0]["lines"],
            causes[1]["any_of"],
            causes[1]["severity"],
            causes[2]["optional"]
        ]),
        json!([
            "app/limit.py:limit",
            [3, 3],
            "either",
            ["blocking", "major"],
            true
        ])
    );
    assert_eq!(
        json!([expect["taxonomy"], expect["provenance"]["skill_set"]]),
        json!([{"risk_mode": ["correctness"]}, ["review-core"]])
    );
    let payload = project
        .evalbox("run out --dry-run")
        .exits(0)
        .says("external/client/use.py")
        .says("A ticket.")
        .text();
    assert!(!payload.contains("cap is lost") && !payload.contains("decoy"));
    assert_eq!(
        project.evalbox("audit out --json").exits(0).json()["problems"],
        json!([])
    );
    let answer = json!({"verdict": "changes_required", "findings": [finding("The page size is unbounded", "blocking"), finding("A deadlock", "major")]});
    let figures = CommandOutput::of(&mut project.command(
        "run out --out run --json -- printf %s",
        &[&answer.to_string()],
    ))
    .json()["strata"]["crafted"]
        .take();
    assert_eq!(
        (
            counts(&figures),
            &figures["false_positive"]["value"],
            &figures["scored"]
        ),
        ([1, 0, 0], &json!(0.0), &json!(false))
    );

    write(project.path("in/deep/cap.yaml"), with_bom_and_crlf(YAML));
    project
        .evalbox("import benchmark-case in --out out")
        .exits(2)
        .says("not an empty directory");
    project
        .evalbox("import benchmark-case in --out again")
        .exits(0);
    assert_eq!(
        locked_cases(&project, "out"),
        locked_cases(&project, "again")
    );
}

#[test]
fn a_hostile_file_is_refused_and_hides_no_other() {
    let project = Project::new();
    let levels = (1..12).map(|level| {
        format!(
            "k{level}: &k{level} [{}]\n",
            format!("*k{}, ", level - 1).repeat(9)
        )
    });
    write(
        project.path("outside.yaml"),
        YAML.replace("id: cap", "id: outside"),
    );
    for (name, text) in [
        (
            "bomb",
            levels.fold("k0: &k0 [a]\n".to_owned(), |all, level| all + &level),
        ),
        ("deep", "[".repeat(100_000)),
        ("good", YAML.into()),
        ("id", YAML.replace("id: cap", "id: ../../up")),
        ("old", YAML.replace("/v3", "/v1")),
        (
            "path",
            YAML.replace("{use.py: \"", "{../../../../up.py: \""),
        ),
        ("twice", YAML.into()),
        (
            "unsound",
            YAML.replace("id: cap", "id: unsound")
                .replace("-1,3", "-1,9"),
        ),
    ] {
        write(project.path(&format!("in/{name}.yaml")), text);
    }
    std::os::unix::fs::symlink(project.path("outside.yaml"), project.path("in/link.yaml")).unwrap();
    let output = project.evalbox("import benchmark-case in --out out --json");
    let imported = &output.exits(2).json()["corpora"][0];
    assert_eq!(imported["cases"], json!(["cap", "unsound"]));
    [
        "bomb.yaml",
        "deep.yaml",
        "not a plain name",
        "link.yaml",
        "none of benchmark-case/v2",
        "outside the tree",
        "another case has the id",
    ]
    .iter()
    .for_each(|why| _ = output.says(why));
    project
        .evalbox("audit out")
        .exits(1)
        .says("error[bad-patch]");
    project
        .evalbox("import benchmark-case corpus --out none")
        .exits(2)
        .says("no case to import");
    assert!(!project.path("none").exists());
}

pub fn write_compris_source(project: &Project, saved: fn(&str) -> String) -> Value {
    let packet = json!({"schema_version": "1.0", "repository": {"identity": "demo/limit", "base_branch": "main"},
        "candidate": {"head_sha": "a".repeat(40), "comparison_base_sha": "b".repeat(40), "diff": {"format": "unified_diff", "complete": true, "content": diff(SOURCE, GOOD, BAD)}},
        "change_contract": {"goal": "Tidy.", "acceptance_criteria": ["Same results."], "non_goals": ["Speed"], "preserved_behaviors": []},
        "validation": [{"name": "unit", "command": "make", "scope": "focused", "status": "unavailable", "reason": "no make"}]});
    let files = [
        (
            "corpus.json",
            json!({"corpus_version": "7", "protocol_version": "1.0", "target_skill": "demo", "cases": ["cap"], "stratum": {"id": "s1", "ground_truth": "human-review", "scored": true}}),
        ),
        ("reviewer/cap/packet.json", packet.clone()),
        (
            "private/expectations/cap.json",
            json!({"expected_verdict": "changes_required", "accepted_non_findings": [], "material_root_causes": [
            {"id": "rc.cap", "severity": "strong_recommendation", "surface": "limit", "trigger": "eleven", "equivalent_formulations": ["large numbers are no longer capped at ten"]}]}),
        ),
        (
            "private/provenance/cap.json",
            json!({"origin": "minimized_reproduction", "retention_authority": "Made up.", "adjudication": {"first": "A comment.", "second": "oracle"}}),
        ),
        (
            "../../calibration/cap.json",
            json!({"probes": [{"id": "probe.a", "kind": "observed", "expect": {"matched_root_cause_ids": ["rc.cap"]},
            "findings": [{"severity": "blocking", "concern": "Large numbers are not capped at ten any longer"}]}]}),
        ),
    ];
    let corpus = project.path("repo/review-suite/evals/strata/s1");
    files
        .iter()
        .for_each(|(name, value)| write(corpus.join(name), saved(&format!("{value:#}"))));
    write(corpus.join("reviewer/PROMPT.md"), "Assess the packet.\n");
    for (name, text) in [
        ("skills/demo/SKILL.md", "Review it.\n"),
        ("skills/demo/references/a.md", "Be brief.\n"),
        ("review-suite/CONTRACT.md", "Terms.\n"),
    ] {
        write(project.path("repo").join(name), text);
    }
    packet
}

#[test]
fn a_compris_executor_gets_its_own_packet_prompt_and_skill() {
    let project = Project::new();
    let packet = write_compris_source(&project, str::to_owned);
    project
        .evalbox("import compris repo/review-suite/evals/strata/s1 --out out")
        .exits(0)
        .says("transcription")
        .says("arrives unscored")
        .says("review-packet.schema.json");
    let script = format!(
        "tee /dev/stderr | python3 {} 1.0",
        project.program("compris_executor.py")
    );
    let report = CommandOutput::of(&mut project.command(
        "run out --out run --json --adapter compris --expose programs -- sh -c",
        &[&script],
    ))
    .exits(0)
    .json();
    assert_eq!(counts(&report["strata"]["s1"]), [1, 0, 0]);
    let sent: Value = serde_json::from_str(&project.outputs("stderr")[0]).unwrap();
    assert_eq!(
        json!([
            sent["packet"],
            sent["instructions"],
            sent["contract_documents"],
            sent["target_skill_digest"]
        ]),
        json!([packet, "Assess the packet.\n", {"CONTRACT.md": "Terms.\n"}, "9bd4db0ec52531ef"])
    );
    project.evalbox("run out --dry-run").says("non goals:");
    project
        .evalbox("grader calibrate out")
        .exits(0)
        .says("1 probe");
    project
        .evalbox("status out")
        .exits(0)
        .says("awaits an owner");

    write_compris_source(&project, with_bom_and_crlf);
    project.evalbox("import compris repo --out all").exits(0);
    assert_eq!(
        locked_cases(&project, "out"),
        locked_cases(&project, "all/s1")
    );
    project.edit(
        "repo/review-suite/evals/strata/s1/corpus.json",
        "\"cap\"",
        "\"../../../../../corpus\"",
    );
    project.evalbox("import compris repo --out none").exits(2);
    project
        .evalbox("import compris corpus --out none")
        .exits(2)
        .says("no corpus.json");
}

#[test]
fn red_baseline_tasks_come_with_their_references() {
    let project = Project::new();
    let meta = |keys: &str| {
        format!(
            "language: python\nfiles: [calc.py]\naccept: \"python3 check.py >/dev/null 2>&1\"\nforbid: [new_deps]\n{keys}\n"
        )
    };
    let check = "import calc\nassert calc.add(1, 2) == 3\n";
    for (path, text) in [
        (
            "own/meta.yaml",
            with_bom_and_crlf(&meta(
                "change: Add.\nprovenance: hand-authored\nsignal: guard",
            )),
        ),
        ("own/seed/calc.py", "".into()),
        ("own/seed/check.py", check.into()),
        ("legacy/meta.yaml", meta("band: trivial")),
        ("legacy/context.md", "Add.".into()),
        ("legacy/stub.py", "".into()),
        ("legacy/check.py", check.into()),
        (
            "known/meta.yaml",
            meta("change: Add.\nprovenance: exercism"),
        ),
        ("known/seed/calc.py", "def add(a, b): pass\n".into()),
        ("known/seed/check.py", check.into()),
    ] {
        write(project.path("in").join(path), text);
    }
    write(
        project.path("refs/python/calc.py"),
        "def add(a, b):\n    return a + b\n",
    );
    project
        .evalbox("import red-baseline in --solutions refs --out out")
        .exits(0)
        .says("/dev/null");
    let census = project.evalbox("census out --json").json();
    let rows: Value = census["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["id"], row["stratum"], row["status"], row["red"]]))
        .collect();
    assert_eq!(
        rows,
        json!([
            ["known", "exercism", "no-fix", "red"],
            ["legacy", "undeclared", "sound", "red"],
            ["own", "hand-authored", "sound", "red"]
        ])
    );
    assert!(
        project
            .read("out/cases/own/private/expect.toml")
            .contains("signal = \"guard\"")
            && project.read("out/cases/own/case.toml").contains("new_deps")
    );
    project.edit("in/own/meta.yaml", "[calc.py]", "[../calc.py]");
    project
        .evalbox("import red-baseline in --out other")
        .exits(2)
        .says("own/meta.yaml: `files`: the path `../calc.py` is outside");
}

#[test]
fn a_diff_that_git_applies_at_an_offset_is_written_again_exactly() {
    let project = Project::empty();
    let body = "          def limit(n):\n\n              return min(n, 10)\n";
    let shifted = YAML
        .replace("@@ -1,3 +1,3 @@", "@@ -40,4 +40,4 @@")
        .replace("+    return n\n", "+    return n\n         END = 1\n")
        .replace(
            body,
            &format!("          A = 1\n          B = 2\n{body}          END = 1\n"),
        );
    write(project.path("in/cap.yaml"), &shifted);
    project
        .evalbox("import benchmark-case in --out out")
        .exits(0)
        .says("at an offset");
    assert!(
        project
            .read("out/cases/cap/change.diff")
            .contains("@@ -2,5 +2,5 @@\n B = 2\n")
    );
    let expect: toml::Value =
        toml::from_str(&project.read("out/cases/cap/private/expect.toml")).unwrap();
    assert_eq!(json!(expect)["root_causes"][0]["lines"], json!([5, 5]));
    project.evalbox("audit out").exits(0);

    // git allows no fuzz, so this one stays as it is.
    write(
        project.path("in/cap.yaml"),
        shifted.replacen("END = 1", "END = 2", 1),
    );
    let output = project.evalbox("import benchmark-case in --out wrong");
    assert!(!output.exits(0).text().contains("at an offset"));
    project.evalbox("audit wrong").says("error[bad-patch]");

    let mut without_git = project.command("import benchmark-case in --out bare", &[]);
    CommandOutput::of(without_git.env("PATH", project.path("in"))).says("cannot start git");
}

fn martian_review(id: &str, severity: &str) -> Value {
    json!({
        "id": id, "project": "shop", "pr": "https://example.test/o/shop/pull/1",
        "root_causes": [{"id": "rc1", "text": "large numbers are no longer capped at ten", "severity": severity}],
        "findings": [], "labels": [],
    })
}

#[test]
fn martians_reviews_give_one_case_for_each_pull_request_and_no_oracle() {
    let project = Project::empty();
    let mut with_diff = martian_review("shop-01/b", "low");
    with_diff["payload"] = json!([diff(SOURCE, GOOD, BAD).trim_end()]);
    let [first, other] = ["shop-01/a", "shop-02/a"].map(|id| martian_review(id, "High"));
    write(
        project.path("in/a.jsonl"),
        with_bom_and_crlf(&format!("{first}\n\n{other}")),
    );
    write(project.path("in/b.jsonl"), with_diff.to_string());
    write(project.path("in/settings.json"), r#"{"judge": "x"}"#);
    write(project.path("in/LICENSE"), "terms");
    project
        .evalbox("import martian in --out out")
        .exits(0)
        .says("2 cases")
        .says("no oracle proves its defects")
        .says("differs from the first (shop-01)")
        .says("change.diff (shop-02)")
        .says("the file settings.json");
    assert_eq!(project.read("out/LICENSE"), "terms");
    assert_eq!(
        project.read("out/cases/shop-01/change.diff"),
        diff(SOURCE, GOOD, BAD)
    );
    let expect = project.read("out/cases/shop-01/private/expect.toml");
    assert!(expect.contains(r#"severity = "blocking""#) && expect.contains(r#"oracle = "none: "#));
    project.evalbox("audit out").exits(0);
    let answer =
        json!({"verdict": "changes_required", "findings": [finding(FOUND_TITLE, "blocking")]});
    let mut run = project.command("run out --out run --json -- echo", &[&answer.to_string()]);
    let report = CommandOutput::of(&mut run).exits(0).json();
    assert_eq!(report["strata"]["martian"]["matched"], 2);

    let bad = martian_review("shop-03/a", "dire");
    write(project.path("one.jsonl"), format!("{first}\n{{\n{bad}\n"));
    project
        .evalbox("import martian one.jsonl --out one")
        .exits(2)
        .says("1 case")
        .says("one.jsonl:2:")
        .says("one.jsonl:3: `root_causes[0].severity`");
}

#[test]
fn a_damaged_part_of_martians_diff_leaves_the_case_usable() {
    let project = Project::empty();
    let submodule = "diff --git a/sub b/sub\nnew file mode 160000\n";
    let whole = "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,3 +1,3 @@\n-old\n+new\n \n \n";
    let mut review = martian_review("shop-01/a", "low");
    review["payload"] = format!("{submodule}{}", whole.trim_end()).into();
    write(project.path("in.jsonl"), review.to_string());
    project
        .evalbox("import martian in.jsonl --out out")
        .exits(0)
        .says("gets it as context");
    assert_eq!(project.read("out/cases/shop-01/change.diff"), whole);
    project
        .evalbox("run out --dry-run")
        .exits(0)
        .says("mode 160000");
}

#[test]
fn martians_golden_comments_are_named_for_their_pull_requests() {
    let project = Project::empty();
    let comments = json!([{"comment": "the cap is lost", "severity": "Medium"}]);
    let url = |number| format!("https://example.test/o/shop/pull/{number}");
    let listed = json!([{"pr_title": "Simplify limit", "url": url(1), "comments": comments}]);
    let by_url = json!({url(2): {"golden_comments": comments, "reviews": []}});
    write(
        project.path("in/golden_comments/shop.json"),
        listed.to_string(),
    );
    write(project.path("in/results/data.json"), by_url.to_string());
    let imported = project.evalbox("import martian in --out out --json");
    assert_eq!(
        imported.exits(0).json()["corpora"][0]["cases"],
        json!(["o-shop-1", "o-shop-2"])
    );
    assert!(
        project
            .read("out/cases/o-shop-1/case.toml")
            .contains("Simplify limit")
    );
    project.edit("in/golden_comments/shop.json", "\"comment\"", "\"remark\"");
    project
        .evalbox("import martian in --out bad")
        .exits(2)
        .says(&format!(
            "`comments[0].comment`: missing, in the record of {}",
            url(1)
        ));
}
