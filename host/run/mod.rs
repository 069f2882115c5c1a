//! Whole jobs on a run: planning it, carrying it out, and reading it back.

pub mod blindness;
mod desk;
mod execute;
mod grading;
mod material;
pub mod measure;
mod plan;
pub mod read;
pub mod regrade;
mod request;
pub mod verify;

pub use self::execute::{Conduct, Event, execute};
pub use self::grading::{stored_answer, stored_work};
pub use self::material::Material;
pub use self::plan::Plan;
pub use self::request::{Choice, Request};
