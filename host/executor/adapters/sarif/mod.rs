//! The adapter for any tool that writes SARIF 2.1, either on stdout or to the file that `{output}`
//! stands for in its command.

mod place;
mod run;
#[cfg(test)]
mod tests;

use std::process::ExitStatus;

use serde_json::Value;

use self::place::{Checkout, Place};
use self::run::{LogRun, is_open, items};
use super::adapter::{Adapter, AdapterSettings, Program, Run, ToolOutput};
use super::tool::{self, crashed, malformed};
use crate::base::text::head;
use crate::corpus::review::Verdict;
use crate::executor::protocol::answer::{Answer, MAX_FINDINGS};
use crate::executor::protocol::payload::{Request, TREE};
use crate::ledger::{ExecutorFailure, Repair, Repairs};

pub const ADAPTER: Adapter = Adapter {
    name: "sarif",
    api: None,
    does_tasks: false,
    answers_questions: false,
    is_control: false,
    needs_model: false,
    program: Program::Required,
    version_flag: None,
    run: Run::Review(review),
};

const OUTPUT_PLACEHOLDER: &str = "{output}";

fn review(
    settings: &AdapterSettings,
    request: &Request,
    output: &mut ToolOutput,
) -> Result<Answer, ExecutorFailure> {
    let (log, status) = run_tool(&settings.command, output)?;
    let checkout = Checkout {
        root: std::path::absolute(TREE).unwrap_or_default(),
        changed: request.changed_files(),
    };
    read_log(&log, status, &checkout)
}

/// Runs the tool in the tree, and returns its log and how it ended.
fn run_tool(
    command: &[String],
    output: &mut ToolOutput,
) -> Result<(Value, ExitStatus), ExecutorFailure> {
    let file = std::env::temp_dir().join("results.sarif");
    let argv: Vec<_> = command
        .iter()
        .map(|word| word.replace(OUTPUT_PLACEHOLDER, &file.to_string_lossy()))
        .collect();
    let status = tool::run(tool::command(&argv).current_dir(TREE), "", &mut output.raw)?;
    let writes_to_file = argv != command;
    if writes_to_file {
        output.raw = std::fs::read_to_string(&file).unwrap_or_default();
    }
    match serde_json::from_str(output.raw.trim_start_matches('\u{feff}')) {
        Ok(log) => Ok((log, status)),
        Err(error) if status.success() => Err(malformed(format!("not SARIF: {error}"))),
        Err(_) => Err(crashed(
            &format!("the tool wrote no SARIF ({status})"),
            None,
        )),
    }
}

/// Fails unless the log and the exit status both say that the tool finished its analysis.
fn check_finished(runs: &Value, status: ExitStatus) -> Result<(), ExecutorFailure> {
    if let Some(why) = items(runs).find_map(|run| LogRun(run).failure()) {
        let why = head(&why, 400);
        return Err(crashed(
            &format!("the tool says that its analysis failed: {why}"),
            None,
        ));
    }
    // Linters exit with a failure when they find something. With no result, it is a real one.
    let has_results = items(runs).any(|run| !run["results"][0].is_null());
    if status.code().is_none() || !(status.success() || has_results) {
        return Err(crashed(
            &format!("the tool did not finish its analysis ({status})"),
            None,
        ));
    }
    if runs[0].is_null() {
        return Err(malformed("not SARIF: it has no `runs`"));
    }
    Ok(())
}

/// Makes a review of the open results of every run in the log.
fn read_log(
    log: &Value,
    status: ExitStatus,
    checkout: &Checkout,
) -> Result<Answer, ExecutorFailure> {
    check_finished(&log["runs"], status)?;
    let mut findings = Vec::new();
    let mut repairs = Repairs::default();
    for run in items(&log["runs"]) {
        for result in items(&run["results"]).filter(|result| is_open(result)) {
            let finding = LogRun(run).finding(result);
            let mut finding = finding.map_err(|error| malformed(error.to_string()))?;
            match checkout.place(run, result) {
                Place::Changed { file, line } => {
                    finding.file = Some(file);
                    finding.line = line;
                }
                Place::Unknown(uri) => {
                    repairs.note(Repair::UnplacedResult);
                    finding.detail += &format!(" (in {uri})");
                }
                Place::Nowhere => {}
                // It is not about the change.
                Place::Elsewhere => continue,
            }
            findings.push(finding);
        }
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let excess = findings.len().saturating_sub(MAX_FINDINGS);
    repairs.note_times(Repair::UnreadFinding, excess as u64);
    findings.truncate(MAX_FINDINGS);
    let verdict = if findings
        .iter()
        .any(|finding| finding.severity.is_major_or_blocking())
    {
        Verdict::ChangesRequired
    } else {
        Verdict::Clean
    };
    Ok(Answer {
        verdict,
        findings,
        repairs,
    })
}
