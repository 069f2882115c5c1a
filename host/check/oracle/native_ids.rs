//! Translates test ids between a WebAssembly oracle and its native form.
//!
//! An oracle with a `command` has the same ids in both. One that only names its `tests` has ids of
//! the runtime's own, which start with the test's file.

use std::collections::{HashMap, VecDeque};

use crate::corpus::oracle_spec::OracleSpec;
use crate::runner::Trial;

/// Gives a trial of the WebAssembly oracle `spec` the ids of a native run.
pub fn with_native_ids(spec: &OracleSpec, mut trial: Trial) -> Trial {
    for check in &mut trial.checks {
        check.name = spec.native_test_id(&check.name);
    }
    trial
}

/// Gives a native trial the ids that the WebAssembly oracle `spec` has, as far as they are `known`.
/// Tests that share a native id get theirs in order.
pub fn with_guest_ids(spec: &OracleSpec, known: &[String], mut trial: Trial) -> Trial {
    let mut by_native_id: HashMap<String, VecDeque<&String>> = HashMap::new();
    for id in known {
        let ids = by_native_id.entry(spec.native_test_id(id));
        ids.or_default().push_back(id);
    }
    for check in &mut trial.checks {
        if let Some(ids) = by_native_id.get_mut(&check.name) {
            check.name.clone_from(ids[0]);
            ids.rotate_left(1);
        }
    }
    trial
}
