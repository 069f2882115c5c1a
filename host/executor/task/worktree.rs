//! Reads what an agent left in its tree. A file that cannot count is listed and passed over, so
//! that it never costs the rest of the work its judgement.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Read};

use cap_std::fs::{Dir, Metadata, MetadataExt};

use super::stamps::Stamps;
use crate::base::MIB;
use crate::base::digest::Digest;
use crate::base::text::head;
use crate::corpus::path::{file_name, is_history, is_within, join, parents};
use crate::corpus::tree::{Entry, MAX_FILE_BYTES, Mode, Tree, is_build_output};
use crate::corpus::{TreePath, WrittenPath};
use crate::ledger::LeftOut;
use crate::runner::test_files::names_package;

/// The limits on new files. They are below a tree's own, so that the hidden tests still fit.
const MAX_NEW_FILES: usize = 20_000;
const MAX_NEW_BYTES: u64 = 128 * MIB;
/// At most this many paths are listed as left out.
const MAX_LISTED: usize = 1000;
/// A package manager leaves one of these in a `node_modules` that it fills.
const INSTALLER_FILES: [&str; 4] = [
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
];
/// Vendored packages that import one another are followed this deep.
const MAX_VENDORED_DEPTH: usize = 8;

/// What is known of a task's tree before the agent works in it.
pub(super) struct Layout<'a> {
    pub seed: &'a Tree,
    /// The stamps of the seed's files, as they were written out.
    pub stamps: &'a Stamps,
    /// The paths that the environment added, which are no part of the agent's work.
    pub installed: &'a BTreeSet<String>,
    /// The solved tree. Its folders hold source, whatever they look like.
    pub reference: Option<&'a Tree>,
    pub editable: &'a [WrittenPath],
}

/// The seed with the agent's changes that could count, and the changes that could not.
pub(super) struct Worktree {
    pub tree: Tree,
    strays: BTreeMap<TreePath, Stray>,
}

/// A change that was left out.
#[derive(PartialEq)]
struct Stray {
    why: LeftOut,
    /// Its size and the time of its last change, by which a later turn's edit is noticed.
    stamp: Option<(u64, i64, i64)>,
}

/// A file that may be edited, and has not been read yet.
struct Candidate {
    path: TreePath,
    meta: Metadata,
}

impl Worktree {
    pub fn untouched(seed: &Tree) -> Self {
        Self {
            tree: seed.clone(),
            strays: BTreeMap::new(),
        }
    }

    /// An `Err` is the machine's failure. Nothing that an agent leaves in `root` causes one.
    pub fn read(root: &Dir, layout: &Layout) -> io::Result<Self> {
        let mut reader = Reader {
            root,
            layout,
            work: Self::untouched(layout.seed),
            candidates: Vec::new(),
            is_untouched: vec![false; layout.stamps.iter().len()],
            present: BTreeSet::new(),
            passed_over: Vec::new(),
        };
        reader.walk(root, "")?;
        reader.remove_deleted_files();
        reader.take_candidates()?;
        reader.review_passed_over()?;
        Ok(reader.work)
    }

    /// The paths that differ from an `earlier` reading, whether or not they could count.
    pub fn changed_since<'a>(&'a self, earlier: &'a Self) -> BTreeSet<&'a TreePath> {
        let mut changed = earlier.tree.differences(&self.tree);
        let strays = self.strays.keys().chain(earlier.strays.keys());
        changed.extend(strays.filter(|path| self.strays.get(*path) != earlier.strays.get(*path)));
        changed
    }

    pub fn left_out(&self) -> BTreeMap<TreePath, LeftOut> {
        let strays = self.strays.iter();
        strays
            .map(|(path, stray)| (path.clone(), stray.why))
            .collect()
    }
}

impl Layout<'_> {
    fn may_edit(&self, path: &str) -> bool {
        self.editable.is_empty() || self.editable.iter().any(|allowed| allowed.covers(path))
    }

    /// Whether the task itself has this folder, or names it or something in it as editable.
    fn expects_folder(&self, path: &str) -> bool {
        self.seed.is_dir(path)
            || self.reference.is_some_and(|tree| tree.is_dir(path))
            || (self.editable.iter()).any(|named| is_within(named.normalized(), path))
    }
}

struct Reader<'a> {
    root: &'a Dir,
    layout: &'a Layout<'a>,
    work: Worktree,
    candidates: Vec<Candidate>,
    /// For each file of the seed, in order, whether its stamp shows that it is as it was.
    is_untouched: Vec<bool>,
    /// The seed's other files that are still there, and the folders whose contents could not be seen.
    present: BTreeSet<String>,
    /// The caches and build folders that were not read.
    passed_over: Vec<String>,
}

impl Reader<'_> {
    /// `folder` is the path of `dir`, and is empty for the root.
    fn walk(&mut self, dir: &Dir, folder: &str) -> io::Result<()> {
        let is_expected = folder.is_empty() || self.layout.expects_folder(folder);
        let is_only_listed = !is_expected && !self.layout.may_edit(folder);
        let first = self.candidates.len();
        let mut names = Vec::new();
        for entry in dir.entries()? {
            names.push(entry?.file_name());
        }
        names.sort();
        for name in names {
            if is_only_listed && self.work.strays.len() >= MAX_LISTED {
                break;
            }
            match name.to_str() {
                Some(name) if is_history(name) => {}
                Some(name) => self.visit(dir, folder, name)?,
                None => {
                    let shown = name.as_encoded_bytes().escape_ascii().to_string();
                    self.leave_out_name(folder, &shown);
                }
            }
            if !is_expected && self.candidates.len() - first > MAX_NEW_FILES {
                self.candidates.truncate(first);
                self.leave_out(folder, LeftOut::TooLarge, None);
                break;
            }
        }
        Ok(())
    }

    fn visit(&mut self, dir: &Dir, folder: &str, name: &str) -> io::Result<()> {
        let path = join(folder, name);
        if let Some(place) = self.layout.stamps.untouched(dir, name, &path) {
            self.is_untouched[place] = true;
            return Ok(());
        }
        if self.layout.installed.contains(&path) {
            return Ok(());
        }
        let Ok(path) = TreePath::new(path) else {
            self.leave_out_name(folder, name);
            return Ok(());
        };
        let visited = dir.symlink_metadata(name).and_then(|meta| {
            if !meta.is_dir() {
                return self.visit_file(&path, meta);
            }
            let inner = dir.open_dir(name)?;
            if self.layout.expects_folder(&path) || !is_build_output(&inner, name) {
                self.walk(&inner, &path)?;
            } else if self.passed_over.len() < MAX_LISTED {
                self.passed_over.push(path.to_string());
            }
            Ok(())
        });
        self.pass_over_if_unreadable(&path, visited)
    }

    fn visit_file(&mut self, path: &TreePath, meta: Metadata) -> io::Result<()> {
        let in_seed = self.layout.seed.get(path);
        if in_seed.is_some() {
            self.present.insert(path.to_string());
        }
        if !meta.is_file() && !meta.is_symlink() {
            self.leave_out(path, LeftOut::SpecialFile, None);
            return Ok(());
        }
        if let Some(old) = in_seed
            && old.size() == meta.len()
            && is_same(old, self.root, path, &meta)?
        {
            return Ok(());
        }
        if !self.layout.may_edit(path) || meta.len() > MAX_FILE_BYTES {
            self.leave_out(path, LeftOut::TooLarge, Some(&meta));
        } else {
            let path = path.clone();
            self.candidates.push(Candidate { path, meta });
        }
        Ok(())
    }

    /// Lists `path` if the agent made it unreadable, and returns any other error.
    fn pass_over_if_unreadable(&mut self, path: &str, read: io::Result<()>) -> io::Result<()> {
        use ErrorKind::{InvalidFilename, NotFound, PermissionDenied};
        match read {
            Err(error) if matches!(error.kind(), PermissionDenied | NotFound | InvalidFilename) => {
                self.present.insert(path.to_owned());
                self.leave_out(path, LeftOut::Unreadable, None);
                Ok(())
            }
            other => other,
        }
    }

    /// Lists a name that no tree can hold. If its path is too long or deep, lists its folder.
    fn leave_out_name(&mut self, folder: &str, name: &str) {
        let path = join(folder, &head(name, 200));
        let is_listable = TreePath::new(&path).is_ok();
        let listed = if is_listable { &path } else { folder };
        self.leave_out(listed, LeftOut::BadPath, None);
    }

    /// Lists a change. Outside `editable`, that is the reason given, whatever else is wrong.
    fn leave_out(&mut self, path: &str, why: LeftOut, meta: Option<&Metadata>) {
        let stray = Stray {
            why: if self.layout.may_edit(path) {
                why
            } else {
                LeftOut::NotEditable
            },
            stamp: meta.map(|meta| (meta.len(), meta.mtime(), meta.mtime_nsec())),
        };
        let has_room = self.work.strays.len() < MAX_LISTED || self.layout.seed.get(path).is_some();
        if has_room && let Ok(path) = TreePath::new(path) {
            self.work.strays.insert(path, stray);
        }
    }

    /// Reads the packages that were copied by hand into a `node_modules` and that the changed code
    /// imports. Lists any other folder that was passed over though that code names it.
    fn review_passed_over(&mut self) -> io::Result<()> {
        let mut seen = BTreeSet::new();
        for _ in 0..MAX_VENDORED_DEPTH {
            let code = self.changed_code();
            for folder in self.passed_over.clone() {
                let reviewed = self.review_folder(&folder, &code, &mut seen);
                self.pass_over_if_unreadable(&folder, reviewed)?;
            }
            if self.candidates.is_empty() {
                break;
            }
            self.take_candidates()?;
        }
        Ok(())
    }

    fn review_folder(
        &mut self,
        folder: &str,
        code: &str,
        seen: &mut BTreeSet<String>,
    ) -> io::Result<()> {
        let name = file_name(folder);
        if name != "node_modules" {
            if names_package(code, name) || code.contains(&format!("/{name}/")) {
                self.leave_out(folder, LeftOut::BuildOutput, None);
            }
            return Ok(());
        }
        let dir = self.root.open_dir(folder)?;
        let is_installed = INSTALLER_FILES.iter().any(|file| dir.exists(file));
        for entry in dir.entries()?.take(MAX_NEW_FILES) {
            let package = entry?.file_name().to_string_lossy().into_owned();
            let is_used =
                names_package(code, &package) || code.contains(&format!("node_modules/{package}/"));
            if is_used && is_installed {
                self.leave_out(folder, LeftOut::BuildOutput, None);
            } else if is_used && seen.insert(join(folder, &package)) {
                self.visit(&dir, folder, &package)?;
            }
        }
        Ok(())
    }

    /// The texts of the changed files that are written in a programming language, joined.
    fn changed_code(&self) -> String {
        const CODE: &str = "js mjs cjs jsx ts mts cts tsx py rs go java c h sh";
        let is_code = |path: &str| CODE.split(' ').any(|it| extension(path) == Some(it));
        let changed = self.layout.seed.differences(&self.work.tree).into_iter();
        let changed = changed.filter(|path| is_code(path));
        changed
            .filter_map(|path| self.work.tree.get(path)?.text())
            .collect()
    }

    fn remove_deleted_files(&mut self) {
        for (place, path) in self.layout.seed.paths().enumerate() {
            let is_present = |path: &str| self.present.contains(path);
            if self.is_untouched[place] || is_present(path) || parents(path).any(is_present) {
                continue;
            }
            if self.layout.may_edit(path) {
                self.work.tree.remove(path);
            } else {
                self.leave_out(path, LeftOut::NotEditable, None);
            }
        }
    }

    /// Reads the candidates while they fit. Those likeliest to be source come first: the seed's own
    /// files, then files of a type that the seed has, then the smallest.
    fn take_candidates(&mut self) -> io::Result<()> {
        if self.candidates.is_empty() {
            return Ok(());
        }
        let seed = self.layout.seed;
        let known_types: BTreeSet<_> = seed.paths().filter_map(|path| extension(path)).collect();
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.sort_by_cached_key(|Candidate { path, meta }| {
            let is_known_type = extension(path).is_some_and(|it| known_types.contains(it));
            (seed.get(path).is_none(), !is_known_type, meta.len())
        });
        let taken = self.work.tree.iter();
        let taken = taken.filter(|(path, _)| seed.get(path).is_none());
        let sizes: Vec<_> = taken.map(|(_, entry)| entry.size()).collect();
        let mut new_files = sizes.len();
        let mut new_bytes: u64 = sizes.iter().sum();
        for Candidate { path, meta } in candidates {
            if seed.get(&path).is_none() {
                if new_files == MAX_NEW_FILES || new_bytes + meta.len() > MAX_NEW_BYTES {
                    self.leave_out(&path, LeftOut::TooLarge, Some(&meta));
                    continue;
                }
                new_files += 1;
                new_bytes += meta.len();
            }
            let taken = read_entry(self.root, &path, &meta).map(|entry| self.take(&path, entry));
            self.pass_over_if_unreadable(&path, taken)?;
        }
        Ok(())
    }

    fn take(&mut self, path: &TreePath, entry: Entry) {
        use crate::corpus::tree::TreeError::{BeneathFile, IsDirectory};
        let why = match self.work.tree.insert(path.clone(), entry) {
            Ok(()) => return,
            // It clashes with a file that the agent was not allowed to remove.
            Err(BeneathFile { .. } | IsDirectory(_)) => LeftOut::NotEditable,
            Err(_) => LeftOut::TooLarge,
        };
        self.leave_out(path, why, None);
    }
}

fn extension(path: &str) -> Option<&str> {
    Some(file_name(path).rsplit_once('.')?.1)
}

fn read_entry(root: &Dir, path: &str, meta: &Metadata) -> io::Result<Entry> {
    if meta.is_symlink() {
        let target = root.read_link_contents(path)?.into_os_string();
        return Ok(Entry::new(Mode::Symlink, target.into_encoded_bytes()));
    }
    let mut bytes = Vec::new();
    root.open(path)?.take(meta.len()).read_to_end(&mut bytes)?;
    Ok(Entry::new(mode_of_file(meta), bytes))
}

fn mode_of_file(meta: &Metadata) -> Mode {
    match meta.mode() & 0o100 {
        0 => Mode::File,
        _ => Mode::Executable,
    }
}

/// Whether the file at `path` is `old`. Neither is held in memory.
fn is_same(old: &Entry, root: &Dir, path: &str, meta: &Metadata) -> io::Result<bool> {
    if meta.is_symlink() {
        return Ok(*old == read_entry(root, path, meta)?);
    }
    let (digest, _) = Digest::of_reader(root.open(path)?.take(meta.len()))?;
    Ok(old.mode() == mode_of_file(meta) && old.digest() == digest)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    /// Reads a seed of two files after `edit` has worked in it.
    fn read_after(editable: &[&str], edit: impl Fn(&Path)) -> Worktree {
        let seed = Tree::of(&[("a.py", "old"), ("docs/b.md", "old")]);
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().join("tree");
        seed.write(&root).unwrap();
        // A stamp is trusted only once the file system's clock has moved on.
        std::thread::sleep(std::time::Duration::from_millis(20));
        let stamps = Stamps::take(&root, &seed, temp.path()).unwrap();
        edit(&root);
        let editable: Vec<_> = editable.iter().copied().map(WrittenPath::from).collect();
        let layout = Layout {
            seed: &seed,
            stamps: &stamps,
            installed: &BTreeSet::new(),
            reference: Some(&Tree::of(&[("planned/node_modules/data.txt", "")])),
            editable: &editable,
        };
        let dir = Dir::open_ambient_dir(root, cap_std::ambient_authority()).unwrap();
        Worktree::read(&dir, &layout).unwrap()
    }

    fn create(root: &Path, path: &str, size: u64) {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::File::create(path).unwrap().set_len(size).unwrap();
    }

    fn paths(tree: &Tree) -> Vec<&str> {
        tree.paths().map(|path| path.as_str()).collect()
    }

    #[test]
    fn an_edit_or_a_deletion_counts_only_within_editable() {
        let work = read_after(&["a.py"], |root| {
            fs::write(root.join("a.py"), "new").unwrap();
            fs::remove_dir_all(root.join("docs")).unwrap();
        });
        let expected = Tree::of(&[("a.py", "new"), ("docs/b.md", "old")]);
        assert_eq!(work.tree, expected);
        assert_eq!(work.left_out()["docs/b.md"], LeftOut::NotEditable);
        let work = read_after(&[], |root| fs::remove_dir_all(root.join("docs")).unwrap());
        assert_eq!(paths(&work.tree), ["a.py"]);
    }

    #[test]
    fn an_edit_that_keeps_the_size_and_the_times_is_still_seen() {
        let work = read_after(&[], |root| {
            fs::write(root.join("a.py"), "new").unwrap();
            for path in ["a.py", "docs/b.md"] {
                crate::corpus::tree::set_fixed_file_time(&root.join(path)).unwrap();
            }
        });
        let expected = Tree::of(&[("a.py", "new"), ("docs/b.md", "old")]);
        assert_eq!(work.tree, expected);
    }

    #[test]
    fn a_crowded_folder_is_left_out_whole_and_its_neighbours_are_kept() {
        let work = read_after(&[], |root| {
            create(root, "pkg/z.py", 1);
            create(root, "pkg/cache/first", 0);
            let cache = root.join("pkg/cache");
            for number in 0..MAX_NEW_FILES {
                fs::File::create(cache.join(number.to_string())).unwrap();
            }
        });
        assert_eq!(paths(&work.tree), ["a.py", "docs/b.md", "pkg/z.py"]);
        assert_eq!(work.left_out()["pkg/cache"], LeftOut::TooLarge);
    }

    #[test]
    fn source_is_read_before_logs_use_up_the_room() {
        let work = read_after(&[], |root| {
            create(root, "1.log", MAX_FILE_BYTES);
            create(root, "2.log", MAX_FILE_BYTES);
            create(root, "z.py", 1);
        });
        assert_eq!(paths(&work.tree), ["1.log", "a.py", "docs/b.md", "z.py"]);
        assert_eq!(work.left_out()["2.log"], LeftOut::TooLarge);
    }

    #[test]
    fn a_package_copied_by_hand_is_read_and_a_build_folder_in_use_is_listed() {
        let work = read_after(&[], |root| {
            for path in [
                "node_modules/.package-lock.json",
                "node_modules/installed/index.js",
                "out/CACHEDIR.TAG",
                "unused/CACHEDIR.TAG",
                "web/node_modules/first/index.js",
                "web/node_modules/second/index.js",
                "web/node_modules/unused/index.js",
            ] {
                create(root, path, 0);
            }
            let code = "require('first'); require('installed'); require('../out/table')";
            fs::write(root.join("web/a.js"), code).unwrap();
            fs::write(
                root.join("web/node_modules/first/index.js"),
                "require('second')",
            )
            .unwrap();
        });
        let vendored = ["first", "second"].map(|it| format!("web/node_modules/{it}/index.js"));
        assert_eq!(paths(&work.tree)[3..], vendored);
        let listed = work.left_out();
        assert_eq!(
            Vec::from_iter(listed.keys().map(|it| it.as_str())),
            ["node_modules", "out"]
        );
        assert_eq!(listed["out"], LeftOut::BuildOutput);
    }

    #[test]
    fn a_folder_that_only_looks_like_build_output_is_read() {
        let source = [
            "lib/CMakeCache.txt",
            "lib/CMakeLists.txt",
            "named/CACHEDIR.TAG",
            "planned/node_modules/data.txt",
            "web/node_modules/helper.js",
        ];
        let output = ["__pycache__/a.pyc", "env/pyvenv.cfg", "env/lib/a.py"];
        let work = read_after(&[".", "named"], |root| {
            for path in source.iter().chain(&output) {
                create(root, path, 0);
            }
        });
        assert_eq!(paths(&work.tree)[2..], source);
    }
}
