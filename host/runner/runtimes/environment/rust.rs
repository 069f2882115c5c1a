//! Rust environments: the crates that `Cargo.lock` lists, vendored.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::{Table, Value, toml};

use super::super::toolchain::missing_toolchain;
use super::super::{RunError, RunResult};
use super::default_registries;
use super::registries::{Registries, settings, variable};
use super::session::{Session, add_file};
use super::{
    Entrance, Interpreter, PACKAGES, PackageManager, Prepared, Request, WarmUp, open_dir, text_of,
};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::WrittenPath;
use crate::corpus::environment::{Environment, EnvironmentSpec};
use crate::corpus::path::file_name;
use crate::corpus::tree::{Entry, Tree};

const LOCK: &str = "Cargo.lock";
/// How a lock file names the default registry, whichever mirror serves it.
const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

pub(super) struct Cargo;

/// The part of a lock file that an environment keeps: the crates that come from a registry.
#[derive(Serialize, Deserialize)]
struct Lock {
    version: Option<u32>,
    #[serde(default)]
    package: Vec<Crate>,
}

#[derive(Serialize, Deserialize)]
struct Crate {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
}

impl Crate {
    /// The folder of the tree that takes this crate's place, if it is a copy of the project.
    fn stand_in<'a>(&self, spec: &'a EnvironmentSpec) -> Option<&'a WrittenPath> {
        let folder = spec.project.get(&self.name);
        folder.filter(|_| !spec.keeps(&self.name, &self.version))
    }
}

impl Lock {
    fn parse(text: &str) -> RunResult<Self> {
        let refuse =
            |message: String| RunError::from(missing_toolchain(format!("{LOCK}: {message}")));
        let mut lock: Self = toml::from_str(text).map_err(|error| refuse(error.to_string()))?;
        lock.version = Some(3);
        lock.package.retain(|package| package.source.is_some());
        match lock
            .package
            .iter()
            .find(|package| package.source.as_deref() != Some(CRATES_IO))
        {
            Some(other) => Err(refuse(format!(
                "`{}` is not from the default registry",
                other.name
            ))),
            None => Ok(lock),
        }
    }

    fn text(&self) -> String {
        toml::to_string(self).expect("it holds only strings")
    }

    /// The manifest of a crate that depends on just these crates.
    fn manifest(&self) -> String {
        let dependencies = self.package.iter().enumerate().map(|(index, package)| {
            let (name, version) = (package.name.clone(), format!("={}", package.version));
            let dependency = toml! { package = name version = version default-features = false };
            (format!("dependency-{index}"), Value::from(dependency))
        });
        let mut manifest = toml! {
            [package]
            name = "evalbox-environment"
            version = "0.0.0"
            [lib]
            path = "lib.rs"
        };
        manifest.insert("dependencies".into(), Table::from_iter(dependencies).into());
        manifest.to_string()
    }
}

impl PackageManager for Cargo {
    fn registries(&self, interpreter: &Interpreter) -> Registries {
        let mut registries = Registries::new();
        let home = variable("CARGO_HOME").map(PathBuf::from);
        let home = home.unwrap_or_else(|| dirs::home_dir().unwrap_or_default().join(".cargo"));
        let text = settings(&home.join("config.toml")) + &settings(&home.join("config"));
        let mut config: Table = text.parse().unwrap_or_default();
        config.retain(|key, _| ["source", "registries", "http"].contains(&key));
        let tables = config
            .iter_mut()
            .filter_map(|(_, value)| value.as_table_mut());
        for table in tables {
            table.remove("proxy");
            let cainfo = table.get("cainfo").and_then(Value::as_str);
            cainfo.map(|path| registries.allow(path));
            for source in table
                .iter_mut()
                .filter_map(|(_, value)| value.as_table_mut())
            {
                source.retain(|key, _| !["token", "credential-provider"].contains(&key));
                for address in source.values().filter_map(Value::as_str) {
                    registries.allow(address);
                }
            }
        }
        let replacement = || config.get("source")?.get("crates-io")?.get("replace-with");
        if replacement().is_none() {
            for address in default_registries::rust(interpreter, &text)
                .iter()
                .flatten()
            {
                registries.allow(address);
            }
        }
        registries
            .home_files
            .push((".cargo/config.toml", config.to_string()));
        registries
    }

    fn resolve(&self, session: &mut Session, request: &Request) -> RunResult<Tree> {
        if session.read(LOCK)?.is_empty() {
            // Cargo's option for a date is not yet stable.
            session.set("RUSTC_BOOTSTRAP", "1");
            session.set("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback");
            let as_of = ["-Zunstable-options", "--publish-time", &request.cutoff()];
            session.run_as_of("cargo generate-lockfile --quiet", &[], &as_of)?;
        } else {
            // This adds what a lock file that is out of date lacks, and changes nothing else.
            session.run("cargo update --workspace --quiet", &[])?;
        }
        let mut files = Tree::default();
        add_file(&mut files, LOCK, Lock::parse(&session.read(LOCK)?)?.text())?;
        Ok(files)
    }

    fn prepare(
        &self,
        session: &mut Session,
        environment: &Environment,
        dir: &Path,
    ) -> RunResult<()> {
        let lock = Lock::parse(&text_of(&environment.files, LOCK)?)?;
        if lock.package.is_empty() {
            return Ok(());
        }
        session.write(LOCK, &lock.text())?;
        session.write("Cargo.toml", &lock.manifest())?;
        session.write("lib.rs", "")?;
        let line = "cargo vendor --quiet --versioned-dirs --respect-source-config";
        session.run(line, &[&dir.join(PACKAGES).to_string_lossy()])?;
        let others = lock
            .package
            .iter()
            .filter(|package| package.stand_in(&environment.spec).is_none());
        let wanted = BTreeSet::from_iter(
            others.map(|package| format!("{}-{}", package.name, package.version)),
        );
        let vendored = open_dir(dir)?.open_dir(PACKAGES)?;
        for entry in vendored.entries()? {
            let name = entry?.file_name();
            if !wanted.contains(&*name.to_string_lossy()) {
                vendored.remove_dir_all(name)?;
            }
        }
        Ok(())
    }

    fn enter(&self, entrance: &mut Entrance) -> io::Result<()> {
        let prepared = entrance.prepared;
        let vendored = prepared.dir.join(PACKAGES).display().to_string();
        // A newer compiler has more warnings, which `#![deny(warnings)]` would make errors.
        let mut config = toml! {
            [source.crates-io]
            replace-with = "environment"
            [source.environment]
            directory = vendored
            [net]
            offline = true
            [build]
            rustflags = ["--cap-lints=warn"]
            incremental = false
            [profile.dev]
            debug = false
        };
        // A crate that needs the project gets the tree's.
        let lock = text_of(&prepared.environment.files, LOCK).and_then(|text| Lock::parse(&text));
        let listed = lock.map(|lock| lock.package).unwrap_or_default();
        let patches = listed.iter().filter_map(|package| {
            let folder = package.stand_in(&prepared.environment.spec)?;
            let path = entrance
                .tree_path
                .join(folder.normalized())
                .display()
                .to_string();
            Some((package.name.clone(), Value::from(toml! { path = path })))
        });
        let patches =
            Table::from_iter([("crates-io".to_owned(), Table::from_iter(patches).into())]);
        config.insert("patch".into(), patches.into());
        entrance.home.create_dir_all(".cargo")?;
        entrance
            .home
            .write(".cargo/config.toml", config.to_string())?;
        entrance.programs = vec![prepared.interpreter.bin()];
        entrance.set("CARGO_TARGET_DIR", entrance.project_dir().join("target"));
        Ok(())
    }

    /// Builds the dependencies with empty files in place of the project's source, and then removes
    /// what was built of those files.
    fn warm_up(&self, prepared: &Prepared, tree: &Tree, command: &Command) -> Option<WarmUp> {
        prepared.dir.join(PACKAGES).read_dir().ok()?.next()?.ok()?;
        let mut manifests = Tree::default();
        let mut stubs = Tree::default();
        let mut names = Vec::new();
        for (path, entry) in tree.iter() {
            if ["Cargo.toml", LOCK].contains(&file_name(path)) || path.contains(".cargo/") {
                manifests.insert(path.clone(), entry.clone()).ok()?;
                names.extend(entry.text().and_then(package_name));
            } else if path.ends_with(".rs") {
                stubs
                    .insert(path.clone(), Entry::file("fn main() {}\n"))
                    .ok()?;
            }
        }
        let words = command.words();
        let mut options = Vec::new();
        for (index, word) in words
            .iter()
            .enumerate()
            .take_while(|(_, word)| *word != "--")
        {
            let count = match word.as_str() {
                "--package" | "-p" | "--features" => 2,
                "--all-features" | "--no-default-features" | "--workspace" => 1,
                _ => 0,
            };
            options.extend(words.iter().skip(index).take(count).map(String::as_str));
        }
        let options = shlex::try_join(options).ok()?;
        // Cargo would take a stub's build for fresh, since every tree's files have the same time.
        let names = shlex::try_join(names.iter().map(String::as_str)).ok()?;
        let line = format!(
            "cargo build --quiet --tests {options} && for name in {names}; do \
             cargo clean --quiet --package $name; \
             rm -rf \"$CARGO_TARGET_DIR\"/debug/.fingerprint/$name-????????????????; done"
        );
        Some(WarmUp {
            key: Digest::of_json(&(
                &prepared.dir,
                &prepared.environment.spec.variables,
                manifests.digest(),
            )),
            tree: manifests.overlaid(&stubs).ok()?,
            command: Command::Line(line),
        })
    }
}

/// The name of the package that a `Cargo.toml` describes.
pub fn package_name(manifest: &str) -> Option<String> {
    let manifest: Table = manifest.trim_start_matches('\u{feff}').parse().ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_crates_of_the_default_registry_are_kept() {
        let package =
            |name, source| format!("[[package]]\nname = '{name}'\nversion = '1.0.0'\n{source}\n");
        let text =
            package("own", String::new()) + &package("other", format!("source = '{CRATES_IO}'"));
        let lock = Lock::parse(&text).unwrap();
        assert_eq!(lock.package.len(), 1);
        assert!(lock.manifest().contains("package = \"other\""));
        let error = Lock::parse(&package("far", "source = 'git+https://a.test/far'".into()));
        let error = error.err().unwrap().into_anyhow().to_string();
        assert_eq!(error, "Cargo.lock: `far` is not from the default registry");
    }
}
