//! Turns a policy into bubblewrap's arguments, which alone decide what files the program sees.

use std::fs::{File, Metadata};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rustix::fs::{Mode, OFlags};

use super::image;
use super::policy::Policy;
use super::resources::TMP_MIB;
use super::system::SYSTEM_PATHS;
use super::workspace::{HOME, TEMP, WORK, Workspace};
use crate::base::MIB;

/// Where the program sees evalbox's own binary.
const BINARY: &str = "/sandbox/evalbox";
/// Where the program sees its workspace.
pub const WORKSPACE: &str = "/sandbox";
/// A larger file of the system is mounted, and not copied.
const MAX_COPIED_BYTES: u64 = 256 << 10;

/// `--unshare-user` is there because `--unshare-all` goes on without a user namespace if it cannot
/// get one. The supervisor is process 1, so every other process dies with it. The user is `nobody`,
/// because some agents refuse to run as root.
const ISOLATION: &str = "--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL \
    --hostname sandbox --as-pid-1 --new-session --die-with-parent --proc /proc --dev /dev";

/// Whether bubblewrap can set the size of `/tmp`. It cannot before version 0.7, or if it is setuid.
/// The supervisor then holds `/tmp` to its size.
static CAN_SET_SIZE: LazyLock<bool> = LazyLock::new(|| {
    // Options are read in order, so the version is printed only if the others are accepted.
    let mut bwrap = Command::new(find_bwrap());
    bwrap.args(["--size", "4096", "--tmpfs", "/tmp", "--version"]);
    let output = bwrap.env_clear().output();
    output.is_ok_and(|output| output.status.success())
});

/// The command that starts `binary`, which is evalbox, inside the sandbox. It names the files by their
/// descriptors, so they must stay open until it is spawned.
pub fn command(policy: &Policy, workspace: &Workspace, binary: &Path) -> (Command, Vec<File>) {
    let mut inherited = Vec::new();
    let mut bwrap = Command::new(find_bwrap());
    bwrap.args(ISOLATION.split(' '));
    // If evalbox runs as root, the program owns these files, and needs no capability to write them.
    bwrap.args(["--ro-bind", "/proc/sys", "/proc/sys"]);
    if *CAN_SET_SIZE {
        bwrap.arg("--size").arg((TMP_MIB * MIB).to_string());
    }
    bwrap.args(["--tmpfs", "/tmp"]);
    match &policy.image {
        Some(root) => image::mount(&mut bwrap, root, &mount_points(policy)),
        None => inherited = mount_system_paths(&mut bwrap),
    }
    mount_exposed_paths(&mut bwrap, policy);
    for dir in &policy.writable {
        bwrap.arg("--bind").args([dir, dir]);
    }
    for path in &policy.masked {
        if path.is_dir() {
            bwrap.arg("--tmpfs").arg(path).arg("--remount-ro").arg(path);
        } else {
            bwrap.args(["--ro-bind", "/dev/null"]).arg(path);
        }
    }
    for name in [WORK, HOME, TEMP] {
        let is_writable = name != WORK || policy.work_is_writable;
        bwrap.arg(if is_writable { "--bind" } else { "--ro-bind" });
        bwrap.args([workspace.root().join(name), Path::new(WORKSPACE).join(name)]);
    }
    if let Some((name, alias)) = &policy.alias {
        let folder = workspace.work().join(name);
        // As a mount point, the folder cannot be swapped for a symlink before the next launch.
        for path in [&Path::new(WORKSPACE).join(WORK).join(name), alias] {
            bwrap.arg("--bind").args([&folder, path]);
        }
    }
    bwrap.arg("--ro-bind").arg(binary).arg(BINARY);
    bwrap.args(["--remount-ro", "/", "--chdir", "/"]);
    bwrap.args(own_program(policy));
    (bwrap, inherited)
}

/// The arguments that start evalbox inside the sandbox.
pub fn own_program(policy: &Policy) -> Vec<String> {
    let loader = policy.image.iter().flat_map(|_| image::loader_arguments());
    loader.chain([BINARY.into()]).collect()
}

/// The paths at which [`command`] puts something other than the system's files.
fn mount_points(policy: &Policy) -> Vec<&Path> {
    let exposed = policy.exposed.iter();
    let granted = exposed.flat_map(|path| [&path.real, &path.given]);
    let granted = granted.chain(&policy.writable);
    let granted = granted.chain(policy.alias.iter().map(|(_, path)| path));
    let own = ["/dev", "/proc", "/sys", "/tmp", WORKSPACE].map(Path::new);
    granted.map(PathBuf::as_path).chain(own).collect()
}

/// Mounts take most of a launch's time. So a symlink into /usr is made again, and a file is copied
/// into the sandbox's root, which becomes read-only. Returns the files to copy.
fn mount_system_paths(bwrap: &mut Command) -> Vec<File> {
    let mut files = Vec::new();
    for path in SYSTEM_PATHS.iter() {
        if let Ok(real) = path.canonicalize()
            && real != *path
            && real.starts_with("/usr")
        {
            bwrap.arg("--symlink").args([&real, path]);
        } else if let Some(file) = open_to_copy(path) {
            let descriptor = file.as_raw_fd().to_string();
            bwrap
                .args(["--perms", "0644", "--file", &descriptor])
                .arg(path);
            files.push(file);
        } else {
            bwrap.arg("--ro-bind").args([path, path]);
        }
    }
    files
}

/// Opens a small regular file so that a child process inherits it. Any program may read these files,
/// so it does no harm if another child inherits one too.
fn open_to_copy(path: &Path) -> Option<File> {
    let is_small = |meta: &Metadata| meta.is_file() && meta.len() <= MAX_COPIED_BYTES;
    path.metadata().ok().filter(is_small)?;
    let descriptor = rustix::fs::open(path, OFlags::RDONLY, Mode::empty());
    descriptor.ok().map(File::from)
}

/// Mounts each exposed path at its real place, and links to that from the path that the user wrote.
fn mount_exposed_paths(bwrap: &mut Command, policy: &Policy) {
    let mut visible: Vec<&Path> = SYSTEM_PATHS.iter().map(PathBuf::as_path).collect();
    for path in &policy.exposed {
        bwrap.arg("--ro-bind").args([&path.real, &path.real]);
        visible.push(&path.real);
    }
    // Sorting puts a directory before what it holds, which then needs no link of its own.
    let mut aliases: Vec<_> = policy.exposed.iter().collect();
    aliases.sort_by_key(|path| &path.given);
    for path in aliases {
        if !visible.iter().any(|dir| path.given.starts_with(dir)) {
            bwrap.arg("--symlink").args([&path.real, &path.given]);
            visible.push(&path.given);
        }
    }
}

/// Searches `PATH` here, because the command is started with an empty environment.
fn find_bwrap() -> PathBuf {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search_path)
        .filter(|dir| dir.is_absolute())
        .map(|dir| dir.join("bwrap"))
        .find(|path| path.is_file())
        .unwrap_or_else(|| "/nonexistent/bwrap".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isolate::sandbox::policy::Exposed;

    fn arguments(policy: &Policy) -> Vec<String> {
        let (command, _) = command(
            policy,
            &Workspace::new().unwrap(),
            Path::new("/opt/evalbox"),
        );
        command
            .get_args()
            .map(|argument| argument.to_string_lossy().into())
            .collect()
    }

    /// The destination of each use of an option that takes a source and a destination.
    fn destinations(policy: &Policy, option: &str) -> Vec<String> {
        let arguments = arguments(policy);
        let uses = arguments.windows(3).filter(|window| window[0] == option);
        uses.map(|window| window[2].clone()).collect()
    }

    #[test]
    fn no_namespace_is_shared_and_the_root_is_made_read_only_last() {
        let policy = Policy {
            hosts: vec!["example.test".parse().unwrap()],
            ..Policy::default()
        };
        let line = arguments(&policy).join(" ");
        assert!(line.starts_with("--unshare-all --unshare-user "), "{line}");
        assert!(line.contains(" --cap-drop ALL "), "{line}");
        assert!(!line.contains(" --share-net "), "{line}");
        assert!(
            line.ends_with(" --remount-ro / --chdir / /sandbox/evalbox"),
            "{line}"
        );
    }

    #[test]
    fn only_the_workspace_is_writable() {
        for (work_is_writable, expected) in [
            (false, "/sandbox/home /sandbox/tmp"),
            (true, "/sandbox/work /sandbox/home /sandbox/tmp"),
        ] {
            let policy = Policy {
                work_is_writable,
                ..Policy::default()
            };
            assert_eq!(destinations(&policy, "--bind").join(" "), expected);
        }
    }

    #[test]
    fn an_exposed_path_is_read_only_and_linked_from_its_given_name() {
        let exposed = |given: &str, real: &str| Exposed {
            given: given.into(),
            real: real.into(),
        };
        let policy = Policy {
            exposed: vec![
                exposed("/opt/current/bin", "/opt/v1/bin"),
                exposed("/opt/current", "/opt/v1"),
                exposed("/opt/plain", "/opt/plain"),
            ],
            ..Policy::default()
        };
        let in_opt = |option| {
            let mut paths = destinations(&policy, option);
            paths.retain(|path| path.starts_with("/opt"));
            paths
        };
        assert_eq!(
            in_opt("--ro-bind"),
            ["/opt/v1/bin", "/opt/v1", "/opt/plain"]
        );
        assert_eq!(in_opt("--symlink"), ["/opt/current"]);
        assert_eq!(in_opt("--bind"), [""; 0]);
    }
}
