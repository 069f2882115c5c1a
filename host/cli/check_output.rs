//! Prints the results of `oracle check` in each format, one case at a time.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use quick_xml::escape::escape;

use super::terminal;
use super::terminal::{BAD, BOLD, GOOD, WARN, escape_for_terminal, hanging, one_line, styled};
use crate::base::FORMAT;
use crate::base::text::{count, name_of};
use crate::check::oracle::{Agreement, CaseReport, CaseStatus, StateReport, Strength};
use crate::corpus::EXPECT;
use crate::operate::cluster::listing::ShardCoverage;
use crate::runner::Outcome;

const XML_DECLARATION: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
/// The text format names at most this many of the checks that fail on the candidate.
const MAX_FAILURES_SHOWN: usize = 3;
/// For each state, it names at most this many of the tests that differ from the native run.
const MAX_DIFFERENCES_SHOWN: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// JUnit XML, with one test for each case
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

/// Prints one document in pieces, so that each case shows as soon as it is checked.
pub struct Printer {
    format: Format,
    corpus: PathBuf,
    sound: usize,
    broken: usize,
    without_oracle: usize,
}

impl Printer {
    /// Prints the start of the document. `parts` says which shard it is, if it is one.
    pub fn start(format: Format, corpus: &Path, parts: Option<ShardCoverage>) -> io::Result<Self> {
        let mut out = terminal::raw_out();
        match format {
            Format::Json => {
                write!(out, "{{\"format\": {FORMAT},")?;
                if let Some(parts) = parts {
                    write!(out, " \"parts\": {},", serde_json::to_value(parts)?)?;
                }
                write!(out, " \"cases\": [")?;
            }
            Format::Junit => {
                writeln!(out, "{XML_DECLARATION}\n<testsuites>")?;
                writeln!(out, "<testsuite name=\"evalbox oracle check\">")?;
            }
            Format::Text | Format::Github => {}
        }
        Ok(Self {
            format,
            corpus: corpus.to_owned(),
            sound: 0,
            broken: 0,
            without_oracle: 0,
        })
    }

    pub fn print_case(&mut self, report: &CaseReport) -> io::Result<()> {
        let comma = if self.total() == 0 { "" } else { "," };
        match report.status {
            CaseStatus::Sound => self.sound += 1,
            CaseStatus::Broken => self.broken += 1,
            CaseStatus::NoOracle => self.without_oracle += 1,
        }
        match self.format {
            Format::Json => write!(
                terminal::raw_out(),
                "{comma}\n{}",
                serde_json::to_string(report)?
            ),
            Format::Text => write!(terminal::out(), "{}", text(report)),
            Format::Junit => writeln!(terminal::raw_out(), "{}", junit(report)),
            Format::Github => write!(terminal::raw_out(), "{}", github(report, &self.corpus)),
        }
    }

    /// Prints the end of the document.
    pub fn finish(self) -> io::Result<()> {
        match self.format {
            Format::Json => writeln!(terminal::raw_out(), "\n]}}"),
            Format::Junit => writeln!(terminal::raw_out(), "</testsuite>\n</testsuites>"),
            Format::Text | Format::Github => writeln!(
                terminal::raw_out(),
                "\n{}: {} sound, {} broken, {} with no oracle",
                count(self.total(), "case"),
                self.sound,
                self.broken,
                self.without_oracle
            ),
        }
    }

    fn total(&self) -> usize {
        self.sound + self.broken + self.without_oracle
    }
}

/// The line that says how the oracle did on one state.
pub fn state_line(name: &str, state: &StateReport) -> String {
    let mut facts = Vec::new();
    for (number, what) in [
        (state.failed, "failed"),
        (state.passed, "passed"),
        (state.skipped, "skipped"),
        (state.xfailed, "xfailed"),
    ] {
        if number > 0 {
            facts.push(format!("{number} {what}"));
        }
    }
    if let Some(ignored) = &state.ignored {
        let total = ignored.passed + ignored.failed + ignored.skipped;
        facts.push(format!("{total} ignored ({} failed)", ignored.failed));
    }
    if let Some(error) = &state.error {
        facts.push(format!("cause: {}", name_of(&error.cause)));
    }
    let cached = if state.cached { " (cached)" } else { "" };
    format!(
        "{:<10} {:<6} {}{cached}",
        one_line(name),
        name_of(&state.outcome),
        facts.join(", ")
    )
}

/// A case's report as styled text.
pub fn text(report: &CaseReport) -> String {
    let style = match report.status {
        CaseStatus::Sound => GOOD,
        CaseStatus::Broken => BAD,
        CaseStatus::NoOracle => WARN,
    };
    let status = styled(style, name_of(&report.status));
    let mut lines = vec![format!("{status} {}", styled(BOLD, one_line(&report.id)))];
    for (name, state) in &report.states {
        lines.push(state_line(name, state));
        if name == "candidate" && state.outcome == Outcome::Fails {
            for failure in state.failures.iter().take(MAX_FAILURES_SHOWN) {
                lines.push(format!("{:18}{}", "", one_line(&failure.check)));
            }
        }
    }
    if let Some((kind, evidence)) = report.introduced.zip(report.introduced_evidence.as_ref()) {
        let evidence = one_line(evidence);
        lines.push(format!("introduced {}: {evidence}", name_of(&kind)));
    }
    let labelled =
        |style, label: &str, text: &str| format!("{}: {}", styled(style, label), hanging(text, 4));
    for reason in &report.reasons {
        lines.push(labelled(BAD, &name_of(&reason.code), &reason.message));
        lines.push(labelled(BOLD, "hint", &reason.hint));
    }
    for warning in &report.warnings {
        lines.push(labelled(WARN, "warning", warning));
    }
    if let Some(strength) = &report.strength {
        lines.push(strength_line(strength));
        for survivor in &strength.survivors {
            let label = styled(WARN, "survivor");
            let location = format!("{}:{}", one_line(&survivor.file), survivor.line);
            lines.push(format!("{label}: {} at {location}", survivor.kind));
            lines.push(format!("  {}", hanging(&survivor.diff, 4)));
        }
    }
    lines.extend(report.against_native.iter().flat_map(agreement_lines));
    lines.join("\n  ") + "\n"
}

fn agreement_lines(agreement: &Agreement) -> Vec<String> {
    let not_compared =
        |why: &String| format!("not compared with a native run: {}", hanging(why, 4));
    let mut lines = Vec::from_iter(agreement.not_compared.iter().map(not_compared));
    for (name, state) in &agreement.states {
        let (same, tests) = (state.same, count(state.tests, "test"));
        lines.push(format!(
            "{name}: {same} of {tests} give the same result in WebAssembly as natively"
        ));
        for difference in state.differences.iter().take(MAX_DIFFERENCES_SHOWN) {
            let line = format!(
                "  {}: {} natively, {} in WebAssembly{}: {}",
                one_line(&difference.test),
                name_of(&difference.native),
                name_of(&difference.webassembly),
                if difference.counts {
                    ""
                } else {
                    " (not listed)"
                },
                one_line(difference.detail.lines().next().unwrap_or_default()),
            );
            lines.push(line.trim_end_matches([':', ' ']).to_owned());
        }
        if let Some(more @ 1..) = state.differences.len().checked_sub(MAX_DIFFERENCES_SHOWN) {
            lines.push(format!("  and {more} more, which --json lists"));
        }
        lines.extend(
            state
                .other_outcome
                .iter()
                .map(|how| format!("  {}", one_line(how))),
        );
    }
    lines
}

fn strength_line(strength: &Strength) -> String {
    let Strength {
        killed,
        unviable,
        survivors,
    } = strength;
    let viable = count(killed + survivors.len(), "mutant");
    format!(
        "{:<10} killed {killed} of {viable}; {unviable} more did not load",
        "strength"
    )
}

/// A case's report as a JUnit `testcase` element.
fn junit(report: &CaseReport) -> String {
    let details = escape_xml(&anstream::adapter::strip_str(&text(report)).to_string());
    let result = match (report.reasons.first(), report.status) {
        (Some(reason), _) => {
            let code = name_of(&reason.code);
            let message = escape_xml(reason.message.lines().next().unwrap_or_default());
            format!(r#"<failure type="{code}" message="{message}">{details}</failure>"#)
        }
        (None, CaseStatus::NoOracle) => r#"<skipped message="no oracle"/>"#.into(),
        (None, _) => format!("<system-out>{details}</system-out>"),
    };
    let name = escape_xml(&report.id);
    format!(r#"<testcase classname="oracle" name="{name}">{result}</testcase>"#)
}

fn escape_xml(text: &str) -> String {
    // XML 1.0 cannot hold most control characters, or these two, even when they are escaped.
    escape(escape_for_terminal(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned()
}

/// A case's report as GitHub Actions annotations on its `expect.toml`.
fn github(report: &CaseReport, corpus: &Path) -> String {
    let file = corpus.join("cases").join(&report.id).join(EXPECT);
    let file = escape_github_property(&file.to_string_lossy());
    let mut lines = String::new();
    let mut annotate = |level: &str, what: &str, message: &str| {
        let title = escape_github_property(&format!("{}: {what}", report.id));
        let message = escape_github_message(message);
        lines += &format!("::{level} file={file},title={title}::{message}\n");
    };
    for reason in &report.reasons {
        let message = format!("{}\nhint: {}", reason.message, reason.hint);
        annotate("error", &name_of(&reason.code), &message);
    }
    for warning in &report.warnings {
        annotate("warning", "weak proof", warning);
    }
    if let Some(strength) = &report.strength {
        for survivor in &strength.survivors {
            let what = format!("survivor, {}", survivor.kind);
            annotate("warning", &what, &survivor.diff);
        }
    }
    lines
}

fn escape_github_message(text: &str) -> String {
    escape_for_terminal(text)
        .replace('%', "%25")
        .replace('\n', "%0A")
}

fn escape_github_property(text: &str) -> String {
    escape_github_message(text)
        .replace(':', "%3A")
        .replace(',', "%2C")
}
