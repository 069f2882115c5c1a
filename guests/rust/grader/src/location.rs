//! Whether a finding points where a statement does.

use evalbox_sdk::grader::Finding;

use crate::target::Formulation;

/// Reviewers cite a line near the fault as often as the line itself.
const NEARBY_LINES: u32 = 3;
/// They tell `cache.go` from `Cache.get`.
const EXTENSIONS: &str = "c cc cpp cs css ex go h hpp hs html java js json jsx kt lua md php py rb \
    rs scala scss sh sql swift toml ts tsx txt xml yaml yml zig";
/// One of these stands before a name where it is defined.
const DEFINERS: &str = "class def enum fn fun func function interface module struct trait type";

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

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The last name of `Cache.get` or `cache::get`.
fn last_name(symbol: &str) -> Option<&str> {
    symbol.rsplit(['.', ':', '#']).next()
}

fn defines(line: &str, name: &str) -> bool {
    let words = || {
        line.split(|c| !is_in_name(c))
            .filter(|word| !word.is_empty())
    };
    let is_definer = |word| DEFINERS.split(' ').any(|known| known == word);
    line.contains(name)
        && words()
            .zip(words().skip(1))
            .any(|(before, word)| word == name && is_definer(before))
}

/// The files in which a diff of the payload defines the surface, if that is a bare symbol.
pub fn defining_files<'a>(surface: &str, payload: &'a [String]) -> Vec<&'a str> {
    let (None, Some(symbol)) = split(surface, None) else {
        return Vec::new();
    };
    let name = last_name(symbol).unwrap_or(symbol);
    let mut files = Vec::new();
    for text in payload.iter().filter(|text| text.contains(name)) {
        let mut file = None;
        for line in text.lines() {
            if let Some(header) = line.strip_prefix("+++ ") {
                let path = header.split('\t').next().unwrap_or(header);
                file = Some(path.strip_prefix("b/").unwrap_or(path));
            } else if file.is_some() && !line.starts_with('-') && defines(line, name) {
                files.extend(file.take());
            }
        }
    }
    files
}

fn names(finding: &Finding, name: &str) -> bool {
    let is_in = |text: &str| {
        text.match_indices(name).any(|(at, _)| {
            !text[..at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name)
        })
    };
    !name.is_empty() && (is_in(&finding.title) || is_in(&finding.detail))
}

impl Location {
    pub fn of(finding: &Finding, formulation: &Formulation) -> Self {
        let Some(statement) = formulation.statement else {
            return Self::Unknown;
        };
        let Some(surface) = &statement.surface else {
            return Self::Unknown;
        };
        let cited = finding
            .file
            .as_deref()
            .filter(|file| !file.trim().is_empty());
        let (path, symbol) = split(surface, cited);
        let mut defined_in = formulation.defined_in.iter().copied();
        let path = path
            .or(defined_in.find(|path| cited.is_some_and(|cited| is_same_file(cited, path))))
            .or(formulation.defined_in.first().copied());
        let is_named = || {
            let file = path.and_then(|path| components(path).next());
            let symbol = symbol.and_then(last_name);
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
            Self::Lines => 1.0,
            Self::File => 0.6,
            Self::Named => 0.3,
            Self::Unknown | Self::OtherFileButNamed => 0.0,
            Self::OtherLines => -0.1,
            Self::OtherFile => -0.7,
        }
    }
}
