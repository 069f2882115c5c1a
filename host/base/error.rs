//! The error for bad usage or input, which exits with status 2. Other errors are evalbox's or the
//! machine's, and exit with 3.

use std::fmt;
use std::path::{Path, PathBuf};

/// Bad usage or input: where it is, what is wrong, and what to do.
#[derive(Debug, Clone)]
pub struct InputError {
    pub file: Option<PathBuf>,
    /// Counted from 1.
    pub line: Option<usize>,
    pub message: String,
    pub hint: Option<String>,
}

impl InputError {
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            file: None,
            line: None,
            message: message.to_string(),
            hint: None,
        }
    }

    pub fn in_file(file: impl AsRef<Path>, message: impl fmt::Display) -> Self {
        Self::new(message).file(file)
    }

    pub fn file(mut self, file: impl AsRef<Path>) -> Self {
        self.file = Some(file.as_ref().to_owned());
        self
    }

    pub fn line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The error for a `name` that is not a known `what`. Its hint suggests a known name, if one is close.
    pub fn unknown(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let error = Self::new(format!("unknown {what} `{name}`"));
        match suggestion(name, known) {
            Some(hint) => error.hint(hint),
            None => error,
        }
    }
}

/// A name is close if at most a third of it is mistyped, or if one name is a part of the other.
fn suggestion(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let name: String = name.to_lowercase().chars().take(100).collect();
    let distance_if_close = |other: &str| {
        let other = other.to_lowercase();
        let lengths = [name.chars().count(), other.chars().count()];
        let distance = strsim::osa_distance(&name, &other);
        let is_typo = distance <= (lengths[0].max(lengths[1]) / 3).max(1);
        let is_part =
            lengths[0].min(lengths[1]) >= 3 && (other.contains(&name) || name.contains(&other));
        (is_typo || is_part).then_some(distance)
    };
    let (_, nearest) = known
        .into_iter()
        .filter_map(|other| Some((distance_if_close(other.as_ref())?, other)))
        .min_by_key(|(distance, _)| *distance)?;
    Some(format!("did you mean `{}`?", nearest.as_ref()))
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        f.write_str(&self.message)?;
        match &self.hint {
            Some(hint) => write!(f, "\nhint: {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for InputError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_close_name_is_suggested() {
        for (name, expected) in [
            ("mian", Some("main")),
            ("MAIN", Some("main")),
            ("misisng_fn", Some("missing-fn")),
            ("missing", Some("missing-fn")),
            ("zzzz", None),
            ("merge", None),
            ("m", None),
            ("", None),
        ] {
            let hint = InputError::unknown("case", name, ["missing-fn", "main"]).hint;
            let expected = expected.map(|known| format!("did you mean `{known}`?"));
            assert_eq!(hint, expected, "{name}");
        }
    }
}
