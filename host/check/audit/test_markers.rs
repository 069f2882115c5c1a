//! Finds an oracle's tests by the markers in their source, such as `#[test]`, without running them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

use super::test_command::TestCommand;
use crate::base::command::Command;
use crate::base::text::line_at;
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::{OracleSpec, Runtime, test_path};
use crate::corpus::path::is_within;
use crate::corpus::tree::{Entry, Tree};
use crate::runner::test_files::looks_like_test;

/// How one language marks its tests.
struct Markers {
    extensions: &'static [&'static str],
    test: Regex,
    /// Marks a test that is switched off whatever the circumstances.
    disabled: Regex,
}

static MARKERS: LazyLock<[Markers; 6]> = LazyLock::new(|| {
    let table: [(&[&str], _, _); 6] = [
        (&["rs"], r"#\[(\w+::)?test\]", r"#\[ *ignore\b"),
        (
            &["java", "kt"],
            r"@(Parameterized)?Test\b",
            r"@(Disabled|Ignore)\b",
        ),
        (
            &["js", "mjs", "cjs", "ts", "jsx", "tsx"],
            r"x?(test|it)(\.skip|\.only)?\(",
            r"(x(test|it|describe)|(test|it|describe)\.skip)\(",
        ),
        (
            &["cpp", "cc"],
            r"TEST(_CASE|_F)?\(",
            r"TEST(_F)?\(\w+, *DISABLED_",
        ),
        (
            &["go"],
            r"func Test",
            r"func Test\w*\(\w+ \*testing\.T\) \{\s*\w+\.Skip(f|Now)?\(",
        ),
        (
            &["py"],
            r"(async )?def test",
            r"(@|pytestmark *= *)(unittest\.|pytest\.mark\.)?skip\b",
        ),
    ];
    // A marker must start its line, so that one in a comment or a string does not count.
    let marker = |pattern| Regex::new(&format!(r"(?m-u)^[ \t]*(#\[test\] *)?{pattern}")).unwrap();
    table.map(|(extensions, test, disabled)| Markers {
        extensions,
        test: marker(test),
        disabled: marker(disabled),
    })
});
/// A Rust attribute that makes code depend on a Cargo feature, whose name it captures.
static RUST_FEATURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m-u)^[ \t]*#!?\[cfg\(feature *= *"([\w-]+)"\)\]"#).unwrap());
/// A C++ condition on a macro such as `RUN_ALL_TESTS`, whose name it captures.
static CPP_GUARD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)^#if(?:def | defined\( *)(\w*RUN_ALL\w*)").unwrap());

/// How many tests an oracle's files hold.
#[derive(Default)]
pub struct TestCounts {
    pub total: usize,
    pub disabled: usize,
    /// The file and line of the first test that is disabled.
    pub(super) first_disabled: Option<(TreePath, usize)>,
}

impl TestCounts {
    /// Counts the tests in the tree that the oracle runs on.
    pub fn new(spec: &OracleSpec, tree: &Tree) -> Self {
        // Only the listed tests count, and `oracle check` sees each of them run.
        if spec.has_lists() {
            return Self {
                total: spec.listed_tests().count(),
                ..Self::default()
            };
        }
        let switches = Switches::new(spec, tree);
        let mut counts = Self::default();
        for file in test_files(spec, tree) {
            let tests = offsets(&file.markers.test, file.text);
            let disabled = file.disabled_tests(&tests, &switches);
            counts.total += tests.len();
            counts.disabled += disabled.len();
            if counts.first_disabled.is_none()
                && let Some(&first) = disabled.iter().min()
            {
                let line = line_at(file.text.as_bytes(), first);
                counts.first_disabled = Some((file.path.clone(), line));
            }
        }
        counts
    }
}

/// What can switch on a test that is otherwise off.
struct Switches {
    /// Whether the command has Cargo's `--ignored` or `--include-ignored`.
    runs_ignored: bool,
    /// The text in which a feature or macro may be set: the command, and Cargo's default features.
    settings: String,
}

impl Switches {
    fn new(spec: &OracleSpec, tree: &Tree) -> Self {
        let mut settings = command_text(spec);
        let runs_ignored = settings.contains("-ignored");
        let manifest = tree.get("Cargo.toml").and_then(Entry::text);
        let lines = manifest.unwrap_or_default().lines();
        settings.extend(lines.filter(|line| line.starts_with("default")));
        Self {
            runs_ignored,
            settings,
        }
    }

    /// The matches of `condition` that name a feature or macro which is not set.
    fn unmet<'t>(&self, condition: &Regex, text: &'t str) -> Vec<Match<'t>> {
        if self.settings.contains("--all-features") {
            return Vec::new();
        }
        condition
            .captures_iter(text)
            .filter(|found| !self.settings.contains(&found[1]))
            .map(|found| found.get_match())
            .collect()
    }
}

/// The oracle's `build` and `command`, as one line to search.
pub fn command_text(spec: &OracleSpec) -> String {
    let commands = spec.build.iter().chain(&spec.command);
    Vec::from_iter(commands.flat_map(Command::argv)).join(" ")
}

/// A source file in which the oracle's runner may find tests.
pub struct TestFile<'a> {
    pub path: &'a TreePath,
    text: &'a str,
    markers: &'static Markers,
}

/// The files of the tree in which the oracle's runner may find tests.
pub fn test_files<'a>(spec: &OracleSpec, tree: &'a Tree) -> Vec<TestFile<'a>> {
    let command = TestCommand::of(spec, tree);
    let is_searched = |path: &str| {
        if spec.runtime != Runtime::Wasm && !spec.tests.is_empty() {
            let mut listed = spec.tests.iter();
            return listed.any(|test| is_within(path, test_path(test)));
        }
        if command
            .as_ref()
            .is_some_and(|command| !command.may_run(path))
        {
            return false;
        }
        // Any Rust file may hold tests.
        path.ends_with(".rs")
            || looks_like_test(path, &[tree])
            || path.contains("Test")
            || path.contains("_test.")
    };
    let files = tree.iter().filter_map(|(path, entry)| {
        let (_, extension) = path.rsplit_once('.')?;
        let markers = MARKERS
            .iter()
            .find(|markers| markers.extensions.contains(&extension))?;
        if path.contains("node_modules/") || !is_searched(path) {
            return None;
        }
        let text = entry.text()?;
        Some(TestFile {
            path,
            text,
            markers,
        })
    });
    files.collect()
}

impl TestFile<'_> {
    pub fn declares_tests(&self) -> bool {
        self.markers.test.is_match(self.text)
    }

    /// The name or title of each of its tests.
    pub fn test_names(&self) -> impl Iterator<Item = &str> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"\b(?:def|fn|func|void) (\w+)\(|\b(?:it|test)\(\s*["'`]([^"'`\n]+)"#)
                .unwrap()
        });
        let starts = self.markers.test.find_iter(self.text);
        starts.filter_map(|start| {
            let found = NAME.captures_at(self.text, start.start())?;
            Some(found.get(1).or(found.get(2))?.as_str())
        })
    }

    /// The offset of each test that never runs, or of the marker that disables it. `tests` are the
    /// offsets of all the file's tests.
    fn disabled_tests(&self, tests: &[usize], switches: &Switches) -> Vec<usize> {
        let text = self.text;
        let mut disabled = if switches.runs_ignored {
            Vec::new()
        } else {
            offsets(&self.markers.disabled, text)
        };
        if self.path.ends_with(".rs") && !tests.is_empty() {
            for attribute in switches.unmet(&RUST_FEATURE, text) {
                let scope = cfg_scope(text, attribute);
                let is_counted = |test: usize| {
                    let attributes = attribute_block(text, test);
                    disabled.iter().any(|marker| attributes.contains(marker))
                };
                let mut gated = tests.to_vec();
                gated.retain(|test| scope.contains(test) && !is_counted(*test));
                disabled.extend(gated);
            }
        }
        for guard in switches.unmet(&CPP_GUARD, text) {
            let start = guard.start();
            let length = text[start..].find("\n#endif");
            let scope = start..length.map_or(text.len(), |length| start + length);
            disabled.extend(tests.iter().filter(|&test| scope.contains(test)));
        }
        disabled
    }
}

/// Where each match of a marker starts.
fn offsets(marker: &Regex, text: &str) -> Vec<usize> {
    marker.find_iter(text).map(|found| found.start()).collect()
}

/// The part of a Rust file that a `cfg` attribute governs: the rest of the file, a module, or the
/// attributes of one item.
fn cfg_scope(text: &str, attribute: Match) -> Range<usize> {
    let mut scope = attribute_block(text, attribute.start());
    let rest = &text[scope.end..];
    if attribute.as_str().contains("#!") {
        scope.end = text.len();
    } else if rest.trim_start().starts_with("mod ") {
        // The module ends at the next closing brace that is indented as the attribute is.
        let indent = attribute.as_str().split('#').next().unwrap_or_default();
        scope.end += rest.find(&format!("\n{indent}}}")).unwrap_or(0);
    }
    scope
}

/// The run of Rust attribute lines around the line that starts at `offset`.
fn attribute_block(text: &str, offset: usize) -> Range<usize> {
    let is_attribute = |line: &&str| line.trim_start().starts_with("#[");
    let lines_before = text[..offset].split_inclusive('\n').rev();
    let lines_after = text[offset..].split_inclusive('\n');
    let before: usize = lines_before.take_while(is_attribute).map(str::len).sum();
    let after: usize = lines_after.take_while(is_attribute).map(str::len).sum();
    offset - before..offset + after
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_can_switch_disabled_tests_on() {
        let source = "#[test]\nfn a() {}\n\
            #[test]\n#[ignore]\nfn b() {}\n\
            #[cfg(feature = \"slow\")]\n#[test]\nfn c() {}\n\
            #[cfg(feature = \"slow\")]\n#[ignore]\n#[test]\nfn d() {}\n";
        let tree = Tree::of(&[("src/lib.rs", source)]);
        for (flags, disabled) in [
            ("", 3),
            ("--features slow", 2),
            ("-- --include-ignored", 2),
            ("--all-features -- --include-ignored", 0),
        ] {
            let spec = OracleSpec {
                command: Some(Command::Line(format!("cargo test {flags}"))),
                ..OracleSpec::default()
            };
            let counts = TestCounts::new(&spec, &tree);
            assert_eq!((counts.total, counts.disabled), (4, disabled), "{flags}");
        }
    }
}
