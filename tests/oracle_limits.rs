//! An oracle harms nothing, and is a pure function of its inputs.

use std::os::unix::fs::symlink;

use crate::support::*;

#[test]
fn a_hostile_oracle_ends_with_its_cause_named() {
    let project = Project::new();
    write(project.path("outside"), "secret");
    let table = [
        (
            "loops",
            "while True: pass",
            "fuel = 3_000_000_000",
            "fuel",
            "ran out of fuel",
        ),
        (
            "dawdles",
            "while True: pass",
            "seconds = 1",
            "time",
            "timed out",
        ),
        (
            "allocates",
            "a = []\n    while True: a.append(bytearray(1 << 24))",
            "",
            "memory",
            "ran out of memory",
        ),
        (
            "floods",
            "while True: print('x' * 9999)",
            "",
            "output",
            "output limit",
        ),
        (
            "fills",
            "f = open('/tmp/f', 'wb')\n    while True: f.write(bytes(1 << 20))",
            "",
            "scratch",
            "scratch quota",
        ),
        (
            "nests",
            "while True: os.mkdir('/tmp/b'); os.rename('/tmp/a', '/tmp/b/a') if os.path.exists('/tmp/a') else 0; os.rename('/tmp/b', '/tmp/a')",
            "scratch_mib = 1",
            "scratch",
            "scratch quota",
        ),
        (
            "writes",
            "open('code_under_test.py', 'w')",
            "",
            "denied",
            "read-only",
        ),
        (
            "deletes",
            "os.remove('code_under_test.py')",
            "",
            "denied",
            "read-only",
        ),
        (
            "climbs",
            "open('../../../../outside')",
            "",
            "denied",
            "out of the tree",
        ),
        (
            "follows",
            "open('relative')",
            "",
            "denied",
            "out of the tree",
        ),
        ("jumps", "open('absolute')", "", "denied", "out of the tree"),
        (
            "exits",
            "os._exit(0)",
            "",
            "crash",
            "before its tests ended",
        ),
    ];
    for (id, code, limit, ..) in table {
        let case = project.case(id);
        case.test(&format!("import os\ndef test_it():\n    {code}\n"))
            .oracle(&format!("{PYTHON}\nlimits = {{ {limit} }}"));
        symlink("../../../../outside", case.0.join("base/relative")).unwrap();
        symlink(project.path("outside"), case.0.join("base/absolute")).unwrap();
    }
    let cases = project.check("");
    for (id, .., cause, words) in table {
        assert_eq!(
            cases[id]["states"]["fixed"]["error"]["cause"], cause,
            "{:#}",
            cases[id]
        );
        assert_reason(&cases[id], "does-not-hold", words);
        assert_eq!(
            project.read(&format!("corpus/cases/{id}/base/{SOURCE}")),
            GOOD
        );
    }
    project.evalbox("oracle check corpus --case dawdles");
    assert!(
        !project
            .evalbox("oracle check corpus --case dawdles")
            .text()
            .contains("cached")
    );
}

const OBSERVER: &str = "
import os, random, tempfile, time, uuid
def test_world(tmp_path):
    before = time.time()
    time.sleep(3600)
    assert 3600 <= time.time() - before < 3601
    assert os.listdir('.') == sorted(os.listdir('.'))
    assert 'HOST_ONLY' not in os.environ and not os.path.exists('/etc')
    (tmp_path / 'a').write_text('x')
    (tmp_path / 'b').symlink_to(tmp_path / 'a')
    assert (tmp_path / 'b').read_text() == 'x'
    print(time.time(), random.random(), uuid.uuid4(), os.stat('test_it.py'), tempfile.mkdtemp(), {'a', 'b', 'c'})
";

#[test]
fn outcomes_and_fuel_repeat_in_another_directory() {
    let [here, there] = [Project::new(), Project::new()].map(|project| {
        project.case("a").test(&format!("{TEST}{OBSERVER}"));
        let run = |flags: &str| {
            CommandOutput::of(
                project
                    .command(
                        &format!("oracle run corpus/cases/a --state fixed {flags}"),
                        &[],
                    )
                    .env("HOST_ONLY", "1"),
            )
        };
        assert_ne!(run("").exits(0).text(), run("--seed 1").text());
        (project.check("")["a"].take(), run("").text())
    });
    assert_reason(&here.0, "sound", "");
    assert!(here.0["states"]["fixed"]["fuel"].as_u64().unwrap() > 0);
    assert_ne!(
        here.0["states"]["fixed"]["receipt"],
        here.0["states"]["candidate"]["receipt"]
    );
    assert_eq!(here, there);
}

#[test]
fn a_native_oracle_is_sandboxed_and_bounded() {
    let project = Project::new();
    let native = |id, script: &str| {
        project.case(id).oracle(&format!(
            "runtime = 'process'\ncommand = '''{script}'''\nlimits.seconds = 3"
        ));
    };
    native("bare", "grep -q min code_under_test.py");
    native(
        "peeks",
        &format!(
            "cat {}",
            project
                .path("corpus/cases/peeks/private/fix.diff")
                .display()
        ),
    );
    native("hangs", "sleep 100");
    native("floods", "yes");
    for enforcer in ENFORCERS {
        let cases = project.check(&format!("--sandbox {enforcer}"));
        assert_reason(&cases["bare"], "sound", "");
        assert!(
            cases["bare"]["warnings"][0]
                .as_str()
                .unwrap()
                .contains("exit status")
        );
        assert_reason(&cases["peeks"], "does-not-hold", "cat:");
        assert_reason(&cases["hangs"], "does-not-hold", "timed out");
        assert_reason(&cases["floods"], "does-not-hold", "output limit");
    }
}
