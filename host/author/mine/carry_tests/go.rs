//! Cuts a Go package's tests down to one file, which needs no other test file.
//!
//! A package's test files share one namespace, and the older commit has its own. So all that the
//! new file declares is renamed.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::slice::{
    File, Keep, Names, Part, checks_naming, children, descendants, field, identifiers, mark,
    text_of,
};
use crate::check::syntax::parse_tree;

/// What is added to each name that the new file declares.
pub const SUFFIX: &str = "Oracle";

/// The tests of `source` that `checks` name, with what they need from it and from its `siblings`.
/// Returns `None` if it defines none of them. `label` tells its names from another new file's.
pub fn isolate(source: &str, siblings: &[&str], checks: &[&str], label: &str) -> Option<String> {
    let header = header(source)?;
    let package = header.split_whitespace().next_back();
    let in_package = |text: &&&str| {
        self::header(text).is_some_and(|other| other.split_whitespace().next_back() == package)
    };
    let mut files = vec![divide(source, checks, true)?];
    let siblings = siblings.iter().filter(in_package);
    files.extend(siblings.filter_map(|text| divide(text, &[], false)));
    if !files[0].root.has_wanted() {
        return None;
    }
    mark(&mut files, Names::new());

    let mut imports = BTreeSet::new();
    let mut body = String::new();
    for file in &files {
        let kept = file.root.inner.iter().filter(|part| part.is_kept());
        let text: String = kept.map(|part| part.text(file.source) + "\n\n").collect();
        imports.extend(used_imports(file.source, &text));
        body += &text;
    }
    let imports: String = imports.iter().map(|spec| format!("\t{spec}\n")).collect();
    let text = format!("{header}\n\nimport (\n{imports})\n\n{}\n", body.trim_end());
    renamed(&text, &format!("{SUFFIX}{label}"))
}

/// A file of the same package as `source`, with one test that passes. `label` is part of its name.
pub fn empty_test(source: &str, label: &impl ToString) -> Option<String> {
    let label = label.to_string();
    let test = format!("func Test{SUFFIX}{label:.8}(t *testing.T) {{}}");
    Some(format!(
        "{}\n\nimport \"testing\"\n\n{test}\n",
        header(source)?
    ))
}

/// A file of the same package as `source`, with nothing in it.
pub fn emptied(source: &str) -> Option<String> {
    Some(format!("{}\n", header(source)?))
}

/// Whether `source` imports a package that is neither Go's own nor in a module that `manifest` names.
pub fn imports_unlisted_module(source: &str, manifest: &str) -> bool {
    let Some(tree) = parse_tree("a.go", source.as_bytes()) else {
        return false;
    };
    let is_listed = |path: &str| {
        let words = manifest.split_whitespace().map(|it| it.trim_matches('"'));
        let mut rests = words.filter_map(|module| path.strip_prefix(module));
        rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let has_host = |path: &str| path.split('/').next().is_some_and(|it| it.contains('.'));
    let paths = imports(tree.root_node()).filter_map(|spec| field(spec, "path", source));
    let mut paths = paths.map(|path| path.trim_matches(['"', '`']));
    paths.any(|path| has_host(path) && !is_listed(path))
}

/// A file up to the end of its package clause, which includes its build constraints.
fn header(source: &str) -> Option<&str> {
    let tree = parse_tree("a.go", source.as_bytes())?;
    let clause = *children(tree.root_node()).first()?;
    (clause.kind() == "package_clause").then(|| &source[..clause.end_byte()])
}

fn divide<'a>(source: &'a str, checks: &[&str], keeps_init: bool) -> Option<File<'a>> {
    let tree = parse_tree("a.go", source.as_bytes())?;
    let part = |node: Node| {
        let name = field(node, "name", source).unwrap_or_default();
        let is_test = ["Test", "Example", "Fuzz"]
            .iter()
            .any(|s| name.starts_with(s));
        let keep = match node.kind() {
            "function_declaration" if is_test && !checks_naming(checks, name).is_empty() => {
                Keep::Wanted
            }
            "function_declaration" if name == "init" && keeps_init => Keep::Always,
            "method_declaration" => {
                let receiver = node.child_by_field_name("receiver").map(descendants);
                let mut receiver = receiver.unwrap_or_default().into_iter();
                let owner = receiver.find(|node| node.kind() == "type_identifier");
                Keep::IfUsed(
                    owner
                        .map(|node| identifiers(node, source))
                        .unwrap_or_default(),
                )
            }
            _ => Keep::IfUsed(declared_names(node, source)),
        };
        Part::new(node, keep)
    };
    let parts = children(tree.root_node()).into_iter().map(part).collect();
    let used = |node: Node| is_plain_name(node).then(|| text_of(node, source).to_owned());
    Some(File::new(source, tree.root_node(), parts, used))
}

/// The names that a declaration adds to its package.
fn declared_names(node: Node, source: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "function_declaration" | "var_spec" | "const_spec" | "type_spec" | "type_alias" => {
                let mut cursor = node.walk();
                let found = node.children_by_field_name("name", &mut cursor);
                names.extend(found.map(|name| text_of(name, source).to_owned()));
            }
            "var_declaration" | "var_spec_list" | "const_declaration" | "type_declaration" => {
                pending.extend(children(node));
            }
            _ => {}
        }
    }
    names.retain(|name| !matches!(name.as_str(), "_" | "init" | ","));
    names
}

/// Whether a node is a name that could be the package's own, and not a field or another package's.
fn is_plain_name(node: Node) -> bool {
    let Some(parent) = node
        .parent()
        .filter(|_| matches!(node.kind(), "identifier" | "type_identifier"))
    else {
        return false;
    };
    let is_key = parent.parent().is_some_and(|element| {
        element.kind() == "keyed_element" && element.named_child(0) == Some(parent)
    });
    parent.kind() != "qualified_type" && !(parent.kind() == "literal_element" && is_key)
}

fn imports(file: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let nodes = descendants(file).into_iter();
    nodes.filter(|node| node.kind() == "import_spec")
}

/// The imports of `source` that `kept` uses. Go refuses any other.
fn used_imports(source: &str, kept: &str) -> Vec<String> {
    let trees = [source, kept].map(|text| parse_tree("a.go", text.as_bytes()));
    let [Some(whole), Some(part)] = trees else {
        return Vec::new();
    };
    let qualifier = |node: Node| match node.kind() {
        "selector_expression" => field(node, "operand", kept),
        "qualified_type" => field(node, "package", kept),
        _ => None,
    };
    let nodes = descendants(part.root_node()).into_iter();
    let used: BTreeSet<&str> = nodes.filter_map(qualifier).collect();
    let is_used = |spec: &Node| match field(*spec, "name", source) {
        Some("_" | ".") => !kept.is_empty(),
        Some(alias) => used.contains(alias),
        None => used.contains(package_name(
            field(*spec, "path", source).unwrap_or_default(),
        )),
    };
    let specs = imports(whole.root_node()).filter(is_used);
    specs.map(|spec| text_of(spec, source).into()).collect()
}

/// The name that a package has by convention, given its quoted path.
fn package_name(path: &str) -> &str {
    let is_version = |part: &str| {
        part.strip_prefix('v')
            .is_some_and(|n| n.parse::<u32>().is_ok())
    };
    let mut parts = path.trim_matches(['"', '`']).rsplit('/');
    let last = parts.find(|part| !is_version(part)).unwrap_or_default();
    let mut pieces = last.rsplit(['.', '-']);
    let name = pieces.find(|piece| !is_version(piece) && *piece != "go");
    name.unwrap_or(last)
}

fn renamed(source: &str, suffix: &str) -> Option<String> {
    let tree = parse_tree("a.go", source.as_bytes())?;
    let declarations = children(tree.root_node()).into_iter();
    let names = declarations.flat_map(|node| declared_names(node, source));
    let names: Names = names.collect();
    let mut text = String::new();
    let mut copied = 0;
    for node in descendants(tree.root_node()) {
        if is_plain_name(node) && names.contains(text_of(node, source)) {
            text.extend([&source[copied..node.end_byte()], suffix]);
            copied = node.end_byte();
        }
    }
    Some(text + &source[copied..])
}

/// The module's path, from the text of a `go.mod`.
pub fn module_path(manifest: &str) -> Option<&str> {
    let mut lines = manifest.lines();
    let rest = lines.find_map(|line| line.trim().strip_prefix("module "))?;
    Some(rest.split_whitespace().next()?.trim_matches('"'))
}
