//! Reading a corpus as people really write it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::*;

const EXPECT: &str = "corpus/cases/a/private/expect.toml";
const LISTING: &str = "find . -name .git -prune -o -type f -printf '%p %m ' -exec cksum {} ';' -o -type l -printf '%p %l\\n' | sort";

#[test]
fn every_kind_of_file_comes_through_a_diff_byte_for_byte() {
    let project = Project::new();
    let case = project.case("a");
    let work = project.path("work");
    let noise: Vec<u8> = (0..40_000u32)
        .map(|n| (n.wrapping_mul(n).wrapping_mul(2_654_435_761) >> 13) as u8)
        .collect();
    let long = "a line\n".repeat(20);
    let before: [(&str, &[u8]); 10] = [
        ("crlf.txt", b"a\r\nb\r\n"),
        ("latin1.txt", b"caf\xe9\n"),
        ("unended", b"a\nb"),
        ("image.bin", &noise),
        ("run.sh", b"#!/bin/sh\n"),
        ("old name.txt", long.as_bytes()),
        ("gone é.txt", b"-- x\n"),
        ("was-file", b"x\n"),
        ("emptied", b"x\n"),
        (SOURCE, GOOD.as_bytes()),
    ];
    for (path, bytes) in before {
        case.file(&format!("base/{path}"), bytes);
        write(work.join(path), bytes);
    }
    let shell = |script: &str| {
        let output = CommandOutput::of(
            Command::new("sh")
                .args(["-ec", script])
                .current_dir(&work)
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .env("LC_ALL", "C"),
        );
        output.exits(0).0.stdout.clone()
    };
    shell("git init -q && git add -A && git -c user.name=t -c user.email=t@t.test commit -qm t");
    shell(
        r#"printf 'a\r\nc\r' > crlf.txt; printf 'na\357ve\n' > latin1.txt; printf 'a\nc' > unended; printf '\0x' >> image.bin
        chmod +x run.sh; mkdir 'new dir'; mv 'old name.txt' 'new dir/año "q".txt'; echo more | tee -a new*/a*; rm gone* was-file
        mkdir was-file; printf '\0\1' > was-file/small.bin; : > emptied; : > 'empty file'; ln -s crlf.txt link; chmod -R go=u-w ."#,
    );
    case.file(
        "change.diff",
        shell("git add -A && git diff --cached --binary -M"),
    );
    case.file("base/.git/config", "history");
    project
        .run(
            "",
            &format!(
                "cd tree; test ! -e .git && export LC_ALL=C && {LISTING} >&2 && echo '{CLEAN}'"
            ),
        )
        .exits(0);
    assert_eq!(
        project.outputs("stderr"),
        [String::from_utf8(shell(LISTING)).unwrap()]
    );
    assert!(
        project.read("corpus/cases/a/base/run.sh").starts_with("#!")
            && work.join("run.sh").metadata().unwrap().permissions().mode() & 0o100 != 0
    );
}

#[test]
fn a_wrong_count_or_an_outside_path_is_a_bad_patch() {
    let project = Project::new();
    project.case("count").append("change.diff", "+smuggled\n");
    project.case("path").append(
        "change.diff",
        "--- /dev/null\n+++ b/../../x\n@@ -0,0 +1 @@\n+x\n",
    );
    let cases = project.check("");
    assert_reason(
        &cases["count"],
        "bad-patch",
        "change.diff:7: the hunk at line 3 has more lines",
    );
    assert_reason(&cases["path"], "bad-patch", "outside the tree");
}

#[test]
fn a_bom_crlf_and_blank_lines_change_nothing() {
    let project = Project::new();
    project
        .case("a")
        .file("case.toml", "kind = 'review'\ngoal = '''two\nlines'''\n");
    project.evalbox("freeze corpus --control silent").exits(0);
    for path in [
        "corpus/corpus.toml",
        "corpus/cases/a/case.toml",
        EXPECT,
        "evalbox.lock",
    ] {
        write(
            project.path(path),
            format!(
                "\u{feff}\r\n{}\r\n\r\n",
                project.read(path).replace('\n', "\r\n")
            ),
        );
    }
    project
        .evalbox("run --lock evalbox.lock --out run")
        .exits(0);
}

#[test]
fn a_mistake_is_shown_with_its_place_and_hides_no_other_case() {
    for (from, to, said) in [
        ("tests =", "test =", "expect.toml:5: unknown key `test`"),
        ("tests =", "Tests =", "did you mean `tests`?"),
        ("'changes_required'", "'Clean'", "did you mean `clean`?"),
        (
            "'changes_required'",
            "'clean'",
            "only a `changes_required` case has root causes",
        ),
        ("'main'", "'mian'", "expect.toml:1: unknown stratum `mian`"),
        (
            "'test_it.py'",
            "'../x.py'",
            "expect.toml:5: the path `../x.py` is outside the tree",
        ),
        (
            "tests =",
            "requirements = ['--index-url=x']\ntests =",
            "must have the form `name==version`",
        ),
        ("tests =", "build = 'make'\ntests =", "does not use `build`"),
        (
            "tests =",
            "limits.memory_mib = 99999\ntests =",
            "must be from 1 to 4096",
        ),
        ("severity", "= severity", "expect.toml:8:"),
    ] {
        let project = Project::new();
        project.case("a");
        project.case("b").file(
            "private/expect.toml",
            "stratum = 'main'\nverdict = 'blocked'\n",
        );
        project.edit(EXPECT, from, to);
        project
            .evalbox("oracle check corpus")
            .exits(2)
            .says(said)
            .says("no-oracle b");
        let report = project
            .evalbox("run corpus --out run --control silent --json")
            .exits(2)
            .says(said)
            .json();
        assert_eq!(
            (&report["attempts"]["completed"], &report["complete"]),
            (&json!(1), &json!(false))
        );
    }
}

#[test]
fn input_past_a_limit_or_outside_the_corpus_is_refused() {
    let project = Project::new();
    project
        .evalbox("oracle check corpus")
        .exits(2)
        .says("no cases");
    let sparse = |case: &Case, name: String, mib: u64| {
        fs::File::create(case.0.join("base").join(name))
            .unwrap()
            .set_len(mib << 20)
            .unwrap()
    };
    sparse(&project.case("file"), "huge".into(), 1 << 20);
    let tree = project.case("tree");
    (0..9).for_each(|number| sparse(&tree, number.to_string(), 60));
    project
        .case("deep")
        .file(&format!("base/{}f", "d/".repeat(70)), "");
    project
        .case("toml")
        .append("case.toml", &"#".repeat(2 << 20));
    project
        .case("nested")
        .append("case.toml", &format!("x = {}", "[".repeat(100_000)));
    project
        .case("latin")
        .file("case.toml", b"kind = 'review'\ngoal = 'caf\xe9'");
    write(project.path("outside.diff"), diff(SOURCE, GOOD, BAD));
    symlink(
        project.path("outside.diff"),
        project
            .case("escape")
            .remove("change.diff")
            .0
            .join("change.diff"),
    )
    .unwrap();
    let alias = project.case("alias").0;
    fs::remove_dir_all(alias.join("base"))
        .and_then(|()| symlink(".", alias.join("base")))
        .unwrap();
    CommandOutput::of(
        Command::new("mkfifo").arg(project.case("fifo").remove("case.toml").0.join("case.toml")),
    )
    .exits(0);
    let cases = project.check("");
    for (id, part) in [
        ("file", "64 MiB"),
        ("tree", "512 MiB"),
        ("deep", "64 levels"),
        ("toml", "1 MiB"),
        ("nested", "case.toml:3"),
        ("latin", "case.toml:2: not UTF-8"),
        ("escape", "outside"),
        ("alias", "symlink"),
        ("fifo", "not a regular file"),
    ] {
        assert_reason(&cases[id], "invalid-case", part);
    }
    project
        .evalbox("oracle check corpus --case fife")
        .exits(2)
        .says("did you mean");
    project.edit(
        "corpus/corpus.toml",
        "format = 1",
        "format = 2\nnew_key = 1",
    );
    project
        .evalbox("oracle check corpus")
        .exits(2)
        .says("reads format 1, not 2");
}
