//! Tries this machine's sandboxes, runtimes and toolchains.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::{Area, Finding};
use crate::base::scratch::TempDirError;
use crate::base::text::name_of;
use crate::corpus::environment::Ecosystem;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Policy, Sandbox};
use crate::isolate::wasm::ENGINE;
use crate::runner::samples::Language;
use crate::runner::{Job, Runtimes, find_program, pip};

const GET_MICROMAMBA: &str = "put micromamba on the PATH (it is one file, from conda-forge)";
const GET_NODE: &str = "install Node.js with npm (`apt install npm` or `dnf install nodejs-npm`)";

/// The toolchains that compile to WASI: the name of each, its language, and how to get it.
const COMPILERS: [(&str, Language, &str); 3] = [
    (
        "rust",
        Language::Rust,
        "add a WASI target (`rustup target add wasm32-wasip1`)",
    ),
    ("go", Language::Go, "install Go 1.21 or later"),
    ("c", Language::C, "install clang, lld and wasi-libc"),
];

/// Tries each sandbox, runtime and toolchain.
pub fn examine(runtimes: &Runtimes) -> Vec<Finding> {
    tracing::info!("trying each sandbox, runtime and toolchain");
    let mut findings = Vec::from(Enforcer::ALL.map(try_enforcer));
    let process = if findings.iter().any(|finding| finding.works) {
        Ok("runs in the sandbox".into())
    } else {
        Err(anyhow!("no sandbox works"))
    };
    let remedy = "get one of the sandboxes above to work";
    findings.extend([
        python_runtime(runtimes),
        javascript_runtime(runtimes),
        Finding::new(
            Area::Runtime,
            "wasm",
            Ok(format!("built in ({ENGINE})")),
            "",
        ),
        Finding::new(Area::Runtime, "process", process, remedy),
    ]);
    let compilers = COMPILERS.map(|(name, ..)| name);
    findings.extend(compilers.map(|name| wasi_toolchain(runtimes, name)));
    let granted = runtimes.settings.config.toolchains.keys();
    let others = granted.filter(|name| !compilers.contains(&name.as_str()));
    findings.extend(others.map(|name| toolchain(runtimes, name)));
    findings
}

/// The sandbox that a command would use, or else each that was tried and does not work.
pub fn sandbox(chosen: Option<Enforcer>) -> Vec<Finding> {
    let mut failures = Vec::new();
    for enforcer in chosen.map_or(Enforcer::ALL.to_vec(), |it| vec![it]) {
        let finding = try_enforcer(enforcer);
        if finding.works {
            return vec![finding];
        }
        failures.push(finding);
    }
    failures
}

pub(super) fn try_enforcer(enforcer: Enforcer) -> Finding {
    let sandbox = Sandbox::verified(enforcer, &Policy::default(), &HiddenPaths::default());
    if let Err(error) = &sandbox
        && let Some(TempDirError { dir, cause }) = error.downcast_ref()
    {
        let error = anyhow!("cannot use {}: {cause}", dir.display());
        return Finding::new(
            Area::Enforcer,
            enforcer.name(),
            Err(error),
            TempDirError::REMEDY,
        );
    }
    let detail = sandbox.map(|sandbox| match sandbox.landlock_abi {
        Some(abi) => format!("ABI {abi}; hides contents, but not whether a path exists"),
        None => "hides all that is not granted".into(),
    });
    Finding::new(Area::Enforcer, enforcer.name(), detail, enforcer.remedy())
}

pub fn python_runtime(runtimes: &Runtimes) -> Finding {
    let result = runtimes.python_readiness();
    Finding::new(Area::Runtime, "python", result, pip::REMEDY)
}

pub fn javascript_runtime(runtimes: &Runtimes) -> Finding {
    let result = runtimes.javascript_readiness();
    Finding::new(Area::Runtime, "javascript", result, GET_NODE)
}

/// Tries a toolchain that builds for WASI. One of the known compilers builds a sample.
pub(super) fn wasi_toolchain(runtimes: &Runtimes, name: &str) -> Finding {
    let Some((_, language, install)) = COMPILERS.iter().find(|(known, ..)| *known == name) else {
        return toolchain(runtimes, name);
    };
    let remedy = format!("{install}, and grant it as `[toolchains.{name}]`; see docs/runtimes.md");
    let result = build_sample(runtimes, *language);
    Finding::new(Area::Toolchain, name, result, &remedy)
}

/// Tries the user's grant of a toolchain.
pub(super) fn toolchain(runtimes: &Runtimes, name: &str) -> Finding {
    let remedy = if runtimes.settings.config.toolchains.contains_key(name) {
        "correct its table in evalbox.toml".into()
    } else {
        format!(
            "install it, and add `[toolchains.{name}]` to evalbox.toml, \
            with `expose = [\"ITS/DIRECTORY\"]` unless it is under /usr"
        )
    };
    let version = runtimes.try_toolchain(name);
    let result = version.map(|version| version.unwrap_or("granted".into()));
    Finding::new(Area::Toolchain, name, result, &remedy)
}

/// Whether the machine has the tools that make an environment, with any version of its interpreter
/// or with this one.
pub fn environment_tools(
    runtimes: &Runtimes,
    ecosystem: Ecosystem,
    version: Option<&str>,
) -> Finding {
    let name = format!("{} {}", name_of(&ecosystem), version.unwrap_or_default());
    let finding =
        |result, remedy: &str| Finding::new(Area::Environment, name.trim_end(), result, remedy);
    if matches!(ecosystem, Ecosystem::Python | Ecosystem::Conda)
        && let Err(error) = pip::readiness(false)
    {
        return finding(Err(error), pip::REMEDY);
    }
    let install = match ecosystem {
        Ecosystem::Image => return finding(Ok("evalbox fetches images itself".into()), ""),
        Ecosystem::Conda => {
            let found = find_program("micromamba").context("micromamba is not on the PATH");
            let result = found.map(|_| "micromamba will fetch the packages".into());
            return finding(result, GET_MICROMAMBA);
        }
        Ecosystem::Node if runtimes.installed_version(ecosystem).is_some() && lacks_npm() => {
            return finding(
                Err(anyhow!("node is on the PATH, but npm is not")),
                GET_NODE,
            );
        }
        Ecosystem::Node => GET_NODE,
        Ecosystem::Python => "install Python",
        Ecosystem::Rust => "install Rust with rustup",
        Ecosystem::Go => "install Go (`apt install golang-go` or `dnf install golang`)",
    };
    let remedy = match version {
        Some(_) => format!("{GET_MICROMAMBA}, or install {name} yourself"),
        None => format!("{install}, or {GET_MICROMAMBA}"),
    };
    finding(runtimes.interpreter_readiness(ecosystem, version), &remedy)
}

fn lacks_npm() -> bool {
    find_program("npm").is_none()
}

/// Builds and runs the sample that `oracle new` writes, and returns the compiler's version.
fn build_sample(runtimes: &Runtimes, language: Language) -> Result<String> {
    let (spec, tree) = language.sample();
    let trial = runtimes.run(&Job {
        spec: &spec,
        environment: None,
        tree,
        guest: None,
        changed: &BTreeSet::new(),
        seed: 0,
        use_cache: true,
    })?;
    anyhow::ensure!(trial.holds(), trial.explanation());
    Ok(trial.toolchain.unwrap_or("builds for WASI".into()))
}
