//! Each rule of `evalbox audit` has a fixture that trips it, and a near miss that does not.

use crate::support::*;

const EXPECT: &str = "private/expect.toml";
const WORDS: &str = "Large numbers are NO-LONGER capped at ten";

/// `spoil` is given each text in turn. The first must give `code`, with `part` in its place or message.
#[track_caller]
fn rule(
    code: &str,
    part: &str,
    trips: &str,
    near_misses: &[&str],
    spoil: impl Fn(&Lab, &Case, &str),
) {
    for text in [trips].iter().chain(near_misses) {
        let lab = Lab::new();
        spoil(&lab, &lab.case("a"), text);
        let mut found = lab.audit();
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
            if *text == trips {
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
    rule(
        "bad-patch",
        "change.diff:",
        "min(n, 11)",
        &["min(n, 10)"],
        |_, case, text| _ = case.file(&format!("base/{SOURCE}"), GOOD.replace("min(n, 10)", text)),
    );
    rule(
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
        rule(
            "syntax",
            &format!("{name} does not parse at line"),
            bad,
            &[sound],
            |_, case, text| _ = case.source(name, good, text),
        );
    }
    rule(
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
    rule(
        "syntax",
        "change.diff:6",
        &hunk("        y = = 2"),
        &[&hunk("        y = 2"), opened],
        |_, case, text| _ = case.packet_only(text),
    );
    let new = |line: &str| format!("--- /dev/null\n+++ b/a.py\n@@ -0,0 +1 @@\n+{line}\n");
    rule(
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
    rule(
        "leak",
        "case.toml:null error a formulation of `uncapped`",
        WORDS,
        &near,
        |_, case, text| _ = case.goal(text),
    );
    rule("leak", "base/notes.md:3", WORDS, &near, |_, case, text| {
        _ = case.file("base/notes.md", format!("one\n\n{text}\nfour\n"))
    });
    rule("leak", "change.diff:", WORDS, &near, |_, case, text| {
        _ = case.source(SOURCE, GOOD, &format!("{BAD}# {text}\n"))
    });
    rule("leak", "the diff", WORDS, &near, |_, case, text| {
        _ = case.packet_only(&format!("--- a/a\n+++ b/a\n@@ -1,7 +1 @@\n+{text}\n"))
    });
    rule("leak", "s/SKILL.md", WORDS, &near, |lab, _, text| {
        lab.edit(
            "corpus/corpus.toml",
            "[strata.main]",
            "[strata.main]\nskill = 's'",
        );
        write(lab.path("corpus/skills/s/SKILL.md"), text);
    });
    rule(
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
    rule(
        "missing-skill",
        "not searched",
        "t",
        &["s"],
        |lab, _, text| {
            lab.edit(
                "corpus/corpus.toml",
                "[strata.main]",
                &format!("[strata.main]\nskill = '{text}'"),
            );
            write(lab.path("corpus/skills/s/SKILL.md"), "");
        },
    );
}

#[test]
fn the_fix_the_oracle_names_and_history_leak() {
    let fixed = "def limit(n):\n    return n if n < 10 else 10\n";
    rule(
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
    rule(
        "leak",
        "the oracle's test_it.py",
        TEST,
        &["def test_low():\n    assert True\n"],
        |_, case, text| _ = case.file("base/tests/test_copy.py", text),
    );
    rule(
        "leak",
        "tells of the answer",
        "limit_buggy.py",
        &["debugging.py", "fixed_point.py"],
        |_, case, text| _ = case.file(&format!("base/{text}"), ""),
    );
    rule(
        "leak",
        "root cause's id",
        "see cap-lost",
        &["the cap lost"],
        |lab, case, text| {
            lab.edit(
                "corpus/cases/a/private/expect.toml",
                "'uncapped'",
                "'cap-lost'",
            );
            case.goal(text);
        },
    );
    rule(
        "leak",
        "the case's id",
        "limit-bug",
        &["limit", "page-size"],
        |lab, _, text| _ = lab.case(text).file("base/README", text),
    );
    rule(
        "leak",
        "version history",
        "lib/.git/HEAD",
        &["lib/.gitignore"],
        |_, case, text| _ = case.file(&format!("base/{text}"), ""),
    );
    rule(
        "leak",
        "version history",
        "# v2 git bundle\n",
        &["# notes\n"],
        |_, case, text| _ = case.file("base/old", text),
    );
    rule(
        "reverted-fix",
        "warning",
        GOOD,
        &[fixed],
        |_, case, text| _ = case.file("private/fix.diff", diff(SOURCE, BAD, text)),
    );
}

#[test]
fn a_feature_that_separates_the_verdicts_is_a_shape_leak() {
    let stratum = |lab: &Lab, shape: &dyn Fn(bool, usize) -> (String, usize)| {
        for (is_clean, number) in [true, false]
            .into_iter()
            .flat_map(|is_clean| (0..3).map(move |number| (is_clean, number)))
        {
            let (goal, lines) = shape(is_clean, number);
            let case = lab.case(&if (is_clean, number) == (false, 0) {
                "a".into()
            } else {
                format!("{is_clean}{number}")
            });
            let after = format!("{BAD}{}", "pass\n".repeat(lines));
            case.goal(&goal).source(SOURCE, GOOD, &after);
            is_clean.then(|| case.clean(GOOD, &after));
        }
    };
    rule(
        "shape-leak",
        "lines added",
        "40",
        &["0", "3"],
        |lab, _, text| {
            stratum(lab, &|is_clean, number| {
                (
                    "Tidy it.".into(),
                    9 + number + if is_clean { text.parse().unwrap() } else { 0 },
                )
            });
        },
    );
    rule(
        "shape-leak",
        "the goal alone",
        "Refactor",
        &["Tidy"],
        |lab, _, text| {
            stratum(lab, &|is_clean, number| {
                (
                    format!("{} {number}", if is_clean { text } else { "Tidy" }),
                    number,
                )
            });
        },
    );
    rule(
        "shape-leak",
        "the clean cases have one",
        "Do it.",
        &["Tidy it."],
        |lab, _, text| {
            stratum(lab, &|is_clean, number| {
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
        rule(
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
        rule(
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
        rule(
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
        rule(
            "unpinned-toolchain",
            part,
            command,
            &["javac A.java"],
            |_, case, text| {
                case.task("", &shell(text))
                    .file("base/gradle/gradle-wrapper.properties", properties)
                    .file("base/gradle/gradle-wrapper.jar", "")
                    .file("base/gradlew", "");
                Ran::of(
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
fn a_cases_papers_must_be_in_order() {
    let papers = |_: &Lab, case: &Case, text: &str| {
        _ = case.append(EXPECT, &format!("[provenance]\n{text}"))
    };
    rule(
        "missing-provenance",
        "warning",
        "origin = ' '",
        &["source = 'x'"],
        papers,
    );
    rule(
        "missing-retention",
        "warning",
        "source = 'x'",
        &["source = 'x'\nlicense = 'MIT'", "origin = 'synthetic'"],
        papers,
    );
    rule(
        "mixed-ground-truth",
        "repository-history",
        "origin = 'repository_history'",
        &["origin = 'synthetic'", "origin = 'elsewhere'"],
        papers,
    );
    let scored = |lab: &Lab, case: &Case, text: &str| {
        lab.edit(
            "corpus/corpus.toml",
            "[strata.main]",
            "[strata.main]\nscored = true",
        );
        papers(lab, case, text);
    };
    rule("missing-provenance", "error", "", &["source = 'x'"], scored);
    rule(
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
        rule(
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
    rule(
        "shared-source",
        "the source `pr/1` with b",
        "two",
        &["one"],
        |lab, first, text| {
            for (case, family) in [
                (first, "one"),
                (lab.case("b").source("b.py", GOOD, BAD), text),
            ] {
                case.file(EXPECT, format!("family = '{family}'\nstratum = 'main'\nverdict = 'changes_required'\n{CAUSE}[provenance]\nsource = 'pr/1'"));
            }
        },
    );
    rule(
        "shared-source",
        "the same change",
        SOURCE,
        &["b.py"],
        |lab, _, text| _ = lab.case("b").source(text, GOOD, BAD),
    );
}

#[test]
fn secrets_surfaces_and_absent_causes() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    rule(
        "secret",
        "base/.env:2 error a GitHub token",
        &token,
        &[
            "ghp_short",
            concat!("AKIA", "IOSFODNN7EXAMPLE"),
            "-----BEGIN PRIVATE KEY-----",
        ],
        |lab, case, text| {
            case.file("base/.env", format!("\nKEY={text}\n"));
            assert!(!lab.evalbox("audit corpus").text().contains(&token));
        },
    );
    for wrong in ["src/nowhere.py", "nowhere"] {
        rule(
            "bad-surface",
            wrong,
            wrong,
            &[SOURCE, "code_under_test.py:limit", "limit"],
            |_, case, text| _ = case.append(EXPECT, &format!("surface = '{text}'")),
        );
    }
    rule(
        "no-root-cause",
        "error",
        "optional = true",
        &[""],
        |_, case, text| _ = case.append(EXPECT, text),
    );
}

#[test]
fn errors_alone_set_the_exit_status_and_our_corpus_is_clean() {
    let lab = Lab::with_cases(1);
    lab.evalbox("audit corpus")
        .exits(0)
        .says("warning[reverted-fix]");
    lab.case("b").goal(WORDS);
    lab.evalbox("audit corpus").exits(1).says("error[leak]");
    lab.case("c").file("case.toml", "=");
    lab.evalbox("audit corpus").exits(2).says("error[leak]");
    let ours = Ran::of(&mut lab.command("audit --json", &[repository("corpus").to_str().unwrap()]));
    assert_eq!(ours.exits(0).json()["problems"], json!([]));
}
