//! Turns what a project asks for into an environment with pinned packages.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;

use super::super::toolchain::missing_toolchain;
use super::super::{RunResult, Runtimes};
use super::session::add_file;
use super::{REVISION, package_manager, text_of};
use crate::base::cache::Kind;
use crate::base::digest::Digest;
use crate::base::text::name_of;
use crate::corpus::environment::{Environment, EnvironmentSpec, Resolved};
use crate::corpus::history::day_of;
use crate::corpus::tree::Tree;
use crate::runner::trial::OracleError;

/// Commits share an environment if they ask for the same and are at most this many days from it.
const SHARED_DAYS: i32 = 180;

/// A commit may borrow an environment that was resolved at most this many days from it.
const BORROWED_DAYS: i32 = 730;

/// What a project needs, before its versions are chosen.
#[derive(Clone)]
pub struct Request {
    pub spec: EnvironmentSpec,
    /// What the resolver is run on: manifests, and the project itself if it must be asked.
    pub tree: Tree,
    /// The same for any two commits that have the same needs.
    pub needs: Digest,
    pub time: Timestamp,
}

/// An environment as the cache keeps it: its settings as JSON, and its files.
type Stored = (String, Vec<(String, String)>);

impl Request {
    /// Leaves out the variables, since one of them may hold the commit's own version.
    fn digest(&self) -> Digest {
        let spec = &self.spec;
        let project = (&spec.dir, &spec.install, &spec.project);
        Digest::of_json(&(spec.ecosystem, &spec.version, project, self.needs))
    }

    /// The environments of the same project in the folder `from`: those that were made for the same
    /// needs and then the others, each with the nearest in time first. One that keeps a release of the
    /// project which may hold a later fix is given without it.
    pub fn nearest_environments(&self, from: &Path) -> Vec<Environment> {
        let project_of = |spec: &EnvironmentSpec| {
            Digest::of_json(&(spec.ecosystem, &spec.dir, &spec.install, &spec.project))
        };
        let near = Environment::names_in(from).into_iter().filter_map(|name| {
            let mut environment = Environment::read(from, &name).ok()?;
            if !environment.spec.keeps_no_more_than(&self.spec) {
                environment.spec.keep_below.clear();
                environment = Environment::new(environment.spec, environment.files);
            }
            let days = self.days_to(&environment)?;
            (days <= BORROWED_DAYS && project_of(&environment.spec) == project_of(&self.spec))
                .then_some((days, environment))
        });
        let mut near = Vec::from_iter(near);
        near.sort_by_cached_key(|(days, environment)| {
            let is_for_other_needs = self.days_from(environment).is_none();
            (is_for_other_needs, *days, environment.name.clone())
        });
        near.dedup_by(|one, other| one.1.name == other.1.name);
        Vec::from_iter(near.into_iter().map(|(_, environment)| environment))
    }

    fn date(&self) -> Date {
        day_of(self.time)
    }

    /// The request's time, as resolvers take it. A release later that day may hold the fix.
    pub(super) fn cutoff(&self) -> String {
        format!("{:.0}", self.time)
    }

    /// How many days lie between this and the environment's date. It is `None` if the environment
    /// keeps a release of the project that is later than this request allows.
    fn days_to(&self, environment: &Environment) -> Option<i32> {
        let resolved = environment.spec.resolved.as_ref()?;
        let days = (self.date() - resolved.date).get_days().abs();
        environment
            .spec
            .keeps_no_more_than(&self.spec)
            .then_some(days)
    }

    /// The same, for an environment that was resolved for the same needs.
    fn days_from(&self, environment: &Environment) -> Option<i32> {
        let resolved = environment.spec.resolved.as_ref()?;
        self.days_to(environment)
            .filter(|_| resolved.request == self.digest())
    }
}

impl Runtimes {
    /// An environment that a nearby commit with the same needs was given: one of the corpus in the
    /// folder `corpus`, or else one that was resolved on this machine.
    pub fn shared_environment(&self, corpus: &Path, request: &Request) -> Option<Environment> {
        let names = Environment::names_in(corpus);
        let own = names
            .iter()
            .flat_map(|name| Environment::read(corpus, name));
        let nearest = |environments: Vec<Environment>| {
            let near = environments.into_iter().filter_map(|environment| {
                let days = request.days_from(&environment)?;
                (days <= SHARED_DAYS).then_some((days, environment))
            });
            Some(near.min_by_key(|(days, _)| *days)?.1)
        };
        nearest(own.collect()).or_else(|| nearest(self.resolved_before(request)))
    }

    /// Chooses the versions of the packages as of the request's date. The inner error is the
    /// project's or the registry's.
    pub fn resolve(&self, request: &Request) -> Result<Result<Environment, OracleError>> {
        super::super::split(self.resolve_and_remember(request))
    }

    fn resolve_and_remember(&self, request: &Request) -> RunResult<Environment> {
        let key = list_key(request);
        let _lock = self.cache.lock(Kind::Environments, key)?;
        let mut earlier = self.resolved_before(request).into_iter();
        if let Some(same) = earlier.find(|earlier| request.days_from(earlier) == Some(0)) {
            return Ok(same);
        }
        let environment = self.resolve_anew(request)?;
        let mut files = Vec::new();
        for path in environment.files.paths() {
            files.push((path.to_string(), text_of(&environment.files, path)?));
        }
        let settings = serde_json::to_string(&environment.spec).map_err(anyhow::Error::new)?;
        let mut list = self.stored(request);
        list.push((settings, files));
        self.cache.put_value(Kind::Environments, key, &list)?;
        Ok(environment)
    }

    fn resolve_anew(&self, request: &Request) -> RunResult<Environment> {
        let mut spec = request.spec.clone();
        spec.validate()
            .map_err(|(message, _)| missing_toolchain(message))?;
        let what = format!(
            "the {} packages of {}",
            name_of(&spec.ecosystem),
            request.date()
        );
        self.require_network(&what)?;
        let interpreter = self.interpreter(spec.ecosystem, &spec.version)?;
        let key = Digest::of_json(&(&interpreter, &spec.dir, request.tree.digest(), request.time));
        let files = self.pins.get(key, || {
            let _busy = self.show_busy(&format!("resolving {what}"));
            let mut session = self.session(spec.ecosystem, &interpreter, &request.tree)?;
            session.dir = spec.dir().to_owned();
            package_manager(spec.ecosystem).resolve(&mut session, request)
        })?;
        // An entry that keeps nothing would only stop earlier commits from sharing the environment.
        let is_pinned = |name: &str| {
            let (in_npm, in_cargo) = (
                format!("node_modules/{name}\""),
                format!("name = \"{name}\""),
            );
            let has_it = |text: &str| text.contains(&in_npm) || text.contains(&in_cargo);
            files.iter().any(|(_, file)| file.has_text(has_it))
        };
        spec.keep_below.retain(|name, _| is_pinned(name));
        spec.resolved = Some(Resolved {
            date: request.date(),
            request: request.digest(),
        });
        Ok(Environment::new(spec, files))
    }

    fn stored(&self, request: &Request) -> Vec<Stored> {
        let list = self.cache.get_value(Kind::Environments, list_key(request));
        list.unwrap_or_default()
    }

    fn resolved_before(&self, request: &Request) -> Vec<Environment> {
        let restore = |(settings, texts): Stored| {
            let mut files = Tree::default();
            for (name, text) in texts {
                add_file(&mut files, &name, text).ok()?;
            }
            Some(Environment::new(
                serde_json::from_str(&settings).ok()?,
                files,
            ))
        };
        self.stored(request)
            .into_iter()
            .filter_map(restore)
            .collect()
    }
}

fn list_key(request: &Request) -> Digest {
    Digest::of_json(&("resolved", REVISION, request.digest()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::environment::Ecosystem;

    /// The request of a commit that follows this release of the project.
    fn after_release(version: &str) -> Request {
        let mut spec = EnvironmentSpec::new(Ecosystem::Node, "22".into());
        spec.add_project("own", ".".into(), Some(version), Some(version));
        Request {
            spec,
            tree: Tree::default(),
            needs: Digest::of("needs"),
            time: "2024-06-01T12:00:00Z".parse().unwrap(),
        }
    }

    #[test]
    fn an_environment_is_borrowed_without_a_release_that_is_later_than_the_commit() {
        let folder = tempfile::tempdir().unwrap();
        let lender = after_release("2.0.0");
        let mut spec = lender.spec.clone();
        spec.resolved = Some(Resolved {
            date: lender.date(),
            request: lender.digest(),
        });
        let lent = Environment::new(spec, Tree::default());
        lent.write(folder.path()).unwrap();
        let kept = |version| {
            let near = after_release(version).nearest_environments(folder.path());
            Vec::from_iter(near.iter().map(|it| it.spec.keep_below.len()))
        };
        assert_eq!([kept("1.9.0"), kept("2.1.0")], [[0], [1]]);
    }
}
