use super::*;

const HEADER: &str = "--- a/f\n+++ b/f\n";

fn patched(diff: &str) -> Result<Tree, InputError> {
    let tree = Tree::of(&[("f", "one\ntwo\nthree\n"), ("g", "other\n")]);
    Patch::parse(diff.to_owned().into(), Path::new("x.diff"))?.apply(&tree)
}

#[test]
fn accepts_what_tools_and_editors_add() {
    let diff = format!("{HEADER}@@ -2 +2 @@ context\n-two\n+2\n");
    let forms = [
        diff.clone(),
        format!("\u{feff}{diff}"),
        format!("\n\n{diff}\n\n"),
        format!(
            "From 1 Mon\nSubject: x\n---\n f | 2 +-\n\ndiff --git a/f b/f\n{diff}-- \n2.47.3\n\n"
        ),
        diff.replace("a/f\n", "a/f\t2020-01-01\n"),
    ];
    for form in forms {
        let tree = patched(&form).unwrap();
        assert_eq!(tree.get("f").unwrap().bytes(), "one\n2\nthree\n", "{form}");
    }
}

#[test]
fn files_can_swap_names() {
    let rename = |a, b| format!("diff --git a/{a} b/{b}\nrename from {a}\nrename to {b}\n");
    let tree = patched(&(rename("f", "g") + &rename("g", "f"))).unwrap();
    assert_eq!(tree.get("f").unwrap().bytes(), "other\n");
}

#[test]
fn faults_name_their_line_and_cause() {
    let hunk = |text: &str| format!("{HEADER}{text}");
    let create = |path: &str| format!("--- /dev/null\n+++ {path}\n@@ -0,0 +1 @@\n+x\n");
    let binary = |body: &str| format!("diff --git a/f b/f\nGIT binary patch\n{body}");
    let table = [
        (String::new(), 1, "no git-style diff"),
        ("@@ -1 +1 @@\n".into(), 1, "before any file header"),
        (hunk(""), 3, "expected a hunk"),
        (hunk("@@ -x +1 @@\n"), 3, "expected `@@"),
        (
            hunk("@@ -1,3 +1,3 @@\n-one\n+1\n"),
            3,
            "counts 3 old and 3 new",
        ),
        (
            hunk("@@ -1 +1 @@\n-one\n+1\n+hidden\n"),
            6,
            "more lines than",
        ),
        (
            hunk("@@ -1 +1 @@\n-one\n+1\njunk\n"),
            6,
            "belongs to no hunk",
        ),
        (hunk("@@ -1 +1 @@\n-one\n+1"), 5, "middle of a line"),
        (hunk("@@ -1 +1 @@\n-two\n+2\n"), 4, "line 1 is \"one\\n\""),
        (hunk("@@ -1 +1 @@\r\n-one\r\n+1\r\n"), 4, "CRLF"),
        (hunk("@@ -9 +9 @@\n-x\n+y\n"), 3, "past the end"),
        (
            hunk("@@ -2 +2 @@\n-two\n+2\n@@ -1 +1 @@\n-one\n+1\n"),
            6,
            "overlaps",
        ),
        (
            hunk("@@ -1 +1 @@\n-one\n+1\n\\ No newline\n"),
            3,
            "has no newline",
        ),
        (
            hunk("@@ -1 +1 @@\n-one\n+1\n").repeat(2),
            6,
            "already changed",
        ),
        (create("b/../x"), 2, "outside the tree"),
        (create("/etc/x"), 2, "outside the tree"),
        (create("b//etc/x"), 2, "outside the tree"),
        (create("\"b/\\056\\056/x\""), 2, "outside the tree"),
        (create("b/.git/config"), 2, "version history"),
        (create("x"), 2, "lacks the prefix"),
        (create("b/g"), 1, "already exists"),
        (create("b/g/x"), 1, "not a directory"),
        (
            format!("diff --git a/f b/f\n{}", create("b/h")),
            2,
            "other files",
        ),
        (
            "--- a/h\n+++ b/h\n@@ -1 +1 @@\n-a\n+b\n".into(),
            1,
            "not in the tree",
        ),
        (
            "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n".into(),
            1,
            "lacks some",
        ),
        (
            "diff --git a/f b/h\nrename from f\nrename to ../h\n".into(),
            3,
            "outside",
        ),
        (
            "diff --git a/m b/m\nnew file mode 160000\n".into(),
            2,
            "submodule",
        ),
        (
            "diff --git a/f b/f\nBinary files a/f and b/f differ\n".into(),
            2,
            "--binary",
        ),
        (binary("literal 3\nA\n\n"), 4, "damaged line"),
        (binary("literal 3\nHcmV?d00001\n\n"), 1, "stated size"),
        (
            binary("literal 4000000000\nHcmV?d00001\n\n"),
            1,
            "larger than",
        ),
        (
            binary(&"literal 0\nHcmV?d00001\n\n".repeat(2)),
            1,
            "other content",
        ),
    ];
    for (diff, line, cause) in table {
        let shown = patched(&diff).expect_err(&diff).to_string();
        assert!(shown.starts_with(&format!("x.diff:{line}: ")), "{shown}");
        assert!(shown.contains(cause), "{shown}");
    }
}

#[test]
fn edits_are_numbered_in_the_new_file() {
    let diff = format!("{HEADER}@@ -0,0 +1,2 @@\n+a\n+b\n@@ -2,2 +4 @@\n two\n-three\n");
    let patch = Patch::parse(diff.into(), Path::new("x")).unwrap();
    let edits = patch.files[0].edits();
    let lines: Vec<_> = edits
        .iter()
        .flatten()
        .map(|e| (e.line, e.added.is_some()))
        .collect();
    assert_eq!(lines, [(1, true), (2, true), (5, false)]);
}
