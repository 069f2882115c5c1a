//! The policy as bubblewrap's arguments, which are the whole boundary.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::policy::{Policy, SYSTEM};
use super::workspace::{HOME, TEMP, WORK, Workspace};

pub const BINARY: &str = "/sandbox/evalbox";
pub const WORKSPACE: &str = "/sandbox";

/// `--unshare-all` alone only tries for a user namespace. The supervisor is process 1,
/// so all else dies with it. The user is `nobody`, as some agents refuse to run as root.
const ISOLATION: &str = "--unshare-all --unshare-user --uid 65534 --gid 65534 --cap-drop ALL \
    --hostname sandbox --as-pid-1 --new-session --die-with-parent --proc /proc --dev /dev";

pub fn command(policy: &Policy, workspace: &Workspace, binary: &Path) -> Command {
    let mut bwrap = Command::new(program());
    bwrap.args(ISOLATION.split(' '));
    // Root outside is the owner of these even without capabilities.
    bwrap.args(["--ro-bind", "/proc/sys", "/proc/sys"]);
    bwrap.args(["--size", "1073741824", "--tmpfs", "/tmp"]);
    let mut mount = |how: &str, from: &Path, to: &Path| {
        bwrap.arg(how).args([from, to]);
    };
    for path in SYSTEM.iter() {
        // Mounts are most of the time that a launch takes, and a link into /usr needs none.
        match path.canonicalize() {
            Ok(real) if real != *path && real.starts_with("/usr") => {
                mount("--symlink", &real, path)
            }
            _ => mount("--ro-bind", path, path),
        }
    }
    for path in &policy.exposed {
        mount("--ro-bind", &path.real, &path.real);
    }
    let mut visible: Vec<&Path> = SYSTEM.iter().map(PathBuf::as_path).collect();
    visible.extend(policy.exposed.iter().map(|path| path.real.as_path()));
    let mut aliases: Vec<_> = policy.exposed.iter().collect();
    aliases.sort_by_key(|path| &path.given);
    for path in aliases {
        if !visible.iter().any(|seen| path.given.starts_with(seen)) {
            mount("--symlink", &path.real, &path.given);
            visible.push(&path.given);
        }
    }
    for name in [WORK, HOME, TEMP] {
        let writable = name != WORK || policy.work_is_writable;
        let how = if writable { "--bind" } else { "--ro-bind" };
        mount(
            how,
            &workspace.root().join(name),
            &Path::new(WORKSPACE).join(name),
        );
    }
    mount("--ro-bind", binary, Path::new(BINARY));
    bwrap.args(["--remount-ro", "/", "--chdir", "/", BINARY]);
    bwrap
}

/// Looked up here, because the supervisor is started with no environment.
fn program() -> PathBuf {
    let search = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&search).filter(|dir| dir.is_absolute());
    let found = dirs
        .map(|dir| dir.join("bwrap"))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| "/nonexistent/bwrap".into())
}
