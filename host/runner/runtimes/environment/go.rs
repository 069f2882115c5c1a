//! Go environments: a module cache with the modules that `go.mod` and `go.sum` list.

use std::io;
use std::path::Path;

use super::super::RunResult;
use super::default_registries;
use super::registries::{Registries, settings, variable};
use super::session::{Session, add_file};
use super::{Entrance, Interpreter, PACKAGES, PackageManager, Prepared, Request, WarmUp, text_of};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::corpus::environment::Environment;
use crate::corpus::tree::Tree;

/// The default proxy redirects large downloads here.
const DEFAULT_FILE_HOST: &str = "https://storage.googleapis.com";
/// Without this, each run of the tests would compile the standard library again.
const WARM_UP: &str = "go build std testing/internal/testdeps";

pub struct Go;

impl PackageManager for Go {
    fn registries(&self, interpreter: &Interpreter) -> Registries {
        let mut registries = Registries::new();
        let file = settings(&dirs::config_dir().unwrap_or_default().join("go/env"));
        let in_file = file.lines().find_map(|line| line.strip_prefix("GOPROXY="));
        let proxies = variable("GOPROXY").or(in_file.map(str::to_owned));
        let default = default_registries::go(interpreter).unwrap_or_default();
        let proxies = proxies.unwrap_or(default.clone());
        if default
            .split_once(',')
            .is_some_and(|(first, _)| proxies.contains(first))
        {
            registries.allow(DEFAULT_FILE_HOST);
        }
        // This leaves out `direct`, with which a module's own name says where it is fetched from.
        let usable = proxies
            .split([',', '|'])
            .filter(|proxy| registries.allow(proxy));
        let usable = Vec::from_iter(usable.chain(["off"])).join(",");
        registries.variables.insert("GOPROXY".into(), usable);
        registries
    }

    /// Go's own files already pin every module.
    fn resolve(&self, _: &mut Session, request: &Request) -> RunResult<Tree> {
        let mut files = Tree::default();
        for path in request.tree.paths() {
            add_file(&mut files, path, text_of(&request.tree, path)?)?;
        }
        Ok(files)
    }

    fn prepare(
        &self,
        session: &mut Session,
        environment: &Environment,
        dir: &Path,
    ) -> RunResult<()> {
        if environment.files.paths().next().is_none() {
            return Ok(());
        }
        session.dir = environment.spec.dir().to_owned();
        session.set("GOMODCACHE", dir.join(PACKAGES));
        session.set("GOTOOLCHAIN", "local");
        // `go.sum` has the checksums.
        session.set("GOSUMDB", "off");
        session.run("go mod download -modcacherw", &[])
    }

    fn enter(&self, entrance: &mut Entrance) -> io::Result<()> {
        let prepared = entrance.prepared;
        entrance.programs = vec![prepared.interpreter.bin()];
        entrance.set("GOMODCACHE", prepared.dir.join(PACKAGES));
        entrance.set("GOCACHE", entrance.project_dir().join("go-build"));
        entrance.set("GOTOOLCHAIN", "local");
        for name in ["GOPROXY", "GOSUMDB", "GOWORK"] {
            entrance.set(name, "off");
        }
        Ok(())
    }

    fn warm_up(&self, prepared: &Prepared, _: &Tree, _: &Command) -> Option<WarmUp> {
        let spec = &prepared.environment.spec;
        Some(WarmUp {
            key: Digest::of_json(&(&prepared.interpreter, &spec.variables)),
            tree: Tree::of(&[(format!("{}/empty", spec.dir()).trim_start_matches("./"), "")]),
            command: Command::Line(WARM_UP.into()),
        })
    }
}
