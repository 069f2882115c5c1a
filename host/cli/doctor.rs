//! `evalbox doctor`: shows what works on this machine, or what one job lacks here.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::MachineFlags;
use super::terminal::{BOLD, GOOD, WARN, hanging, one_line, styled};
use super::{Exit, terminal};
use crate::author::doctor::examine_repository;
use crate::base::text::count;
use crate::check::doctor::{self, Area, Finding};
use crate::corpus::{Corpus, MANIFEST};

/// The least width of the column of names.
const NAME_WIDTH: usize = 11;

#[derive(Args)]
pub(super) struct Arguments {
    /// A corpus to run, or a git repository to mine; show only what it needs
    path: Option<PathBuf>,
    /// Show what this executor of evalbox.toml needs; no model is asked
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineFlags,
}

#[derive(Serialize)]
struct DoctorJson<'a> {
    checks: &'a [Finding],
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let has_job = arguments.path.is_some() || arguments.executor.is_some();
    let findings = if has_job {
        examine_job(arguments)?
    } else {
        doctor::machine::examine(&arguments.machine.runtimes(None, 1, true)?)
    };
    if arguments.json {
        terminal::versioned_json(&DoctorJson { checks: &findings })?;
    } else {
        print(&findings)?;
    }
    let is_working_sandbox = |finding: &Finding| finding.area == Area::Enforcer && finding.works;
    Ok(Exit::success_if(if has_job {
        findings.iter().all(|finding| finding.works)
    } else {
        // A missing runtime or toolchain affects only some cases, but every run needs a sandbox.
        findings.iter().any(is_working_sandbox)
    }))
}

fn examine_job(arguments: &Arguments) -> Result<Vec<Finding>> {
    let path = arguments.path.as_deref();
    let corpus = path.filter(|path| path.join(MANIFEST).exists());
    let corpus = corpus.map(Corpus::open).transpose()?;
    let real_path = corpus.as_ref().map(|corpus| corpus.real_path.as_path());
    let mut runtimes = arguments.machine.runtimes(real_path, 1, true)?;
    let enforcer = runtimes.settings.enforcer;
    let mut findings = doctor::machine::sandbox(enforcer);
    if let Some(corpus) = &corpus {
        findings.extend(doctor::corpus::examine(&mut runtimes, corpus)?);
    } else if let Some(repository) = path {
        findings.extend(examine_repository(&runtimes, repository)?);
    }
    if let Some(name) = &arguments.executor {
        let config = &runtimes.settings.config;
        findings.extend(doctor::executor::examine(config, name, enforcer)?);
    }
    // A corpus of images asks for bubblewrap once more.
    findings.dedup_by(|a, b| a.area == Area::Enforcer && b.area == a.area && a.name == b.name);
    Ok(findings)
}

fn heading(area: Area) -> &'static str {
    match area {
        Area::Enforcer => "sandboxes",
        Area::Runtime => "runtimes",
        Area::Toolchain => "toolchains",
        Area::Program => "programs",
        Area::Environment => "environments",
        Area::Repository => "repository",
        Area::Executor => "executor",
    }
}

pub(super) fn print(findings: &[Finding]) -> io::Result<()> {
    let mut out = terminal::out();
    let names = findings.iter().map(|finding| finding.name.len());
    let width = names.fold(NAME_WIDTH, usize::max);
    let indent = "  missing ".len() + width + 1;
    for group in findings.chunk_by(|a, b| a.area == b.area) {
        writeln!(out, "{}", styled(BOLD, heading(group[0].area)))?;
        for finding in group {
            let status = if finding.works {
                styled(GOOD, "works  ")
            } else {
                styled(WARN, "missing")
            };
            let name = one_line(&finding.name);
            let mut detail = hanging(&finding.detail, indent);
            if let Some(cases) = finding.cases {
                detail += &format!(" (for {})", count(cases, "case"));
            }
            writeln!(out, "  {status} {name:<width$} {detail}")?;
            if let Some(remedy) = &finding.remedy {
                writeln!(out, "{:indent$}hint: {}", "", hanging(remedy, indent))?;
            }
        }
    }
    Ok(())
}
