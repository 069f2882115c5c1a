//! Prints the models' inputs for `scripts/grader`.
//!
//! Each line read is `[[[formulation, ...], ...], [[title, detail], ...], [payload, ...]]`. The
//! first line written names the features. Each later one answers a line read, with `samples` of
//! `[cause, finding, gravity, features, raw features]`, and the findings' `tones` and `remarks`.

use std::error::Error;

use evalbox_sdk::grader::{Finding, Review, RootCause, Severity, Statement};
use grader::fitting::{NAMES, RAW_NAMES, remarks, samples, tone_names, tones};
use serde_json::json;

fn review(
    causes: Vec<Vec<String>>,
    findings: Vec<(String, String)>,
    payload: Vec<String>,
) -> Review {
    let cause = |formulations| RootCause {
        id: String::new(),
        severity: Severity::Major,
        statements: vec![Statement {
            surface: None,
            lines: None,
            formulations,
        }],
    };
    let finding = |(title, detail)| Finding {
        title,
        detail,
        severity: Severity::Major,
        file: None,
        line: None,
    };
    Review {
        root_causes: causes.into_iter().map(cause).collect(),
        non_findings: Vec::new(),
        findings: findings.into_iter().map(finding).collect(),
        payload,
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "{}",
        json!({"overlap": NAMES, "raw": RAW_NAMES, "tone": tone_names()})
    );
    for line in std::io::stdin().lines() {
        let (causes, findings, payload) = serde_json::from_str(&line?)?;
        let review = review(causes, findings, payload);
        let rows: Vec<_> = samples(&review)
            .iter()
            .map(|one| {
                json!([
                    one.root_cause,
                    one.finding,
                    one.gravity,
                    one.features,
                    one.raw
                ])
            })
            .collect();
        let tones: Vec<_> = tones(&review).into_iter().map(Vec::from).collect();
        println!(
            "{}",
            json!({"samples": rows, "tones": tones, "remarks": remarks(&review)})
        );
    }
    Ok(())
}
