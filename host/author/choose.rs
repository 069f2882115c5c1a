//! Offers the oracles that might run a new case's tests, likeliest first.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::infer_oracle::infer_oracle;
use super::project::{Project, Suite};
use crate::base::command::Command;
use crate::corpus::TreePath;
use crate::corpus::environment::{Ecosystem, Environment};
use crate::corpus::oracle_spec::{OracleSpec, Runtime};
use crate::corpus::tree::Tree;
use crate::runner::trial::OracleError;
use crate::runner::{Job, Runtimes, Trial};

/// Branches that live side by side may need different packages, so several environments are tried.
const MAX_BORROWED: usize = 3;

/// What the author asked for. What is not given is worked out.
#[derive(Default, Clone)]
pub struct OracleOptions {
    /// A shell line that runs the tests natively.
    pub command: Option<String>,
    /// Whether the case is to run natively, even if WebAssembly gives the same results.
    pub is_native: bool,
    /// Pure Python packages, for an oracle with no environment.
    pub requirements: Vec<String>,
    /// One of the corpus's environments.
    pub environment: Option<String>,
    /// A folder with the environments of other commits. The nearest are tried first.
    pub borrow_from: Option<PathBuf>,
    /// How long the tests may take with the fix, if that is not the default.
    pub max_seconds: Option<u64>,
    /// Whether to leave out the second runs, which find the tests whose result varies.
    pub runs_once: bool,
}

/// An oracle, with the environment that it names.
#[derive(Clone)]
pub struct Choice {
    pub spec: OracleSpec,
    pub environment: Option<Environment>,
}

/// An oracle that has not been made yet, since resolving an environment takes time.
pub struct Offer {
    source: Source,
    /// Whether it is worth trying only if no earlier offer's tests could start.
    pub is_last_resort: bool,
}

enum Source {
    Ready(Box<Choice>),
    /// The environment of a nearby commit, if there is one.
    Shared(Box<Suite>),
    /// Another commit's environment, whatever packages it was made for.
    Borrowed(Box<Suite>, Box<Environment>),
    Resolved(Box<Suite>),
}

/// The oracles for the tests among `files`, which are those that a fix adds or edits for the oracle.
/// `corpus` is the folder of the corpus whose environments may be shared.
pub fn oracles(
    runtimes: &Runtimes,
    corpus: &Path,
    project: &Project,
    files: &[TreePath],
    options: &OracleOptions,
) -> Result<Vec<Offer>> {
    let offer = |source| Offer {
        source,
        is_last_resort: false,
    };
    let own_tests = project.tests_among(files);
    let has_own_tests = own_tests.is_some();
    // The author's command needs the project's environment, whichever tests it runs.
    let tests = own_tests.or_else(|| options.command.as_ref().and_then(|_| project.all_tests()));
    let mut suites = tests.as_ref().map_or_else(Vec::new, |tests| {
        let installed = runtimes.installed_version(tests.reader.ecosystem);
        project.suites(tests, installed.as_deref())
    });
    let command = options.command.clone().map(Command::Line);
    for suite in &mut suites {
        suite.command = command.clone().unwrap_or(suite.command.clone());
        suite.tests.retain(|_| has_own_tests);
    }
    if let Some(name) = &options.environment {
        let environment = Environment::read(corpus, name)?;
        let given = command.map(|command| (command, Vec::new()));
        let ways = given
            .into_iter()
            .chain(suites.into_iter().map(|suite| (suite.command, suite.tests)));
        let mut ways = Vec::from_iter(ways);
        ways.dedup_by(|later, earlier| later.0 == earlier.0);
        let choices = ways
            .into_iter()
            .map(|(command, tests)| Choice::new(command, tests, environment.clone()));
        return Ok(choices
            .map(Box::new)
            .map(Source::Ready)
            .map(offer)
            .collect());
    }

    let in_environments = suites.into_iter().map(Box::new).flat_map(|suite| {
        let near = options.borrow_from.iter();
        let near = near.flat_map(|from| suite.request.nearest_environments(from));
        let borrow = |environment| Source::Borrowed(suite.clone(), Box::new(environment));
        let mut sources = Vec::from_iter(near.take(MAX_BORROWED).map(borrow));
        sources.extend([Source::Shared(suite.clone()), Source::Resolved(suite)]);
        sources
    });
    let mut offers = Vec::from_iter(in_environments.map(offer));
    let Some(mut spec) = infer_oracle(options.command.as_deref(), files, project.tree) else {
        return Ok(offers);
    };
    spec.requirements.clone_from(&options.requirements);
    if options.is_native {
        spec = spec.natively().unwrap_or(spec);
    }
    let mut plain = offer(Source::Ready(Box::new(Choice {
        spec,
        environment: None,
    })));
    if !options.requirements.is_empty() {
        offers = vec![plain];
    } else if command.is_none() && tests.is_some_and(|tests| project.needs_environment(&tests)) {
        plain.is_last_resort = true;
        offers.push(plain);
    } else {
        offers.insert(0, plain);
    }
    Ok(offers)
}

/// The oracles for the tests among `files` of another tree, in the environment of `oracle`.
pub fn like(
    runtimes: &Runtimes,
    oracle: &Choice,
    project: &Project,
    files: &[TreePath],
    options: &OracleOptions,
) -> Vec<Choice> {
    let Some(environment) = &oracle.environment else {
        let spec = infer_oracle(options.command.as_deref(), files, project.tree);
        let choice = |spec| Choice {
            spec: OracleSpec {
                requirements: options.requirements.clone(),
                ..spec
            },
            environment: None,
        };
        return Vec::from_iter(spec.map(choice));
    };
    let mut suites = project.tests_among(files).map_or_else(Vec::new, |tests| {
        let installed = runtimes.installed_version(tests.reader.ecosystem);
        project.suites(&tests, installed.as_deref())
    });
    if let Some(line) = &options.command {
        let tests = suites.into_iter().next().map(|suite| suite.tests);
        let command = Command::Line(line.clone());
        return vec![Choice::new(
            command,
            tests.unwrap_or_default(),
            environment.clone(),
        )];
    }
    suites.dedup_by(|later, earlier| later.command == earlier.command);
    let choice = |suite: Suite| Choice::new(suite.command, suite.tests, environment.clone());
    suites.into_iter().map(choice).collect()
}

impl Offer {
    /// What it will run, if it is to have an environment.
    pub fn command(&self) -> Option<&Command> {
        match &self.source {
            Source::Ready(_) => None,
            Source::Shared(suite) | Source::Borrowed(suite, _) | Source::Resolved(suite) => {
                Some(&suite.command)
            }
        }
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self.source, Source::Borrowed(..))
    }

    /// Makes the oracle, and fetches what it needs. It is `None` if there is no environment to share.
    pub fn make(
        self,
        runtimes: &Runtimes,
        corpus: &Path,
    ) -> Result<Option<Result<Choice, OracleError>>> {
        let (environment, suite) = match self.source {
            Source::Ready(choice) => return Ok(Some(Ok(*choice))),
            Source::Shared(suite) => match runtimes.shared_environment(corpus, &suite.request) {
                Some(shared) => (Ok(shared), suite),
                None => return Ok(None),
            },
            Source::Borrowed(suite, environment) => (Ok(*environment), suite),
            Source::Resolved(suite) => (runtimes.resolve(&suite.request)?, suite),
        };
        let environment = match environment {
            Ok(environment) => with_working_scripts(runtimes, environment)?,
            Err(error) => return Ok(Some(Err(error))),
        };
        Ok(Some(Ok(Choice::new(
            suite.command,
            suite.tests,
            environment,
        ))))
    }
}

/// Many install scripts download a browser or the like, from a host that is no registry. Tests seldom
/// need that, so if the scripts fail, the environment goes without them.
fn with_working_scripts(runtimes: &Runtimes, environment: Environment) -> Result<Environment> {
    let mut spec = environment.spec.clone();
    if spec.ecosystem != Ecosystem::Node || runtimes.prepare_environment(&environment)?.is_ok() {
        return Ok(environment);
    }
    spec.skip_install_scripts = true;
    let without = Environment::new(spec, environment.files.clone());
    let works = runtimes.prepare_environment(&without)?.is_ok();
    Ok(if works { without } else { environment })
}

impl Choice {
    /// Runs the oracle on a tree that has the oracle's files.
    pub fn run(&self, runtimes: &Runtimes, tree: &Tree, seed: u64) -> Result<Trial> {
        runtimes.run(&Job {
            spec: &self.spec,
            environment: self.environment.as_ref(),
            tree: tree.clone(),
            guest: None,
            changed: &BTreeSet::new(),
            seed,
            use_cache: true,
        })
    }

    fn new(command: Command, tests: Vec<String>, environment: Environment) -> Self {
        let spec = OracleSpec {
            runtime: Runtime::Process,
            command: Some(command),
            tests,
            environment: Some(environment.name.clone()),
            ..OracleSpec::default()
        };
        Self {
            spec,
            environment: Some(environment),
        }
    }
}
