//! Patterns for the hosts that a sandboxed program may reach.

use std::str::FromStr;

/// `name`, or `*.name` for its subdomains, with an optional `:port`.
#[derive(Debug, Clone, PartialEq)]
pub struct HostPattern {
    name: String,
    port: Option<u16>,
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = || {
            format!(
                "`{text}` is not a host name such as api.example.com, *.example.com or localhost:8080"
            )
        };
        let (name, port) = split_port(text).ok_or_else(bad)?;
        if !is_host_name(name.strip_prefix("*.").unwrap_or(&name)) {
            return Err(bad());
        }
        Ok(Self { name, port })
    }
}

impl HostPattern {
    /// Whether the pattern matches. `name` must be in lower case.
    pub fn allows(&self, name: &str, port: u16) -> bool {
        self.matches_name(name) && self.port.is_none_or(|allowed| allowed == port)
    }

    /// Whether the pattern allows some port of this host.
    pub(super) fn matches_name(&self, name: &str) -> bool {
        let matches = match self.name.strip_prefix('*') {
            Some(suffix) => name.ends_with(suffix),
            None => name == self.name,
        };
        matches && is_host_name(name)
    }
}

fn is_host_name(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    name.split('.')
        .all(|label| !label.is_empty() && label.chars().all(plain))
}

/// Splits `host` or `host:port` into the name, in lower case, and the port.
pub fn split_port(authority: &str) -> Option<(String, Option<u16>)> {
    let (name, port) = match authority.rsplit_once(':') {
        Some((name, port)) => (name, Some(port.parse().ok()?)),
        None => (authority, None),
    };
    Some((name.to_ascii_lowercase(), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_allows_only_what_it_names() {
        let table = [
            ("API.example.test", "api.example.test", 443, true),
            (
                "api.example.test",
                "api.example.test.other.test",
                443,
                false,
            ),
            ("api.example.test:443", "api.example.test", 22, false),
            ("*.example.test", "a.b.example.test", 443, true),
            ("*.example.test", "example.test", 443, false),
            ("*.example.test", "notexample.test", 443, false),
            ("*.example.test", "other.test\0.example.test", 443, false),
        ];
        for (pattern, name, port, expected) in table {
            let allowed = pattern.parse::<HostPattern>().unwrap().allows(name, port);
            assert_eq!(allowed, expected, "{pattern} {name}");
        }
        for bad in ["*", "https://example.test", "example.test/x", "a..b", ""] {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }
}
