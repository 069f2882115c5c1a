//! The parts of the system that every program may read, and what ordinary programs need to work
//! without the rest of `/etc`.
//!
//! The lists name what is allowed, so a file that is not known to be harmless stays hidden.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::policy::Policy;
use super::workspace::Workspace;

const SYSTEM_DIRS: [&str; 7] = [
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
];
/// The parts of `/etc` that ordinary programs need, or that their files in `/usr` link to.
const ETC: &str = "alternatives ca-certificates group hosts ld.so.cache localtime nsswitch.conf \
    os-release passwd protocols services timezone debian_version lsb-release locale.alias \
    ssl/certs ssl/openssl.cnf pki/ca-trust pki/java pki/tls/certs pki/tls/openssl.cnf crypto-policies \
    mime.types apache/mime.types apache2/mime.types httpd/mime.types httpd/conf/mime.types \
    fonts groff papersize X11/rgb.txt maven/m2.conf maven/logging R/ldpaths R/Makeconf R/Renviron";
/// Debian keeps parts of these programs in `/etc`, under versioned names.
const ETC_PREFIXES: [&str; 3] = ["java-", "python3", "ImageMagick-"];
/// Programs do without these if they are absent, but complain if they exist and cannot be opened,
/// as under Landlock.
const ETC_IF_SEEN: &str = "magic magic.mime terminfo shells host.conf gai.conf ld.so.conf \
    ld.so.conf.d xml/catalog";
/// Start-up files, of which the same is true. An administrator may have put a secret in one.
const START_UP_FILES: &str = "profile bash.bashrc bashrc bash.bash_logout inputrc zshenv zprofile \
    zshrc zsh/zshenv zsh/zprofile zsh/zshrc zsh/zlogin vim/vimrc";
const MAVEN_LOGGING: &str = "/etc/maven/logging";
/// `/etc/profile` sets `PATH` anew. A login shell reads this next, and gets the sandbox's back.
const PROFILE: &str = "PATH=${EVALBOX_PATH:-$PATH}\n";

/// The system's paths, which every program may read. Only those that exist are listed.
pub static SYSTEM_PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut paths = Vec::from(SYSTEM_DIRS.map(PathBuf::from));
    paths.retain(|path| path.exists());
    paths.extend(needed_in(Path::new("/etc")));
    paths
});

/// What a program may read under Landlock, beside [`SYSTEM_PATHS`].
pub static LANDLOCK_PATHS: LazyLock<Vec<PathBuf>> =
    LazyLock::new(|| needed_if_seen_in(Path::new("/etc")));

fn existing(etc: &Path, names: &str) -> Vec<PathBuf> {
    let paths = names.split(' ').map(|name| etc.join(name));
    paths.filter(|path| path.exists()).collect()
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|p| p.exists())
}

fn needed_in(etc: &Path) -> Vec<PathBuf> {
    let mut paths = existing(etc, ETC);
    for path in children(etc) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !ETC_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        // Java keeps the passwords for remote management among its settings.
        if path.join("management/jmxremote.password").exists() {
            paths.extend(children(&path).filter(|child| !child.ends_with("management")));
        } else {
            paths.push(path);
        }
    }
    paths
}

fn needed_if_seen_in(etc: &Path) -> Vec<PathBuf> {
    let secret = r"(?i-u)passw|secret|token|credential|(key|auth|pass|pwd)\w*\s*=|://[^/\s]*@";
    let secret = Regex::new(secret).expect("the pattern is valid");
    let mut paths = existing(etc, START_UP_FILES);
    paths.retain(|path| std::fs::read(path).is_ok_and(|text| !secret.is_match(&text)));
    paths.extend(existing(etc, ETC_IF_SEEN));
    paths
}

/// Steers programs away from the settings that they cannot read, by adding to `env`.
pub fn adapt(
    env: &mut BTreeMap<String, String>,
    policy: &Policy,
    workspace: &Workspace,
    is_landlock: bool,
) -> io::Result<()> {
    // Java takes the home directory from `/etc/passwd`, and not from `HOME`.
    let mut maven_options = format!("-Duser.home={}", env["HOME"]);
    if is_landlock {
        // git and Maven stop if their system-wide settings exist and cannot be read.
        if !policy.shows(Path::new("/etc/gitconfig")) {
            env.entry("GIT_CONFIG_NOSYSTEM".into())
                .or_insert("1".into());
        }
        if needs_maven_stand_in(policy) {
            let conf = workspace.root().join("maven");
            std::fs::create_dir_all(&conf)?;
            let link = std::os::unix::fs::symlink(MAVEN_LOGGING, conf.join("logging"));
            unless_it_exists(link)?;
            maven_options += &format!(" -Dmaven.conf={}", conf.display());
        }
        env.insert("EVALBOX_PATH".into(), env["PATH"].clone());
        let profile = std::fs::File::create_new(workspace.home().join(".profile"));
        unless_it_exists(profile.and_then(|mut file| file.write_all(PROFILE.as_bytes())))?;
    }
    // The user's own options come last, and so they win.
    if let Some(own) = env.get("MAVEN_OPTS") {
        maven_options += &format!(" {own}");
    }
    env.insert("MAVEN_OPTS".into(), maven_options);
    Ok(())
}

/// Whether the Maven that would run is the system's, and its settings are hidden.
fn needs_maven_stand_in(policy: &Policy) -> bool {
    let mut exposed = policy.exposed.iter();
    Path::new(MAVEN_LOGGING).exists()
        && !policy.shows(Path::new("/etc/maven/settings.xml"))
        && !exposed.any(|path| path.real.join("bin/mvn").exists())
}

fn unless_it_exists(made: io::Result<()>) -> io::Result<()> {
    match made {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_may_hold_credentials_stay_hidden() {
        let table = [
            ("mime.types", "", true),
            ("maven/m2.conf", "", true),
            ("java-17/security/java.security", "", true),
            ("bash.bashrc", "PS1='\\u@\\h'", true),
            (
                "profile",
                "export https_proxy=http://me:x@proxy.test",
                false,
            ),
            ("zshenv", "export API_KEY=1", false),
            ("bashrc", "export NPM_TOKEN=1", false),
            ("java-17/management/jmxremote.password", "", false),
            ("maven/settings.xml", "", false),
            ("profile.d/site.sh", "", false),
            ("ssl/private/site.key", "", false),
            ("pki/tls/private/site.key", "", false),
            ("environment", "", false),
            ("gitconfig", "", false),
            ("npmrc", "", false),
            ("pip.conf", "", false),
            ("shadow", "", false),
        ];
        let etc = tempfile::tempdir().unwrap();
        for (name, text, _) in table {
            let path = etc.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let granted = [needed_in(etc.path()), needed_if_seen_in(etc.path())].concat();
        for (name, _, expected) in table {
            let path = etc.path().join(name);
            let is_granted = granted.iter().any(|grant| path.starts_with(grant));
            assert_eq!(is_granted, expected, "{name}");
        }
    }
}
