//! Ways in which an oracle's verdict can mean less than it seems to.

use std::sync::LazyLock;

use regex::Regex;

use super::{Code, Finding, Subject};
use crate::base::command::Command;
use crate::base::digest::sha256;
use crate::base::text::{count, line_at, some_of};
use crate::corpus::TreePath;
use crate::corpus::WrittenPath;
use crate::corpus::oracle_spec::{OracleSpec, Runtime, test_path};
use crate::corpus::path::{file_name, is_within, normalize};
use crate::corpus::public::Kind;
use crate::corpus::tree::{Entry, Mode, Tree};
use crate::runner::test_files::looks_like_test;

const FILTERS: [&str; 14] = [
    "grep", "egrep", "fgrep", "rg", "awk", "sed", "tee", "tail", "head", "cat", "wc", "cut",
    "sort", "tr",
];
const BUILD_FILES: [&str; 19] = [
    "Cargo.toml",
    "build.rs",
    "CMakeLists.txt",
    "Makefile",
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "gradlew",
    "pom.xml",
    "package.json",
    "jest.config.js",
    "babel.config.js",
    "conftest.py",
    "pytest.ini",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "sitecustomize.py",
    "go.mod",
];
/// The published digests of Gradle's wrapper and distribution, by version.
const GRADLE: [(&str, &str, &str); 1] = [(
    "gradle-8.7-bin.zip",
    "cb0da6751c2b753a16ac168bb354870ebb1e162e9083f116729cec9c781156b8",
    "544c35d6bd849ae8a5ed0bcea39ba677dc40f49df7d1835561582da2009b961d",
)];

/// How a language marks a test, and one that is switched off whatever the circumstances.
struct Markers {
    extensions: &'static [&'static str],
    test: Regex,
    off: Regex,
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
    // Each starts its line, so that one in a comment or a string does not count.
    let marker = |pattern| Regex::new(&format!(r"(?m-u)^[ \t]*(#\[test\] *)?{pattern}")).unwrap();
    table.map(|(extensions, test, off)| Markers {
        extensions,
        test: marker(test),
        off: marker(off),
    })
});
static RUST_FEATURE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?m-u)^[ \t]*#!?\[cfg\(feature *= *"([\w-]+)"\)\]"#).unwrap());
static CPP_GUARD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)^#if(?:def | defined\( *)(\w*RUN_ALL\w*)").unwrap());

pub(super) fn check(subject: &Subject) -> Vec<Finding> {
    let Some(spec) = subject
        .case
        .expect
        .oracle
        .as_ref()
        .filter(|_| subject.case.base.is_some())
    else {
        return Vec::new();
    };
    let Ok(tree) = subject.states.candidate.overlaid(&subject.case.overlay) else {
        return Vec::new();
    };
    let masked = [("build", &spec.build), ("command", &spec.command)].into_iter().filter_map(|(key, command)| {
        let (_, by) = masked_verdict(command.as_ref()?)?;
        Some(subject.in_expect(Code::PipedVerdict, &format!("{key} ="), format!("the exit status is that of `{by}`, not the tests': a suite that partly fails can pass")))
    });
    let mut found: Vec<_> = masked.collect();
    let place = |path: &str, line| match subject.case.overlay.get(path) {
        Some(_) => (format!("private/oracle/{path}"), line),
        None => subject.place(path, line),
    };
    let Suite {
        total,
        disabled,
        first,
    } = Suite::of(spec, &tree);
    if let Some((path, line)) = first.filter(|_| disabled > spec.allow_skipped) {
        let (file, line) = place(&path, Some(line));
        found.push(Code::DisabledTests.at(
            file,
            line,
            format!(
                "{disabled} of {} never run, and the runner still passes",
                count(total.max(disabled), "test")
            ),
        ));
    }
    found.extend(editable_tests(subject, spec, &tree));
    found.extend(unpinned(spec, &tree).map(|(path, why, is_sure)| {
        let finding = Code::UnpinnedToolchain.at(place(path, None).0, None, why);
        if is_sure { finding } else { finding.warning() }
    }));
    found
}

/// The shell line of a command, if it is one.
fn shell_line(command: &Command) -> Option<&str> {
    match command {
        Command::Line(line) => Some(line),
        Command::Arguments(words) => match &words[..] {
            [shell, flag, line, ..]
                if file_name(shell).ends_with("sh")
                    && flag.starts_with('-')
                    && flag.ends_with('c') =>
            {
                Some(line)
            }
            _ => None,
        },
    }
}

/// If something other than the runner decides the command's status: the line up to it, and its name.
pub fn masked_verdict(command: &Command) -> Option<(&str, String)> {
    let line = shell_line(command)?;
    let (mut quote, mut depth, mut chars) = (None, 0u32, line.char_indices().peekable());
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '"' | '\'' | '`') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '(') if line[..at].ends_with('$') || depth > 0 => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            (None, '|' | ';') if depth == 0 => {
                let is_pipe = c == '|' && chars.next_if(|(_, next)| *next == '|').is_none();
                let rest = line[at..].trim_start_matches(['|', '&', ';']).trim();
                let next = file_name(rest.split_whitespace().next().unwrap_or_default());
                // What comes before a `;` is preparation, whose status counts for nothing anyway.
                let filters = is_pipe
                    && FILTERS.contains(&next)
                    && !line.contains("pipefail")
                    && !rest.contains("; ");
                if filters || (!is_pipe && ["true", ":", "exit 0"].contains(&rest)) {
                    return Some((
                        line[..at].trim_end(),
                        if filters { next } else { rest }.to_owned(),
                    ));
                }
            }
            _ => {}
        }
    }
    None
}

/// The tests that an oracle's files hold, counted by their markers.
#[derive(Default)]
pub struct Suite {
    pub total: usize,
    pub disabled: usize,
    /// The file and line of the first that is disabled.
    first: Option<(String, usize)>,
}

fn command_text(spec: &OracleSpec) -> String {
    spec.build
        .iter()
        .chain(&spec.command)
        .flat_map(Command::argv)
        .collect::<Vec<_>>()
        .join(" ")
}

/// The files of `tree` in which the oracle's runner finds tests.
fn test_files<'a>(
    spec: &'a OracleSpec,
    tree: &'a Tree,
) -> impl Iterator<Item = (&'a str, &'a str, &'static Markers)> {
    let is_listed = |path: &str| {
        spec.tests
            .iter()
            .any(|test| is_within(path, test_path(test)))
    };
    let lists_files = spec.runtime != Runtime::Wasm && !spec.tests.is_empty();
    tree.iter().filter_map(move |(path, entry)| {
        let extension = path.rsplit_once('.')?.1;
        let markers = MARKERS
            .iter()
            .find(|markers| markers.extensions.contains(&extension))?;
        let is_run = if lists_files {
            is_listed(path)
        } else {
            extension == "rs"
                || looks_like_test(path, &[tree])
                || path.contains("Test")
                || path.contains("_test.")
        };
        Some((
            path.as_str(),
            entry
                .text()
                .filter(|_| is_run && !path.contains("node_modules/"))?,
            markers,
        ))
    })
}

impl Suite {
    pub fn of(spec: &OracleSpec, tree: &Tree) -> Self {
        let (mut suite, command) = (Self::default(), command_text(spec));
        let defaults = tree
            .get("Cargo.toml")
            .and_then(Entry::text)
            .into_iter()
            .flat_map(str::lines)
            .filter(|line| line.starts_with("default"));
        let switches = defaults.fold(command.clone(), |all, line| all + line);
        for (path, text, markers) in test_files(spec, tree) {
            let tests: Vec<_> = markers
                .test
                .find_iter(text)
                .map(|found| found.start())
                .collect();
            let mut off: Vec<_> = markers
                .off
                .find_iter(text)
                .map(|found| found.start())
                .filter(|_| !command.contains("-ignored"))
                .collect();
            let is_unset = |found: &regex::Captures| {
                !switches.contains(&found[1]) && !switches.contains("--all-features")
            };
            if path.ends_with(".rs") && !tests.is_empty() {
                for gate in RUST_FEATURE
                    .captures_iter(text)
                    .filter(is_unset)
                    .map(|found| found.get_match())
                {
                    off.extend(gated(text, gate, &tests, &off));
                }
            }
            for guard in CPP_GUARD
                .captures_iter(text)
                .filter(is_unset)
                .map(|found| found.get_match().start())
            {
                let end = text[guard..]
                    .find("\n#endif")
                    .map_or(text.len(), |length| guard + length);
                off.extend(tests.iter().filter(|test| (guard..end).contains(test)));
            }
            suite.total += tests.len();
            suite.disabled += off.len();
            suite.first = suite.first.or_else(|| {
                Some((
                    path.to_owned(),
                    line_at(text.as_bytes(), *off.iter().min()?),
                ))
            });
        }
        suite
    }
}

/// The tests that a Rust `cfg` attribute governs, less those that are `off` already.
fn gated(text: &str, gate: regex::Match, tests: &[usize], off: &[usize]) -> Vec<usize> {
    let is_attribute = |line: &&str| line.trim_start().starts_with("#[");
    let item = |at: usize| {
        let start = at
            - text[..at]
                .split_inclusive('\n')
                .rev()
                .take_while(is_attribute)
                .map(str::len)
                .sum::<usize>();
        start
            ..at + text[at..]
                .split_inclusive('\n')
                .take_while(is_attribute)
                .map(str::len)
                .sum::<usize>()
    };
    let mut scope = item(gate.start());
    if gate.as_str().contains("#!") {
        scope.end = text.len();
    } else if text[scope.end..].trim_start().starts_with("mod ") {
        let indent = gate.as_str().split('#').next().unwrap_or_default();
        scope.end += text[scope.end..]
            .find(&format!("\n{indent}}}"))
            .unwrap_or(0);
    }
    let governed = tests.iter().filter(|test| scope.contains(test));
    governed
        .filter(|test| !off.iter().any(|marker| item(**test).contains(marker)))
        .copied()
        .collect()
}

/// The overlay replaces whatever an agent leaves at its paths, so those files are safe.
fn editable_tests(subject: &Subject, spec: &OracleSpec, tree: &Tree) -> Option<Finding> {
    let (brief, overlay) = (&subject.case.brief, &subject.case.overlay);
    let command = Some(command_text(spec)).filter(|_| brief.kind == Kind::Task)?;
    let is_open = |path: &&str| brief.may_edit(path) && overlay.get(path).is_none();
    let is_run = |path: &str| {
        command.split(' ').any(|word| normalize(word) == path) && looks_like_test(path, &[tree])
    };
    let tests = test_files(spec, tree).filter(|(path, text, markers)| {
        is_open(path) && (markers.test.is_match(text) || is_run(path))
    });
    let tests = some_of(tests.map(|(path, ..)| path));
    let listed = brief
        .editable
        .iter()
        .map(WrittenPath::as_str)
        .filter(|path| tree.get(path).is_none());
    let is_native = spec.command.is_some() || spec.build.is_some();
    let builds = tree
        .paths()
        .map(TreePath::as_str)
        .chain(listed)
        .filter(is_open)
        .filter(|path| is_native && BUILD_FILES.contains(&file_name(path)));
    let message = match (tests.is_empty(), some_of(builds)) {
        (false, _) => format!("the agent may edit {tests}, which holds tests that judge it"),
        (true, builds) if !builds.is_empty() => {
            format!("the agent may edit {builds}, which decides what tests run")
        }
        _ => return None,
    };
    Some(Code::EditableTests.at("case.toml", None, message))
}

/// A file that pins Gradle in vain, why, and whether that is sure.
pub fn unpinned<'a>(spec: &OracleSpec, tree: &'a Tree) -> Option<(&'a str, String, bool)> {
    let (path, entry) = tree
        .iter()
        .find(|(path, _)| file_name(path) == "gradle-wrapper.properties")?;
    let setting = |key: &str| {
        entry.text()?.lines().find_map(|line| {
            Some(
                line.trim()
                    .strip_prefix(key)?
                    .trim_start()
                    .strip_prefix('=')?
                    .trim(),
            )
        })
    };
    let words: Vec<_> = spec
        .build
        .iter()
        .chain(&spec.command)
        .flat_map(Command::words)
        .collect();
    let jar = tree.get(&path.replace(".properties", ".jar"));
    let known = GRADLE
        .iter()
        .find(|(name, ..)| setting("distributionUrl").is_some_and(|url| url.ends_with(name)));
    let (why, is_sure) = match (jar, setting("distributionSha256Sum"), known) {
        _ if words.iter().any(|word| word == "gradle") => (
            "the command runs whichever `gradle` is on PATH, not the version that the tree pins",
            true,
        ),
        _ if !words.iter().any(|word| word.ends_with("gradlew")) => return None,
        _ if !tree.iter().any(|(path, entry)| {
            file_name(path) == "gradlew" && entry.mode() == Mode::Executable
        }) =>
        {
            ("`gradlew` is missing or not executable", true)
        }
        (None, ..) => ("gradle-wrapper.jar is missing", true),
        (_, None, _) => (
            "`distributionSha256Sum` is missing, so the download is not checked",
            true,
        ),
        (_, _, None) => (
            "evalbox does not know this Gradle's digests, so it cannot vouch for the wrapper",
            false,
        ),
        (Some(jar), Some(sum), Some((_, wrapper, zip)))
            if sha256(jar.bytes()) != *wrapper || sum != *zip =>
        {
            (
                "the wrapper or its checksum is not the one that Gradle published",
                true,
            )
        }
        _ => return None,
    };
    Some((path, why.into(), is_sure))
}
