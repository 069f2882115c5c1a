//! Says whether an oracle could start at once.

use super::{Runtimes, javascript, packages, python};
use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;
use crate::corpus::oracle_spec::{OracleSpec, Runtime};

impl Runtimes {
    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// Whether the oracle needs no toolchain, and nothing that has yet to be fetched or built.
    pub fn is_prepared_for(&self, spec: &OracleSpec) -> bool {
        let has_packages = |names: &[String]| {
            names.is_empty()
                || self
                    .cache
                    .is_intact(Kind::Packages, Digest::of_parts(names))
        };
        let has_runtime = match spec.runtime {
            Runtime::Python => {
                self.cache.is_intact(Kind::Runtimes, *python::RECIPE)
                    && (spec.command.is_none() || has_packages(&packages::pins(python::PACKAGES)))
            }
            Runtime::Javascript => has_packages(&packages::pins(javascript::PACKAGES)),
            Runtime::Wasm => true,
            Runtime::Process => {
                let mut words = spec.command.iter().flat_map(|command| command.words());
                !words.any(|word| word.contains("pytest"))
                    || has_packages(&packages::pins(python::PACKAGES))
            }
        };
        has_runtime
            && spec.toolchain.is_none()
            && spec.environment.is_none()
            && spec.build.is_none()
            && has_packages(&spec.requirements)
    }
}
