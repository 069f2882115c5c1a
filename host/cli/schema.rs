//! `evalbox schema`: prints the JSON Schema of one of a corpus's files.

use anyhow::Result;
use schemars::generate::SchemaSettings;

use super::{Exit, terminal};
use crate::author::plant::Faults;
use crate::corpus::Manifest;
use crate::corpus::environment::EnvironmentSpec;
use crate::corpus::private::Expectation;
use crate::corpus::probes::Probes;
use crate::corpus::public::Brief;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum File {
    /// corpus.toml
    Corpus,
    /// environments/NAME/environment.toml
    Environment,
    /// case.toml
    Case,
    /// private/expect.toml
    Expect,
    /// private/probes.toml
    Probes,
    /// private/faults.toml
    Faults,
}

pub(super) fn main(file: File) -> Result<Exit> {
    // Editors that check TOML do not support any later draft.
    let generator = SchemaSettings::draft07().into_generator();
    terminal::json(&match file {
        File::Corpus => generator.into_root_schema_for::<Manifest>(),
        File::Environment => generator.into_root_schema_for::<EnvironmentSpec>(),
        File::Case => generator.into_root_schema_for::<Brief>(),
        File::Expect => generator.into_root_schema_for::<Expectation>(),
        File::Faults => generator.into_root_schema_for::<Faults>(),
        File::Probes => generator.into_root_schema_for::<Probes>(),
    })?;
    Ok(Exit::Success)
}
