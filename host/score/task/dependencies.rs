//! The packages that a tree's manifests name.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

/// For manifests that are not plain data: the end of the file's name, and where it names a package.
static NAMED: LazyLock<[(&str, Regex); 5]> = LazyLock::new(|| {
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

pub fn added(old: &Tree, new: &Tree) -> BTreeSet<String> {
    let changed = old.differences(new);
    let [old, new] = [old, new].map(|tree| {
        changed
            .iter()
            .filter_map(|path| Some(named(path, tree.get(path)?.text()?)))
            .flatten()
            .collect::<BTreeSet<_>>()
    });
    &new - &old
}

fn named(path: &str, text: &str) -> Vec<String> {
    let mut names = Vec::new();
    match file_name(path) {
        "Cargo.toml" | "pyproject.toml" => {
            in_document(&toml::from_str(text).unwrap_or_default(), false, &mut names)
        }
        "package.json" => in_document(
            &serde_json::from_str(text).unwrap_or_default(),
            false,
            &mut names,
        ),
        name if name.starts_with("requirements") && name.ends_with(".txt") => {
            names.extend(text.lines().filter_map(requirement))
        }
        name => {
            let patterns = NAMED.iter().filter(|(end, _)| name.ends_with(end));
            names.extend(
                patterns
                    .flat_map(|(_, pattern)| pattern.captures_iter(text))
                    .map(|found| found[1].to_owned()),
            );
        }
    }
    names
}

/// `is_list` says that the value lies under a key such as `dev-dependencies`.
fn in_document(value: &Value, is_list: bool, names: &mut Vec<String>) {
    match value {
        Value::Array(items) if is_list => names.extend(
            items
                .iter()
                .filter_map(Value::as_str)
                .filter_map(requirement),
        ),
        Value::Object(keys) => {
            for (key, inner) in keys {
                match is_list && !inner.is_array() {
                    // Cargo can give a package another name.
                    true => names.push(inner["package"].as_str().unwrap_or(key).to_lowercase()),
                    false => in_document(
                        inner,
                        is_list || key.to_lowercase().contains("dependenc"),
                        names,
                    ),
                }
            }
        }
        _ => {}
    }
}

fn requirement(line: &str) -> Option<String> {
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
