//! Finds a JavaScript project's test runner, and the options that its own scripts give that.

use std::cmp::Reverse;

use serde_json::Value;

use super::node::manifest_in;
use super::{Project, argument, line_in, within, words};
use crate::base::command::Command;
use crate::corpus::history::day_of;
use crate::corpus::path::file_name;
use crate::runner::test_files::names_package;

/// Scripts that call one another are followed this far.
const MAX_SCRIPTS: usize = 20;

struct Runner {
    /// What tests import from it.
    modules: &'static [&'static str],
    /// What scripts call it. The first is its package.
    programs: &'static [&'static str],
    /// How to run some files once, with every test reported.
    command: &'static str,
    /// The project's options that are kept, with a value and without one. The others choose files,
    /// reports or coverage.
    options: &'static str,
    switches: &'static str,
}

const RUNNERS: [Runner; 6] = [
    Runner {
        modules: &["vitest"],
        programs: &["vitest"],
        command: "vitest run --coverage.enabled=false",
        options: "--config -c --environment --pool",
        switches: "--globals --dom",
    },
    Runner {
        modules: &["@jest/globals"],
        programs: &["jest", "jest.js"],
        command: "jest --ci --coverage=false --bail=0 --runTestsByPath",
        options: "--config -c --env --testEnvironment --preset",
        switches: "--runInBand -i",
    },
    Runner {
        modules: &["mocha"],
        programs: &["mocha", "_mocha", "mocha.js"],
        command: "mocha",
        options: "--require -r --ui -u --timeout -t --loader --import --file --config --opts --compilers --node-option -n --globals",
        switches: "--check-leaks --expose-gc",
    },
    Runner {
        modules: &["node:test"],
        programs: &["--test", "borp"],
        command: "node --test",
        options: "--import --require -r --loader --conditions",
        switches: "--expose-gc",
    },
    Runner {
        modules: &["ava"],
        programs: &["ava"],
        command: "ava --tap",
        options: "--config --timeout",
        switches: "--serial",
    },
    Runner {
        modules: &["tape"],
        programs: &["tape"],
        command: "tape",
        options: "--require -r",
        switches: "",
    },
];

/// The commands that may run the tests, likeliest first, and the tests that they run. `package` is
/// their package's folder and `root` its workspace's.
pub fn test_commands(
    project: &Project,
    root: &str,
    package: &str,
    tests: &[&str],
) -> Option<(Vec<Command>, Vec<String>)> {
    let imported = |test: &str| {
        let text = project.text(test);
        RUNNERS
            .iter()
            .position(|runner| runner.modules.iter().any(|name| names_package(&text, name)))
    };
    let wanted = tests.iter().find_map(|test| imported(test));
    let runners = Vec::from_iter(
        RUNNERS
            .iter()
            .enumerate()
            .filter(|(index, _)| wanted.is_none_or(|wanted| wanted == *index)),
    );
    let manifests = [package, root].map(|dir| (dir, manifest_in(project, dir)));
    let in_script = manifests.iter().find_map(|(dir, manifest)| {
        test_scripts(manifest).into_iter().find_map(|script| {
            let calls = |(_, runner): &&(usize, &Runner)| runner.is_called_by(&script);
            Some((*dir, *runners.iter().find(calls)?, script))
        })
    });
    let in_dependencies = || {
        manifests.iter().find_map(|(dir, manifest)| {
            let is_listed = |(_, runner): &&(usize, &Runner)| {
                manifest["devDependencies"][runner.programs[0]].is_string()
            };
            Some((*dir, *runners.iter().find(is_listed)?, Vec::new()))
        })
    };
    let only_imported = || Some((package, (wanted?, &RUNNERS[wanted?]), Vec::new()));
    let (dir, (index, runner), script) =
        in_script.or_else(in_dependencies).or_else(only_imported)?;

    let is_run =
        |test: &&str| within(dir, test).is_some() && imported(test).is_none_or(|own| own == index);
    let tests = Vec::from_iter(tests.iter().copied().filter(is_run));
    let files = Vec::from_iter(tests.iter().filter_map(|test| within(dir, test)));
    let special = script_with_config_for(&manifest_in(project, dir), runner, files.first()?);
    let scripts = [script].into_iter().chain(special);
    let commands =
        scripts.map(|script| line_in(dir, &runner.command_for(project, &script, &files)));
    let mut commands = Vec::from_iter(commands);
    commands.dedup();
    Some((commands, tests.into_iter().map(String::from).collect()))
}

/// A call of the runner, in any script, whose config lies in a folder that also holds the test.
/// Such tests, as of another platform or of the whole program, are often left out of the usual run.
fn script_with_config_for(manifest: &Value, runner: &Runner, test: &str) -> Option<Vec<String>> {
    let lines = manifest["scripts"].as_object()?.values();
    let lines = lines.filter_map(Value::as_str);
    let calls = lines.flat_map(|line| commands_in(&Command::Line(line.into()).words()));
    let depth = |call: &[String]| {
        let words = Vec::from_iter(call.iter().flat_map(|word| word.splitn(2, '=')));
        let option = words
            .windows(2)
            .find(|it| ["--config", "-c"].contains(&it[0]))?;
        let (folder, _) = option[1].trim_start_matches("./").rsplit_once('/')?;
        within(folder, test).map(|_| folder.len())
    };
    let calls = calls.filter(|call| runner.is_called_by(call));
    let nearest = calls.filter_map(|call| Some((Reverse(depth(&call)?), call)));
    Some(nearest.min()?.1)
}

/// The words of each command in a line.
fn commands_in(words: &[String]) -> Vec<Vec<String>> {
    let parts = words.split(|word| ["&&", "||", ";", "|"].contains(&word.as_str()));
    parts.map(<[String]>::to_vec).collect()
}

/// The words of each command in the scripts that run tests, and in the scripts that those call.
fn test_scripts(manifest: &Value) -> Vec<Vec<String>> {
    let Some(scripts) = manifest["scripts"].as_object() else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    let mut names = Vec::from(["test", "test:unit", "test-unit", "unit"].map(String::from));
    for next in 0..MAX_SCRIPTS {
        let Some(name) = names.get(next) else { break };
        let line = scripts
            .get(name)
            .and_then(Value::as_str)
            .unwrap_or_default();
        let all = Command::Line(line.into()).words();
        let called = all.iter().map(|word| word.trim_start_matches("npm:"));
        let called = called
            .filter(|word| scripts.contains_key(*word) && !names.iter().any(|name| name == word));
        let called = Vec::from_iter(called.map(String::from));
        // In `npm run mocha`, the word names a script and not the runner.
        let is_call = |words: &[String]| {
            words
                .windows(2)
                .any(|pair| pair[0] == "run" && called.contains(&pair[1]))
        };
        commands.extend(commands_in(&all).into_iter().filter(|it| !is_call(it)));
        names.splice(next + 1..next + 1, called);
    }
    commands
}

impl Runner {
    fn is_called_by(&self, script: &[String]) -> bool {
        let mut words = script.iter();
        words.any(|word| self.programs.contains(&file_name(word)))
    }

    /// The words that run these files, with the options that the script gives the runner.
    fn command_for(&self, project: &Project, script: &[String], files: &[&str]) -> Vec<String> {
        let mut command = self.with_options_of(script);
        command.extend(files.iter().copied().map(argument));
        // Before version 4, Mocha always exits. It lacks this option, and ignores it only after the files.
        if self.command == "mocha" {
            command.push("--exit".into());
            // Mocha's launcher of that time loses all output under a later Node.
            if day_of(project.time).year() < 2015 {
                let launcher = command.iter_mut().find(|word| *word == "mocha");
                launcher.into_iter().for_each(|word| word.insert(0, '_'));
            }
        }
        command
    }

    fn with_options_of(&self, script: &[String]) -> Vec<String> {
        let is_variable = |word: &&String| {
            let name = word.split_once('=').map(|(name, _)| name);
            name.is_some_and(|name| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
                && !word.contains('$')
        };
        let mut command = Vec::from_iter(script.iter().filter(is_variable).cloned());
        let is_node = self.command.starts_with("node ");
        // Options before the runner's name are those of Node, or of a tool that measures coverage.
        let start = script
            .iter()
            .position(|word| self.programs.contains(&file_name(word)));
        let (before, own) = script.split_at(start.filter(|_| !is_node).unwrap_or(0));
        let is_experimental =
            |word: &str| word.starts_with("--experimental-") && !word.contains("coverage");
        let for_node = Vec::from_iter(
            before
                .iter()
                .map(String::as_str)
                .filter(|word| is_experimental(word)),
        );
        if !for_node.is_empty() {
            command.push(format!("NODE_OPTIONS={}", for_node.join(" ")));
        }
        command.extend(words(self.command));
        if is_node
            && script.iter().any(|word| word == "tsx")
            && !script
                .iter()
                .any(|word| word == "--import" || word == "--loader")
        {
            command.push("--import=tsx".into());
        }
        let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
        let mut own = own.iter();
        while let Some(word) = own.next() {
            let name = word.split('=').next().unwrap_or(word);
            if is_in(self.options, word) {
                command.extend([word].into_iter().chain(own.next()).cloned());
            } else if is_in(self.options, name)
                || is_in(self.switches, word)
                || is_experimental(word)
            {
                command.push(word.clone());
            }
        }
        command
    }
}
