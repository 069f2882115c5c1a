use super::*;
use crate::check::syntax::parse_tree;

/// Carries the first of the fix's files to a tree of the `older` files.
fn carry(fixed: &[(&str, &str)], check: &str, older: &[(&str, &str)]) -> Tree {
    let tests = [TreePath::new(fixed[0].0).unwrap()];
    CarriedTests::alone(&Tree::of(fixed), &tests, &tests, &[check]).overlay(&Tree::of(older))
}

#[track_caller]
fn assert_holds(overlay: &Tree, path: &str, kept: &[&str], dropped: &[&str]) {
    let text = text_at(overlay, path).expect("it is carried");
    let tree = parse_tree(path, text.as_bytes()).unwrap();
    assert!(!tree.root_node().has_error(), "{text}");
    for part in kept {
        assert!(text.contains(part), "`{part}` is missing from:\n{text}");
    }
    for part in dropped {
        assert!(!text.contains(part), "`{part}` is left in:\n{text}");
    }
}

const PYTHON: &str = "\
from __future__ import annotations
import os, json
from pages import (
    cap,  # the limit
    later,
)
from pages.new import Later
from .helpers import rows

LIMIT = json.loads('100')
OTHER = Later()
app = make()
app.add(LIMIT)

@pytest.fixture
def size():
    return LIMIT + 1

def test_later():
    later(os.sep)

class TestCap:
    def setup_method(self):
        self.app = app

    def test_other(self):
        assert OTHER

    @pytest.mark.parametrize('n', [1])
    def test_big(self, size, client, clock, n):
        assert cap(size) == rows()

class TestLater:
    def test_big(self):
        later()
";

#[test]
fn a_python_test_takes_only_its_imports_fixtures_and_helpers() {
    let conftest = "import time, later\n@fixture\ndef client(): pass\n\
        @fixture\ndef clock(): return time\n";
    let fixed = [
        ("tests/test_cap.py", PYTHON),
        ("tests/conftest.py", conftest),
        ("tests/helpers.py", "def rows(): return open('rows.txt')"),
        ("tests/rows.txt", "1"),
        ("tests/unused.py", ""),
    ];
    let older = [
        ("tests/conftest.py", "def client(): pass"),
        ("tests/helpers.py", ""),
    ];
    let overlay = carry(&fixed, "tests/test_cap.py::TestCap::test_big[1]", &older);
    let kept = [
        "import json\n",
        "cap\n)",
        "app.add",
        "def size",
        "setup_method",
        "parametrize",
        "def clock",
        "import time\n",
    ];
    let dropped = ["later", "Later", "OTHER", "os", "def client"];
    assert_holds(&overlay, "tests/test_oracle_cap.py", &kept, &dropped);
    let paths: Vec<&str> = overlay.paths().map(|path| path.as_str()).collect();
    assert_eq!(paths[..2], ["tests/helpers.py", "tests/rows.txt"]);
    assert_eq!(paths.len(), 3);
}

#[test]
fn a_javascript_test_keeps_its_suites_and_their_hooks() {
    let source = "\
import main, { cap, later } from './pages'
import type { Later } from './later'
var a = require('a')
  , b = require('b');
describe('cap', () => {
  const size = 500
  const other: Later = later()
  beforeEach(() => a.reset())
  it('leaves small sizes', () => { b(other) })
  for (const unit of ['rows']) {
    it.each([1])(`caps %d ${unit}`, () => { expect(cap(size)).toBe(100) })
  }
})
describe('floor', () => {
  beforeEach(() => later())
  it('caps 1 rows', () => {})
})
";
    let check = "src/a.test.ts > cap > caps 1 rows";
    let overlay = carry(&[("src/a.test.ts", source)], check, &[]);
    let kept = ["{ cap }", "require('a');", "const size", "a.reset", "each"];
    let dropped = ["later", "Later", "'b'", "small", "floor"];
    assert_holds(&overlay, "src/oracle_a.test.ts", &kept, &dropped);
}

#[test]
fn a_function_that_defines_the_test_is_kept_with_its_call() {
    let source = "describe('a', function () { shared(1) })\ndescribe('b', function () { it('x', f) })\n\
        function shared (n) { it('caps', function () {}); it('floors', later) }\n";
    let overlay = carry(&[("test/a.js", source)], "a caps", &[]);
    let kept = ["shared(1)", "it('caps'"];
    assert_holds(&overlay, "test/oracle_a.js", &kept, &["'b'", "floors"]);
}

#[test]
fn a_go_test_gets_its_siblings_helpers_under_new_names() {
    let test = "//go:build go1.20\n\npackage pages\n\nimport (\n\t\"os\"\n\t\"testing\"\n\n\t\"x.org/p/v2/db\"\n)\n\
        func TestCap(t *testing.T) { fetch(t, fake{fetch: db.Rows}) }\n\
        func TestLater(t *testing.T) { Later(os.Args) }\n";
    let sibling = "package pages\nimport (\"io\"; \"log\"; \"testing\")\n\
        type fake struct{ fetch int }\nfunc (f *fake) Read() error { return io.EOF }\n\
        func fetch(t *testing.T, f fake) {}\nfunc unused() { log.Print() }\n";
    let fixed = [
        ("cap_test.go", test),
        ("util_test.go", sibling),
        ("go.mod", "module x.org/p/v2\n"),
    ];
    let overlay = carry(
        &fixed,
        "x.org/p/TestCap/big",
        &[("go.mod", "module x.org/p")],
    );
    let kept = [
        "//go:build",
        "func TestCapOracle",
        "fetchOracle(t, fakeOracle{fetch: db.Rows})",
        "(f *fakeOracle) Read",
        "\"io\"",
        "\"x.org/p/db\"",
    ];
    let dropped = ["Later", "\"os\"", "log", "unused"];
    assert_holds(&overlay, "oracle_cap_test.go", &kept, &dropped);
    assert_eq!(overlay.paths().count(), 1);
}

#[test]
fn a_packages_own_go_tests_are_emptied_only_if_they_need_a_module_that_is_not_listed() {
    let fixed = [("cap_test.go", "package p\nfunc TestCap(t *testing.T) {}\n")];
    let with_manifest = |manifest| {
        let older = [
            ("go.mod", manifest),
            ("a_test.go", "package p\nimport (\"io\"; \"x.org/p/db\")\n"),
            ("b_test.go", "package p_test\nimport \"y.org/net/http2\"\n"),
            ("db/c_test.go", "package db\nimport \"z.org/other\"\n"),
        ];
        carry(&fixed, "TestCap", &older)
    };
    let listed = with_manifest("module x.org/p\nrequire y.org/net v1.0.0\n");
    assert_eq!(listed.paths().count(), 1);
    let unlisted = with_manifest("module x.org/p\nrequire y.org/ne v1.0.0\n");
    assert_eq!(unlisted.paths().count(), 3);
    assert_holds(&unlisted, "a_test.go", &["package p\n"], &["import"]);
    assert_holds(&unlisted, "b_test.go", &["package p_test\n"], &["import"]);
}

const RUST: &str = "\
#![deny(warnings)]
use pages::{Buf, Later, cap, io::{self, later}};
struct Rows;
impl Buf for Rows {}
struct Unused;
impl Buf for Unused {}
macro_rules! sized { ($name:ident) => { #[test] fn $name() { later() } } }
#[test]
#[should_panic]
fn other() { Later::new(); }
#[cfg(test)]
mod limits {
    use super::*;
    /// Big ones.
    #[test]
    fn big() { assert_eq!(cap(Rows, io::MAX), 1); }
    sized!(zero);
}
";

#[test]
fn a_rust_test_keeps_traits_and_the_macro_that_makes_it() {
    let fixed = [("tests/cap.rs", RUST), ("src/lib.rs", "pub struct Later;")];
    let overlay = carry(&fixed, "limits::big", &[]);
    let kept = ["{Buf, cap, io::{self}}", "impl Buf for Rows", "#[test]"];
    let dropped = ["deny", "later", "Later", "Unused", "should_panic", "sized"];
    assert_holds(&overlay, "tests/oracle_cap.rs", &kept, &dropped);

    let overlay = carry(&fixed, "limits::zero", &[]);
    let kept = ["macro_rules! sized", "sized!(zero);", "later}"];
    assert_holds(&overlay, "tests/oracle_cap.rs", &kept, &["big", "Rows"]);
}

#[test]
fn a_file_whose_tests_come_from_elsewhere_is_carried_whole_with_the_edited_data() {
    let source = "from cases import *\n";
    let fixed = Tree::of(&[("tests/test_a.py", source), ("tests/a.json", "[1, 2]")]);
    let [data, test] = ["tests/a.json", "tests/test_a.py"].map(|at| TreePath::new(at).unwrap());
    let carried = CarriedTests::alone(&fixed, &[data], &[test], &["test_data[2]"]);
    let overlay = carried.overlay(&Tree::of(&[("tests/a.json", "[1]")]));
    assert_eq!(text_at(&overlay, "tests/test_a.py"), Some(source));
    assert_eq!(text_at(&overlay, "tests/a.json"), Some("[1, 2]"));
}
