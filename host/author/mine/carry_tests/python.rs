//! Cuts a Python test file down to some of its tests.

use tree_sitter::Node;

use super::slice::{
    File, Keep, Names, Part, checks_naming, children, descendants, field, identifiers, mark,
    text_of,
};
use crate::check::syntax::parse_tree;

/// Names that pytest or unittest looks up in a module by itself.
const IMPLICIT: [&str; 9] = [
    "pytestmark",
    "pytest_plugins",
    "pytest_generate_tests",
    "setup_module",
    "teardown_module",
    "setup_function",
    "teardown_function",
    "setUpModule",
    "tearDownModule",
];

/// The file with only the tests that `checks` name, or `None` if it defines none of them.
pub fn isolate(source: &str, checks: &[&str]) -> Option<String> {
    let mut files = [divide(source, checks)?];
    mark(&mut files, IMPLICIT.map(String::from).into());
    files[0].root.has_wanted().then(|| files[0].text())
}

/// A test file with the fixtures that it uses from `conftest` copied into it, apart from those that
/// are `provided` where it will run.
pub fn with_fixtures(tests: &str, conftest: &str, provided: &Names) -> Option<String> {
    let own = defined_names(tests);
    let tree = parse_tree("tests.py", tests.as_bytes())?;
    let nodes = descendants(tree.root_node()).into_iter();
    let used = nodes.filter_map(|node| used_name(node, tests));
    let missing = used.filter(|name| !own.contains(name) && !provided.contains(name));
    let missing: Names = missing.collect();
    let mut files = [divide(conftest, &[])?];
    let parts = &mut files[0].root.inner;
    let is_missing = |part: &Part| part.names().iter().any(|name| missing.contains(name));
    if !parts.iter().any(is_missing) {
        return None;
    }
    for part in parts.iter_mut().filter(|part| part.keep == Keep::Always) {
        part.keep = Keep::test(false);
    }
    mark(&mut files, missing);
    // Imports from `__future__` must stay first.
    let statements = children(tree.root_node()).into_iter();
    let future = statements.filter(|node| node.kind() == "future_import_statement");
    let start = future.map(|node| node.end_byte()).max().unwrap_or(0);
    let (before, after) = tests.split_at(start);
    Some(format!("{before}\n{}\n\n{after}", files[0].text()))
}

/// The names that a module defines or imports.
pub fn defined_names(source: &str) -> Names {
    let parts = divide(source, &[]).map(|file| file.root.inner);
    let parts = parts.unwrap_or_default();
    parts.iter().flat_map(Part::names).cloned().collect()
}

fn divide<'a>(source: &'a str, checks: &[&str]) -> Option<File<'a>> {
    let tree = parse_tree("tests.py", source.as_bytes())?;
    let statements = children(tree.root_node());
    let definitions = statements.iter().map(|node| undecorated(*node));
    let module = Module {
        source,
        checks,
        bases: definitions
            .clone()
            .filter_map(|node| node.child_by_field_name("superclasses"))
            .flat_map(|bases| identifiers(bases, source))
            .collect(),
        own: definitions
            .filter(|node| !node.kind().starts_with("import"))
            .flat_map(|node| bound_names(node, source))
            .collect(),
    };
    let parts = statements.iter().map(|node| module.part(*node)).collect();
    let used = |node: Node| used_name(node, source);
    Some(File::new(source, tree.root_node(), parts, used))
}

fn used_name(node: Node, source: &str) -> Option<String> {
    let is_attribute = || {
        let parent = node.parent();
        parent.is_some_and(|parent| parent.child_by_field_name("attribute") == Some(node))
    };
    // A string can name a fixture.
    let is_use =
        node.kind() == "string_content" || (node.kind() == "identifier" && !is_attribute());
    is_use.then(|| text_of(node, source).into())
}

struct Module<'a> {
    source: &'a str,
    checks: &'a [&'a str],
    /// The classes that others inherit from.
    bases: Names,
    /// The names that the module defines and does not import.
    own: Names,
}

impl Module<'_> {
    fn part(&self, node: Node) -> Part {
        let source = self.source;
        let inner = undecorated(node);
        let name = field(inner, "name", source).unwrap_or_default();
        let keep = match inner.kind() {
            "import_statement" | "import_from_statement" => return self.import(node),
            "future_import_statement" => Keep::Always,
            "class_definition" => return self.class(node, self.checks),
            "function_definition" if is_test(node, source) => {
                Keep::test(!checks_naming(self.checks, name).is_empty())
            }
            "function_definition" => self.function(node, name),
            _ if text_of(node, source).starts_with("if __name__") => Keep::Always,
            _ => {
                let mut names = bound_names(node, source);
                // A statement such as `app.add(x)` belongs to what it changes.
                let first = identifiers(node, source).into_iter().next();
                names.extend(first.filter(|name| self.own.contains(name)));
                match names.is_empty() {
                    true => Keep::Always,
                    false => Keep::IfUsed(names),
                }
            }
        };
        Part::new(node, keep)
    }

    fn function(&self, node: Node, name: &str) -> Keep {
        let mut names = vec![name.to_owned()];
        for decorator in decorators(node) {
            if text_of(decorator, self.source).contains("autouse") {
                return Keep::Always;
            }
            let first = identifiers(decorator, self.source).into_iter().next();
            names.extend(first.filter(|name| self.own.contains(name)));
            for argument in descendants(decorator) {
                if field(argument, "name", self.source) == Some("name") {
                    let value = field(argument, "value", self.source);
                    names.extend(value.map(|text| text.trim_matches(['"', '\'']).to_owned()));
                }
            }
        }
        Keep::IfUsed(names)
    }

    fn import(&self, node: Node) -> Part {
        let mut cursor = node.walk();
        let items = node.children_by_field_name("name", &mut cursor);
        let item = |item: Node| Part::new(item, Keep::IfUsed(imported_name(item, self.source)));
        match items.map(item).collect::<Vec<_>>() {
            items if items.is_empty() => Part::new(node, Keep::Always),
            items => Part::list(node, items, Vec::new()),
        }
    }

    fn class(&self, node: Node, checks: &[&str]) -> Part {
        let source = self.source;
        let class = undecorated(node);
        let name = field(class, "name", source).unwrap_or_default();
        let named = checks_naming(checks, name);
        let keep = match named.is_empty() {
            true => Keep::IfUsed(vec![name.to_owned()]),
            false => Keep::Wanted,
        };
        let checks = match self.bases.contains(name) {
            true => checks,
            false => &named,
        };
        let member = |member: Node| {
            let inner = undecorated(member);
            let name = field(inner, "name", source).unwrap_or_default();
            match inner.kind() {
                "class_definition" if name.starts_with("Test") => self.class(member, checks),
                "function_definition" if is_test(member, source) => {
                    Part::new(member, Keep::test(!checks_naming(checks, name).is_empty()))
                }
                _ => Part::new(member, Keep::Always),
            }
        };
        let body = class.child_by_field_name("body").map(children);
        let members: Vec<Part> = body.unwrap_or_default().into_iter().map(member).collect();
        // A class cannot be left empty.
        let stays = |part: &Part| part.keep == Keep::Always || part.has_wanted();
        match members.iter().any(stays) {
            true => Part::with_inner(node, keep, members),
            false => Part::new(node, keep),
        }
    }
}

fn undecorated(node: Node) -> Node {
    node.child_by_field_name("definition").unwrap_or(node)
}

fn decorators(node: Node) -> impl Iterator<Item = Node> {
    let all = children(node).into_iter();
    all.filter(|child| child.kind() == "decorator")
}

fn is_test(node: Node, source: &str) -> bool {
    field(undecorated(node), "name", source).is_some_and(|name| name.starts_with("test"))
        && !decorators(node).any(|decorator| text_of(decorator, source).contains(".fixture"))
}

fn imported_name(item: Node, source: &str) -> Vec<String> {
    let name = field(item, "alias", source).unwrap_or(text_of(item, source));
    name.split('.').take(1).map(str::to_owned).collect()
}

/// The names that a statement binds in the module, also under `if` and `try`.
fn bound_names(statement: Node, source: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut pending = vec![statement];
    while let Some(node) = pending.pop() {
        match node.kind() {
            "function_definition" | "class_definition" => {
                names.extend(field(node, "name", source).map(str::to_owned));
            }
            "import_statement" | "import_from_statement" => {
                let mut cursor = node.walk();
                let items = node.children_by_field_name("name", &mut cursor);
                names.extend(items.flat_map(|item| imported_name(item, source)));
            }
            "assignment" => {
                let left = node.child_by_field_name("left");
                let left = left.filter(|left| !matches!(left.kind(), "attribute" | "subscript"));
                names.extend(left.into_iter().flat_map(|left| identifiers(left, source)));
            }
            _ => pending.extend(children(node)),
        }
    }
    names
}
