//! Whether a finding points where a statement does.

use evalbox_sdk::grader::{Finding, Statement};

/// Reviewers cite a line near the fault as often as the line itself.
const NEARBY_LINES: u32 = 3;
/// They tell `cache.go` from `Cache.get`.
const EXTENSIONS: &str = "c cc cpp cs css ex go h hpp hs html java js json jsx kt lua md php py rb \
    rs scala scss sh sql swift toml ts tsx txt xml yaml yml zig";

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Location {
    /// One of the two does not say.
    Unknown,
    Lines,
    File,
    /// The right file, away from the statement's lines.
    OtherLines,
    /// It cites no file, or the surface has none, but its text names the surface.
    Named,
    /// It cites another file, but its text names the surface.
    OtherFileButNamed,
    OtherFile,
}

fn components(path: &str) -> impl Iterator<Item = &str> {
    path.trim()
        .rsplit(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "."))
}

/// Reviewers write paths from anywhere: bare, absolute, or with a diff's `b/` and a `:12`.
fn is_same_file(cited: &str, path: &str) -> bool {
    let cited = cited.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':' || c == '-');
    let path = path.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    let cited = cited
        .strip_prefix("a/")
        .or(cited.strip_prefix("b/"))
        .unwrap_or(cited);
    let mut both = components(cited).zip(components(path)).peekable();
    both.peek().is_some() && both.all(|(a, b)| a == b)
}

/// A surface's path and symbol. `cited` settles a lone name, which could be either.
fn split<'a>(surface: &'a str, cited: Option<&str>) -> (Option<&'a str>, Option<&'a str>) {
    if let Some((path, symbol)) = surface.split_once(':').filter(|(_, s)| !s.starts_with(':')) {
        return (Some(path), Some(symbol));
    }
    let is_extension = |end| {
        let cited_end = cited
            .and_then(|file| file.rsplit_once('.'))
            .map(|(_, end)| end);
        cited_end == Some(end) || EXTENSIONS.split(' ').any(|known| known == end)
    };
    let is_path = surface.contains('/')
        || cited.is_some_and(|file| is_same_file(file, surface))
        || surface
            .rsplit_once('.')
            .is_some_and(|(_, end)| is_extension(end));
    if is_path {
        (Some(surface), None)
    } else {
        (None, Some(surface))
    }
}

fn names(finding: &Finding, name: &str) -> bool {
    let is_inner = |c: char| c.is_alphanumeric() || c == '_';
    let is_in = |text: &str| {
        text.match_indices(name).any(|(at, _)| {
            !text[..at].ends_with(is_inner) && !text[at + name.len()..].starts_with(is_inner)
        })
    };
    !name.is_empty() && (is_in(&finding.title) || is_in(&finding.detail))
}

impl Location {
    pub fn of(finding: &Finding, statement: &Statement) -> Self {
        let Some(surface) = &statement.surface else {
            return Self::Unknown;
        };
        let cited = finding
            .file
            .as_deref()
            .filter(|file| !file.trim().is_empty());
        let (path, symbol) = split(surface, cited);
        let is_named = || {
            let file = path.and_then(|path| components(path).next());
            let symbol = symbol.and_then(|symbol| symbol.rsplit(['.', ':', '#']).next());
            file.into_iter()
                .chain(symbol)
                .any(|name| names(finding, name))
        };
        match cited
            .zip(path)
            .map(|(cited, path)| is_same_file(cited, path))
        {
            Some(true) => match finding.line.zip(statement.lines) {
                Some((line, span)) => {
                    let away = span
                        .start
                        .saturating_sub(line)
                        .max(line.saturating_sub(span.end));
                    if away <= NEARBY_LINES {
                        Self::Lines
                    } else {
                        Self::OtherLines
                    }
                }
                None => Self::File,
            },
            Some(false) if is_named() => Self::OtherFileButNamed,
            Some(false) => Self::OtherFile,
            None if is_named() => Self::Named,
            None => Self::Unknown,
        }
    }

    /// What it adds to the log-odds. It is small, since citing every hunk takes no understanding.
    pub fn evidence(self) -> f64 {
        match self {
            Self::Lines => 0.7,
            Self::File | Self::Named => 0.3,
            Self::Unknown | Self::OtherFileButNamed => 0.0,
            Self::OtherLines => -0.3,
            Self::OtherFile => -0.7,
        }
    }
}
