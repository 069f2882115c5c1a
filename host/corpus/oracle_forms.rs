//! The same oracle in its two forms: native, and in WebAssembly.

use super::environment::{Ecosystem, Environment};
use super::limits::Limits;
use super::oracle_spec::{OracleSpec, Runtime};
use super::path::file_name;
use crate::base::command::Command;

/// A native oracle has no limit on fuel or memory, so its other form gets enough for a whole suite.
const FUEL_FOR_A_SUITE: u64 = 2_000_000_000_000;
const MEMORY_MIB_FOR_A_SUITE: u64 = 2048;

impl Ecosystem {
    /// The WebAssembly runtime that can use such an environment's packages.
    pub fn guest_runtime(self) -> Option<Runtime> {
        match self {
            Self::Python => Some(Runtime::Python),
            Self::Node => Some(Runtime::Javascript),
            Self::Rust | Self::Go | Self::Conda | Self::Image => None,
        }
    }
}

impl OracleSpec {
    /// The native form of an oracle that runs in WebAssembly. An error says why there is none.
    pub fn natively(&self) -> Result<Self, &'static str> {
        let command = match (self.runtime, &self.command) {
            (Runtime::Wasm, _) => return Err("a `wasm` guest has no native form"),
            (Runtime::Javascript, None) => {
                let program = ["node", "--test"].map(String::from);
                let words = program.into_iter().chain(self.tests.clone());
                Some(Command::Arguments(words.collect()))
            }
            (_, command) => command.clone(),
        };
        let ids = |ids: &[String]| ids.iter().map(|id| self.native_test_id(id)).collect();
        Ok(Self {
            runtime: Runtime::Process,
            command,
            fail_to_pass: ids(&self.fail_to_pass),
            pass_to_pass: ids(&self.pass_to_pass),
            ..self.clone()
        })
    }

    /// The WebAssembly form of a native oracle. An error says why there is none. With no `command`,
    /// its lists keep the ids of the native run.
    pub fn in_webassembly(&self, environment: Option<&Environment>) -> Result<Self, &'static str> {
        let words = self.command.iter().flat_map(Command::words);
        let runner = words.take(3).find_map(|word| match file_name(&word) {
            "pytest" => Some(Runtime::Python),
            "node" | "mocha" | "jest" | "vitest" => Some(Runtime::Javascript),
            _ => None,
        });
        let runtime = match (environment, &self.command) {
            (Some(environment), _) => environment.spec.ecosystem.guest_runtime(),
            (None, Some(_)) => runner,
            (None, None) => Some(Runtime::Python),
        };
        let runtime =
            runtime.ok_or("only the tests of Python and Node projects run in WebAssembly")?;
        if self.build.is_some() || self.results.is_some() || self.log_format.is_some() {
            return Err("`build`, `results` and `log_format` need a native run");
        }
        Ok(Self {
            runtime,
            requires: Vec::new(),
            why_native: None,
            limits: Limits {
                fuel: self.limits.fuel.max(FUEL_FOR_A_SUITE),
                memory_mib: self.limits.memory_mib.max(MEMORY_MIB_FOR_A_SUITE),
                ..self.limits
            },
            ..self.clone()
        })
    }

    /// The id that a native run gives the test which this oracle calls `id`.
    pub fn native_test_id(&self, id: &str) -> String {
        match (self.runtime, &self.command, id.split_once("::")) {
            (Runtime::Javascript, None, Some((_file, name))) => name.to_owned(),
            (Runtime::Python, None, Some((file, rest))) => {
                let module = file.trim_end_matches(".py").replace('/', ".");
                let before_parameters = rest.split('[').next().unwrap_or(rest);
                match before_parameters.rsplit_once("::") {
                    Some((classes, _)) => {
                        let name = &rest[classes.len()..];
                        format!("{module}.{}{name}", classes.replace("::", "."))
                    }
                    None => format!("{module}::{rest}"),
                }
            }
            _ => id.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_python_id_becomes_the_one_that_junit_has() {
        for (id, expected) in [
            ("tests/test_a.py::test_b", "tests.test_a::test_b"),
            ("test_a.py::A::B::test_c[x::y]", "test_a.A.B::test_c[x::y]"),
            ("test_a.py::test_b[a/b.py::c]", "test_a::test_b[a/b.py::c]"),
        ] {
            assert_eq!(OracleSpec::default().native_test_id(id), expected);
        }
    }
}
