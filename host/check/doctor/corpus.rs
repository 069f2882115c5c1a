//! Finds out whether this machine has what a corpus's cases need. It fetches no environment.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Area, Finding, machine};
use crate::base::text::count;
use crate::corpus::Corpus;
use crate::corpus::environment::{Ecosystem, Environment};
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::isolate::sandbox::Enforcer;
use crate::runner::{Runtimes, pip};

/// Something that an oracle needs, other than its environment. They are shown in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// An image runs in no other sandbox.
    Bubblewrap,
    PythonRuntime,
    JavascriptRuntime,
    WasiToolchain(String),
    Toolchain(String),
    Pip,
    /// A program in the sandbox, which this toolchain may supply.
    Program(String, Option<String>),
}

/// A corpus's environments of one ecosystem and version, which need the same tools.
#[derive(Default)]
struct SimilarEnvironments {
    by_name: BTreeMap<String, Environment>,
    cases: usize,
}

/// Fails if a case or an environment cannot be read.
pub fn examine(runtimes: &mut Runtimes, corpus: &Corpus) -> Result<Vec<Finding>> {
    let mut needs = BTreeMap::<Need, usize>::new();
    let mut environments = BTreeMap::<_, SimilarEnvironments>::new();
    for id in &corpus.ids {
        let Some(spec) = corpus.summary(id)?.expect.oracle else {
            continue;
        };
        let mut own_needs = needs_of(runtimes, &spec);
        if let Some(name) = spec.environment {
            let environment = Environment::read(&corpus.path, &name)?;
            let ecosystem = environment.spec.ecosystem;
            own_needs.extend((ecosystem == Ecosystem::Image).then_some(Need::Bubblewrap));
            let kind = (ecosystem, environment.spec.version.clone());
            let similar = environments.entry(kind).or_default();
            similar.by_name.insert(name, environment);
            similar.cases += 1;
        }
        for need in own_needs {
            *needs.entry(need).or_default() += 1;
        }
    }
    let mut findings = Vec::from_iter(needs.iter().map(|(need, cases)| Finding {
        cases: Some(*cases),
        ..try_need(runtimes, need)
    }));
    // Offline, preparing an environment only looks for it in the cache.
    let was_offline = std::mem::replace(&mut runtimes.settings.offline, true);
    for ((ecosystem, version), similar) in &environments {
        findings.push(try_environments(runtimes, *ecosystem, version, similar)?);
    }
    runtimes.settings.offline = was_offline;
    Ok(findings)
}

fn needs_of(runtimes: &Runtimes, spec: &OracleSpec) -> Vec<Need> {
    let mut needs = Vec::new();
    let mut programs = spec.requires.clone();
    match spec.runtime {
        Runtime::Python => needs.push(Need::PythonRuntime),
        Runtime::Javascript => needs.push(Need::JavascriptRuntime),
        Runtime::Process if spec.command.is_none() => programs.push("python3".into()),
        Runtime::Process | Runtime::Wasm => {}
    }
    if !spec.requirements.is_empty() {
        needs.push(Need::Pip);
    }
    let toolchain = runtimes.toolchain_name(spec).map(String::from);
    needs.extend(toolchain.clone().map(match spec.runtime {
        Runtime::Wasm => Need::WasiToolchain,
        _ => Need::Toolchain,
    }));
    if spec.environment.is_none() {
        programs.sort();
        programs.dedup();
        let need = |program| Need::Program(program, toolchain.clone());
        needs.extend(programs.into_iter().map(need));
    }
    // SWE-bench's predictions are applied with these.
    if spec.log_format.is_some() {
        needs.extend(["git", "patch"].map(|program| Need::Program(program.into(), None)));
    }
    needs
}

fn try_need(runtimes: &Runtimes, need: &Need) -> Finding {
    match need {
        Need::Bubblewrap => machine::try_enforcer(Enforcer::Bubblewrap),
        Need::PythonRuntime => machine::python_runtime(runtimes),
        Need::JavascriptRuntime => machine::javascript_runtime(runtimes),
        Need::WasiToolchain(name) => machine::wasi_toolchain(runtimes, name),
        Need::Toolchain(name) => machine::toolchain(runtimes, name),
        Need::Pip => Finding::new(Area::Program, "pip", pip::readiness(false), pip::REMEDY),
        Need::Program(program, toolchain) => try_program(runtimes, program, toolchain.as_deref()),
    }
}

/// Whether a native command finds `program` in the sandbox.
pub fn try_program(runtimes: &Runtimes, program: &str, toolchain: Option<&str>) -> Finding {
    let result = runtimes.can_start(toolchain, program).and_then(|found| {
        anyhow::ensure!(found, "`{program}` is not in the sandbox");
        Ok("in the sandbox".into())
    });
    let mut remedy = format!("install `{program}` under /usr, as the system's packages do");
    if let Some(name) = toolchain {
        remedy += &format!(", or expose it in `[toolchains.{name}]` of evalbox.toml");
    }
    Finding::new(Area::Program, program, result, &remedy)
}

/// They work if they are all in the cache, or if the machine has the tools to make them.
fn try_environments(
    runtimes: &Runtimes,
    ecosystem: Ecosystem,
    version: &str,
    similar: &SimilarEnvironments,
) -> Result<Finding> {
    let mut prepared = 0;
    for environment in similar.by_name.values() {
        prepared += usize::from(runtimes.prepare_environment(environment)?.is_ok());
    }
    let total = similar.by_name.len();
    let progress = format!("{prepared} of {} prepared", count(total, "environment"));
    let tools = machine::environment_tools(runtimes, ecosystem, Some(version));
    let finding = if prepared == total {
        Finding::new(Area::Environment, &tools.name, Ok(progress), "")
    } else {
        let detail = format!("{progress}; {}", tools.detail);
        Finding { detail, ..tools }
    };
    Ok(Finding {
        cases: Some(similar.cases),
        ..finding
    })
}
