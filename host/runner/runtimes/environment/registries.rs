//! What an installer in the sandbox is told of the user's package registries, and may reach.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use url::Url;

/// The variables by which installers are told of a company's certificates.
const CERTIFICATE_VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
];

/// All of it comes from the user's own settings, and none from a corpus.
#[derive(Debug, Default)]
pub struct Registries {
    /// Each `host:port`.
    pub hosts: Vec<String>,
    /// Registries that are folders, and certificates.
    pub paths: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// Settings for the installer's home folder, by their paths in it.
    pub home_files: Vec<(&'static str, String)>,
    /// Passwords and tokens, which no message may show.
    pub secrets: Vec<String>,
}

impl Registries {
    /// Has no registry yet, but trusts the certificates that the user does.
    pub fn new() -> Self {
        let mut new = Self::default();
        for name in CERTIFICATE_VARIABLES {
            if let Some(path) = variable(name) {
                new.add_file(name, &path);
            }
        }
        new
    }

    /// Sets a variable to a path that the installer may read, if the path exists.
    pub fn add_file(&mut self, variable: &str, path: &str) {
        if self.allow(path) {
            self.variables.insert(variable.into(), path.into());
        }
    }

    /// Lets the installer reach a URL or an absolute path. Returns whether it is either.
    pub fn allow(&mut self, address: &str) -> bool {
        let url = Url::parse(address.trim_start_matches("sparse+")).ok();
        if let Some(url) = &url
            && let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default())
        {
            self.hosts.push(format!("{host}:{port}"));
            self.secrets.extend(url.password().map(str::to_owned));
            return true;
        }
        let path = url.and_then(|url| url.to_file_path().ok());
        let path = path.unwrap_or_else(|| address.into());
        let exists = path.is_absolute() && path.exists();
        self.paths.extend(exists.then_some(path));
        exists
    }
}

/// A variable of evalbox's own environment, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The text of one of the user's files of settings, which is empty if there is no such file.
pub fn settings(path: &Path) -> String {
    crate::base::toml_file::read_text(path).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_is_one_port_of_one_host_or_a_folder() {
        let mut registries = Registries::default();
        for (address, is_allowed) in [
            ("https://me:hunter2@a.test/simple", true),
            ("sparse+http://localhost:81/", true),
            ("file:///usr", true),
            ("/no/such/folder", false),
            ("direct", false),
        ] {
            assert_eq!(registries.allow(address), is_allowed, "{address}");
        }
        assert_eq!(registries.hosts, ["a.test:443", "localhost:81"]);
        assert_eq!(registries.paths, [Path::new("/usr")]);
        assert_eq!(registries.secrets, ["hunter2"]);
    }
}
