//! Finds an interpreter or compiler of a given version: the machine's, or else conda-forge's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::super::toolchain::missing_toolchain;
use super::super::{RunResult, Runtimes, tool};
use crate::base::digest::Digest;
use crate::base::text::name_of;
use crate::corpus::environment::Ecosystem;

/// The programs that can install from conda-forge.
const CONDA_PROGRAMS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// The folders of an installation that its programs need. The rest may be the user's own files.
const NEEDED_FOLDERS: [&str; 4] = ["lib", "lib64", "libexec", "include"];

/// An interpreter or a compiler.
#[derive(Debug, Clone, Serialize)]
pub struct Interpreter {
    pub ecosystem: Ecosystem,
    /// Its whole version, such as `3.11.7`.
    pub version: String,
    /// The folder that holds its `bin`.
    pub prefix: PathBuf,
    /// The folder of the cache that holds it, unless it is the machine's.
    pub cached_in: Option<PathBuf>,
}

/// How an ecosystem's interpreter is asked about itself, and fetched.
struct Facts {
    program: &'static str,
    version_arguments: &'static [&'static str],
    prefix_arguments: &'static [&'static str],
    /// The other programs that come with it.
    companions: &'static [&'static str],
    conda_package: &'static str,
}

fn facts(ecosystem: Ecosystem) -> Facts {
    match ecosystem {
        Ecosystem::Python | Ecosystem::Conda | Ecosystem::Image => Facts {
            program: "python3",
            version_arguments: &["--version"],
            prefix_arguments: &["-I", "-c", "import sys; print(sys.base_prefix)"],
            companions: &[],
            conda_package: "python",
        },
        Ecosystem::Node => Facts {
            program: "node",
            version_arguments: &["--version"],
            prefix_arguments: &["-p", "path.resolve(process.execPath, '../..')"],
            companions: &["npm", "npx"],
            conda_package: "nodejs",
        },
        Ecosystem::Rust => Facts {
            program: "rustc",
            version_arguments: &["--version"],
            prefix_arguments: &["--print", "sysroot"],
            companions: &["cargo", "rustdoc", "rustfmt", "cargo-fmt"],
            conda_package: "rust",
        },
        Ecosystem::Go => Facts {
            program: "go",
            version_arguments: &["version"],
            prefix_arguments: &["env", "GOROOT"],
            companions: &["gofmt"],
            conda_package: "go-nocgo",
        },
    }
}

impl Interpreter {
    /// Asks a program of the machine or of the cache about itself.
    pub(super) fn ask(ecosystem: Ecosystem, program: &Path) -> Option<Self> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+(\.\d+)+").unwrap());
        let output = |arguments: &[&str]| {
            let mut command = Command::new(program);
            // A version manager would follow the settings in the user's working directory.
            command.args(arguments).current_dir("/");
            tool::output(command.env("GOTOOLCHAIN", "local"))
        };
        let facts = facts(ecosystem);
        let version = output(facts.version_arguments)?;
        Some(Self {
            ecosystem,
            version: VERSION.find(&version)?.as_str().to_owned(),
            prefix: Path::new(&output(facts.prefix_arguments)?)
                .canonicalize()
                .ok()?,
            cached_in: None,
        })
    }

    fn is_version(&self, wanted: &str) -> bool {
        format!("{}.", self.version).starts_with(&format!("{wanted}."))
    }

    /// The start of its version that says what it is compatible with, such as `3.11` or Node's `20`.
    pub fn series(&self) -> String {
        let parts = if self.ecosystem == Ecosystem::Node {
            1
        } else {
            2
        };
        Vec::from_iter(self.version.split('.').take(parts)).join(".")
    }

    pub fn bin(&self) -> PathBuf {
        self.prefix.join("bin")
    }

    pub fn program(&self) -> PathBuf {
        match self.ecosystem {
            Ecosystem::Python => self.bin().join(format!("python{}", self.series())),
            other => self.bin().join(facts(other).program),
        }
    }

    /// What a sandbox must be able to read to run it.
    pub fn paths(&self) -> Vec<PathBuf> {
        if let Some(dir) = &self.cached_in {
            return vec![dir.clone()];
        }
        if self.ecosystem == Ecosystem::Go {
            return vec![self.prefix.clone()];
        }
        let folders = NEEDED_FOLDERS.iter().map(|name| self.prefix.join(name));
        let companions = facts(self.ecosystem).companions.iter();
        let programs = companions.map(|name| self.bin().join(name));
        let paths = folders.chain(programs).chain([self.program()]);
        paths.filter(|path| path.exists()).collect()
    }
}

impl Runtimes {
    /// The series of the interpreter that is first on the user's `PATH`.
    pub fn installed_version(&self, ecosystem: Ecosystem) -> Option<String> {
        Some(self.on_path(ecosystem, facts(ecosystem).program)?.series())
    }

    fn on_path(&self, ecosystem: Ecosystem, program: &str) -> Option<Interpreter> {
        let ask = || Ok::<_, ()>(Interpreter::ask(ecosystem, program.as_ref()));
        self.interpreters.get(program.to_owned(), ask).ok()?
    }

    /// The interpreter of this version that is on the user's `PATH`.
    fn installed(&self, ecosystem: Ecosystem, version: &str) -> Option<Interpreter> {
        let versioned = format!("{}{version}", name_of(&ecosystem));
        let programs = [facts(ecosystem).program, &versioned].into_iter();
        let mut installed = programs.flat_map(|program| self.on_path(ecosystem, program));
        installed.find(|found| found.is_version(version))
    }

    /// Describes where the interpreter of this version, or of any, would come from. It fetches
    /// nothing.
    pub fn interpreter_readiness(
        &self,
        ecosystem: Ecosystem,
        version: Option<&str>,
    ) -> anyhow::Result<String> {
        let program = facts(ecosystem).program;
        let installed = match version {
            Some(version) => self.installed(ecosystem, version),
            None => self.on_path(ecosystem, program),
        };
        if let Some(found) = installed {
            return Ok(format!("this machine has {program} {}", found.version));
        }
        let wanted = Vec::from_iter([program].into_iter().chain(version)).join(" ");
        match CONDA_PROGRAMS.iter().find(|it| tool::find(it).is_some()) {
            Some(conda) => Ok(format!("{conda} will fetch {wanted}")),
            None => anyhow::bail!("{wanted} is not on the PATH, nor is micromamba to fetch it"),
        }
    }

    pub(super) fn interpreter(
        &self,
        ecosystem: Ecosystem,
        version: &str,
    ) -> RunResult<Interpreter> {
        let facts = facts(ecosystem);
        let name = name_of(&ecosystem);
        if let Some(found) = self.installed(ecosystem, version) {
            return Ok(found);
        }
        let package = format!("{}={version}", facts.conda_package);
        let what = format!("{name} {version}");
        let dir =
            self.fetch_into_cache(Digest::of(&package), &what, |dir| create(dir, &package))?;
        let found = Interpreter::ask(ecosystem, &dir.join("bin").join(facts.program));
        let found = found.ok_or_else(|| missing_toolchain(format!("{what} does not run here")))?;
        Ok(Interpreter {
            cached_in: Some(dir),
            ..found
        })
    }
}

/// Installs one of conda-forge's interpreters. The corpus chose only its version.
fn create(dir: &Path, package: &str) -> RunResult<()> {
    let Some(conda) = CONDA_PROGRAMS.into_iter().find_map(tool::find) else {
        let message = "this machine does not have that version; install it, or install micromamba \
            so that evalbox can fetch it, or change `version` in environment.toml";
        return Err(missing_toolchain(message).into());
    };
    let mut command = Command::new(conda);
    command.args("create --yes --quiet --override-channels --channel conda-forge".split(' '));
    command
        .arg("--prefix")
        .arg(dir)
        .arg(package)
        .current_dir("/");
    Ok(tool::run(&mut command, &format!("install {package}"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_matches_by_whole_numbers() {
        let python = Interpreter {
            ecosystem: Ecosystem::Python,
            version: "3.11.7".into(),
            prefix: "/opt/python".into(),
            cached_in: None,
        };
        for (wanted, expected) in [
            ("3", true),
            ("3.11", true),
            ("3.11.7", true),
            ("3.1", false),
        ] {
            assert_eq!(python.is_version(wanted), expected, "{wanted}");
        }
        assert_eq!(python.program(), Path::new("/opt/python/bin/python3.11"));
    }
}
