//! Whole jobs on a run: planning it, carrying it out, and reading it back.

mod desk;
mod execute;
mod grading;
mod material;
mod plan;
mod request;
pub mod verify;

use anyhow::Result;

pub use self::execute::{Conduct, Event, execute};
pub use self::material::Material;
pub use self::plan::Plan;
pub use self::request::{Choice, Request};
use crate::base::problem::Problem;
use crate::ledger::{Checks, RunDir};
use crate::report::estimate::Pilot;
use crate::report::{Builder, Costs, Report};

pub fn report(run: &RunDir) -> Result<Report, Problem> {
    let mut costs = Costs::default();
    let history = run.history(Checks::Form, |record| costs.add(record))?;
    let mut builder = Builder::new(&run.lock, history, costs);
    run.grades(run.lock.grader, Checks::Form, |graded| {
        builder.add(&graded);
        Ok(())
    })?;
    Ok(builder.finish())
}

pub fn pilot(run: &RunDir) -> Result<Pilot, Problem> {
    let mut pilot = Pilot::default();
    run.history(Checks::Form, |record| pilot.add(&run.lock, record))?;
    Ok(pilot)
}
