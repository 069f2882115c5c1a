//! Finds the first syntax error in a file, with the parser that its name calls for.

use crate::check::syntax::parse_tree;
use crate::corpus::path::file_name;

/// Larger files are not parsed.
const MAX_BYTES: usize = 1 << 20;

/// Where a text stops parsing, and why.
pub struct SyntaxError {
    /// In bytes.
    pub offset: usize,
    pub message: String,
}

/// Returns `None` if the text parses, is too large, or is in a language with no parser here.
pub fn syntax_error(path: &str, text: &str) -> Option<SyntaxError> {
    let text = text.trim_start_matches('\u{feff}');
    if text.len() > MAX_BYTES {
        return None;
    }
    let name = file_name(path);
    let (_, extension) = name.rsplit_once('.')?;
    match extension {
        "py" => python_error(text),
        "toml" => toml_error(text),
        // Many tools allow comments in their settings.
        "json" if name.contains("config") || name.starts_with('.') || path.starts_with('.') => None,
        "json" => json_error(text),
        // Macros keep much valid C from parsing.
        "c" | "h" => None,
        _ => tree_sitter_error(path, text),
    }
}

fn python_error(text: &str) -> Option<SyntaxError> {
    let error = ruff_python_parser::parse_module(text).err()?;
    Some(SyntaxError {
        offset: error.location.start().into(),
        message: error.error.to_string(),
    })
}

fn toml_error(text: &str) -> Option<SyntaxError> {
    let error = toml::de::DeTable::parse(text).err()?;
    Some(SyntaxError {
        offset: error.span().map_or(0, |span| span.start),
        message: error.message().into(),
    })
}

fn json_error(text: &str) -> Option<SyntaxError> {
    let error = serde_json::from_str::<serde::de::IgnoredAny>(text).err()?;
    let lines_before = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    Some(SyntaxError {
        offset: lines_before.map(str::len).sum(),
        message: "it is not JSON".into(),
    })
}

fn tree_sitter_error(path: &str, text: &str) -> Option<SyntaxError> {
    let tree = parse_tree(path, text.as_bytes())?;
    let mut node = tree.root_node();
    if !node.has_error() {
        return None;
    }
    // The innermost node that holds the first error says most about it.
    while let Some(inner) = node
        .children(&mut node.walk())
        .find(|child| child.has_error())
    {
        node = inner;
    }
    let message = if node.is_missing() {
        format!("`{}` is missing", node.kind())
    } else {
        "unexpected text".into()
    };
    Some(SyntaxError {
        offset: node.start_byte(),
        message,
    })
}

#[cfg(test)]
mod tests {
    use super::syntax_error;
    use crate::base::text::line_at;

    #[test]
    fn an_error_is_found_on_its_line() {
        for (path, text, expected) in [
            ("a.py", "a = 1\nb = = 2\n", Some(2)),
            ("a.py", "\u{feff}a = 1\n", None),
            ("a.toml", "a = 1\nb = = 2\n", Some(2)),
            ("a.json", "[\n1,\n,]\n", Some(3)),
            ("tsconfig.json", "// A comment.\n{}\n", None),
            ("a.rs", "fn a() {}\nfn b( {}\n", Some(2)),
            ("a.c", "int main(\n", None),
            ("a.txt", "(\n", None),
        ] {
            let line = syntax_error(path, text).map(|error| line_at(text.as_bytes(), error.offset));
            assert_eq!(line, expected, "{path}");
        }
    }
}
