//! Reads lines of code as words and signs, in any language, so that layout does not count.

use std::sync::LazyLock;

use regex::Regex;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[^\s,;]").unwrap());
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(#+(\s|$)|//|/\*|\*(\s|/|$))").unwrap());
/// A line that defines a name: by a keyword, or as a constant or a member of an enumeration.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = "def|fn|func|function|class|struct|enum|trait|interface|type|const|static";
    let receiver = r"(?:\([^)]*\)\s*)?";
    Regex::new(&format!(
        r"\b(?:{keywords})\s+{receiver}(\w+)|^\s*([A-Z]\w*)\s*(?:[=,(]|$)"
    ))
    .unwrap()
});
static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(?:from \S+ )?(?:import|(?:pub )?use) (.*)").unwrap());

/// One line of a file. A comment, or a line with no word, has no tokens.
#[derive(Debug, Clone, Default)]
pub struct Line {
    pub text: String,
    pub tokens: Vec<String>,
}

impl Line {
    pub fn new(bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes).into_owned();
        // Formatters change the kind of quotes, and add or drop commas and semicolons.
        let tokens = TOKEN.find_iter(&text);
        let mut tokens: Vec<_> = tokens.map(|t| t.as_str().replace('\'', "\"")).collect();
        if COMMENT.is_match(&text) {
            tokens.clear();
        }
        Self { text, tokens }
    }

    /// Whether it says something, unlike a comment or a closing bracket.
    pub fn is_code(&self) -> bool {
        let is_word = |token: &String| token.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        self.tokens.iter().any(is_word)
    }

    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start().len()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let tokens = self.tokens.iter().map(String::as_str);
        tokens.filter(|token| is_name(token))
    }

    pub fn defined_name(&self) -> Option<&str> {
        let found = DEFINITION.captures(&self.text).filter(|_| self.is_code())?;
        Some(found.get(1).or(found.get(2))?.as_str())
    }

    /// The names that it defines or imports.
    pub fn provided_names(&self) -> Vec<&str> {
        match IMPORT.captures(&self.text).and_then(|found| found.get(1)) {
            Some(imported) => words(imported.as_str()).collect(),
            None => Vec::from_iter(self.defined_name()),
        }
    }
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|word| is_name(word))
}

/// Tokens as one text, in which a run of tokens can be searched for as a substring.
pub fn joined<'a>(tokens: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::from(" ");
    for token in tokens {
        text.push_str(token);
        text.push(' ');
    }
    text
}
