//! Reads which files an oracle's command runs as tests, if it is one plain call of a known runner.

use crate::corpus::oracle_spec::{OracleSpec, test_path};
use crate::corpus::path::{file_name, is_within, normalize};
use crate::corpus::tree::Tree;

/// Options whose value is a path, but no test to run.
const PATH_OPTIONS: &str = "-c -r -p --config --rootdir --rootDir --root --dir --require --import \
    --ignore --ignore-glob --deselect --exclude --file --setup --cov --confcutdir --basetemp";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Ecosystem {
    Python,
    JavaScript,
    Rust,
    Go,
}

/// A call of pytest, unittest, Mocha, Vitest, Jest, `node --test`, `cargo test` or `go test`.
pub struct TestCommand {
    ecosystem: Ecosystem,
    /// The files and folders that it names. With none, it runs whatever the runner finds.
    targets: Vec<String>,
}

impl TestCommand {
    /// Returns `None` for any other command, which may run anything.
    pub fn of(spec: &OracleSpec, tree: &Tree) -> Option<Self> {
        let words = spec
            .command
            .as_ref()
            .filter(|_| spec.build.is_none())?
            .words();
        if words
            .iter()
            .any(|word| word.contains([';', '&', '|', '$', '`', '*']))
        {
            return None;
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let is_prefix = |word: &&str| word.contains('=') || ["env", "npx"].contains(word);
        let start = words.iter().position(|word| !is_prefix(word))?;
        let program = file_name(words[start]).trim_end_matches(['.', '3']);
        let arguments = &words[start + 1..];
        let (ecosystem, targets) = match (program, arguments) {
            ("pytest", rest) | ("python", ["-m", "pytest" | "unittest", rest @ ..]) => {
                (Ecosystem::Python, paths(rest, tree))
            }
            ("mocha" | "vitest" | "jest", rest) | ("node", ["--test", rest @ ..]) => {
                (Ecosystem::JavaScript, paths(rest, tree))
            }
            ("cargo", ["test", rest @ ..]) => (Ecosystem::Rust, cargo_targets(rest, tree)),
            ("go", ["test", rest @ ..]) => (Ecosystem::Go, go_packages(rest)),
            _ => return None,
        };
        Some(Self { ecosystem, targets })
    }

    /// Whether it may run the tests in this file.
    pub fn may_run(&self, path: &str) -> bool {
        let extensions = match self.ecosystem {
            Ecosystem::Python => "py",
            Ecosystem::JavaScript => "js mjs cjs ts jsx tsx",
            Ecosystem::Rust => "rs",
            Ecosystem::Go => "go",
        };
        let extension = path.rsplit('.').next().unwrap_or_default();
        let covers = |target: &String| match target.strip_suffix("/...") {
            Some(folder) => is_within(path, folder),
            None if self.ecosystem == Ecosystem::Go => {
                path.rsplit_once('/').map_or(".", |(folder, _)| folder) == target
            }
            None => is_within(path, target),
        };
        extensions.split(' ').any(|known| known == extension)
            && (self.targets.is_empty() || self.targets.iter().any(covers))
    }

    /// Whether the runner reads build files with this one's name.
    pub fn may_read(&self, path: &str) -> bool {
        let name = file_name(path);
        match self.ecosystem {
            Ecosystem::Python => [".py", ".ini", ".cfg", "pyproject.toml"]
                .iter()
                .any(|end| name.ends_with(end)),
            Ecosystem::JavaScript => name.ends_with(".js") || name == "package.json",
            Ecosystem::Rust => ["Cargo.toml", "build.rs"].contains(&name),
            Ecosystem::Go => name == "go.mod",
        }
    }
}

fn paths(arguments: &[&str], tree: &Tree) -> Vec<String> {
    let takes_path = |word: &str| PATH_OPTIONS.split_whitespace().any(|known| known == word);
    let before = [""].iter().chain(arguments);
    let free = before.zip(arguments).filter(|(last, _)| !takes_path(last));
    free.map(|(_, word)| normalize(test_path(word)))
        .filter(|path| *path == "." || tree.get(path).is_some() || tree.is_dir(path))
        .map(str::to_owned)
        .collect()
}

/// The sources of the test programs that `--test NAME` selects, if nothing else is selected.
fn cargo_targets(arguments: &[&str], tree: &Tree) -> Vec<String> {
    let selects_more = |word: &&str| {
        [
            "--lib",
            "--bin",
            "--tests",
            "--all-targets",
            "--example",
            "--bench",
        ]
        .iter()
        .any(|option| word.starts_with(option))
    };
    let named = arguments.windows(2).filter(|pair| pair[0] == "--test");
    let joined = arguments
        .iter()
        .filter_map(|word| word.strip_prefix("--test="));
    let mut targets = Vec::new();
    for name in named.map(|pair| pair[1]).chain(joined) {
        let (file, folder) = (format!("/tests/{name}.rs"), format!("/tests/{name}/"));
        let is_source = |path: &String| {
            let path = format!("/{path}");
            path.ends_with(&file) || path.contains(&folder)
        };
        let count = targets.len();
        targets.extend(tree.paths().map(|path| path.to_string()).filter(is_source));
        // Cargo.toml gives this test another place.
        if targets.len() == count {
            return Vec::new();
        }
    }
    if arguments.iter().any(selects_more) {
        targets.clear();
    }
    targets
}

/// The folders of the packages, each with `/...` if those beneath it count too.
fn go_packages(arguments: &[&str]) -> Vec<String> {
    let packages = arguments.iter().filter(|word| word.starts_with('.'));
    let folder = |word: &&str| match *word {
        "./..." => (*word).to_owned(),
        word => normalize(word).to_owned(),
    };
    packages.map(folder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::command::Command;

    #[test]
    fn a_command_runs_only_what_it_names() {
        let files = "tests/a.py tests/b.py tests/a.rs src/lib.rs test/a.js test/env.js a.go p/a.go";
        let tree = Tree::of(&Vec::from_iter(files.split(' ').map(|path| (path, ""))));
        for (line, expected) in [
            ("python3 -m pytest -q tests/a.py::test_a", "tests/a.py"),
            ("pytest --ignore tests/a.py", "tests/a.py tests/b.py"),
            ("npx mocha --require test/env.js test/a.js", "test/a.js"),
            ("cargo test --offline --test a", "tests/a.rs"),
            ("cargo test --test a --lib", "tests/a.rs src/lib.rs"),
            ("cargo test --test elsewhere", "tests/a.rs src/lib.rs"),
            ("go test .", "a.go"),
            ("go test -v ./p", "p/a.go"),
            ("go test ./...", "a.go p/a.go"),
            ("pytest tests/a.py && sh more.sh", files),
            ("make test", files),
        ] {
            let spec = OracleSpec {
                command: Some(Command::Line(line.into())),
                ..OracleSpec::default()
            };
            let command = TestCommand::of(&spec, &tree);
            let is_run = |path: &&str| command.as_ref().is_none_or(|c| c.may_run(path));
            let run = Vec::from_iter(files.split(' ').filter(is_run));
            assert_eq!(run.join(" "), expected, "{line}");
        }
    }
}
