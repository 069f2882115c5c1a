//! Has bubblewrap show an unpacked image in place of the system's paths.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Where the program sees the libraries of evalbox. The image may have an older C library, or
/// another one, so evalbox runs there on its own.
const LIBRARY_DIR: &str = "/sandbox/lib";

/// The loader and the shared libraries of this process, under the names that it asked for.
static LIBRARIES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `list` is the vector below.
        let (name, list) = unsafe { ((*info).dlpi_name, &mut *list.cast::<Vec<PathBuf>>()) };
        if !name.is_null() {
            // SAFETY: a name is a C string.
            list.push(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()).into());
        }
        0
    }
    let mut list: Vec<PathBuf> = Vec::new();
    // SAFETY: `add` is called only during this call, while `list` is alive.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut list).cast()) };
    list.retain(|path| path.is_absolute());
    list
});

fn in_sandbox(library: &Path) -> PathBuf {
    Path::new(LIBRARY_DIR).join(library.file_name().unwrap_or_default())
}

/// The arguments that go before evalbox's binary. A static binary needs none.
pub fn loader_arguments() -> Vec<String> {
    let all = LIBRARIES.iter().map(|path| in_sandbox(path));
    let mut all = all.map(|path| path.to_string_lossy().into_owned());
    let loader = all.find(|path| path.starts_with(&format!("{LIBRARY_DIR}/ld-")));
    loader.map_or_else(Vec::new, |loader| {
        vec![loader, "--library-path".into(), LIBRARY_DIR.into()]
    })
}

/// Mounts the image in `root` for reading, and leaves room for other mounts at `taken`.
pub fn mount(bwrap: &mut Command, root: &Path, taken: &[&Path]) {
    mount_folder(bwrap, root, Path::new("/"), taken);
    for library in LIBRARIES.iter() {
        bwrap.arg("--ro-bind").args([library, &in_sandbox(library)]);
    }
}

/// Nothing can be made in a read-only mount, so a folder on the way to another mount is put
/// together from what it holds. No symlink of the image is followed here, outside the sandbox.
fn mount_folder(bwrap: &mut Command, real: &Path, seen: &Path, taken: &[&Path]) {
    for entry in real.read_dir().into_iter().flatten().flatten() {
        let (real, seen) = (entry.path(), seen.join(entry.file_name()));
        let Ok(kind) = entry.file_type() else {
            continue;
        };
        if taken.iter().any(|path| path.starts_with(&seen)) {
            if kind.is_dir() && !taken.contains(&seen.as_path()) {
                mount_folder(bwrap, &real, &seen, taken);
            }
        } else if !kind.is_symlink() {
            bwrap.arg("--ro-bind").args([real, seen]);
        } else if let Ok(target) = real.read_link() {
            bwrap.arg("--symlink").args([target, seen]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_split_only_around_other_mounts_and_no_link_is_followed() {
        let root = tempfile::tempdir().unwrap();
        for folder in ["opt/kept", "testbed/.git", "usr/bin"] {
            std::fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        for name in ["bin", "home"] {
            std::os::unix::fs::symlink("/etc", root.path().join(name)).unwrap();
        }
        let mut bwrap = Command::new("bwrap");
        let taken = ["/testbed", "/opt/agent", "/home/me"].map(Path::new);
        mount_folder(&mut bwrap, root.path(), Path::new("/"), &taken);
        let words = Vec::from_iter(bwrap.get_args().map(OsStr::to_string_lossy));
        let mounts = words.chunks(3).map(|it| format!("{} {}", it[0], it[2]));
        let mut mounts = Vec::from_iter(mounts);
        mounts.sort();
        let expected = ["--ro-bind /opt/kept", "--ro-bind /usr", "--symlink /bin"];
        assert_eq!(mounts, expected);
    }
}
