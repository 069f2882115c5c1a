//! Moves a new case to WebAssembly if its tests give the same results there, and otherwise records
//! why it stays native.

use std::path::Path;

use anyhow::Result;

use super::choose::OracleOptions;
use crate::base::scratch::write_durably;
use crate::base::text::{head, name_of};
use crate::check::oracle::{CaseOracle, CaseReport, Depth, compare_with_native, decide};
use crate::corpus::draft::to_toml;
use crate::corpus::oracle_spec::{FailsBy, OracleSpec, Runtime};
use crate::corpus::{Case, CaseId, Corpus, EXPECT};
use crate::runner::Runtimes;

const MAX_REASON_BYTES: usize = 400;

/// What became of a sound case.
pub enum Placement {
    /// It runs in WebAssembly now, and this is its check there.
    Moved(Box<CaseReport>),
    /// It stays native, for this reason.
    Native(String),
    /// It was in WebAssembly already.
    Unchanged,
}

/// Chooses the runtime of the sound case in `dir`, and writes the choice into it.
pub fn choose_runtime(
    dir: &Path,
    options: &OracleOptions,
    runtimes: &Runtimes,
) -> Result<Placement> {
    let (corpus, id) = Corpus::of_case(dir)?;
    let mut case = corpus.load(&id)?;
    let is_native = |spec: &OracleSpec| spec.runtime == Runtime::Process;
    let Some(native) = case.expect.oracle.clone().filter(is_native) else {
        return Ok(Placement::Unchanged);
    };
    let tried = match reason_not_to_try(&native, options) {
        Some(why) => Err(why),
        None => try_webassembly(&mut case, id, &native, runtimes)?,
    };
    let placement = match tried {
        Ok(report) => Placement::Moved(Box::new(report)),
        Err(why) => {
            let why = head(&why, MAX_REASON_BYTES);
            case.expect.oracle = Some(OracleSpec {
                why_native: Some(why.clone()),
                ..native
            });
            Placement::Native(why)
        }
    };
    write_durably(&dir.join(EXPECT), to_toml(&case.expect)?.as_bytes())?;
    Ok(placement)
}

fn reason_not_to_try(native: &OracleSpec, options: &OracleOptions) -> Option<String> {
    if options.is_native {
        return Some("it was made with --native".into());
    }
    if options.command.is_some() {
        return Some("it was made with --command; `oracle check --against-native` shows whether it could move".into());
    }
    match native.fails_by {
        Some(kind @ (FailsBy::Time | FailsBy::Memory | FailsBy::Crash)) => Some(format!(
            "its defect shows as `{}`, which means something else in WebAssembly",
            name_of(&kind)
        )),
        _ => native.why_native.clone(),
    }
}

/// Gives `case` its WebAssembly oracle, and checks it so. The inner error says why that will not do.
fn try_webassembly(
    case: &mut Case,
    id: CaseId,
    native: &OracleSpec,
    runtimes: &Runtimes,
) -> Result<Result<CaseReport, String>> {
    let in_guest = match native.in_webassembly(case.environment.as_ref()) {
        Ok(in_guest) => in_guest,
        Err(why) => return Ok(Err(why.into())),
    };
    let _busy = runtimes.show_busy("trying the tests in WebAssembly");
    let states = case.states()?;
    let oracle = CaseOracle::new(runtimes, case, &states).expect("the case has an oracle");
    if let Some(why) = compare_with_native(&oracle)?.disagreement() {
        return Ok(Err(why));
    }
    // The whole check also runs the tests on the base, and with the oracle's own files edited.
    case.expect.oracle = Some(in_guest);
    let decision = decide(runtimes, case, Depth::default())?;
    Ok(match decision.reasons.first() {
        Some(reason) => Err(format!("in WebAssembly it is broken: {}", reason.summary())),
        None => Ok(CaseReport::new(id, decision)),
    })
}
