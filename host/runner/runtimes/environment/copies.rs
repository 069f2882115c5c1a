//! Finds other copies of the project under test that a sandbox could read. A later release holds
//! the fix, and the system's own packages, pip and npm all carry copies of well-known libraries.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{PACKAGES, Prepared};
use crate::corpus::environment::{Ecosystem, EnvironmentSpec, normalize_package_name};
use crate::corpus::tree::Tree;

/// The folders in which a package keeps other packages.
const INNER_FOLDERS: [&str; 7] = [
    "node_modules",
    "_vendor",
    "vendor",
    "_vendored",
    "packages",
    "extern",
    "third_party",
];
const MAX_DEPTH: usize = 12;

/// The names under which the project would be installed, normalised.
pub fn project_names(spec: &EnvironmentSpec, tree: &Tree) -> BTreeSet<String> {
    let mut names =
        BTreeSet::from_iter(spec.project.keys().map(|name| normalize_package_name(name)));
    if matches!(spec.ecosystem, Ecosystem::Python | Ecosystem::Conda) {
        // A Python package is often imported by another name than it is published under.
        let dir = format!("{}/", spec.dir());
        let modules = tree.paths().filter_map(|path| {
            let path = path.strip_prefix(dir.trim_start_matches("./"))?;
            let module = path
                .trim_start_matches("src/")
                .strip_suffix("/__init__.py")?;
            (!module.contains('/') && !module.starts_with("test")).then_some(module)
        });
        names.extend(modules.map(normalize_package_name));
    }
    names
}

/// The real paths of the copies.
pub fn find(prepared: &Prepared, names: &BTreeSet<String>) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let venv = prepared.dir.join(PACKAGES);
    let prefixes = [&prepared.interpreter.prefix, &venv].map(PathBuf::as_path);
    for prefix in prefixes
        .into_iter()
        .chain(["/usr", "/usr/local"].map(Path::new))
    {
        match prepared.interpreter.ecosystem {
            Ecosystem::Image => {}
            Ecosystem::Python | Ecosystem::Conda => {
                // pip's own wheel holds copies of a dozen libraries.
                found.push(prefix.join("share/python-wheels"));
                for python in children(&prefix.join("lib")).filter(|dir| is_python(dir)) {
                    found.push(python.join("ensurepip/_bundled"));
                    for folder in ["site-packages", "dist-packages"] {
                        search(&python.join(folder), "", names, 0, &mut found);
                        search(
                            &python.join(folder).join("__pycache__"),
                            "",
                            names,
                            0,
                            &mut found,
                        );
                    }
                }
            }
            Ecosystem::Node => {
                for folder in ["lib/node_modules", "share/nodejs"] {
                    search(&prefix.join(folder), "", names, 0, &mut found);
                }
            }
            Ecosystem::Rust => search(
                &prefix.join("share/cargo/registry"),
                "",
                names,
                0,
                &mut found,
            ),
            Ecosystem::Go => found.push(prefix.join("share/gocode")),
        }
    }
    let real = found.iter().filter_map(|path| path.canonicalize().ok());
    Vec::from_iter(BTreeSet::from_iter(real))
}

fn is_python(dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"python")
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// Adds the packages in `dir`, and in those packages, that have one of the `names`. `scope` is the
/// start of the names in a folder such as `@babel`.
pub fn search(
    dir: &Path,
    scope: &str,
    names: &BTreeSet<String>,
    depth: usize,
    found: &mut Vec<PathBuf>,
) {
    if depth > MAX_DEPTH || dir.is_symlink() {
        return;
    }
    for path in children(dir).filter(|path| !path.is_symlink()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('@') {
            search(&path, &format!("{name}/"), names, depth + 1, found);
        } else if names.contains(&normalize_package_name(&format!(
            "{scope}{}",
            package_of(&name)
        ))) {
            found.push(path);
        } else {
            for inner in INNER_FOLDERS {
                search(&path.join(inner), "", names, depth + 1, found);
            }
        }
    }
}

/// The package that a file or folder such as `six.py` or `click-8.1.3.dist-info` belongs to.
fn package_of(name: &str) -> &str {
    let is_version = |at: &usize| {
        let rest = name[at + 1..].trim_start_matches(|c: char| c.is_ascii_digit());
        rest.starts_with('.') && rest.len() < name.len() - at - 1
    };
    match name.match_indices('-').map(|(at, _)| at).find(is_version) {
        Some(at) => &name[..at],
        None if name.ends_with(".py") || name.ends_with(".pyc") => {
            name.split('.').next().unwrap_or(name)
        }
        None => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_are_found_under_each_kind_of_name() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().join("packages");
        let copies = [
            "@a/node_modules_too/node_modules/@my/lib",
            "My_Lib-2.0.dist-info",
            "my_lib.py",
            "pip/_vendor/my_lib",
        ];
        let others = ["my-lib-2", "my_library", "other/my_lib"];
        for path in copies.iter().chain(&others) {
            std::fs::create_dir_all(root.join(path)).unwrap();
        }
        let names = ["my-lib", "@my/lib"].map(String::from).into();
        let mut found = Vec::new();
        search(&root, "", &names, 0, &mut found);
        found.sort();
        assert_eq!(found, copies.map(|path| root.join(path)));
    }
}
