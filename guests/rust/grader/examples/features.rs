//! Prints the models' inputs for `scripts/grader`.
//!
//! The first line written names the features. Each line read is
//! `[[[formulation, ...], ...], [[title, detail], ...], [payload, ...]]`, and is answered with what
//! the argument asks for:
//!
//! - `samples`: `[cause, finding, whether it has a caveat, features]` for each pair
//! - `tones` or `remarks`: those of each finding
//! - a JSON list of weights: `[ruling, score, reason]` for each cause, by those weights

use std::error::Error;

use evalbox_sdk::grader::{Finding, Review, RootCause, Ruling, Severity, Statement};
use grader::fitting::{Features, NAMES, grades, remarks, samples, tone_names, tones};
use serde_json::{Value, json};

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

fn answer(wanted: &str, review: &Review) -> Result<Value, serde_json::Error> {
    Ok(match wanted {
        "samples" => samples(review)
            .iter()
            .map(|one| json!([one.root_cause, one.finding, one.has_caveat, one.features]))
            .collect(),
        "tones" => tones(review).into_iter().map(Vec::from).collect(),
        "remarks" => json!(remarks(review)),
        weights => grades(review, &serde_json::from_str::<Features>(weights)?)
            .root_causes
            .iter()
            .map(|one| json!([name(one.ruling), one.score, one.reason]))
            .collect(),
    })
}

fn name(ruling: Ruling) -> &'static str {
    match ruling {
        Ruling::Matched => "matched",
        Ruling::Referred => "referred",
        Ruling::Missed => "missed",
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let wanted = std::env::args().nth(1).ok_or("say what to print")?;
    println!("{}", json!({"model": NAMES, "tone": tone_names()}));
    for line in std::io::stdin().lines() {
        let (causes, findings, payload) = serde_json::from_str(&line?)?;
        println!("{}", answer(&wanted, &review(causes, findings, payload))?);
    }
    Ok(())
}
