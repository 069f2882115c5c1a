//! The files that test runners load unasked, and the settings that they read.

use serde_json::{Value, json};

use crate::corpus::path::{file_name, parents};
use crate::runner::test_files::{PYTEST_FILES, pytest_sections};

/// The top-level modules of Python's standard library.
const PYTHON_MODULES: &str = include_str!("python_modules.txt");
/// Python or its test runners import these before any test, so no source may take their names.
const RUNNER_MODULES: &str = "sitecustomize usercustomize pytest _pytest pluggy iniconfig unittest";
/// pytest imports these too, but a project may have a module of the same name.
const RUNNER_DEPENDENCIES: &str = "py packaging pygments exceptiongroup tomli";
/// How the names of runners' settings files start.
const SETTINGS: &str = "jest.config. jest.setup. vitest.config. vitest.workspace. vitest.setup. \
    ava.config. karma.conf. babel.config. .babelrc .mocharc .taprc .npmrc .yarnrc node.config.json \
    rust-toolchain go.work junit-platform.properties .rspec phpunit.xml";
const SETTINGS_FOLDERS: [&str; 4] = [".cargo", ".mvn", "__mocks__", "node_modules"];

fn is_among(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}

pub fn is_runner_module(name: &str) -> bool {
    is_among(name, RUNNER_MODULES)
}

pub fn is_runner_dependency(name: &str) -> bool {
    is_among(name, RUNNER_DEPENDENCIES)
}

pub fn is_standard_module(name: &str) -> bool {
    is_among(name, PYTHON_MODULES)
}

/// Whether a file of this name does nothing but configure a test runner.
pub fn is_runner_settings(path: &str) -> bool {
    let name = file_name(path);
    PYTEST_FILES.contains(&name) || SETTINGS.split(' ').any(|start| name.starts_with(start))
}

/// Whether a runner or its toolchain may load the file though no code asks for it.
pub fn is_loaded_unasked(path: &str) -> bool {
    let is_special = |dir: &str| {
        SETTINGS_FOLDERS.contains(&file_name(dir))
            || dir.ends_with(".dist-info")
            || dir.ends_with(".egg-info")
    };
    [".pth", ".pyc", ".so"]
        .iter()
        .any(|end| path.ends_with(end))
        || ["sitecustomize.py", "usercustomize.py"].contains(&file_name(path))
        || path.contains("META-INF/services/org.junit")
        || parents(path).any(is_special)
}

/// Whether two versions of a project's manifest say different things about its tests.
pub fn test_settings_differ(path: &str, old: &str, new: &str) -> bool {
    let differ = |read: &dyn Fn(&str) -> Option<Value>, pointers: &str| {
        let [old, new] = [old, new].map(|text| read(text).unwrap_or_default());
        let mut pointers = pointers.split(' ');
        pointers.any(|pointer| old.pointer(pointer) != new.pointer(pointer))
    };
    let toml = |text: &str| toml::from_str(text).ok();
    match file_name(path) {
        "Cargo.toml" => differ(
            &toml,
            "/package/autotests /package/build /lib/test /lib/harness /lib/doctest /test /profile \
             /patch",
        ),
        "package.json" => {
            let read = |text: &str| serde_json::from_str::<Value>(text).ok();
            differ(&read, "/jest /mocha /babel /ava /tap")
                || scripts_differ(
                    &read(old).unwrap_or(json!({})),
                    &read(new).unwrap_or(json!({})),
                )
        }
        "pyproject.toml" => differ(&toml, "/tool/pytest /project/entry-points/pytest11"),
        "setup.cfg" | "tox.ini" => {
            pytest_sections(old.as_bytes()) != pytest_sections(new.as_bytes())
        }
        _ => false,
    }
}

/// A new script is harmless, unless npm would run it as the tests or around another script.
fn scripts_differ(old: &Value, new: &Value) -> bool {
    let [old, new] = [old, new].map(|all| all["scripts"].as_object().cloned().unwrap_or_default());
    let runs_unasked = |name: &str| ["test", "pre", "post"].iter().any(|s| name.starts_with(s));
    let mut names = old
        .keys()
        .chain(new.keys().filter(|name| runs_unasked(name)));
    names.any(|name| old.get(name) != new.get(name))
}
