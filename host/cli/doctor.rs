//! `evalbox doctor`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::terminal::{BOLD, GOOD, WARN, hanging, one_line, styled};
use super::{Exit, Machine, terminal};
use crate::base::FORMAT;
use crate::check::doctor;
use crate::check::doctor::Area;

#[derive(Args)]
pub(super) struct Arguments {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: Machine,
}

pub(super) fn main(arguments: &Arguments) -> Result<Exit> {
    let findings = doctor::examine(&arguments.machine.runtimes(None, 1, true)?)?;
    if arguments.json {
        terminal::json(&json!({"format": FORMAT, "checks": findings}))?;
    } else {
        let mut out = terminal::out();
        for area in findings.chunk_by(|a, b| a.area == b.area) {
            writeln!(
                out,
                "{}",
                styled(
                    BOLD,
                    format!("{}s", crate::base::text::name_of(&area[0].area))
                )
            )?;
            for finding in area {
                let mark = if finding.works {
                    styled(GOOD, "works  ")
                } else {
                    styled(WARN, "missing")
                };
                writeln!(
                    out,
                    "  {mark} {:<11} {}",
                    one_line(&finding.name),
                    hanging(&finding.detail, 22)
                )?;
                if let Some(remedy) = &finding.remedy {
                    writeln!(out, "{:22}hint: {}", "", hanging(remedy, 22))?;
                }
            }
        }
    }
    // Only the lack of any sandbox stops a main job outright.
    Ok(Exit::well_if(findings.iter().any(|finding| {
        finding.area == Area::Enforcer && finding.works
    })))
}
