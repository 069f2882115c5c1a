//! Finds out whether an executor of `evalbox.toml` is ready to run. It asks no model.

use anyhow::Result;

use super::{Area, Finding};
use crate::base::error::InputError;
use crate::executor::Executor;
use crate::executor::config::require_price;
use crate::isolate::config::Config;
use crate::isolate::sandbox::{Enforcer, HiddenPaths, Resources, Sandbox};
use crate::runner::find_program;

/// Fails if the settings have no executor of this name.
pub fn examine(
    config: &Config,
    name: &str,
    enforcer: Option<Enforcer>,
) -> Result<Vec<Finding>, InputError> {
    let spec = config.executor(name)?;
    let correct = format!("correct `[executors.{name}]` in evalbox.toml");
    let finding = |part, result| Finding::new(Area::Executor, part, result, &correct);
    let resources = Resources::default();
    let mut executor = match Executor::new(spec.clone(), &config.dir, resources, &config.prices) {
        Ok(executor) => executor,
        Err(error) => return Ok(vec![finding("settings", Err(error.into()))]),
    };
    let mut findings = vec![finding("program", try_program(&executor, name, enforcer))];
    if executor.api().is_some() {
        let connected = executor.connect(&config.prices).map_err(Into::into);
        let result = connected.map(|()| "its address and key are set; neither was tried".into());
        let remedy = format!("export the API key in that variable, or {correct}");
        findings.push(Finding::new(Area::Executor, "model API", result, &remedy));
        if let Some(model) = &spec.model {
            let priced = require_price(config, spec).map_err(Into::into);
            let result = priced.map(|()| format!("`{model}` has one"));
            findings.push(finding("price", result));
        }
    }
    Ok(findings)
}

fn try_program(executor: &Executor, name: &str, enforcer: Option<Enforcer>) -> Result<String> {
    if let Some(program) = executor.missing_program() {
        let real_path = find_program(&program).and_then(|path| path.canonicalize().ok());
        let hint = match real_path {
            Some(path) => format!(
                "it is {}; add the directory that it is installed in to `expose` in \
                `[executors.{name}]`",
                path.display()
            ),
            None => format!("install it, or give its path as `command` in `[executors.{name}]`"),
        };
        let message = format!("`{program}` is not in the sandbox");
        return Err(InputError::new(message).hint(hint).into());
    }
    let sandbox = Sandbox::select(enforcer, &executor.policy, &HiddenPaths::default())?;
    let version = executor.version(&sandbox)?;
    Ok(version.unwrap_or("in the sandbox".into()))
}
