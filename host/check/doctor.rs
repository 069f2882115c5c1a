//! Finds out what works on this machine, by trying it.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use serde::Serialize;

use crate::base::scratch::TempDirError;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Policy, Sandbox};
use crate::isolate::wasm::ENGINE;
use crate::runner::samples::Language;
use crate::runner::{Job, Runtimes};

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

/// The kind of thing that was tried.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Enforcer,
    Runtime,
    Toolchain,
}

/// Whether one enforcer, runtime or toolchain works.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub area: Area,
    pub name: String,
    pub works: bool,
    /// Its version or limits if it works, and the error if it does not.
    pub detail: String,
    /// What to do, if it does not work.
    pub remedy: Option<String>,
}

impl Finding {
    fn new(area: Area, name: &str, result: Result<String>, remedy: &str) -> Self {
        let works = result.is_ok();
        tracing::debug!(?area, ?name, works, "tried it");
        Self {
            area,
            name: name.to_owned(),
            works,
            detail: result.unwrap_or_else(|error| format!("{error:#}")),
            remedy: (!works).then(|| remedy.to_owned()),
        }
    }
}

/// Tries each enforcer, runtime and toolchain.
pub fn examine(runtimes: &Runtimes) -> Result<Vec<Finding>> {
    tracing::info!("trying each enforcer, runtime and toolchain");
    let mut findings = Vec::from(Enforcer::ALL.map(try_enforcer));
    let has_sandbox = findings.iter().any(|finding| finding.works);
    findings.extend(try_runtimes(runtimes, has_sandbox));
    findings.extend(try_toolchains(runtimes));
    Ok(findings)
}

fn try_enforcer(enforcer: Enforcer) -> Finding {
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

fn try_runtimes(runtimes: &Runtimes, has_sandbox: bool) -> [Finding; 4] {
    let process = if has_sandbox {
        Ok("runs in the sandbox".into())
    } else {
        Err(anyhow!("no enforcer works"))
    };
    let results = [
        (
            "python",
            runtimes.python_readiness(),
            "install Python 3 with pip, which makes the runtime on first use",
        ),
        (
            "javascript",
            runtimes.javascript_readiness(),
            "install npm, which fetches the engine on first use",
        ),
        ("wasm", Ok(format!("built in ({ENGINE})")), ""),
        ("process", process, "get one of the enforcers above to work"),
    ];
    results.map(|(name, result, remedy)| Finding::new(Area::Runtime, name, result, remedy))
}

/// Tries the known compilers, and then any other toolchain that the user has granted.
fn try_toolchains(runtimes: &Runtimes) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, language, install) in COMPILERS {
        let result = build_sample(runtimes, language);
        let remedy =
            format!("{install}, and grant it as `[toolchains.{name}]`; see docs/runtimes.md");
        findings.push(Finding::new(Area::Toolchain, name, result, &remedy));
    }
    for name in runtimes.settings.config.toolchains.keys() {
        if COMPILERS.iter().any(|(known, ..)| known == name) {
            continue;
        }
        let version = runtimes.try_toolchain(name);
        let result = version.map(|version| version.unwrap_or("granted".into()));
        let remedy = "correct its table in evalbox.toml";
        findings.push(Finding::new(Area::Toolchain, name, result, remedy));
    }
    findings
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
