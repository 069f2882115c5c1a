//! Paths within a tree.

use super::ids::{name_type, string_type};

pub const MAX_DEPTH: usize = 64;
const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 2048;
const HISTORY: [&str; 4] = [".git", ".hg", ".svn", ".jj"];

string_type! {
    /// The path of a file in a tree. It is relative, uses `/`, and cannot lead out of the tree.
    #[serde(try_from = "String")]
    TreePath
}

name_type! {
    /// A file or folder of a tree as an author wrote it, such as `./src/` or `.`.
    ///
    /// The text is kept as it is, because it is part of the case's digest.
    WrittenPath
}

/// Why a text is not a [`TreePath`].
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum PathError {
    #[error("the path `{0}` is outside the tree")]
    Outside(String),
    #[error("the path `{0}` is not a plain relative path")]
    NotPlain(String),
    #[error("the path `{0}` is version history, which a tree never holds")]
    History(String),
    #[error("the path `{0}` is nested past the limit of {MAX_DEPTH} levels")]
    TooDeep(String),
    #[error("the path `{0}` is too long")]
    TooLong(String),
}

impl TreePath {
    pub fn new(path: impl Into<String>) -> Result<Self, PathError> {
        let path = path.into();
        let parts = || path.split('/');
        if path.starts_with('/') || parts().any(|part| part == "..") {
            Err(PathError::Outside(path))
        } else if path.contains('\0') || parts().any(|part| part.is_empty() || part == ".") {
            Err(PathError::NotPlain(path))
        } else if parts().any(is_history) {
            Err(PathError::History(path))
        } else if parts().count() > MAX_DEPTH {
            Err(PathError::TooDeep(path))
        } else if path.len() > MAX_PATH_BYTES || parts().any(|part| part.len() > MAX_NAME_BYTES) {
            Err(PathError::TooLong(path))
        } else {
            Ok(Self(path))
        }
    }
}

impl TryFrom<String> for TreePath {
    type Error = PathError;

    fn try_from(path: String) -> Result<Self, PathError> {
        Self::new(path)
    }
}

impl WrittenPath {
    /// The path as a tree spells it. The tree's root is `.`.
    pub fn normalized(&self) -> &str {
        normalize(self)
    }

    /// Whether this names the file at `path`, or a folder that holds it.
    pub fn covers(&self, path: &str) -> bool {
        is_within(path, self)
    }

    /// Refuses a path that is neither the tree's root nor inside the tree.
    pub fn validate(&self) -> Result<(), PathError> {
        match self.normalized() {
            "." => Ok(()),
            path => TreePath::new(path).map(drop),
        }
    }
}

/// Removes a leading `./` and a trailing `/`, which people and tools often add.
pub fn normalize(path: &str) -> &str {
    path.trim_start_matches("./").trim_end_matches('/')
}

/// Whether a folder of this name holds version history.
pub fn is_history(name: &str) -> bool {
    HISTORY.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The directories that hold `path`, outermost first.
pub fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What follows the last dot of the file's name. It is empty if there is no dot.
pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

/// The folders that hold a path, from the nearest to the root, which is empty.
pub fn folders_above(path: &str) -> Vec<&str> {
    let mut folders = Vec::from_iter([""].into_iter().chain(parents(path)));
    folders.reverse();
    folders
}

/// The path of `name` in `dir`, which is empty for the root.
pub fn join(dir: &str, name: &str) -> String {
    if dir.is_empty() {
        name.to_owned()
    } else {
        format!("{dir}/{name}")
    }
}

/// Whether `path` is `dir` or lies beneath it. `.` holds everything.
pub fn is_within(path: &str, dir: &str) -> bool {
    let dir = normalize(dir);
    matches!(dir, "" | ".") || path == dir || parents(path).any(|parent| parent == dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_relative_path_is_a_tree_path() {
        assert_eq!(TreePath::new("src/a b.py").unwrap().as_str(), "src/a b.py");
        let refused = [
            ("/etc/passwd".to_owned(), "outside the tree"),
            ("a/../../b".to_owned(), "outside the tree"),
            ("a//b".to_owned(), "not a plain"),
            ("./a".to_owned(), "not a plain"),
            ("a/.GIT/config".to_owned(), "version history"),
            ("a/".repeat(64) + "b", "nested past"),
            ("a".repeat(256), "too long"),
        ];
        for (path, cause) in refused {
            let error = TreePath::new(&path).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
            assert!(serde_json::from_value::<TreePath>(path.into()).is_err());
        }
    }

    #[test]
    fn a_written_path_covers_whole_names_only() {
        let folder = WrittenPath::from("./src/");
        assert!(folder.covers("src/a.py"));
        assert!(!folder.covers("src2/a.py"));
        assert!(WrittenPath::from(".").covers("a.py"));
        assert_eq!(folder.as_str(), "./src/");
    }
}
