//! Finds the files of a tree that an oracle's commands run.

use std::collections::BTreeSet;

use super::references::{is_shell, text};
use crate::base::command::Command;
use crate::corpus::path::{file_name, normalize};
use crate::corpus::tree::Tree;
use crate::runner::test_files::looks_like_test;

/// Programs that run the first file among their arguments.
const INTERPRETERS: &str = ". source sh bash dash zsh python pytest node deno bun tsx ts-node mocha \
    jest vitest ruby perl php lua bats prove Rscript";
/// Words that come before the program that a command runs.
const PREFIXES: &str = "env exec time timeout nice command npx uv poetry run if then else do ! {";
/// Programs that check what another program gave.
const COMPARERS: [&str; 6] = ["diff", "cmp", "grep", "test", "[", "[["];
const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// The files that some commands run, directly or through one another.
#[derive(Default)]
pub struct Scripts {
    pub run: BTreeSet<String>,
    /// The files that `make` would read. These often build the code under test as well.
    pub makefiles: BTreeSet<String>,
    /// The text of the commands, and of the package scripts and makefiles that they use.
    pub commands: String,
}

impl Scripts {
    pub fn of<'a>(commands: impl Iterator<Item = &'a Command>, tree: &Tree) -> Self {
        let mut scripts = Self::default();
        for command in commands {
            let line = match command {
                Command::Line(line) => line.clone(),
                Command::Arguments(words) => {
                    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
                }
            };
            scripts.follow_once(&line, "", tree);
        }
        scripts
    }

    fn follow_once(&mut self, shell: &str, dir: &str, tree: &Tree) {
        if !self.commands.contains(&format!("\n{shell}\n")) {
            self.commands += &format!("\n{shell}\n");
            self.follow(shell, dir, tree);
        }
    }

    /// Adds what a shell text runs, starting in `dir`.
    fn follow(&mut self, shell: &str, dir: &str, tree: &Tree) {
        let commands = simple_commands(shell);
        // A text that checks results itself may run the code under test as a program.
        let compares = commands.iter().any(|words| COMPARERS.contains(&&*words[0]));
        let mut dir = dir.to_owned();
        for words in &commands {
            let arguments = &words[1..];
            let program = file_name(&words[0]);
            match (program, arguments) {
                ("cd", [to]) if tree.is_dir(&join(&dir, to)) => dir = join(&dir, to),
                ("sh" | "bash", [flag, line, ..])
                    if flag.starts_with('-') && flag.ends_with('c') =>
                {
                    self.follow(line, &dir, tree);
                }
                ("make", _) => {
                    for path in MAKEFILES.map(|name| join(&dir, name)) {
                        self.commands += text(tree, &path);
                        self.makefiles.insert(path);
                    }
                }
                ("npm" | "yarn" | "pnpm", [.., _]) => self.follow_package(arguments, &dir, tree),
                _ => {}
            }
            let Some(path) = file_run(words, &dir, tree) else {
                continue;
            };
            let is_subject =
                compares && !looks_like_test(&path, &[tree]) && !is_driver(&path, tree);
            if !is_subject && self.run.insert(path.clone()) && is_shell(&path, tree) {
                self.follow(text(tree, &path), &dir, tree);
            }
        }
    }

    fn follow_package(&mut self, arguments: &[String], dir: &str, tree: &Tree) {
        let manifest = text(tree, &join(dir, "package.json"));
        let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap_or_default();
        for name in arguments {
            if let Some(line) = manifest["scripts"][name].as_str() {
                self.follow_once(line, dir, tree);
            }
        }
    }
}

/// Whether a script is named as those that run tests usually are, or is shell that speaks of them.
pub fn is_driver(path: &str, tree: &Tree) -> bool {
    let name = file_name(path);
    let starts = ["check", "verify", "runtests", "run_tests", "run-tests"];
    starts.iter().any(|start| name.starts_with(start))
        || (is_shell(path, tree) && text(tree, path).contains("test"))
}

/// The commands of a shell text, each from its program on.
fn simple_commands(shell: &str) -> Vec<Vec<String>> {
    let mut parts = vec![String::new()];
    for line in shell.replace("\\\n", " ").lines() {
        if line.trim_start().starts_with('#') {
            continue;
        }
        let mut quote = None;
        for c in line.chars() {
            match (quote, c) {
                (None, ';' | '&' | '|' | '(' | ')') => parts.push(String::new()),
                (None, '"' | '\'') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                _ => {}
            }
            if quote.is_some() || !";&|()".contains(c) {
                parts.last_mut().expect("it starts with one").push(c);
            }
        }
        parts.push(String::new());
    }
    let is_prefix = |word: &String| {
        word.contains('=')
            || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || PREFIXES.split(' ').any(|prefix| prefix == word)
    };
    let words = |part: &String| Vec::from_iter(shlex::Shlex::new(part).skip_while(is_prefix));
    let commands = parts.iter().map(words);
    commands.filter(|words| !words.is_empty()).collect()
}

/// The file of the tree that one command runs: its program, or its interpreter's script or module.
fn file_run(words: &[String], dir: &str, tree: &Tree) -> Option<String> {
    let in_tree = |word: &str| Some(join(dir, word)).filter(|path| tree.get(path).is_some());
    let program = file_name(&words[0]);
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let mut interpreters = INTERPRETERS.split(' ');
    if !interpreters.any(|known| known == program || known == unversioned) {
        return in_tree(&words[0]);
    }
    match &words[1..] {
        [flag, module, ..] if flag == "-m" => in_tree(&format!("{}.py", module.replace('.', "/"))),
        arguments => {
            let script = arguments.iter().find(|word| !word.starts_with('-'))?;
            in_tree(script)
        }
    }
}

fn join(dir: &str, path: &str) -> String {
    let joined = format!("{dir}/{}", normalize(path));
    joined.trim_start_matches('/').to_owned()
}
