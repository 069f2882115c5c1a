//! Reads commits from the user's own repository. It uses only git's plumbing commands, so no hook
//! or filter runs.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::{Context, Result};
use bytes::Bytes;
use gix_hash::ObjectId;
use jiff::Timestamp;
use regex::Regex;

use super::message;
use crate::base::error::InputError;
use crate::base::parallel::Memo;
use crate::base::text::tail;
use crate::corpus::TreePath;
use crate::corpus::tree::{Blob, Entry, Mode, ReadError, Source, Tree};

/// What to do about a shallow clone.
pub const DEEPEN: &str = "`git fetch --unshallow` gets the rest of its history, \
    and `git fetch --deepen N` gets N more commits";

/// A git repository, by its directory.
pub struct Repository<'a>(pub &'a Path);

/// What a new case needs to know of a commit.
pub struct Commit {
    pub id: String,
    /// The first parent, or `None` for a root commit.
    pub parent: Option<String>,
    pub subject: String,
    /// When it was committed.
    pub time: Timestamp,
}

/// The contents of a commit.
pub struct Checkout {
    pub tree: Tree,
    /// The paths of the submodules that the repository lacks. The others' files are in the tree.
    pub submodules: Vec<String>,
    /// The paths of the files whose content the repository lacks.
    pub missing: Vec<String>,
}

impl Repository<'_> {
    /// Runs git and returns its output. A failure is taken for bad input, such as an unknown
    /// commit.
    pub(super) fn git(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        tracing::debug!(repository = ?self.0, ?arguments, "running git");
        let mut stdin = crate::base::scratch::unnamed_file()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let output = Command::new("git")
            .arg("-C")
            .arg(self.0)
            .args(arguments)
            .stdin(stdin)
            // Ctrl-C must reach only evalbox, or git's death would pass for a fault of the repository.
            .process_group(0)
            .output()
            .context("cannot start git")?;
        if !output.status.success() {
            let message = tail(&String::from_utf8_lossy(&output.stderr), 500);
            return Err(InputError::in_file(self.0, message).into());
        }
        Ok(output.stdout)
    }

    /// Looks up the commit that a revision, such as a branch or `HEAD~2`, names.
    pub fn commit(&self, revision: &str) -> Result<Commit> {
        let revision = format!("{revision}^{{commit}}");
        let arguments = [
            "rev-list",
            "-1",
            "--no-commit-header",
            "--format=%H%n%P%n%ct%n%s%n%b",
            "--end-of-options",
            &revision,
            "--",
        ];
        let output = self.git(&arguments, b"")?;
        let output = String::from_utf8_lossy(&output);
        let mut lines = output.lines();
        let [id, parents, time, subject] =
            std::array::from_fn(|_| lines.next().unwrap_or_default());
        Ok(Commit {
            id: id.to_owned(),
            parent: parents.split_whitespace().next().map(str::to_owned),
            time: Timestamp::from_second(time.parse().unwrap_or(0))?,
            subject: message::title(subject, lines).to_owned(),
        })
    }

    /// Fails if a commit that seems to have no parent is only where a shallow clone ends.
    pub fn require_root(&self, commit: &str) -> Result<()> {
        let object = self.git(&["cat-file", "commit", commit], b"")?;
        let lines = object.split(|byte| *byte == b'\n');
        let mut header = lines.take_while(|line| !line.is_empty());
        if header.any(|line| line.starts_with(b"parent ")) {
            let message = format!("the clone is shallow, and lacks the commit before {commit:.12}");
            return Err(InputError::in_file(self.0, message).hint(DEEPEN).into());
        }
        Ok(())
    }

    /// The version in the nearest tag before a commit, such as `1.2` for `v1.2`.
    pub fn latest_release(&self, commit: &str) -> Option<String> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+(\.\d+)+").unwrap());
        let arguments = [
            "describe",
            "--tags",
            "--abbrev=0",
            "--match=*[0-9].[0-9]*",
            commit,
        ];
        let tag = String::from_utf8(self.git(&arguments, b"").ok()?).ok()?;
        Some(VERSION.find(&tag)?.as_str().to_owned())
    }

    /// Lists the files of a commit. Each is read from the repository only when it is needed.
    ///
    /// All the trees of one repository share their blobs, so none is hashed twice.
    pub fn checkout(&self, commit: &str) -> Result<Checkout> {
        let checkout = self.checkout_what_is_there(commit)?;
        let Some(path) = checkout.missing.first() else {
            return Ok(checkout);
        };
        let message = format!("in {commit:.12}: the repository lacks `{path}`");
        Err(InputError::in_file(self.0, message).into())
    }

    /// Like [`Self::checkout`], but leaves out the files whose content the repository lacks.
    pub fn checkout_what_is_there(&self, commit: &str) -> Result<Checkout> {
        let invalid =
            |message: &str| InputError::in_file(self.0, format!("in {commit:.12}: {message}"));
        let arguments = ["ls-tree", "-r", "-z", "--long", "--full-tree", commit];
        let listing = String::from_utf8(self.git(&arguments, b"")?);
        let listing = listing.map_err(|_| invalid("a file's name is not UTF-8"))?;
        let blobs = Blobs::of(self.0)?;
        let mut tree = Tree::default();
        let mut submodules = Vec::new();
        let mut missing = Vec::new();
        for (fields, path) in listing.split('\0').filter_map(|line| line.split_once('\t')) {
            let [mode, "blob", id, size] = Vec::from_iter(fields.split_ascii_whitespace())[..]
            else {
                let commit = fields.split_ascii_whitespace().nth(2).unwrap_or_default();
                let Some(inner) = self.submodule(path, commit) else {
                    submodules.push(path.to_owned());
                    continue;
                };
                submodules.extend(inner.submodules.iter().map(|name| format!("{path}/{name}")));
                for (name, entry) in inner.tree.iter() {
                    tree.insert_at(&format!("{path}/{name}"), entry.clone())
                        .map_err(|error| invalid(&error.to_string()))?;
                }
                continue;
            };
            let Ok(size) = size.parse() else {
                missing.push(path.to_owned());
                continue;
            };
            let entry = Entry::of_blob(parse_mode(mode), blobs.get(id, size));
            tree.insert_at(path, entry)
                .map_err(|error| invalid(&error.to_string()))?;
        }
        Ok(Checkout {
            tree,
            submodules,
            missing,
        })
    }

    /// A submodule's files, if the user has checked it out and it has this commit.
    fn submodule(&self, path: &str, commit: &str) -> Option<Checkout> {
        let dir = self.0.join(TreePath::new(path).ok()?.as_str());
        let is_cloned = dir.join(".git").exists();
        is_cloned.then(|| Repository(&dir).checkout(commit).ok())?
    }
}

/// The blobs of one repository that this process has listed, by their ids.
struct Blobs {
    reader: Arc<BlobReader>,
    listed: Mutex<HashMap<String, Blob>>,
}

impl Blobs {
    fn of(repository: &Path) -> io::Result<Arc<Self>> {
        static ALL: LazyLock<Memo<PathBuf, Arc<Blobs>>> = LazyLock::new(Memo::default);
        let repository = repository.canonicalize()?;
        ALL.get(repository.clone(), || {
            let git = Mutex::default();
            Ok(Arc::new(Self {
                reader: Arc::new(BlobReader { repository, git }),
                listed: Mutex::default(),
            }))
        })
    }

    fn get(&self, id: &str, size: u64) -> Blob {
        let mut listed = self.listed.lock().unwrap();
        if let Some(blob) = listed.get(id) {
            return blob.clone();
        }
        let source = GitBlob {
            reader: self.reader.clone(),
            id: id.to_owned(),
            size,
        };
        // The ids of a SHA-256 repository are not those of the store, which are then computed.
        let blob = Blob::new(source, size, None, ObjectId::from_hex(id.as_bytes()).ok());
        listed.insert(id.to_owned(), blob.clone());
        blob
    }
}

struct GitBlob {
    reader: Arc<BlobReader>,
    id: String,
    size: u64,
}

impl Source for GitBlob {
    fn read(&self) -> Result<Bytes, ReadError> {
        self.reader.read(&self.id, self.size).map_err(|error| {
            let (place, id) = (self.reader.repository.display(), &self.id);
            ReadError(format!(
                "{place}: cannot read object {id}: {error}\nhint: `git fsck` checks the repository"
            ))
        })
    }
}

/// Reads blobs through one `git cat-file`, which starts when it is first needed and ends when
/// evalbox does.
struct BlobReader {
    repository: PathBuf,
    git: Mutex<Option<(Child, BufReader<ChildStdout>)>>,
}

impl BlobReader {
    fn read(&self, id: &str, size: u64) -> io::Result<Bytes> {
        let mut running = self.git.lock().unwrap();
        let (mut git, mut output) = match running.take() {
            Some(running) => running,
            None => self.start()?,
        };
        let mut ask = || {
            let input = git.stdin.as_mut().expect("it is a pipe");
            input.write_all(format!("{id}\n").as_bytes())?;
            let mut header = String::new();
            output.read_line(&mut header)?;
            if header != format!("{id} blob {size}\n") {
                return Err(io::Error::other("it is missing or damaged"));
            }
            let mut content = vec![0; size as usize];
            output.read_exact(&mut content)?;
            output.read_exact(&mut [0])?;
            Ok(content.into())
        };
        let content = ask();
        if content.is_ok() {
            *running = Some((git, output));
        } else {
            // Its next answer might be the rest of this one.
            let _ = git.kill().and_then(|()| git.wait());
        }
        content
    }

    fn start(&self) -> io::Result<(Child, BufReader<ChildStdout>)> {
        let mut git = Command::new("git")
            .arg("-C")
            .arg(&self.repository)
            // By default git maps whole packs, which would count as memory in use.
            .args([
                "-c",
                "core.packedGitWindowSize=8m",
                "-c",
                "core.packedGitLimit=64m",
            ])
            .args(["--no-replace-objects", "cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let output = git.stdout.take().expect("it is a pipe");
        Ok((git, BufReader::with_capacity(64 << 10, output)))
    }
}

fn parse_mode(mode: &str) -> Mode {
    match mode {
        "100755" => Mode::Executable,
        "120000" => Mode::Symlink,
        _ => Mode::File,
    }
}
