//! Tasks made from Rust and Go projects that have dependencies.

use std::process::Command;

use crate::support::fixes::*;
use crate::support::*;
use crate::tool;

#[test]
fn a_rust_fix_with_its_test_in_the_source_becomes_a_task() {
    let project = Project::empty();
    let manifest = "[package]\nname = 'show'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n";
    let source = |number: &str, more: &str| {
        format!(
            "pub fn show(n: u32) -> String {{\n    itoa::Buffer::new().format({number}).into()\n}}\n\n\
             #[cfg(test)]\nmod tests {{\n    #[test]\n    fn low() {{\n        assert_eq!(super::show(1), \"1\");\n    }}\n{more}}}\n"
        )
    };
    let high =
        "    #[test]\n    fn high() {\n        assert_eq!(super::show(50), \"10\");\n    }\n";
    project.commit(
        "Start",
        &[("Cargo.toml", manifest), ("src/lib.rs", &source("n", ""))],
    );
    project.commit(
        "Cap large numbers",
        &[("src/lib.rs", &source("n.min(10)", high))],
    );
    project.evalbox(NEW_TASK).exits(0).says("sound a");
    assert!(
        project
            .read(&project.environment_file("Cargo.lock"))
            .contains("\"1.0.11\"")
    );
    assert!(
        !project
            .read("corpus/cases/a/private/fix.diff")
            .contains("high")
    );
    // The agent's own test under the hidden one's name must not count, or make the build fail.
    let script = "cargo test --lib; \
        sed -i -e 's/format(n)/format(10.min(n))/' -e 's/^mod tests {/& #[test] fn high() { panic!() }/' src/lib.rs";
    assert_solved_by(
        &|words, rest| project.command(words, rest),
        script,
        "src/lib.rs",
    );
}

#[test]
fn a_go_fix_becomes_a_task_with_modules_from_the_users_proxy() {
    let project = Project::empty();
    let module = "example.test/most@v1.0.0";
    let folder = project.path("proxy/example.test/most/@v");
    write(
        project.path(module).join("most.go"),
        "package most\n\nconst Most = 10\n",
    );
    for path in [
        project.path(module).join("go.mod"),
        folder.join("v1.0.0.mod"),
    ] {
        write(path, "module example.test/most\n");
    }
    write(folder.join("v1.0.0.info"), r#"{"Version": "v1.0.0"}"#);
    let zip = "import sys, zipfile\nwith zipfile.ZipFile(sys.argv[1], 'w') as z: [z.write(p) for p in sys.argv[2:]]";
    let mut python = Command::new("python3");
    python
        .current_dir(project.path(""))
        .args(["-c", zip])
        .arg(folder.join("v1.0.0.zip"));
    CommandOutput::of(python.args(["go.mod", "most.go"].map(|name| format!("{module}/{name}"))))
        .exits(0);
    let proxy = format!("file://{}", project.path("proxy").display());

    let source = "package limit\n\nimport \"example.test/most\"\n\nfunc Limit(n int) int {\n\treturn min(n, 100*most.Most)\n}\n";
    let test = |name: &str, given: u32, expected: u32| {
        format!(
            "package limit\n\nimport \"testing\"\n\nfunc Test{name}(t *testing.T) {{\n\tif Limit({given}) != {expected} {{\n\t\tt.Fail()\n\t}}\n}}\n"
        )
    };
    write(
        project.path("repo/go.mod"),
        "module example.test/limit\n\ngo 1.22\n\nrequire example.test/most v1.0.0\n",
    );
    let mut go = Command::new(tool("go/bin/go"));
    go.current_dir(project.path("repo")).args([
        "mod",
        "download",
        "-modcacherw",
        "example.test/most",
    ]);
    CommandOutput::of(
        go.env("GOPROXY", &proxy)
            .env("GOSUMDB", "off")
            .env("GOMODCACHE", project.path("modules")),
    )
    .exits(0);
    project.commit(
        "Start",
        &[("limit.go", source), ("low_test.go", &test("Low", 1, 1))],
    );
    project.commit(
        "Cap at ten",
        &[
            ("limit.go", &source.replace("100*", "")),
            ("high_test.go", &test("High", 50, 10)),
        ],
    );

    let search_path = format!(
        "{}:{}",
        tool("go/bin").display(),
        std::env::var("PATH").unwrap()
    );
    let command = |words: &str, rest: &[&str]| {
        let mut command = project.command(words, rest);
        command.env("GOPROXY", &proxy).env("PATH", &search_path);
        command
    };
    CommandOutput::of(&mut command(NEW_TASK, &[]))
        .exits(0)
        .says("sound a");
    assert!(
        project
            .read("corpus/cases/a/private/expect.toml")
            .contains("^(TestHigh)$")
    );
    std::fs::remove_dir_all(project.path("proxy")).unwrap();
    assert_solved_by(
        &command,
        "go test -vet=off; sed -i 's/100\\*/1*/' limit.go",
        "limit.go",
    );
}

/// One of the old tests imports a package that nothing lists, as was usual then.
#[test]
fn a_go_regression_from_before_modules_is_mined() {
    let project = Project::empty();
    let source = |line: &str| format!("package size\n\nfunc Cap(n int) int {{\n\t{line}\n}}\n");
    let test = |name: &str, given: u32, wanted: u32| {
        format!(
            "package size_test\n\nimport (\n\t\"testing\"\n\n\t\"example.test/app/size\"\n)\n\n\
             func Test{name}(t *testing.T) {{\n\tif size.Cap({given}) != {wanted} {{\n\t\tt.Fatal(\"wrong\")\n\t}}\n}}\n"
        )
    };
    let capped = source("if n > 10 { return 10 }; return n");
    project.commit(
        "Start",
        &[
            ("size/size.go", &capped),
            ("size/low_test.go", &test("Low", 1, 1)),
            (
                "size/old_test.go",
                "package size\n\nimport _ \"example.test/gone\"\n",
            ),
        ],
    );
    project.commit(
        "Simplify Cap",
        &[
            ("size/size.go", &source("return n")),
            ("size/low_test.go", &test("Low", 12, 12)),
        ],
    );
    project.commit(
        "Use modules",
        &[
            ("go.mod", "module example.test/app\n\ngo 1.21\n"),
            ("size/old_test.go", "package size\n"),
        ],
    );
    project.commit(
        "Fix large numbers",
        &[
            ("size/size.go", &capped),
            ("size/low_test.go", &test("Low", 1, 1)),
            ("size/high_test.go", &test("High", 11, 10)),
        ],
    );
    let mut command = project.command(
        "mine repo --out corpus --kind review --fix HEAD --json",
        &[],
    );
    let path = format!(
        "{}:{}",
        tool("go/bin").display(),
        std::env::var("PATH").unwrap()
    );
    let mined = CommandOutput::of(command.env("PATH", path));
    assert_eq!(
        mined.exits(0).json()["cases"][0]["introduced"],
        "regression"
    );
    // The change's own test is run too, and asks for the defect.
    let id = mined.json()["cases"][0]["id"].take();
    let expect = format!("corpus/cases/{}/private/expect.toml", id.as_str().unwrap());
    let expect = project.read(&expect);
    assert!(expect.contains("the fix breaks"), "{expect}");
}

/// With a `build` script there is a second environment to try, which could not help.
#[test]
fn tests_that_the_usual_config_leaves_out_are_run_with_their_own() {
    let project = Project::empty();
    let manifest = r#"{"type": "module", "devDependencies": {"vitest": "^1"}, "scripts":
        {"build": "true", "test": "vitest", "test:e2e": "vitest -c e2e/vitest.config.js"}}"#;
    let config =
        |folder| format!("export default {{ test: {{ include: ['{folder}/*.test.js'] }} }}");
    let test = "import { expect, it } from 'vitest'\nimport { cap } from '../src/cap.js'\n\
        it('caps', () => expect(cap(11)).toBe(10))\n";
    project.commit(
        "Start",
        &[
            ("package.json", manifest),
            ("vitest.config.js", &config("src")),
            ("e2e/vitest.config.js", &config("e2e")),
            ("src/cap.js", "export const cap = (n) => n\n"),
        ],
    );
    let fixed = "export const cap = (n) => Math.min(n, 10)\n";
    project.commit(
        "Cap large numbers",
        &[("src/cap.js", fixed), ("e2e/cap.test.js", test)],
    );
    let made = project.evalbox(&format!("{NEW_TASK} --native -v"));
    let said = made.exits(0).says("sound a").text();
    assert_eq!(said.matches("does not prove").count(), 1, "{said}");
}
