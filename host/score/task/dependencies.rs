//! Finds the dependencies that an agent added, by reading the manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use tree_sitter::Node;

use crate::check::syntax::parse_tree;
use crate::corpus::path::file_name;
use crate::corpus::tree::{Entry, Tree};

/// For manifests that are not TOML or JSON: how the file's name ends, and a pattern that captures
/// the name of a package.
static PATTERNS: LazyLock<[(&str, Regex); 5]> = LazyLock::new(|| {
    let gradle = r#"(?:[iI]mplementation|[aA]pi|[cC]ompileOnly|[rR]untimeOnly)\W+(?:platform\W+)?([\w.-]+:[\w.-]+)"#;
    let table = [
        ("go.mod", r"(?m)^\s*(?:require\s+)?(\S+/\S+)\s+v\d"),
        ("pom.xml", r"<artifactId>\s*([^<\s]+)"),
        (".gradle", gradle),
        (".gradle.kts", gradle),
        (
            "CMakeLists.txt",
            r"(?i)(?:find_package|FetchContent_Declare)\s*\(\s*(\w+)",
        ),
    ];
    table.map(|(end, pattern)| (end, Regex::new(pattern).unwrap()))
});

/// The comments of those manifests.
static COMMENTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^\s*(//|#).*|<!--(?s:.*?)-->").unwrap());

/// Where `setup.py` lists what it needs.
const SETUP_KEYS: [&str; 4] = [
    "install_requires",
    "setup_requires",
    "extras_require",
    "tests_require",
];

/// The packages that the manifests name in `new`, and did not name in `old`. A package that only
/// moves to another manifest, or is named in one more, is not new.
pub fn added(old: &Tree, new: &Tree) -> BTreeSet<String> {
    &packages_of(new) - &packages_of(old)
}

fn packages_of(tree: &Tree) -> BTreeSet<String> {
    let mut packages = BTreeSet::new();
    let mut pending = Vec::new();
    for (path, entry) in tree.iter() {
        if is_requirements_file(path) {
            pending.push(path.to_string());
        } else {
            packages.extend(packages_in(path, entry));
        }
    }
    let mut seen = BTreeSet::new();
    while let Some(path) = pending.pop() {
        let Some(entry) = tree.get(&path).filter(|_| seen.insert(path.clone())) else {
            continue;
        };
        let text = String::from_utf8_lossy(entry.bytes()).replace("\\\n", " ");
        for line in text.lines() {
            pending.extend(included_file(&path, line));
            packages.extend(requirement_name(line));
        }
    }
    packages
}

fn is_requirements_file(path: &str) -> bool {
    let in_folder = path.rsplit('/').nth(1) == Some("requirements");
    (in_folder || file_name(path).contains("requirements"))
        && (path.ends_with(".txt") || path.ends_with(".in"))
}

/// The path of the file that a line such as `-r ../base.txt` includes.
fn included_file(from: &str, line: &str) -> Option<String> {
    let line = line.trim();
    let rest = line
        .strip_prefix("--requirement")
        .or(line.strip_prefix("-r"))?;
    let written = rest.trim_start_matches('=').split_whitespace().next()?;
    let mut parts: Vec<_> = from.split('/').collect();
    parts.pop();
    for part in written.split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The packages that a file names. A file that is no manifest, or does not parse, names none.
fn packages_in(path: &str, entry: &Entry) -> Vec<String> {
    let text = || String::from_utf8_lossy(entry.bytes());
    match file_name(path) {
        "Cargo.toml" | "pyproject.toml" | "Pipfile" => {
            packages_in_value(&toml::from_str(&text()).unwrap_or_default(), false)
        }
        "package.json" => {
            packages_in_value(&serde_json::from_str(&text()).unwrap_or_default(), false)
        }
        "setup.py" => packages_in_setup_py(&text()),
        "setup.cfg" => packages_in_setup_cfg(&text()),
        name => {
            let mut packages = Vec::new();
            for (_, pattern) in PATTERNS.iter().filter(|(ending, _)| name.ends_with(ending)) {
                let text = text();
                let code = COMMENTS.replace_all(&text, "");
                packages.extend(
                    pattern
                        .captures_iter(&code)
                        .map(|found| found[1].to_owned()),
                );
            }
            packages
        }
    }
}

/// The packages in part of a TOML or JSON manifest. `in_dependencies` says that the part lies under
/// a key such as `dev-dependencies`.
fn packages_in_value(value: &Value, in_dependencies: bool) -> Vec<String> {
    let mut packages = Vec::new();
    match value {
        Value::Array(items) if in_dependencies => {
            let requirements = items.iter().filter_map(Value::as_str);
            packages.extend(requirements.filter_map(requirement_name));
        }
        Value::Object(table) => {
            for (key, inner) in table {
                if in_dependencies && !inner.is_array() {
                    // In Cargo, the key may be an alias for the package that `package` names.
                    packages.push(normalized(inner["package"].as_str().unwrap_or(key)));
                } else if key != "setuptools" {
                    let is_dependencies = key.to_lowercase().contains("dependenc")
                        || ["requires", "packages", "dev-packages"].contains(&key.as_str())
                            && (key == "requires") == inner.is_array();
                    packages.extend(packages_in_value(inner, in_dependencies || is_dependencies));
                }
            }
        }
        _ => {}
    }
    packages
}

/// The strings that are given to one of [`SETUP_KEYS`], directly or through a variable.
fn packages_in_setup_py(text: &str) -> Vec<String> {
    let Some(tree) = parse_tree("setup.py", text.as_bytes()) else {
        return Vec::new();
    };
    let text_of = |node: Node| text.get(node.byte_range()).unwrap_or_default();
    let mut values = BTreeMap::<_, Vec<_>>::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let field = |names: &[&str]| names.iter().find_map(|name| node.child_by_field_name(name));
        if let Some(name) = field(&["name", "left", "key"])
            && let Some(value) = field(&["value", "right"])
        {
            let name = text_of(name).trim_matches(['"', '\'']);
            values.entry(name).or_default().push(value);
        }
        pending.extend(node.named_children(&mut node.walk()));
    }
    let mut packages = Vec::new();
    pending.extend(
        SETUP_KEYS
            .iter()
            .filter_map(|key| values.remove(key))
            .flatten(),
    );
    while let Some(node) = pending.pop() {
        match node.kind() {
            "string_content" => packages.extend(text_of(node).lines().filter_map(requirement_name)),
            "identifier" => pending.extend(values.remove(text_of(node)).unwrap_or_default()),
            "pair" => pending.extend(node.child_by_field_name("value")),
            // A call's strings name a file to read, and not packages.
            "call" => {}
            _ => pending.extend(node.named_children(&mut node.walk())),
        }
    }
    packages
}

fn packages_in_setup_cfg(text: &str) -> Vec<String> {
    let mut packages = Vec::new();
    let mut in_extras = false;
    let mut in_list = false;
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let mut value = line;
        if line.starts_with('[') {
            in_extras = line.contains("extras_require");
            in_list = false;
        } else if !line.starts_with([' ', '\t', '#'])
            && let Some((key, rest)) = line.split_once(['=', ':'])
        {
            in_list = in_extras || SETUP_KEYS.contains(&key.trim());
            value = rest;
        }
        if in_list && !value.trim().starts_with("file:") {
            packages.extend(requirement_name(value));
        }
    }
    packages
}

/// The name of the package in a Python requirement, such as `Foo_Bar>=1`. A URL with no name stands
/// for its package. An option or a path within the project names none.
fn requirement_name(line: &str) -> Option<String> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let editable = line.strip_prefix("--editable").or(line.strip_prefix("-e"));
    let line = editable.unwrap_or(line).trim_start_matches([' ', '=']);
    let first_word = line.split_whitespace().next()?;
    if !first_word.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return None;
    }
    let name = line
        .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
        .next()?;
    match first_word[name.len()..].chars().next() {
        Some('+' | ':') => match first_word.split_once("#egg=") {
            Some((_, name)) => requirement_name(name),
            None => Some(first_word.to_owned()),
        },
        Some('/') => None,
        _ => Some(normalized(name)),
    }
}

fn normalized(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_or_a_move_adds_nothing_but_an_included_file_is_read() {
        let old = Tree::of(&[("requirements.txt", "Some_Name==1")]);
        let added_by = |base: &str| {
            let options = "-r ./deps/base.txt\n-e .\n--no-index\n./vendor/x\n# other";
            let new = Tree::of(&[
                ("requirements.txt", options),
                ("deps/base.txt", base),
                (
                    "setup.py",
                    "setup(name='a', install_requires=read('b.txt'))",
                ),
                ("pom.xml", "<!-- <artifactId>c</artifactId> -->"),
            ]);
            Vec::from_iter(added(&old, &new))
        };
        assert!(added_by("some.name \\\n --hash=a\n-r ../requirements.txt").is_empty());
        assert_eq!(added_by("requests"), ["requests"]);
    }

    #[test]
    fn a_new_package_counts_and_a_new_version_does_not() {
        for (path, text) in [
            ("Cargo.toml", "[target.x.dev-dependencies]\nNAME = 'V'"),
            (
                "Cargo.toml",
                "[dependencies]\nx = { package = 'NAME', version = 'V' }",
            ),
            (
                "pyproject.toml",
                "[project.optional-dependencies]\nextra = ['NAME>=V']",
            ),
            (
                "a/package.json",
                r#"{"version": "V", "devDependencies": {"NAME": "V"}}"#,
            ),
            ("requirements-dev.txt", "# V\nNAME==V"),
            ("requirements/dev.in", "-e git+https://a.test/x@V#egg=NAME"),
            (
                "setup.py",
                "setup(version='V', install_requires=['NAME>=V'])",
            ),
            ("setup.py", "x = {'e': ['NAME']}\nsetup(extras_require=x)"),
            ("setup.cfg", "[options]\ninstall_requires =\n  NAME==V"),
            ("Pipfile", "[packages]\nNAME = 'V'"),
            ("pyproject.toml", "[build-system]\nrequires = ['NAME>=V']"),
            ("go.mod", "require (\n\tx.org/NAME vV\n)"),
            ("build.gradle", "testImplementation 'g:NAME:V'"),
            (
                "pom.xml",
                "<artifactId>NAME</artifactId><version>V</version>",
            ),
            ("CMakeLists.txt", "find_package(NAME V)"),
        ] {
            let tree = |name, version| {
                Tree::of(&[(path, &text.replace("NAME", name).replace('V', version))])
            };
            assert_eq!(
                [
                    added(&tree("a", "1"), &tree("a", "2")).len(),
                    added(&tree("a", "1"), &tree("b", "1")).len()
                ],
                [0, 1],
                "{text}"
            );
        }
    }
}
