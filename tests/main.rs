//! The light tier of tests, which run the evalbox binary as a user does.
//!
//! They need only bubblewrap, git, Python with pip, and npm. A test that needs more goes in `full/`.

mod adapters;
mod adjudication;
mod architecture;
mod audit;
mod authoring;
mod cache;
mod ceiling;
mod census;
mod comparing;
mod conversations;
mod corpus_files;
mod executors;
mod formats;
mod gate;
mod grader_properties;
mod graders;
mod grades;
mod guests;
mod importing;
mod isolation;
mod javascript;
mod judging;
mod locks;
mod logging;
mod node_agreement;
mod oracle_limits;
mod ordinary_programs;
mod outputs;
mod reasons;
mod regrading;
mod reports;
mod results;
mod resume;
mod saving;
mod selection;
mod shards;
mod snapshots;
mod strength;
mod support;
mod task_work;
mod tasks;
mod toolchain_setup;
mod watch_measures;
mod watching;
