//! The paths that a sandboxed program must never see, such as those that hold the answers.

use std::path::{Path, PathBuf};

/// The paths that no grant may reveal.
#[derive(Debug, Clone, Default)]
pub struct HiddenPaths {
    /// A description of each, for messages, and its path with symlinks resolved.
    pub places: Vec<(&'static str, PathBuf)>,
    /// The files that the probe tries to read.
    pub files: Vec<PathBuf>,
}

impl HiddenPaths {
    /// Hides a corpus, the history of each repository that holds it, and the cache.
    pub fn for_corpus(corpus: &Path, cache: &Path) -> Self {
        let mut hidden = Self::default();
        hidden.add("the corpus", corpus);
        hidden.add("the cache", cache);
        for dir in corpus.ancestors() {
            for name in [".git", ".hg", ".svn", ".jj"] {
                if let Ok(history) = history_dir(&dir.join(name)).canonicalize() {
                    hidden.places.push(("the corpus's repository", history));
                }
            }
        }
        hidden
    }

    /// Makes the probe try to read each place that has been added so far, and these files too.
    pub fn with_probe_files(mut self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        let places = self.places.iter().map(|(_, path)| path.clone());
        self.files = places.chain(files).collect();
        self
    }

    /// Hides one more path, which need not exist yet.
    pub fn add(&mut self, description: &'static str, path: &Path) {
        self.places.push((description, real_path(path)));
    }
}

/// Makes `path` absolute, and resolves the symlinks in as much of it as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    let resolved = path.ancestors().find_map(|ancestor| {
        let rest = path.strip_prefix(ancestor).ok()?;
        Some(ancestor.canonicalize().ok()?.join(rest))
    });
    // Collecting the components removes a trailing slash.
    resolved.unwrap_or(path).components().collect()
}

/// The directory that holds the history for `entry`, such as a `.git`. In a git worktree or
/// submodule, `.git` is a file that names that directory.
fn history_dir(entry: &Path) -> PathBuf {
    let read_pointer = |file: &Path, prefix: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        Some(file.parent()?.join(text.strip_prefix(prefix)?.trim()))
    };
    let dir = read_pointer(entry, "gitdir:").unwrap_or(entry.to_owned());
    read_pointer(&dir.join("commondir"), "").unwrap_or(dir)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_history_behind_a_git_worktree_is_hidden_and_probed() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("main/.git/worktrees/w")).unwrap();
        fs::create_dir_all(root.join("w/corpus")).unwrap();
        fs::write(root.join("w/.git"), "gitdir: ../main/.git/worktrees/w\n").unwrap();
        fs::write(root.join("main/.git/worktrees/w/commondir"), "../..\n").unwrap();
        let hidden = HiddenPaths::for_corpus(&root.join("w/corpus"), &root.join("cache"));
        let mut probed = hidden.with_probe_files([root.join("answers")]).files;
        // The temporary directory may itself be in a repository.
        probed.retain(|path| path.starts_with(&root));
        let expected = ["w/corpus", "cache", "main/.git", "answers"];
        assert_eq!(probed, expected.map(|path| root.join(path)));
    }

    #[test]
    fn a_path_that_does_not_exist_yet_is_resolved_as_far_as_it_can_be() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        fs::create_dir(root.join("real")).unwrap();
        std::os::unix::fs::symlink("real", root.join("link")).unwrap();
        for (path, expected) in [("link/", "real"), ("link/new/run", "real/new/run")] {
            assert_eq!(real_path(&root.join(path)).as_os_str(), root.join(expected));
        }
    }
}
