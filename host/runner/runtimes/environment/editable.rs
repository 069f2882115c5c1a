//! Recognises an editable install of a Python project: metadata, and pointers to the tree.

use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

/// Whether these files, which an install step made, are such an install and nothing more.
pub fn is_whole_install(paths: impl Iterator<Item = String>) -> bool {
    let mut has_pointer = false;
    for path in paths {
        let name = file_name(&path);
        let is_pointer = name.ends_with(".pth") || name.ends_with(".egg-link");
        let is_metadata = [".egg-info/", ".dist-info/", "__pycache__/"]
            .iter()
            .any(|folder| path.contains(folder));
        let is_launcher = path.starts_with("bin/") || name.starts_with("__editable__");
        if !(is_pointer || is_metadata || is_launcher || name == ".lock") {
            return false;
        }
        has_pointer |= is_pointer;
    }
    has_pointer
}

/// The files of the project in `dir` whose mere presence can change such an install: its settings,
/// and those that mark its top-level packages.
pub fn deciding_paths<'a>(tree: &'a Tree, dir: &str) -> Vec<&'a str> {
    let prefix = format!("{dir}/");
    let decides = |path: &&str| {
        let Some(inner) = path.strip_prefix(prefix.trim_start_matches("./")) else {
            return false;
        };
        let package = inner
            .trim_start_matches("src/")
            .strip_suffix("/__init__.py");
        ["pyproject.toml", "setup.py", "setup.cfg"].contains(&inner)
            || package.is_some_and(|name| !name.contains('/'))
    };
    let paths = tree.paths().map(|path| path.as_str());
    paths.filter(decides).collect()
}

/// Whether the file lists those of the tree that was installed, which may have had hidden tests.
pub fn lists_source_files(path: &str) -> bool {
    path.ends_with(".egg-info/SOURCES.txt")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_install_with_code_of_its_own_is_not_editable() {
        for (paths, expected) in [
            ("a.pth a-1.dist-info/RECORD bin/a", true),
            (
                "A.egg-info/PKG-INFO lib/python3.6/site-packages/A.egg-link",
                true,
            ),
            ("a.pth a/_speed.so", false),
            ("a/__init__.py a-1.dist-info/RECORD", false),
            ("", false),
        ] {
            let files = paths.split_whitespace().map(String::from);
            assert_eq!(is_whole_install(files), expected, "{paths}");
        }
    }

    #[test]
    fn only_settings_and_top_level_packages_decide() {
        let paths = "a/__init__.py a/b/__init__.py a/c.py setup.py src/d/__init__.py try.py";
        let tree = Tree::of(&Vec::from_iter(paths.split(' ').map(|path| (path, ""))));
        let expected = ["a/__init__.py", "setup.py", "src/d/__init__.py"];
        assert_eq!(deciding_paths(&tree, "."), expected);
        assert_eq!(deciding_paths(&tree, "a"), ["a/b/__init__.py"]);
    }
}
