//! Converts between evalbox's own types and those of the `grader` world.

use crate::corpus::private::{NonFinding, RootCause};
use crate::corpus::review::{Finding, Grade, Severity};
use crate::isolate::wasm::grading;
use crate::ledger::Disposition;

pub fn grade(ruling: grading::Ruling) -> Grade {
    match ruling {
        grading::Ruling::Matched => Grade::Matched,
        grading::Ruling::Missed => Grade::Missed,
        grading::Ruling::Referred => Grade::Referred,
    }
}

pub fn disposition(disposition: grading::Disposition) -> Disposition {
    match disposition {
        grading::Disposition::Matched => Disposition::Matched,
        grading::Disposition::Duplicate => Disposition::Duplicate,
        grading::Disposition::Accepted => Disposition::NonFinding,
        grading::Disposition::Referred => Disposition::Referred,
        grading::Disposition::Unexpected => Disposition::Unexpected,
    }
}

fn severity(severity: Severity) -> grading::Severity {
    match severity {
        Severity::Minor => grading::Severity::Minor,
        Severity::Major => grading::Severity::Major,
        Severity::Blocking => grading::Severity::Blocking,
    }
}

pub fn finding(finding: Finding) -> grading::Finding {
    grading::Finding {
        title: finding.title,
        detail: finding.detail,
        severity: severity(finding.severity),
        file: finding.file,
        line: finding.line,
    }
}

pub fn non_finding(non_finding: &NonFinding) -> grading::NonFinding {
    grading::NonFinding {
        id: non_finding.id.clone(),
        formulations: non_finding.formulations.clone(),
    }
}

/// The cause's own statement comes first. Each alternative follows as another statement, and takes
/// from the cause the place or the formulations that it does not give.
pub fn root_cause(cause: &RootCause) -> grading::RootCause {
    let mut statements = vec![statement(&cause.surface, cause.lines, &cause.formulations)];
    for alternative in &cause.alternatives {
        let formulations = if alternative.formulations.is_empty() {
            &cause.formulations
        } else {
            &alternative.formulations
        };
        let (surface, lines) = match alternative.surface {
            Some(_) => (&alternative.surface, alternative.lines),
            None => (&cause.surface, alternative.lines.or(cause.lines)),
        };
        statements.push(statement(surface, lines, formulations));
    }
    grading::RootCause {
        id: cause.id.clone(),
        severity: severity(*cause.severity.iter().max().expect("there is at least one")),
        statements,
    }
}

fn statement(
    surface: &Option<String>,
    lines: Option<[u32; 2]>,
    formulations: &[String],
) -> grading::Statement {
    grading::Statement {
        surface: surface.clone(),
        lines: lines.map(|[start, end]| grading::Span { start, end }),
        formulations: formulations.to_vec(),
    }
}
