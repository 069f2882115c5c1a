//! Environments: `case new` on projects with dependencies, `prepare` and `--offline`.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::support::fixes::*;
use crate::support::model::MockModel;
use crate::support::*;

const PYPROJECT: &str = "[project]\nname = 'idna'\nversion = '99.0'\ndescription = ''\ndependencies = ['markupsafe']\n\
    [project.optional-dependencies]\ntest = ['pytest<8', 'requests', 'mypy']\n\
    [build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n";
const PYTHON_SOURCE: &str = "from importlib.metadata import version\n\nimport markupsafe._speedups\n\n\
    __version__ = version('idna')\n\n\ndef limit(n):\n    return n\n";
const PYTHON_TEST: &str = "import json\nimport pathlib\n\nimport pytest\nfrom idna import limit\n\n\
    PAIRS = json.loads(pathlib.Path(__file__).with_name('pairs.json').read_text())\n\n\n\
    @pytest.mark.parametrize('given, expected', PAIRS)\n\
    def test_limit(given, expected):\n    assert limit(given) == expected\n\n\n\
    def test_that_always_fails():\n    assert limit(0) == 1\n";

/// The project has the name of a package that its tests' packages need, and that pip carries.
fn python_project() -> Project {
    let project = Project::empty();
    let source = "src/idna/__init__.py";
    let files = [
        ("pyproject.toml", PYPROJECT),
        (source, PYTHON_SOURCE),
        ("tests/test_limit.py", PYTHON_TEST),
        (
            "tests/test_other.py",
            "def test_other():\n    assert True\n",
        ),
        ("tests/pairs.json", "[[1, 1]]"),
    ];
    project.commit("Start", &files);
    let fixed = PYTHON_SOURCE.replace("return n", "return min(n, 10)");
    project.commit(
        "Cap large numbers",
        &[(source, &fixed), ("tests/pairs.json", "[[1, 1], [50, 10]]")],
    );
    project
}

#[test]
fn a_python_fix_becomes_a_task_that_works_elsewhere_and_offline() {
    let project = python_project();
    project
        .evalbox(NEW_TASK)
        .exits(0)
        .says("sound a")
        .says("test_that_always_fails");
    let expect: toml::Table = project
        .read("corpus/cases/a/private/expect.toml")
        .parse()
        .unwrap();
    let listed = |key: &str| expect["oracle"][key].to_string();
    assert_eq!(
        listed("fail_to_pass"),
        r#"["tests.test_limit::test_limit[50-10]"]"#
    );
    assert_eq!(
        listed("pass_to_pass"),
        r#"["tests.test_limit::test_limit[1-1]"]"#
    );
    let pins = project.read(&project.environment_file("requirements.txt"));
    for (pin, expected) in [
        ("markupsafe==2.1.5", true),
        ("pytest==7.", true),
        ("idna", false),
        ("mypy", false),
    ] {
        assert_eq!(pins.contains(pin), expected, "{pin} in {pins}");
    }
    project
        .evalbox(&NEW_TASK.replace("cases/a", "cases/b"))
        .exits(0);
    assert_eq!(
        project
            .path("corpus/environments")
            .read_dir()
            .unwrap()
            .count(),
        1
    );

    let copy = Project::empty();
    std::fs::rename(project.path("corpus"), copy.path("corpus")).unwrap();
    drop(project);
    let command = |words: &str, rest: &[&str]| {
        let mut command = copy.command(words, rest);
        command.env("EVALBOX_CACHE", copy.path("cache"));
        command
    };
    let evalbox = |words| CommandOutput::of(&mut command(words, &[]));
    evalbox("oracle check corpus --offline")
        .exits(1)
        .says("run `evalbox prepare` first");
    evalbox("prepare corpus")
        .exits(0)
        .says("prepared 2 of 2 cases, in 1 environment");
    evalbox("oracle check corpus --offline")
        .exits(0)
        .says("2 sound");
    let script = "pytest -q -k 'not always'; \
        places=\"$VIRTUAL_ENV/.. $(python -c 'import sys; print(sys.base_prefix)')/lib/python3* /usr/lib/python3\"; \
        test -z \"$(find $places -path '*/idna/*.py' -exec cat {} + 2>/dev/null)\"; \
        sed -i 's/return n/return min(10, n)/' src/idna/__init__.py; rm -r .pytest_cache */__pycache__ src/*/__pycache__";
    assert_solved_by(&command, script, "src/idna/__init__.py");
}

#[test]
fn a_fix_that_is_not_proved_fails_with_a_next_step_that_works() {
    let project = python_project();
    let source = "src/idna/__init__.py";
    let test = "import six\nfrom idna import limit\n\n\ndef test_low():\n    assert limit(-1) == 0 and six.PY3\n";
    let fixed = PYTHON_SOURCE.replace("return n", "return max(0, min(n, 10))");
    project.commit(
        "Raise small numbers",
        &[(source, &fixed), ("tests/test_low.py", test)],
    );
    let failed = project
        .evalbox(&format!("{NEW_TASK} --json"))
        .exits(1)
        .json();
    assert_eq!(failed["unproved"]["cause"], "does-not-hold");
    assert!(
        failed["unproved"]["message"]
            .as_str()
            .unwrap()
            .contains("No module named 'six'"),
        "{failed:#}"
    );
    let pins = project.environment_file("requirements.txt");
    let name = pins.split('/').nth(2).unwrap();
    assert!(
        failed["unproved"]["hint"]
            .as_str()
            .unwrap()
            .contains(&format!("--environment {name}"))
    );
    write(project.path(&pins), project.read(&pins) + "six==1.16.0\n");
    std::fs::remove_dir_all(project.path("corpus/cases/a")).unwrap();
    project
        .evalbox(&format!("{NEW_TASK} --environment {name}"))
        .exits(0)
        .says("sound a");

    project.commit(
        "Reword",
        &[(source, &format!("{fixed}# More.\n")), ("NOTES", "")],
    );
    project
        .evalbox(&NEW_TASK.replace("cases/a", "cases/b"))
        .exits(1)
        .says("no test")
        .says("--command");
}

#[test]
fn a_javascript_fix_becomes_a_task_with_the_projects_own_runner_and_build() {
    let project = Project::empty();
    let manifest = r#"{"name": "wait", "dependencies": {"ms": "^2.0.0"}, "devDependencies": {"mocha": "^8"},
        "scripts": {"build": "mkdir -p dist && cp src/* dist", "test": "mocha -r ./test/setup.js --bail test/"}}"#;
    let source = "const ms = require('ms');\nexports.wait = (text) => ms(text);\n";
    let test = "const { wait } = require('../dist/wait');\nit('reads', () => assert.equal(wait('1s'), 1000));\n";
    let setup = ("test/setup.js", "global.assert = require('assert');\n");
    project.commit(
        "Start",
        &[
            ("package.json", manifest),
            ("src/wait.js", source),
            ("test/wait.js", test),
            setup,
        ],
    );
    let fixed = source.replace("ms(text)", "Math.min(ms(text), 5000)");
    let test = format!("{test}it('caps', () => assert.equal(wait('1h'), 5000));\n");
    project.commit(
        "Cap long waits",
        &[("src/wait.js", &fixed), ("test/wait.js", &test)],
    );
    project.evalbox(NEW_TASK).exits(0).says("sound a");
    assert!(
        project
            .read(&project.environment_file("environment.toml"))
            .contains("npm run build")
    );
    let script =
        "npm test; sed -i 's/ms(text)/Math.min(5000, ms(text))/' src/wait.js; npm run build";
    assert_solved_by(
        &|words, rest| project.command(words, rest),
        script,
        "src/wait.js",
    );
}

/// An npm registry with one package, `probe`, and a corpus whose one case needs that.
struct Registry {
    project: Project,
    server: Child,
    other: MockModel,
}

impl Registry {
    fn start() -> Self {
        let project = Project::new();
        write(project.path("home/notes"), "s3cret");
        write(
            project.path("package/install.js"),
            std::fs::read(project.program("install_script.js")).unwrap(),
        );
        std::fs::create_dir(project.path("registry")).unwrap();
        let mut server = Command::new("python3")
            .args("-u -m http.server 0 --bind 127.0.0.1".split(' '))
            .current_dir(project.path("registry"))
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let line = BufReader::new(server.stdout.as_mut().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let host = format!("127.0.0.1:{}", line.split(' ').nth(5).unwrap());
        let other = MockModel::saying("");
        let notes = project.path("home/notes");
        let install = format!(
            "node install.js {} http://{host} http://127.0.0.1:{}/",
            notes.display(),
            other.port
        );
        let mut manifest =
            json!({"name": "probe", "version": "1.0.0", "scripts": {"install": install}});
        write(project.path("package/package.json"), manifest.to_string());
        let mut tar = Command::new("tar");
        CommandOutput::of(
            tar.args(["czf", "registry/probe.tgz", "package"])
                .current_dir(project.path("")),
        )
        .exits(0);
        manifest["dist"] = json!({"tarball": format!("http://{host}/probe.tgz")});
        let listing = json!({"name": "probe", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}});
        write(project.path("registry/probe"), listing.to_string());
        write(
            project.path("home/.npmrc"),
            format!("registry=http://{host}/\n//{host}/:_authToken=s3cret\n"),
        );

        let node =
            CommandOutput::of(Command::new("node").args(["-p", "process.versions.node"])).text();
        let settings = format!("ecosystem = 'node'\nversion = '{}'\n", node.trim());
        write(
            project.path("corpus/environments/e/environment.toml"),
            settings,
        );
        write(
            project.path("corpus/environments/e/package.json"),
            r#"{"dependencies": {"probe": "1.0.0"}}"#,
        );
        let oracle =
            format!("runtime = 'process'\nenvironment = 'e'\ncommand = 'grep min {SOURCE}'");
        project.case("a").oracle(&oracle);
        Self {
            project,
            server,
            other,
        }
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.project.command(words, &[]);
        command
            .env("EVALBOX_CACHE", self.project.path("cache"))
            .env("npm_config_userconfig", self.project.path("home/.npmrc"))
            .env_remove("npm_config_registry")
            .env_remove("NPM_CONFIG_REGISTRY");
        command
    }

    fn evalbox(&self, words: &str) -> CommandOutput {
        CommandOutput::of(&mut self.command(words))
    }

    fn in_cache(&self, name: &str) -> Option<PathBuf> {
        let entries = walkdir::WalkDir::new(self.project.path("cache"))
            .into_iter()
            .flatten();
        entries
            .map(|entry| entry.into_path())
            .find(|path| path.ends_with(name))
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
fn an_install_script_reaches_only_the_users_registry() {
    for enforcer in ENFORCERS {
        let registry = Registry::start();
        write(registry.project.path("registry/proceed"), "");
        registry
            .evalbox(&format!("prepare corpus --sandbox {enforcer}"))
            .exits(0);
        let found = std::fs::read_to_string(registry.in_cache("found.json").unwrap()).unwrap();
        assert_eq!(
            found, r#"{"home":false,"token":false,"other":false}"#,
            "{enforcer}"
        );
        assert_eq!(registry.other.calls().len(), 0);
    }
}

#[test]
fn a_failed_or_killed_preparation_leaves_nothing_that_is_used() {
    let mut registry = Registry::start();
    let mut child = registry.command("prepare corpus").spawn().unwrap();
    wait_until(|| registry.in_cache("probe/started").is_some());
    child.kill().unwrap();
    child.wait().unwrap();
    registry
        .evalbox("oracle check corpus --offline")
        .exits(1)
        .says("the cache lacks environments/e");
    write(registry.project.path("registry/proceed"), "");
    registry.evalbox("prepare corpus").exits(0);
    assert!(registry.in_cache("found.json").is_some());
    registry
        .evalbox("oracle check corpus --offline")
        .exits(0)
        .says("sound a");

    registry.evalbox("cache clean").exits(0);
    let manifest = "corpus/environments/e/package.json";
    registry.project.edit(manifest, "probe", "absent");
    registry
        .evalbox("prepare corpus")
        .exits(1)
        .says("environments/e cannot be prepared")
        .says("absent");
    registry.project.edit(manifest, "absent", "probe");
    registry.server.kill().unwrap();
    registry.server.wait().unwrap();
    registry
        .evalbox("prepare corpus")
        .exits(1)
        .says("the registry at 127.0.0.1:")
        .says("cannot be reached");
    assert_eq!(registry.in_cache("packages"), None);
}

#[test]
fn a_submodule_that_is_checked_out_is_part_of_the_tree() {
    let project = Project::empty();
    let inner = Project::empty();
    inner.commit("Start", &[("expected", "mended\n")]);
    std::fs::create_dir(project.path("repo")).unwrap();
    std::fs::rename(inner.path("repo"), project.path("repo/data")).unwrap();
    project.commit("Start", &[("state", "broken\n")]);
    project.commit("Mend the state", &[("state", "mended\n")]);
    let new_task = |words: &str| {
        CommandOutput::of(&mut project.command(words, &["--command", "cmp state data/expected"]))
    };
    new_task(NEW_TASK).exits(0).says("sound a");
    std::fs::remove_dir_all(project.path("repo/data")).unwrap();
    project.evalbox("oracle check corpus --no-cache").exits(0);
    new_task(&NEW_TASK.replace("cases/a", "cases/b"))
        .exits(1)
        .says("git submodule update");
}

#[test]
fn a_command_gets_the_projects_environment_though_the_fix_has_no_test() {
    let project = python_project();
    let fixed = PYTHON_SOURCE.replace("return n", "return max(0, min(n, 10))");
    project.commit("Raise small numbers", &[("src/idna/__init__.py", &fixed)]);
    let line = "python -c 'import idna; assert idna.limit(-1) == 0'";
    CommandOutput::of(&mut project.command(NEW_TASK, &["--command", line]))
        .exits(0)
        .says("sound a");
}
