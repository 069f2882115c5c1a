//! What works on this machine, found by trying it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::isolate::sandbox::{Enforcer, HiddenPaths, Policy, Sandbox};
use crate::runner::samples::Language;
use crate::runner::{Job, Runtimes};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Area {
    Enforcer,
    Runtime,
    Toolchain,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub area: Area,
    pub name: String,
    pub works: bool,
    pub detail: String,
    pub remedy: Option<String>,
}

const COMPILERS: [(&str, Language, &str); 3] = [
    (
        "rust",
        Language::Rust,
        "add a WASI target (`rustup target add wasm32-wasip1`)",
    ),
    ("go", Language::Go, "install Go 1.21 or later"),
    ("c", Language::C, "install clang, lld and wasi-libc"),
];

fn finding(area: Area, name: &str, result: Result<String>, remedy: &str) -> Finding {
    Finding {
        area,
        name: name.to_owned(),
        works: result.is_ok(),
        remedy: result.is_err().then(|| remedy.to_owned()),
        detail: result.unwrap_or_else(|error| format!("{error:#}")),
    }
}

pub fn examine(runtimes: &Runtimes) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for enforcer in Enforcer::ALL {
        let tried = Sandbox::working(enforcer, &Policy::default(), &HiddenPaths::default());
        let detail = tried.map(|sandbox| match sandbox.landlock_abi {
            Some(abi) => format!("ABI {abi}; hides contents, but not whether a path exists"),
            None => "hides all that is not granted".into(),
        });
        findings.push(finding(
            Area::Enforcer,
            enforcer.name(),
            detail,
            enforcer.remedy(),
        ));
    }
    let sandboxed = findings.iter().any(|finding| finding.works);
    let process = sandboxed
        .then(|| "runs in the sandbox".into())
        .ok_or(anyhow::anyhow!("no enforcer works"));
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
        (
            "wasm",
            Ok(format!("built in ({})", crate::isolate::wasm::ENGINE)),
            "",
        ),
        ("process", process, "get one of the enforcers above to work"),
    ];
    findings
        .extend(results.map(|(name, result, remedy)| finding(Area::Runtime, name, result, remedy)));
    for (name, language, install) in COMPILERS {
        let remedy =
            format!("{install}, and grant it as `[toolchains.{name}]`; see docs/runtimes.md");
        findings.push(finding(
            Area::Toolchain,
            name,
            builds(runtimes, language),
            &remedy,
        ));
    }
    let granted = runtimes.settings.config.toolchains.keys();
    for name in granted.filter(|name| !COMPILERS.iter().any(|(known, ..)| known == name)) {
        let version = runtimes
            .try_toolchain(name)
            .map(|version| version.unwrap_or("granted".into()));
        findings.push(finding(
            Area::Toolchain,
            name,
            version,
            "correct its table in evalbox.toml",
        ));
    }
    Ok(findings)
}

/// Builds and runs the start that `oracle new` writes.
fn builds(runtimes: &Runtimes, language: Language) -> Result<String> {
    let (spec, tree) = language.sample();
    let trial = runtimes.run(&Job {
        spec: &spec,
        tree,
        guest: None,
        changed: &BTreeSet::new(),
        seed: 0,
    })?;
    anyhow::ensure!(trial.holds(), trial.complaint());
    Ok(trial.toolchain.unwrap_or("builds for WASI".into()))
}
