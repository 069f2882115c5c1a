//! evalbox, driven as a user drives it. `scripts/test.sh` installs the tools that these need.

mod adapters;
mod adjudication;
mod architecture;
mod cache;
mod ceiling;
mod corpus_files;
mod executors;
mod grader_properties;
mod graders;
mod grades;
mod guests;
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
