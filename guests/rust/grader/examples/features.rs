//! Prints the model's inputs for `scripts/grader/fit.py`.
//!
//! Each line read is `[[[formulation, ...], ...], [finding, ...]]`. The first line written names
//! the features. Each later one answers a line read: `[[cause, finding, gravity, features], ...]`.

use std::error::Error;

use evalbox_sdk::grader::{Finding, Review, RootCause, Severity, Statement};
use grader::fitting::{NAMES, samples};
use serde_json::json;

fn review(causes: Vec<Vec<String>>, findings: Vec<String>) -> Review {
    let cause = |formulations| RootCause {
        id: String::new(),
        severity: Severity::Major,
        statements: vec![Statement {
            surface: None,
            lines: None,
            formulations,
        }],
    };
    let finding = |title| Finding {
        title,
        detail: String::new(),
        severity: Severity::Major,
        file: None,
        line: None,
    };
    Review {
        root_causes: causes.into_iter().map(cause).collect(),
        non_findings: Vec::new(),
        findings: findings.into_iter().map(finding).collect(),
        payload: Vec::new(),
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", json!(NAMES));
    for line in std::io::stdin().lines() {
        let (causes, findings) = serde_json::from_str(&line?)?;
        let rows: Vec<_> = samples(&review(causes, findings))
            .iter()
            .map(|one| json!([one.root_cause, one.finding, one.gravity, one.features]))
            .collect();
        println!("{}", json!(rows));
    }
    Ok(())
}
