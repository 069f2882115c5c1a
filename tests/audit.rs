//! Each rule of `evalbox audit` has a fixture that breaks it, and a near miss that does not.

use crate::support::*;

const EXPECT: &str = "private/expect.toml";
const WORDS: &str = "Large numbers are NO-LONGER capped at ten";

/// Audits a case that `modify` has changed with each text in turn. `faulty` must give the problem
/// `code`, with `part` in its location or message, and no near miss may give it.
#[track_caller]
fn assert_rule(
    code: &str,
    part: &str,
    faulty: &str,
    near_misses: &[&str],
    modify: impl Fn(&Project, &Case, &str),
) {
    for text in [faulty].iter().chain(near_misses) {
        let project = Project::new();
        modify(&project, &project.case("a"), text);
        let mut found = project.audit();
        assert!(
            code == "invalid-case"
                || found
                    .iter()
                    .all(|problem| problem["code"] != "invalid-case"),
            "{found:#?}"
        );
        found.retain(|problem| problem["code"] == code);
        let said: String = found
            .iter()
            .map(|problem| {
                format!(
                    "{}:{} {} {}",
                    problem["file"], problem["line"], problem["level"], problem["message"]
                )
                .replace('"', "")
            })
            .collect();
        assert!(
            if *text == faulty {
                said.contains(part)
            } else {
                found.is_empty()
            },
            "with {text}: {said}"
        );
    }
}

fn shell(line: &str) -> String {
    format!("runtime = 'process'\ncommand = {line:?}")
}

#[test]
fn diffs_must_apply_and_leave_code_that_parses() {
    assert_rule(
        "bad-patch",
        "change.diff:",
        "min(n, 11)",
        &["min(n, 10)"],
        |_, case, text| _ = case.file(&format!("base/{SOURCE}"), GOOD.replace("min(n, 10)", text)),
    );
    assert_rule(
        "invalid-case",
        "gaol",
        "gaol = 'x'",
        &[""],
        |_, case, text| _ = case.append("case.toml", text),
    );
    for (name, good, bad, sound) in [
        (
            "a.py",
            GOOD,
            "def limit(n):\nreturn n\n",
            "def limit[T](n):\n    return n\n",
        ),
        (
            "a.js",
            "let a = 1;\n",
            "let a = (1;\n",
            "let a = b?.c ?? 1;\n",
        ),
        (
            "a.ts",
            "let a = 1;\n",
            "let a: = 1;\n",
            "let a: number = 1;\n",
        ),
        (
            "A.java",
            "class A {}\n",
            "class A { int a = 1 }\n",
            "record A(int a) {}\n",
        ),
        ("a.json", "{}\n", "{,}\n", "[]\n"),
        ("a.toml", "a = 1\n", "a = \n", "a = 2\n"),
    ] {
        assert_rule(
            "syntax",
            &format!("{name} does not parse at line"),
            bad,
            &[sound],
            |_, case, text| _ = case.source(name, good, text),
        );
    }
    assert_rule(
        "syntax",
        "a.py",
        GOOD,
        &["print 'old'\n"],
        |_, case, text| _ = case.source("a.py", text, "print 'new'\n"),
    );
}

#[test]
fn a_packet_only_case_is_parsed_as_far_as_its_hunks_show() {
    let hunk = |added: &str| {
        format!(
            "--- a/a.py\n+++ b/a.py\n@@ -9,5 +9,6 @@\n             2)\n         y = 1\n+{added}\n         return y\n \n     def g(self):\n"
        )
    };
    let opened = "--- a/a.py\n+++ b/a.py\n@@ -1,1 +1,2 @@\n+try:\n-a()\n+    a()\n@@ -9,1 +10,3 @@\n-b()\n+    b()\n+except E:\n+    pass\n";
    assert_rule(
        "syntax",
        "change.diff:6",
        &hunk("        y = = 2"),
        &[&hunk("        y = 2"), opened],
        |_, case, text| _ = case.packet_only(text),
    );
    let new = |line: &str| format!("--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+{line}\n");
    assert_rule(
        "syntax",
        "change.diff:4",
        &new(r#"\"\"\"a\"\"\""#),
        &[&new(r#""""a""""#)],
        |_, case, text| _ = case.packet_only(text),
    );
}

#[test]
fn a_formulation_leaks_from_any_part_of_the_payload() {
    let near = ["Large numbers are capped. Ten is no longer the limit"];
    assert_rule(
        "leak",
        "case.toml:null error a formulation of `uncapped`",
        WORDS,
        &near,
        |_, case, text| _ = case.goal(text),
    );
    assert_rule("leak", "base/notes.md:3", WORDS, &near, |_, case, text| {
        _ = case.file("base/notes.md", format!("one\n\n{text}\nfour\n"))
    });
    assert_rule("leak", "change.diff:", WORDS, &near, |_, case, text| {
        _ = case.source(SOURCE, GOOD, &format!("{BAD}# {text}\n"))
    });
    assert_rule("leak", "the diff", WORDS, &near, |_, case, text| {
        _ = case.packet_only(&format!("--- a/a\n+++ b/a\n@@ -1,7 +1 @@\n+{text}\n"))
    });
    assert_rule("leak", "s/SKILL.md", WORDS, &near, |project, _, text| {
        project.edit(
            "corpus/corpus.toml",
            "[strata.main]",
            "[strata.main]\nskill = 's'",
        );
        write(project.path("corpus/skills/s/SKILL.md"), text);
    });
    assert_rule(
        "leak",
        "formulation",
        "root_causes]]\nseverity = 'minor'",
        &["non_findings]]"],
        |_, case, text| {
            case.append(
                EXPECT,
                &format!("[[{text}\nid = 'b'\nformulations = ['the parameter has one letter']"),
            )
            .goal("The parameter has one letter.");
        },
    );
    assert_rule(
        "missing-skill",
        "not searched",
        "t",
        &["s"],
        |project, _, text| {
            project.edit(
                "corpus/corpus.toml",
                "[strata.main]",
                &format!("[strata.main]\nskill = '{text}'"),
            );
            write(project.path("corpus/skills/s/SKILL.md"), "");
        },
    );
}

#[test]
fn the_fix_the_oracle_names_and_history_leak() {
    let fixed = "def limit(n):\n    return n if n < 10 else 10\n";
    assert_rule(
        "leak",
        "error a line of the fix",
        "# or: return n if n<10 else 10",
        &["# or: return min(n, 10)"],
        |_, case, text| {
            let bad = format!("{BAD}{text}\n");
            case.source(SOURCE, GOOD, &bad).file(
                "private/fix.diff",
                diff(SOURCE, &bad, &bad.replace(BAD, fixed)),
            );
        },
    );
    assert_rule(
        "leak",
        "the oracle's test_it.py",
        TEST,
        &["def test_low():\n    assert True\n"],
        |_, case, text| _ = case.file("base/tests/test_copy.py", text),
    );
    assert_rule(
        "leak",
        "tells of the answer",
        "limit_buggy.py",
        &["debugging.py", "fixed_point.py"],
        |_, case, text| _ = case.file(&format!("base/{text}"), ""),
    );
    assert_rule(
        "leak",
        "root cause's id",
        "see cap-lost",
        &["the cap lost"],
        |project, case, text| {
            project.edit(
                "corpus/cases/a/private/expect.toml",
                "'uncapped'",
                "'cap-lost'",
            );
            case.goal(text);
        },
    );
    assert_rule(
        "leak",
        "the case's id",
        "limit-bug",
        &["limit", "page-size"],
        |project, _, text| _ = project.case(text).file("base/README", text),
    );
    assert_rule(
        "leak",
        "version history",
        "lib/.git/HEAD",
        &["lib/.gitignore"],
        |_, case, text| _ = case.file(&format!("base/{text}"), ""),
    );
    assert_rule(
        "leak",
        "version history",
        "# v2 git bundle\n",
        &["# notes\n"],
        |_, case, text| _ = case.file("base/old", text),
    );
    assert_rule(
        "reverted-fix",
        "warning",
        GOOD,
        &[fixed],
        |_, case, text| _ = case.file("private/fix.diff", diff(SOURCE, BAD, text)),
    );
}

#[test]
fn a_feature_that_separates_the_verdicts_is_a_shape_leak() {
    let stratum = |project: &Project, shape: &dyn Fn(bool, usize) -> (String, usize)| {
        for (is_clean, number) in [true, false]
            .into_iter()
            .flat_map(|is_clean| (0..3).map(move |number| (is_clean, number)))
        {
            let (goal, lines) = shape(is_clean, number);
            let case = project.case(&if (is_clean, number) == (false, 0) {
                "a".into()
            } else {
                format!("{is_clean}{number}")
            });
            let after = format!("{BAD}{}", "pass\n".repeat(lines));
            case.goal(&goal).source(SOURCE, GOOD, &after);
            is_clean.then(|| case.clean(GOOD, &after));
        }
    };
    assert_rule(
        "shape-leak",
        "lines added",
        "40",
        &["0", "3"],
        |project, _, text| {
            stratum(project, &|is_clean, number| {
                (
                    "Tidy it.".into(),
                    9 + number + if is_clean { text.parse().unwrap() } else { 0 },
                )
            });
        },
    );
    assert_rule(
        "shape-leak",
        "the goal alone",
        "Refactor",
        &["Tidy"],
        |project, _, text| {
            stratum(project, &|is_clean, number| {
                (
                    format!("{} {number}", if is_clean { text } else { "Tidy" }),
                    number,
                )
            });
        },
    );
    assert_rule(
        "shape-leak",
        "the clean cases have one",
        "Do it.",
        &["Tidy it."],
        |project, _, text| {
            stratum(project, &|is_clean, number| {
                (if is_clean { text } else { "Tidy it." }.into(), number)
            });
        },
    );
}

#[test]
fn a_verdict_must_be_the_runners_own() {
    let sound = [
        "go test -run 'A|B' .",
        "set -o pipefail; pytest | tee log",
        "echo 1 | ./test",
        "make || exit 1",
        "./t $(ls | head -1)",
        "ls | cat; pytest",
    ];
    for masked in [
        "cargo test 2>&1 | grep -q ok",
        "pytest || true",
        "pytest; exit 0",
    ] {
        assert_rule(
            "piped-verdict",
            "expect.toml:4",
            masked,
            &sound,
            |_, case, text| _ = case.task("", &shell(text)),
        );
    }
}

#[test]
fn tests_that_never_run_are_counted() {
    for (name, off, on) in [
        (
            "tests/a.rs",
            "#[test]\n#[ ignore]\nfn a() {}",
            "#[test]\n// #[ignore]\nfn a() {}",
        ),
        (
            "tests/a.rs",
            "#[cfg(feature = \"x\")]\n#[test]\nfn a() {}",
            "#[cfg(feature = \"x\")]\nuse a;\n#[test]\nfn a() {}",
        ),
        (
            "tests/a.rs",
            "  #[cfg(feature = \"x\")]\n  mod m {\n    #[test]\n    fn a() {}\n  }",
            "  #[cfg(feature = \"ALL\")]\n  mod m {\n    #[test]\n    fn a() {}\n  }",
        ),
        (
            "ATest.java",
            "@Disabled(\"later\")\n@Test",
            "@DisabledOnOs(MAC)\n@Test",
        ),
        ("a.spec.js", "xit('a', f)", "exit(1)\nit('a', f)"),
        (
            "a_test.cpp",
            "#if defined(RUN_ALL_X)\nTEST_CASE(a)\n#endif",
            "#if defined(RUN_ALL)\nTEST_CASE(a)\n#endif",
        ),
        (
            "a_test.go",
            "func TestA(t *testing.T) {\n\tt.Skip()\n}",
            "func BenchmarkA(b *testing.B) {\n\tb.Skip()\n}",
        ),
        (
            "test_a.py",
            "@pytest.mark.skip\ndef test_a(): pass",
            "@pytest.mark.skipif(a)\ndef test_a(): pass",
        ),
    ] {
        assert_rule(
            "disabled-tests",
            &format!("base/{name}:"),
            off,
            &[on],
            |_, case, text| {
                _ = case
                    .task("", &shell("make -DRUN_ALL"))
                    .file(&format!("base/{name}"), text)
            },
        );
    }
}

#[test]
fn an_agent_may_edit_neither_tests_nor_what_runs_them() {
    for open in ["['Cargo.toml']", "['tests']", "['src/main.rs']", "[]"] {
        assert_rule(
            "editable-tests",
            "may edit",
            open,
            &["['src/lib.rs']", "['test_it.py']"],
            |_, case, text| {
                case.task(&format!("editable = {text}"), &shell("cargo test"))
                    .file("base/Cargo.toml", "")
                    .file("base/src/lib.rs", "");
                case.file("base/tests/a.rs", "#[test]")
                    .file("base/src/main.rs", "#[test]");
            },
        );
    }
}

#[test]
fn a_pinned_gradle_must_be_the_one_that_runs() {
    let pinned = "distributionUrl=https\\://x/gradle-8.7-bin.zip\ndistributionSha256Sum=0";
    for (command, properties, part) in [
        ("gradle test", pinned, "on PATH"),
        ("./gradlew test", "distributionUrl=x", "is not checked"),
        (
            "./gradlew test",
            pinned,
            "not the one that Gradle published",
        ),
        (
            "./gradlew test",
            "distributionSha256Sum=0",
            "warning evalbox does not know",
        ),
    ] {
        assert_rule(
            "unpinned-toolchain",
            part,
            command,
            &["javac A.java"],
            |_, case, text| {
                case.task("", &shell(text))
                    .file("base/gradle/gradle-wrapper.properties", properties)
                    .file("base/gradle/gradle-wrapper.jar", "")
                    .file("base/gradlew", "");
                CommandOutput::of(
                    std::process::Command::new("chmod")
                        .arg("+x")
                        .arg(case.0.join("base/gradlew")),
                )
                .exits(0);
            },
        );
    }
}

#[test]
fn provenance_and_adjudications_are_checked() {
    let add_provenance = |_: &Project, case: &Case, text: &str| {
        _ = case.append(EXPECT, &format!("[provenance]\n{text}"))
    };
    assert_rule(
        "missing-provenance",
        "warning",
        "origin = ' '",
        &["source = 'x'"],
        add_provenance,
    );
    assert_rule(
        "missing-retention",
        "warning",
        "source = 'x'",
        &["source = 'x'\nlicense = 'MIT'", "origin = 'synthetic'"],
        add_provenance,
    );
    assert_rule(
        "mixed-ground-truth",
        "repository-history",
        "origin = 'repository_history'",
        &["origin = 'synthetic'", "origin = 'elsewhere'"],
        add_provenance,
    );
    let scored = |project: &Project, case: &Case, text: &str| {
        project.edit(
            "corpus/corpus.toml",
            "[strata.main]",
            "[strata.main]\nscored = true",
        );
        add_provenance(project, case, text);
    };
    assert_rule("missing-provenance", "error", "", &["source = 'x'"], scored);
    assert_rule(
        "pilot-in-scored",
        "error",
        "role = 'Pilot'",
        &["role = 'main'"],
        scored,
    );
    for lacking in [
        "",
        "evidence = 'Nobody commented on it.'",
        "evidence = 'Merged without any review comments.'",
    ] {
        assert_rule(
            "no-evidence",
            "clean",
            lacking,
            &[
                "evidence = 'No one objected, and a test proves each branch.'",
                "[[adjudications]]\nby = 'ada'\nkind = 'person'",
            ],
            |_, case, text| {
                case.remove("private/fix.diff").file(
                    EXPECT,
                    format!("stratum = 'main'\nverdict = 'clean'\n[provenance]\n{text}"),
                );
            },
        );
    }
    assert_rule(
        "shared-source",
        "the source `pr/1` with b",
        "two",
        &["one"],
        |project, first, text| {
            for (case, family) in [
                (first, "one"),
                (project.case("b").source("b.py", GOOD, BAD), text),
            ] {
                case.file(EXPECT, format!("family = '{family}'\nstratum = 'main'\nverdict = 'changes_required'\n{CAUSE}[provenance]\nsource = 'pr/1'"));
            }
        },
    );
    assert_rule(
        "shared-source",
        "the same change",
        SOURCE,
        &["b.py"],
        |project, _, text| _ = project.case("b").source(text, GOOD, BAD),
    );
}

#[test]
fn secrets_surfaces_and_absent_causes() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    assert_rule(
        "secret",
        "base/.env:2 error a GitHub token",
        &token,
        &[
            "ghp_short",
            concat!("AKIA", "IOSFODNN7EXAMPLE"),
            "-----BEGIN PRIVATE KEY-----",
        ],
        |project, case, text| {
            case.file("base/.env", format!("\nKEY={text}\n"));
            assert!(!project.evalbox("audit corpus").text().contains(&token));
        },
    );
    for wrong in ["src/nowhere.py", "nowhere"] {
        assert_rule(
            "bad-surface",
            wrong,
            wrong,
            &[SOURCE, "code_under_test.py:limit", "limit"],
            |_, case, text| _ = case.append(EXPECT, &format!("surface = '{text}'")),
        );
    }
    assert_rule(
        "no-root-cause",
        "error",
        "optional = true",
        &[""],
        |_, case, text| _ = case.append(EXPECT, text),
    );
}

#[test]
fn errors_alone_set_the_exit_status_and_our_corpus_is_clean() {
    let project = Project::with_cases(1);
    project
        .evalbox("audit corpus")
        .exits(0)
        .says("warning[reverted-fix]");
    project.case("b").goal(WORDS);
    project.evalbox("audit corpus").exits(1).says("error[leak]");
    project.case("c").file("case.toml", "=");
    project.evalbox("audit corpus").exits(2).says("error[leak]");
    let ours = CommandOutput::of(
        &mut project.command("audit --json", &[repository("corpus").to_str().unwrap()]),
    );
    assert_eq!(ours.exits(0).json()["problems"], json!([]));
}
