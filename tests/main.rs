//! evalbox, driven as a user drives it. `scripts/test.sh` installs the tools that these need.

mod adapters;
mod adjudication;
mod architecture;
mod audit;
mod authoring;
mod cache;
mod ceiling;
mod census;
mod corpus_files;
mod executors;
mod gate;
mod grader_properties;
mod graders;
mod grades;
mod guests;
mod importing;
mod isolation;
mod languages;
mod locks;
mod oracle_limits;
mod outputs;
mod reasons;
mod regrading;
mod resume;
mod strength;
mod support;
