//! Decides which files of a tree the result of a toolchain's `setup` depends on.

use crate::base::command::Command;
use crate::corpus::path::file_name;

/// Manifests, lock files and settings of package managers, by their whole name.
const MANIFESTS: [&str; 36] = [
    ".npmrc",
    ".nvmrc",
    ".python-version",
    ".tool-versions",
    ".yarnrc",
    ".yarnrc.yml",
    "CMakeLists.txt",
    "Cargo.toml",
    "Gemfile",
    "Package.resolved",
    "Package.swift",
    "Pipfile",
    "bun.lockb",
    "composer.json",
    "conanfile.py",
    "conanfile.txt",
    "deno.json",
    "environment.yaml",
    "environment.yml",
    "go.mod",
    "go.sum",
    "go.work",
    "go.work.sum",
    "gradle.properties",
    "mix.exs",
    "npm-shrinkwrap.json",
    "package.json",
    "pnpm-workspace.yaml",
    "pom.xml",
    "pyproject.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "setup.cfg",
    "setup.py",
    "uv.toml",
    "vcpkg.json",
];
/// The same, by how their name ends.
const MANIFEST_ENDINGS: [&str; 9] = [
    "-lock.json",
    "-lock.yaml",
    ".csproj",
    ".gemspec",
    ".gradle",
    ".gradle.kts",
    ".lock",
    ".lockfile",
    ".versions.toml",
];
const SOURCE_EXTENSIONS: [&str; 18] = [
    "c", "cc", "cjs", "cpp", "cs", "go", "h", "hpp", "java", "js", "jsx", "kt", "mjs", "py", "rb",
    "rs", "ts", "tsx",
];

/// Whether the file is known to matter before `setup` has run: it is a manifest, or the command
/// names it.
pub fn is_declared(path: &str, setup: &Command) -> bool {
    let name = file_name(path);
    let is_separator = |c: char| c.is_whitespace() || "'\"`;&|<>()=".contains(c);
    let is_named = |line: &String| {
        let mut words = line.split(is_separator);
        words.any(|word| word.trim_start_matches("./") == path)
    };
    let is_requirements = (path.contains("requirements") || name.contains("constraints"))
        && (name.ends_with(".txt") || name.ends_with(".in"));
    MANIFESTS.contains(&name)
        || MANIFEST_ENDINGS.iter().any(|end| name.ends_with(end))
        || is_requirements
        || match setup {
            Command::Line(line) => is_named(line),
            Command::Arguments(arguments) => arguments.iter().any(is_named),
        }
}

/// Whether the file matters if `setup` is seen to open it. Source does not, since a `setup` that
/// warms a compiler's cache opens all of it, and would run again for every edit.
pub fn matters_if_opened(path: &str) -> bool {
    let extension = file_name(path).rsplit_once('.').map(|(_, end)| end);
    !extension.is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_or_a_file_that_the_command_names_is_declared() {
        let setup = Command::Line("python3 ./tools/fetch.py<deps.list".into());
        for (path, expected) in [
            ("setup.py", true),
            ("web/yarn.lock", true),
            ("pnpm-lock.yaml", true),
            ("requirements/base.txt", true),
            ("tools/fetch.py", true),
            ("deps.list", true),
            ("fetch.py", false),
            ("requirements.py", false),
        ] {
            assert_eq!(is_declared(path, &setup), expected, "{path}");
        }
    }
}
