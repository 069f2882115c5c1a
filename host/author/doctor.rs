//! Finds out whether this machine has what it takes to mine a repository.

use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::git::{DEEPEN, Repository};
use super::project::Project;
use crate::base::error::InputError;
use crate::base::text::{count, name_of};
use crate::check::doctor::{Area, Finding, machine};
use crate::corpus::environment::Ecosystem;
use crate::runner::{Runtimes, find_program};

const GET_GIT: &str = "install git 2.33 or later (`apt install git` or `dnf install git`)";
const NO_TESTS: &str = "evalbox mines Python, JavaScript, TypeScript, Rust and Go; \
    for another language, make each case with `evalbox case new --command`";

/// Looks at the newest commit only. Fails if `path` is not a repository with a commit.
pub fn examine_repository(runtimes: &Runtimes, path: &Path) -> Result<Vec<Finding>> {
    let finding = |name, result, remedy| Finding::new(Area::Repository, name, result, remedy);
    if find_program("git").is_none() {
        let error = anyhow!("git is not on the PATH");
        return Ok(vec![finding("git", Err(error), GET_GIT)]);
    }
    let repository = Repository(path);
    let git = |arguments: &[&str]| -> Result<String> {
        let output = repository.git(arguments, b"")?;
        Ok(String::from_utf8_lossy(&output).trim().to_owned())
    };
    let commits = git(&["rev-list", "--count", "HEAD", "--"]).map_err(|error| {
        let hint = "name a corpus, which has a corpus.toml, or a git repository with a commit";
        match error.downcast::<InputError>() {
            Ok(error) => error.hint(hint).into(),
            Err(error) => error,
        }
    })?;
    let head = match repository.commit("HEAD") {
        Ok(head) => head,
        // An old git lacks the options that evalbox uses.
        Err(error) => return Ok(vec![finding("git", Err(error), GET_GIT)]),
    };
    let commits = count(commits.parse()?, "commit");
    let history = match git(&["rev-parse", "--is-shallow-repository"])?.as_str() {
        "true" => Err(anyhow!("the clone is shallow, with only {commits}")),
        _ => Ok(commits),
    };
    let tree = repository.checkout_what_is_there(&head.id)?.tree;
    let project = Project {
        tree: &tree,
        time: head.time,
        version: None,
    };
    let tests = project.all_tests();
    let described = tests.as_ref().map(|tests| {
        let ecosystem = name_of(&tests.reader.ecosystem);
        count(tests.files.len(), &format!("{ecosystem} test file"))
    });
    let described = described.context("it has no tests that evalbox can run");
    let mut findings = vec![
        finding("git", git(&["--version"]), GET_GIT),
        finding("history", history, DEEPEN),
        finding("tests", described, NO_TESTS),
    ];
    if let Some(tests) = &tests {
        let ecosystem = tests.reader.ecosystem;
        match ecosystem {
            Ecosystem::Python => findings.push(machine::python_runtime(runtimes)),
            Ecosystem::Node => findings.push(machine::javascript_runtime(runtimes)),
            _ => {}
        }
        if project.needs_environment(tests) {
            findings.push(machine::environment_tools(runtimes, ecosystem, None));
        }
    }
    Ok(findings)
}
