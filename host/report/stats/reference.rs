//! Checks our figures against those of SciPy and statsmodels, which
//! `tests/programs/reference_figures.py` stores in `reference.json`.

use serde_json::Value;

use super::paired::{Difference, holm};
use super::{Count, Rate};

fn table(name: &str) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("reference.json")).unwrap();
    all[name]
        .as_array()
        .filter(|rows| !rows.is_empty())
        .unwrap()
        .clone()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

#[track_caller]
fn assert_near(ours: &[f64], theirs: &Value, within: f64) {
    let theirs = numbers(theirs);
    assert!(
        ours.len() == theirs.len()
            && ours
                .iter()
                .zip(&theirs)
                .all(|(a, b)| (a - b).abs() < within),
        "{ours:?} {theirs:?}"
    );
}

#[test]
fn rates_agree() {
    for row in table("rates") {
        let clusters: Vec<(u64, u64)> = serde_json::from_value(row["clusters"].clone()).unwrap();
        let rate = Rate::from_clusters(
            clusters
                .into_iter()
                .map(|(hits, total)| Count { hits, total }),
        );
        assert_near(
            &[rate.low.unwrap(), rate.high.unwrap()],
            &row["interval"],
            1e-6,
        );
    }
}

#[test]
fn differences_agree() {
    for row in table("differences") {
        let difference = Difference::from_clusters(&numbers(&row["differences"]));
        assert_near(&[difference.low, difference.high], &row["interval"], 1e-6);
        assert_near(&[difference.p], &row["p"], row["within"].as_f64().unwrap());
    }
}

#[test]
fn adjustments_agree() {
    for row in table("holm") {
        assert_near(&holm(&numbers(&row["p"])), &row["adjusted"], 1e-6);
    }
}
