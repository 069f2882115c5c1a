//! Cuts a Rust test file down to some of its tests.

use tree_sitter::Node;

use super::slice::{
    File, Keep, Names, Part, checks_naming, children, descendants, field, identifiers, mark,
    text_of, words,
};
use crate::check::syntax::parse_tree;

/// Modules and lists that are nested more deeply than this are kept whole.
const MAX_DEPTH: usize = 40;

/// The file with only the tests that `checks` name, or `None` if it defines none of them.
///
/// Code uses a trait without naming it. So an import that may be one is kept, unless it is among
/// the project's `types`.
pub fn isolate(source: &str, checks: &[&str], types: &Names) -> Option<String> {
    let tree = parse_tree("tests.rs", source.as_bytes())?;
    let root = tree.root_node();
    let functions = descendants(root).into_iter();
    let functions = functions.filter(|node| node.kind() == "function_item");
    let crate_ = Crate {
        source,
        types,
        functions: functions
            .filter_map(|node| field(node, "name", source))
            .collect(),
    };
    let used = |node: Node| {
        let is_use = matches!(node.kind(), "identifier" | "type_identifier");
        is_use.then(|| text_of(node, source).to_owned())
    };
    let mut files = [File::new(source, root, crate_.parts(root, checks, 0), used)];
    mark(&mut files, Names::new());
    files[0].root.has_wanted().then(|| files[0].text())
}

/// The structs, enums and constants that a source file defines.
pub fn type_names(source: &str) -> impl Iterator<Item = String> {
    let pairs = words(source).zip(words(source).skip(1));
    let defined = pairs.filter(|(keyword, _)| matches!(*keyword, "struct" | "enum" | "const"));
    defined.map(|(_, name)| name.to_owned())
}

struct Crate<'a> {
    source: &'a str,
    types: &'a Names,
    /// The functions that are written out, and not made by a macro.
    functions: Vec<&'a str>,
}

impl Crate<'_> {
    fn parts(&self, block: Node, checks: &[&str], depth: usize) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut first_attribute = None;
        for node in children(block) {
            if node.kind() == "attribute_item" {
                first_attribute.get_or_insert(node.start_byte());
                continue;
            }
            // The grammar takes the semicolon after a macro for a statement of its own.
            if let (Some(Part { range, .. }), "empty_statement") = (parts.last_mut(), node.kind()) {
                range.end = node.end_byte();
                continue;
            }
            let start = first_attribute.take().unwrap_or(node.start_byte());
            let attributes = &self.source[start..node.start_byte()];
            let mut part = self.part(node, attributes, checks, depth);
            part.range.start = start;
            parts.push(part);
        }
        parts
    }

    fn part(&self, node: Node, attributes: &str, checks: &[&str], depth: usize) -> Part {
        let source = self.source;
        let name = field(node, "name", source).unwrap_or_default();
        let has = |wanted: &[&str]| {
            let lines = attributes.lines().filter(|line| line.contains("#["));
            let outside_cfg = lines
                .flat_map(|line| line.split("#["))
                .filter(|a| !a.starts_with("cfg"));
            outside_cfg
                .flat_map(words)
                .any(|word| wanted.contains(&word))
        };
        let keep = match node.kind() {
            "use_declaration" => {
                let tree = node.child_by_field_name("argument").unwrap_or(node);
                return Part::list(node, vec![self.import(tree, "", 0)], Vec::new());
            }
            "function_item" if has(&["test", "rstest", "test_case", "quickcheck"]) => {
                Keep::test(!checks_naming(checks, name).is_empty())
            }
            "mod_item" if depth < MAX_DEPTH && node.child_by_field_name("body").is_some() => {
                let body = node.child_by_field_name("body").unwrap_or(node);
                let inner = self.parts(body, &checks_naming(checks, name), depth + 1);
                return match inner.iter().any(Part::has_wanted) {
                    true => Part::with_inner(node, Keep::Always, inner),
                    false => Part::new(node, Keep::IfUsed(vec![name.to_owned()])),
                };
            }
            // With tests taken out, what is left may be unused, which must not be an error.
            "inner_attribute_item" => {
                let level = words(text_of(node, source)).next();
                match level {
                    Some("deny" | "forbid") => Keep::test(false),
                    _ => Keep::Always,
                }
            }
            "impl_item" => {
                let header = ["type", "trait"].map(|name| node.child_by_field_name(name));
                let names = header.into_iter().flatten();
                let names = names.flat_map(|node| identifiers(node, source));
                let is_local = |name: &String| self.defines(name);
                Keep::IfUsed(names.filter(is_local).collect())
            }
            "macro_invocation" | "expression_statement" => {
                let is_written_out = |check: &&str| {
                    let last = check.rsplit("::").next().unwrap_or(check);
                    self.functions.contains(&last)
                };
                match checks.iter().all(is_written_out) {
                    true => Keep::IfUsed(declared_in_macro(text_of(node, source))),
                    false => Keep::Wanted,
                }
            }
            "extern_crate_declaration" => Keep::Always,
            _ if name.is_empty() || has(&["global_allocator", "macro_use"]) => Keep::Always,
            _ => Keep::IfUsed(vec![name.to_owned()]),
        };
        Part::new(node, keep)
    }

    fn defines(&self, name: &str) -> bool {
        let mut pairs = words(self.source).zip(words(self.source).skip(1));
        pairs.any(|pair| matches!(pair.0, "struct" | "enum" | "trait") && pair.1 == name)
    }

    /// `module` is the last name of the path before a list, which `self` in it stands for.
    fn import(&self, node: Node, module: &str, depth: usize) -> Part {
        let text = text_of(node, self.source);
        let list = node.child_by_field_name("list");
        let list = list.or(Some(node).filter(|node| node.kind() == "use_list"));
        if let Some(list) = list.filter(|_| depth < MAX_DEPTH) {
            let path = field(node, "path", self.source).and_then(|path| words(path).last());
            let item = |item| self.import(item, path.unwrap_or(module), depth + 1);
            let items = children(list).into_iter().map(item).collect();
            return Part::list(node, items, Vec::new());
        }
        let name = match words(text).last().unwrap_or_default() {
            "self" => module,
            name => name,
        };
        let may_be_trait = name.starts_with(char::is_uppercase) && !self.types.contains(name);
        match may_be_trait || name == "_" || text.ends_with(['*', '}']) {
            true => Part::new(node, Keep::Always),
            false => Part::new(node, Keep::IfUsed(vec![name.to_owned()])),
        }
    }
}

/// The names that a macro such as `thread_local!` is asked to declare.
fn declared_in_macro(text: &str) -> Vec<String> {
    let pairs = words(text).zip(words(text).skip(1));
    let keywords = ["static", "ref", "const", "struct", "enum", "fn"];
    let declared = pairs.filter(|(keyword, _)| keywords.contains(keyword));
    declared.map(|(_, name)| name.to_owned()).collect()
}
