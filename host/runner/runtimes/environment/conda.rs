//! conda environments: Python and other packages from conda-forge, with pip's packages on top.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::super::toolchain::missing_toolchain;
use super::super::{RunError, RunResult, Runtimes, tool};
use super::python::{self, BUILD, OLDEST_BUILD_TOOLS, REQUIREMENTS};
use super::session::Session;
use super::{Entrance, Interpreter, PACKAGES, REVISION, open_dir, text_of};
use crate::base::digest::Digest;
use crate::corpus::environment::{ENVIRONMENTS, Ecosystem, Environment, normalize_package_name};

/// The packages from conda-forge, each as `name=version`.
pub const CONDA_PACKAGES: &str = "conda.txt";
/// The packages from pip that have no pin: those of the tests, and those of the install step alone.
pub const UNPINNED: &str = "unpinned.txt";
pub const UNPINNED_BUILD: &str = "unpinned-build.txt";
/// In a prepared environment, the list of [`left_out`] pins.
const LEFT_OUT: &str = "left-out.txt";

static CONDA_PIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\w[\w.-]*)=\d[\w.+!]*$").unwrap());
/// A name, with any extras, versions and marker.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z0-9][\w.-]*) *(\[[\w., -]*\])? *(\(?[<>=!~;][^@/]*)?$").unwrap()
});

impl Runtimes {
    /// Returns the environment's Python, and the folder of the cache that holds it.
    pub(super) fn prepare_conda(
        &self,
        environment: &Environment,
    ) -> RunResult<(Interpreter, PathBuf)> {
        let spec = &environment.spec;
        let files = environment.files.digest();
        let key = Digest::of_json(&(REVISION, &spec.version, files, spec.as_of, &spec.project));
        let what = format!("{ENVIRONMENTS}/{}", environment.name);
        let dir = self.fetch_into_cache(key, &what, |dir| {
            let pins = lines(environment, CONDA_PACKAGES, &CONDA_PIN)?;
            std::fs::create_dir_all(dir)?;
            let for_pip = create(&dir.join(PACKAGES), &spec.version, pins)?;
            let interpreter = python_in(dir)?;
            let mut session = self.session(Ecosystem::Python, &interpreter, &environment.files)?;
            session.runner.policy.writable.push(dir.to_owned());
            add_pip_packages(&mut session, environment, &for_pip, dir)
        })?;
        Ok((python_in(&dir)?, dir))
    }
}

/// Reads the version from conda's own record, since starting Python would run the packages' code.
fn python_in(dir: &Path) -> RunResult<Interpreter> {
    static RECORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^python-(\d+\.\d+\.\d+)-").unwrap());
    let prefix = dir.join(PACKAGES);
    let records = prefix.join("conda-meta").read_dir()?.flatten();
    let mut names = records.filter_map(|record| record.file_name().into_string().ok());
    let version = names.find_map(|name| Some(RECORD.captures(&name)?[1].to_owned()));
    Ok(Interpreter {
        ecosystem: Ecosystem::Python,
        version: version.ok_or_else(|| missing_toolchain("conda installed no Python"))?,
        cached_in: Some(prefix.clone()),
        prefix,
    })
}

/// The lines of one of the environment's files. An installer is handed them, so each must have `form`.
fn lines(environment: &Environment, file: &str, form: &Regex) -> RunResult<Vec<String>> {
    let mut lines = Vec::new();
    for (index, line) in text_of(&environment.files, file)?.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim();
        let name = form.captures(line).map(|it| normalize_package_name(&it[1]));
        let problem = match name {
            None if line.is_empty() => continue,
            None if file == CONDA_PACKAGES => "must have the form `name=version`",
            None => "must be the name of a package, with any versions",
            Some(name)
                if file != UNPINNED_BUILD && python::is_project(&environment.spec, &name) =>
            {
                "is another copy of the project under test"
            }
            Some(_) => {
                lines.push(line.to_owned());
                continue;
            }
        };
        return Err(missing_toolchain(format!("{file}:{}: `{line}` {problem}", index + 1)).into());
    }
    Ok(lines)
}

/// micromamba runs outside the sandbox, so none of the packages' code may run with it.
fn micromamba(words: &str) -> RunResult<Command> {
    let program = tool::find("micromamba").ok_or_else(|| {
        missing_toolchain("a conda environment needs a recent micromamba on the PATH")
    })?;
    let mut command = Command::new(program);
    command.current_dir("/").args(words.split_whitespace());
    command.args(["--override-channels", "--channel", "conda-forge"]);
    Ok(command)
}

/// Those of the pins that conda-forge has, or `None` if it cannot be asked.
fn available(pins: &[String]) -> RunResult<Option<BTreeSet<String>>> {
    let answer = tool::output(micromamba("search --json")?.args(pins));
    let answer: Value = serde_json::from_str(&answer.unwrap_or_default()).unwrap_or_default();
    let pin = |package: &Value| {
        Some(format!(
            "{}={}",
            package["name"].as_str()?,
            package["version"].as_str()?
        ))
    };
    let packages = answer["result"]["pkgs"].as_array();
    Ok(packages.map(|packages| packages.iter().filter_map(pin).collect()))
}

/// Installs Python and the pins from conda-forge. If that lacks a pinned version, the others seldom
/// fit together either, so only Python is installed, and the pins are returned for pip to try.
fn create(prefix: &Path, version: &str, pins: Vec<String>) -> RunResult<Vec<String>> {
    let exact = format!("python={version}");
    let known = available(&[&pins[..], std::slice::from_ref(&exact)].concat())?;
    let is_known = |pin: &String| known.as_ref().is_none_or(|known| known.contains(pin));
    let series = Vec::from_iter(version.split('.').take(2)).join(".");
    let python = if is_known(&exact) {
        exact
    } else {
        format!("python={series}")
    };
    let (from_conda, for_pip) = match pins.iter().all(is_known) {
        true => (pins, Vec::new()),
        false => (Vec::new(), pins),
    };
    let mut command = micromamba("create --yes --skip-run-link-scripts --no-pyc --always-copy")?;
    command
        .arg("--prefix")
        .arg(prefix)
        .arg(python)
        .args(from_conda);
    tool::run(&mut command, "install the conda packages")?;
    Ok(for_pip)
}

/// Has pip install as many of conda's pins as it can, and returns the others.
fn install_instead(session: &Session, python: &str, pins: &[String]) -> RunResult<Vec<String>> {
    let for_pip = |pin: &String| {
        // These endings set conda's packages apart from others of the same name.
        let pin = pin.replace("-base=", "=").replace("-python=", "=");
        pin.replace('=', "==")
    };
    let requirements = Vec::from_iter(pins.iter().map(for_pip));
    let mut words = vec!["--python", python];
    words.extend(requirements.iter().map(String::as_str));
    match session.run(
        "uv pip install --quiet --link-mode=copy --no-deps --no-build",
        &words,
    ) {
        Err(RunError::Oracle(_)) if pins.len() == 1 => Ok(pins.to_vec()),
        Err(RunError::Oracle(_)) => {
            let (first, second) = pins.split_at(pins.len() / 2);
            let halves = [first, second].map(|half| install_instead(session, python, half));
            Ok(halves.into_iter().collect::<RunResult<Vec<_>>>()?.concat())
        }
        other => other.map(|()| Vec::new()),
    }
}

/// The pins of `conda.txt` that a prepared environment lacks, as neither conda-forge nor pip had them.
pub(super) fn left_out(dir: &Path) -> Vec<String> {
    let text = open_dir(dir).and_then(|dir| dir.read_to_string(LEFT_OUT));
    text.unwrap_or_default().lines().map(String::from).collect()
}

/// `instead` are the pins that conda-forge did not supply.
fn add_pip_packages(
    session: &mut Session,
    environment: &Environment,
    instead: &[String],
    dir: &Path,
) -> RunResult<()> {
    python::start(session)?;
    let program = session.interpreter.program().display().to_string();
    if !instead.is_empty() {
        let left_out = install_instead(session, &program, instead)?.join("\n");
        open_dir(dir)?.write(LEFT_OUT, left_out)?;
    }
    let build = dir.join(BUILD).display().to_string();
    let day = environment.spec.as_of.map(|day| format!("{day}T23:59:59Z"));
    let build_day = day.as_deref().map(|day| OLDEST_BUILD_TOOLS.max(day));
    let pins = python::pins(environment, REQUIREMENTS)?;
    let unpinned = lines(environment, UNPINNED, &REQUIREMENT)?;
    let for_build = lines(environment, UNPINNED_BUILD, &REQUIREMENT)?;
    for (packages, options, day) in [
        (pins, vec!["--no-deps"], None),
        (unpinned, vec!["--no-deps"], day.as_deref()),
        (for_build, vec!["--target", &build], build_day),
    ] {
        if !packages.is_empty() {
            let words = [options, packages.iter().map(String::as_str).collect()].concat();
            install(session, &program, &words, day)?;
        }
    }
    // The packages cannot be written to later, so their bytecode is made now. Some files are not
    // meant to compile.
    let compile = r#""$0" -m compileall -qq -x '/tests?/' "$1" || true"#;
    let library = session.interpreter.prefix.join("lib");
    let library = library.join(format!("python{}", session.interpreter.series()));
    session.run("sh -c", &[compile, &program, &library.to_string_lossy()])
}

/// uv is much faster, and only it can choose versions as of a day. pip copes with older Pythons,
/// and builds old source packages with the environment's own tools.
fn install(
    session: &mut Session,
    python: &str,
    words: &[&str],
    day: Option<&str>,
) -> RunResult<()> {
    let mut arguments = [&["--python", python], words].concat();
    arguments.extend(day.iter().flat_map(|day| ["--exclude-newer", day]));
    match session.run("uv pip install --quiet --link-mode=copy", &arguments) {
        Err(RunError::Oracle(error)) => tracing::info!(%error, "trying pip in place of uv"),
        other => return other,
    }
    for (from, to) in [
        ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"),
        ("UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"),
        ("UV_INSECURE_HOST", "PIP_TRUSTED_HOST"),
        ("SSL_CERT_FILE", "PIP_CERT"),
    ] {
        if let Some(value) = session.runner.policy.env.get(from).cloned() {
            session.set(to, value);
        }
    }
    session.run("python -m pip install --quiet", words)
}

/// The packages are read-only, so what is installed goes where Python keeps one user's packages.
pub(super) fn install_as_user(entrance: &mut Entrance) -> io::Result<()> {
    entrance
        .programs
        .insert(0, entrance.project_dir().join("bin"));
    entrance.set("PYTHONUSERBASE", entrance.project_dir());
    if entrance.is_installing {
        for name in ["PIP_USER", "PIP_NO_INDEX", "PIP_NO_DEPS"] {
            entrance.set(name, "1");
        }
        // pip reads this one the wrong way round: with 0 it uses the build tools that are there.
        entrance.set("PIP_NO_BUILD_ISOLATION", "0");
        entrance.set("PIP_DISABLE_PIP_VERSION_CHECK", "1");
        entrance
            .home
            .write(".pydistutils.cfg", "[install]\nuser = 1\n")?;
    }
    Ok(())
}

pub(super) fn enter(entrance: &mut Entrance) -> io::Result<()> {
    let prepared = entrance.prepared;
    entrance.programs = vec![prepared.interpreter.bin()];
    entrance.set("CONDA_PREFIX", &prepared.interpreter.prefix);
    if entrance.is_installing {
        entrance.programs.push(prepared.dir.join(BUILD).join("bin"));
        entrance.set("PYTHONPATH", prepared.dir.join(BUILD));
    }
    install_as_user(entrance)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::environment::EnvironmentSpec;
    use crate::corpus::tree::Tree;

    #[test]
    fn no_option_channel_address_or_copy_of_the_project_reaches_an_installer() {
        for (file, form, line, expected) in [
            (CONDA_PACKAGES, &CONDA_PIN, "six=1.16.0 # old", ""),
            (CONDA_PACKAGES, &CONDA_PIN, "other::six=1", "must have"),
            (CONDA_PACKAGES, &CONDA_PIN, "--channel=1", "must have"),
            (CONDA_PACKAGES, &CONDA_PIN, "my_lib=2", "another copy"),
            (UNPINNED, &REQUIREMENT, "a[b] >=1; os_name == 'x'", ""),
            (UNPINNED, &REQUIREMENT, "a @ file:///etc", "must be"),
            (UNPINNED, &REQUIREMENT, "-r a.txt", "must be"),
            (UNPINNED, &REQUIREMENT, "my-lib", "another copy"),
        ] {
            let mut spec = EnvironmentSpec::new(Ecosystem::Conda, "3".into());
            spec.project.insert("My.Lib".into(), ".".into());
            let text = format!("\u{feff}\r\n{line}\r\n");
            let environment = Environment::new(spec, Tree::of(&[(file, &text)]));
            let error = lines(&environment, file, form).err();
            let error = error.map_or(String::new(), |error| error.into_anyhow().to_string());
            assert_eq!(error.contains(":2: "), !expected.is_empty(), "{line}");
            assert!(error.contains(expected), "{error}");
        }
    }
}
