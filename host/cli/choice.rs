//! Parsers for the arguments that choose a value of one of the library's types.
//!
//! The library does not depend on clap, so its enums cannot derive `ValueEnum`. [`OneOf`] gives them
//! the same help, completions and errors.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use crate::author::import;
use crate::author::states::State;
use crate::base::text::name_of;
use crate::corpus::public::Kind;
use crate::isolate::sandbox::Enforcer;
use crate::operate::watch::record::Trigger;
use crate::report::Metric;
use crate::report::compare::Setting;
use crate::runner::samples::Language;

/// Accepts the name of one value from a list.
#[derive(Clone)]
pub struct OneOf<T>(Vec<(PossibleValue, T)>);

impl<T: Serialize> OneOf<T> {
    /// Each value goes by the name that it has in JSON.
    fn new(values: impl IntoIterator<Item = T>) -> Self {
        // clap takes only names that last as long as the program.
        let with_name = |value| (PossibleValue::new(&*name_of(&value).leak()), value);
        Self(values.into_iter().map(with_name).collect())
    }

    /// Adds a line to `--help` for each value that `help` describes.
    fn with_help(mut self, help: impl Fn(&T) -> Option<&'static str>) -> Self {
        for (name, value) in &mut self.0 {
            if let Some(line) = help(value) {
                *name = name.clone().help(line);
            }
        }
        self
    }
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        given: &OsStr,
    ) -> Result<T, clap::Error> {
        let names = PossibleValuesParser::new(self.0.iter().map(|(name, _)| name.clone()));
        let given = names.parse_ref(command, argument, OsStr::new(&*given.to_string_lossy()))?;
        let chosen = self.0.iter().find(|(name, _)| name.get_name() == given);
        Ok(chosen.expect("clap accepts only listed names").1.clone())
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(|(name, _)| name.clone())))
    }
}

pub fn enforcer() -> OneOf<Enforcer> {
    OneOf::new(Enforcer::ALL).with_help(|enforcer| match enforcer {
        Enforcer::Bubblewrap => {
            Some("Uses namespaces, so a path that is not granted does not exist")
        }
        Enforcer::Landlock => {
            Some("Needs no namespaces, and hides what a file holds but not that it exists")
        }
    })
}

pub fn import_format() -> OneOf<import::Format> {
    OneOf::new(import::Format::ALL.iter().copied()).with_help(|format| Some(format.description()))
}

pub fn kind() -> OneOf<Kind> {
    OneOf::new(Kind::ALL)
}

pub fn language() -> OneOf<Language> {
    OneOf::new(Language::ALL)
}

pub fn metric() -> OneOf<Metric> {
    OneOf::new(Metric::comparable()).with_help(|metric| match metric {
        Metric::SolvedOfficial => Some("Solved by SWE-bench's own rules"),
        Metric::FalseBlocked => Some("The reviewer said `blocked`, though it had enough to decide"),
        _ => None,
    })
}

pub fn setting() -> OneOf<Setting> {
    OneOf::new(Setting::ALL).with_help(|setting| match setting {
        Setting::Developer => Some("The simulated developer"),
        Setting::Reservation => Some("--max-attempt-cost, under a hard ceiling"),
        Setting::Judge => Some("--judge and --scope"),
        Setting::Timeout | Setting::Sandbox => None,
    })
}

pub fn state() -> OneOf<State> {
    OneOf::new(State::ALL)
}

pub fn trigger() -> OneOf<Trigger> {
    OneOf::new(Trigger::ALL)
}
