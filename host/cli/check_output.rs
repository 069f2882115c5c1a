//! The results of `oracle check` in each format, printed case by case.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use quick_xml::escape::escape;

use super::terminal;
use super::terminal::{BAD, BOLD, GOOD, WARN, hanging, one_line, plain, styled};
use crate::base::FORMAT;
use crate::base::text::{count, name_of};
use crate::check::oracle::{CaseReport, CaseStatus, Reason, StateReport, Strength};
use crate::operate::cluster::listing::Parts;
use crate::runner::Outcome;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// JUnit XML, with one test for each case
    Junit,
    /// Annotations for GitHub Actions
    Github,
}

pub struct Printer {
    format: Format,
    corpus: PathBuf,
    /// By [`CaseStatus`].
    counts: [usize; 3],
}

impl Printer {
    pub fn start(format: Format, corpus: &Path, parts: Option<Parts>) -> io::Result<Self> {
        let parts = parts
            .map(|parts| format!(" \"parts\": {},", serde_json::json!(parts)))
            .unwrap_or_default();
        match format {
            Format::Json => write!(io::stdout(), "{{\"format\": {FORMAT},{parts} \"cases\": [")?,
            Format::Junit => writeln!(
                io::stdout(),
                "{XML}\n<testsuites>\n<testsuite name=\"evalbox oracle check\">"
            )?,
            Format::Text | Format::Github => {}
        }
        Ok(Self {
            format,
            corpus: corpus.to_owned(),
            counts: [0; 3],
        })
    }

    pub fn case(&mut self, report: &CaseReport) -> io::Result<()> {
        let comma = if self.counts == [0; 3] { "" } else { "," };
        self.counts[report.status as usize] += 1;
        match self.format {
            Format::Json => write!(io::stdout(), "{comma}\n{}", serde_json::to_string(report)?),
            Format::Text => write!(terminal::out(), "{}", text(report)),
            Format::Junit => writeln!(io::stdout(), "{}", junit(report)),
            Format::Github => write!(io::stdout(), "{}", github(report, &self.corpus)),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        let [sound, broken, without] = self.counts;
        let cases = count(sound + broken + without, "case");
        match self.format {
            Format::Json => writeln!(io::stdout(), "\n]}}"),
            Format::Junit => writeln!(io::stdout(), "</testsuite>\n</testsuites>"),
            _ => writeln!(
                io::stdout(),
                "\n{cases}: {sound} sound, {broken} broken, {without} with no oracle"
            ),
        }
    }
}

const XML: &str = r#"<?xml version="1.0" encoding="UTF-8"?>"#;

pub fn state_line(name: &str, state: &StateReport) -> String {
    let counts = [
        (state.failed, "failed"),
        (state.passed, "passed"),
        (state.skipped, "skipped"),
        (state.xfailed, "xfailed"),
    ];
    let counts = counts.into_iter().filter(|(number, _)| *number > 0);
    let mut facts: Vec<_> = counts
        .map(|(number, what)| format!("{number} {what}"))
        .collect();
    facts.extend(
        state
            .error
            .as_ref()
            .map(|fault| format!("cause: {}", name_of(&fault.cause))),
    );
    let cached = if state.cached { " (cached)" } else { "" };
    format!(
        "{:<10} {:<6} {}{cached}",
        one_line(name),
        name_of(&state.outcome),
        facts.join(", ")
    )
}

pub fn text(report: &CaseReport) -> String {
    let style = [GOOD, BAD, WARN][report.status as usize];
    let mut lines = vec![format!(
        "{} {}",
        styled(style, name_of(&report.status)),
        styled(BOLD, one_line(&report.id))
    )];
    for (name, state) in &report.states {
        lines.push(state_line(name, state));
        if name == "candidate" && state.outcome == Outcome::Fails {
            let shown = state.failures.iter().take(3);
            lines.extend(shown.map(|failure| format!("{:18}{}", "", one_line(&failure.check))));
        }
    }
    for Reason {
        code,
        message,
        hint,
    } in &report.reasons
    {
        lines.push(format!(
            "{}: {}",
            styled(BAD, name_of(code)),
            hanging(message, 4)
        ));
        lines.push(format!("{}: {}", styled(BOLD, "hint"), hanging(hint, 4)));
    }
    lines.extend(
        report
            .warnings
            .iter()
            .map(|warning| format!("{}: {}", styled(WARN, "warning"), hanging(warning, 4))),
    );
    if let Some(strength) = &report.strength {
        lines.push(kill_rate(strength));
        for survivor in &strength.survivors {
            let place = format!("{}:{}", one_line(&survivor.file), survivor.line);
            lines.push(format!(
                "{}: {} at {place}",
                styled(WARN, "survivor"),
                survivor.kind
            ));
            lines.push(format!("  {}", hanging(&survivor.diff, 4)));
        }
    }
    lines.join("\n  ") + "\n"
}

fn kill_rate(strength: &Strength) -> String {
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

fn junit(report: &CaseReport) -> String {
    // XML 1.0 cannot hold most control characters, or these two, even escaped.
    let xml =
        |text: &str| escape(plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned();
    let details = xml(&anstream::adapter::strip_str(&text(report)).to_string());
    let result = match (report.reasons.first(), report.status) {
        (Some(first), _) => {
            let (code, message) = (
                name_of(&first.code),
                xml(first.message.lines().next().unwrap_or_default()),
            );
            format!(r#"<failure type="{code}" message="{message}">{details}</failure>"#)
        }
        (None, CaseStatus::NoOracle) => r#"<skipped message="no oracle"/>"#.into(),
        (None, _) => format!("<system-out>{details}</system-out>"),
    };
    format!(
        r#"<testcase classname="oracle" name="{}">{result}</testcase>"#,
        xml(&report.id)
    )
}

fn github(report: &CaseReport, corpus: &Path) -> String {
    let data = |text: &str| plain(text).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let file = corpus
        .join("cases")
        .join(&report.id)
        .join("private/expect.toml");
    let mut lines = String::new();
    let mut annotate = |level: &str, what: &str, message: &str| {
        let (file, title) = (
            property(&file.to_string_lossy()),
            property(&format!("{}: {what}", report.id)),
        );
        let _ = writeln!(
            lines,
            "::{level} file={file},title={title}::{}",
            data(message)
        );
    };
    for Reason {
        code,
        message,
        hint,
    } in &report.reasons
    {
        annotate("error", &name_of(code), &format!("{message}\nhint: {hint}"));
    }
    for warning in &report.warnings {
        annotate("warning", "weak proof", warning);
    }
    for survivor in report
        .strength
        .iter()
        .flat_map(|strength| &strength.survivors)
    {
        annotate(
            "warning",
            &format!("survivor, {}", survivor.kind),
            &survivor.diff,
        );
    }
    lines
}
