//! An environment with one tree's project installed in it, which any number of workspaces can use.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::super::native::{NativeRunner, TREE};
use super::super::toolchain::missing_toolchain;
use super::super::{RunError, RunResult, Runtimes};
use super::layer::Layer;
use super::{Entrance, PACKAGES, Prepared, conda, copies, open_dir, package_manager};
use crate::base::command::Command;
use crate::base::digest::Digest;
use crate::base::text::{list_first_few, name_of};
use crate::corpus::environment::{Ecosystem, Environment};
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::{Policy, WORK, Workspace};

#[derive(Clone)]
pub struct Installation {
    pub(super) prepared: Arc<Prepared>,
    /// The paths that it exposes, masks and mounts.
    pub(super) grants: Policy,
    pub(super) layers: Vec<Layer>,
    /// Whether the program that enters is the project's install step.
    pub(super) is_installing: bool,
}

impl Runtimes {
    /// Prepares the environment, and installs `tree` in it. `command` is what will run the tests.
    pub(in crate::runner) fn install(
        &self,
        environment: &Environment,
        tree: &Tree,
        command: &Command,
    ) -> RunResult<Installation> {
        let mut installation = self.without_project(environment, tree, command)?;
        if let Some(install) = &environment.spec.install {
            let layer = self.project_layer(&installation, tree, install)?;
            // It has the image's own files too, as the step left them.
            if environment.spec.ecosystem == Ecosystem::Image {
                installation.layers.clear();
            }
            installation.layers.push(layer);
        }
        Ok(installation)
    }

    /// The same for an agent's starting tree. If the project's install step fails on that tree, the
    /// agent gets the packages alone, since mending the step may be its task.
    pub fn install_for_agent(
        &self,
        environment: &Environment,
        tree: &Tree,
        command: Option<&Command>,
    ) -> Result<Installation> {
        let no_command = Command::Arguments(Vec::new());
        let command = command.unwrap_or(&no_command);
        let installed = match self.install(environment, tree, command) {
            Err(RunError::Oracle(_)) => self.without_project(environment, tree, command),
            other => other,
        };
        installed.map_err(RunError::into_anyhow)
    }

    fn without_project(
        &self,
        environment: &Environment,
        tree: &Tree,
        command: &Command,
    ) -> RunResult<Installation> {
        let can_mount = self.sandbox()?.can_mount();
        let is_image = environment.spec.ecosystem == Ecosystem::Image;
        if is_image && !can_mount {
            return Err(missing_toolchain("an image needs bubblewrap, and not Landlock").into());
        }
        let prepared = self.prepared(environment)?;
        let mut grants = Policy::default();
        let workdir = environment.spec.workdir.as_ref().filter(|_| can_mount);
        grants.alias = workdir.map(|path| (TREE, path.into()));
        let mut layers = Vec::new();
        if is_image {
            grants.image = Some(prepared.interpreter.prefix.clone());
            layers.push(self.image_layer(&prepared)?);
        } else {
            self.expose_interpreter(&mut grants, &prepared.interpreter)?;
            grants.expose(&prepared.dir.join(PACKAGES))?;
            let names = copies::project_names(&environment.spec, tree);
            let key = Digest::of_json(&(&prepared.dir, &names));
            let find = || RunResult::Ok(copies::find(&prepared, &names));
            grants.masked = self.copies.get(key, find)?;
        }
        let mut installation = Installation {
            prepared,
            grants,
            layers,
            is_installing: false,
        };
        let manager = package_manager(environment.spec.ecosystem);
        if let Some(warm_up) = manager.warm_up(&installation.prepared, tree, command) {
            let layer = self.warm_layer(&installation, &warm_up)?;
            installation.layers.extend(layer);
        }
        Ok(installation)
    }
}

impl Installation {
    /// Lets the program that runs under `policy` work in this environment. `workspace` must hold
    /// the tree, and `view` is where the program sees it. Returns the paths that this adds to the
    /// tree, which are no part of anyone's work.
    pub fn enter(
        &self,
        workspace: &Workspace,
        view: &Path,
        policy: &mut Policy,
    ) -> Result<BTreeSet<String>> {
        let spec = &self.prepared.environment.spec;
        let alias = self.grants.alias.as_ref().map(|(_, path)| path.clone());
        let mut entrance = Entrance {
            prepared: &self.prepared,
            tree: open_dir(&workspace.work())?.open_dir(TREE)?,
            home: open_dir(&workspace.home())?,
            tree_path: alias.unwrap_or(view.join(WORK).join(TREE)),
            home_path: view.join("home"),
            is_installing: self.is_installing,
            variables: BTreeMap::new(),
            programs: Vec::new(),
            added: Vec::new(),
        };
        entrance.enter().context("cannot set up the environment")?;
        for layer in &self.layers {
            let placed = layer.place(&mut entrance, view);
            placed.context("cannot copy what the project's install step made")?;
            policy.expose(&layer.dir)?;
        }
        policy.image.clone_from(&self.grants.image);
        policy.alias.clone_from(&self.grants.alias);
        policy.exposed.extend(self.grants.exposed.iter().cloned());
        let masked = self.grants.masked.iter().filter(|path| policy.shows(path));
        policy.masked = masked.cloned().collect();
        policy.programs.splice(..0, entrance.programs);
        // What the user grants comes before what a corpus asks for.
        for (name, value) in entrance.variables.into_iter().chain(spec.variables.clone()) {
            policy.env.entry(name).or_insert(value);
        }
        Ok(entrance.added.into_iter().collect())
    }

    /// The same for a runner's later commands.
    pub(in crate::runner::runtimes) fn admit(
        &self,
        runner: &mut NativeRunner,
    ) -> Result<BTreeSet<String>> {
        let view = runner.view().to_owned();
        self.enter(&runner.workspace, &view, &mut runner.policy)
    }

    /// The interpreter and its version, such as `python 3.11.7`, and any pins that it lacks.
    pub fn toolchain(&self) -> String {
        let interpreter = &self.prepared.interpreter;
        let named = format!(
            "{} {}",
            name_of(&interpreter.ecosystem),
            interpreter.version
        );
        match list_first_few(conda::left_out(&self.prepared.dir)) {
            left_out if left_out.is_empty() => named,
            left_out => format!("{named}, without {left_out}"),
        }
    }

    /// The files of the tree that the project's install step opened.
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        self.layers.iter().flat_map(|layer| &layer.inputs)
    }
}
