//! `evalbox doctor`: shows which sandboxes, runtimes and toolchains work on this machine.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::flags::MachineFlags;
use super::terminal::{BOLD, GOOD, WARN, hanging, one_line, styled};
use super::{Exit, terminal};
use crate::base::text::name_of;
use crate::check::doctor::{self, Area, Finding};

/// The column in which each finding's detail starts.
const DETAIL_COLUMN: usize = 22;

#[derive(Args)]
pub(super) struct Arguments {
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
    let findings = doctor::examine(&arguments.machine.runtimes(None, 1, true)?)?;
    if arguments.json {
        terminal::versioned_json(&DoctorJson { checks: &findings })?;
    } else {
        print(&findings)?;
    }
    // A missing runtime or toolchain affects only some cases, but no run works without a sandbox.
    let has_sandbox = findings
        .iter()
        .any(|finding| finding.area == Area::Enforcer && finding.works);
    Ok(Exit::success_if(has_sandbox))
}

fn print(findings: &[Finding]) -> io::Result<()> {
    let mut out = terminal::out();
    for group in findings.chunk_by(|a, b| a.area == b.area) {
        let heading = format!("{}s", name_of(&group[0].area));
        writeln!(out, "{}", styled(BOLD, heading))?;
        for finding in group {
            let status = if finding.works {
                styled(GOOD, "works  ")
            } else {
                styled(WARN, "missing")
            };
            let detail = hanging(&finding.detail, DETAIL_COLUMN);
            writeln!(out, "  {status} {:<11} {detail}", one_line(&finding.name))?;
            if let Some(remedy) = &finding.remedy {
                let remedy = hanging(remedy, DETAIL_COLUMN);
                writeln!(out, "{:DETAIL_COLUMN$}hint: {remedy}", "")?;
            }
        }
    }
    Ok(())
}
