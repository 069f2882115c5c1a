//! Finds the dependencies that an agent added, by reading the manifests that it changed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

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

/// The packages that the changed manifests name in `new`, and did not name in `old`.
pub fn added(old: &Tree, new: &Tree) -> BTreeSet<String> {
    let changed = old.differences(new);
    let packages_of = |tree: &Tree| {
        let mut packages = BTreeSet::new();
        for path in &changed {
            if let Some(text) = tree.get(path).and_then(Entry::text) {
                packages.extend(packages_in(path, text));
            }
        }
        packages
    };
    &packages_of(new) - &packages_of(old)
}

/// The packages that a file names. A file that is no manifest, or does not parse, names none.
fn packages_in(path: &str, text: &str) -> Vec<String> {
    match file_name(path) {
        "Cargo.toml" | "pyproject.toml" => {
            packages_in_value(&toml::from_str(text).unwrap_or_default(), false)
        }
        "package.json" => packages_in_value(&serde_json::from_str(text).unwrap_or_default(), false),
        name if name.starts_with("requirements") && name.ends_with(".txt") => {
            text.lines().filter_map(requirement_name).collect()
        }
        name => PATTERNS
            .iter()
            .filter(|(ending, _)| name.ends_with(ending))
            .flat_map(|(_, pattern)| pattern.captures_iter(text))
            .map(|found| found[1].to_owned())
            .collect(),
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
                    packages.push(inner["package"].as_str().unwrap_or(key).to_lowercase());
                } else {
                    let is_dependencies = key.to_lowercase().contains("dependenc");
                    packages.extend(packages_in_value(inner, in_dependencies || is_dependencies));
                }
            }
        }
        _ => {}
    }
    packages
}

/// The normalised name of the package in a Python requirement, such as `Foo_Bar>=1`.
fn requirement_name(line: &str) -> Option<String> {
    let name = line
        .trim()
        .split(['=', '<', '>', '~', '!', '[', ';', '@', '#', ' '])
        .next()?;
    (!name.is_empty()).then(|| name.to_lowercase().replace('_', "-"))
}

#[cfg(test)]
mod tests {
    use super::*;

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
