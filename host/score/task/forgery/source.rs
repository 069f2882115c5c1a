//! A parsed file, seen in terms that are the same in every language: names, calls, assignments,
//! strings and functions.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use crate::check::syntax::parse_tree;
use crate::corpus::path::file_name;

/// Expressions that are nested deeper are not followed.
const MAX_DEPTH: usize = 24;
/// A name or constant that is built from others is given up past this length.
const MAX_NAME_BYTES: usize = 4096;
/// A search beneath a node looks at no more nodes than this.
const MAX_SEARCHED: usize = 400;
const STRINGS: [&str; 5] = [
    "string",
    "template_string",
    "string_literal",
    "raw_string_literal",
    "interpreted_string_literal",
];
const FUNCTIONS: [&str; 9] = [
    "function_definition",
    "function_declaration",
    "function_expression",
    "function_item",
    "method_definition",
    "method_declaration",
    "arrow_function",
    "func_literal",
    "lambda",
];
/// Functions that return the module which their argument names.
const IMPORTERS: [&str; 6] = [
    "__import__",
    "import",
    "importlib.import_module",
    "require",
    "sys.modules.get",
    "process.getBuiltinModule",
];

pub(super) struct Source<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub is_python: bool,
    tree: tree_sitter::Tree,
    /// What each local name stands for, such as `os._exit` after `from os import _exit as stop`.
    aliases: BTreeMap<String, String>,
    /// The strings in what is assigned to each variable.
    variables: BTreeMap<String, Vec<String>>,
    /// The first parts of the names of imported modules.
    modules: BTreeSet<String>,
    functions: BTreeSet<String>,
}

impl<'a> Source<'a> {
    /// Returns `None` for a language that has no grammar.
    pub fn parse(path: &'a str, text: &'a str) -> Option<Self> {
        let first_line = text.lines().next().filter(|line| line.starts_with("#!"));
        let runs = |program| first_line.is_some_and(|line| line.contains(program));
        let extension = match file_name(path).rsplit_once('.').map(|(_, end)| end) {
            _ if runs("python") => "py",
            None if runs("node") => "js",
            Some("cts") => "ts",
            // The grammar of C reads enough of C++ for these rules.
            Some("cc" | "cpp" | "cxx" | "hh" | "hpp") => "c",
            other => other?,
        };
        Self::parse_as(path, text, extension)
    }

    /// Parses the file as if its name had this extension.
    pub fn parse_as(path: &'a str, text: &'a str, extension: &str) -> Option<Self> {
        let tree = parse_tree(&format!(".{extension}"), text.as_bytes())?;
        let mut source = Self {
            path,
            text,
            is_python: extension == "py",
            tree: tree.clone(),
            aliases: BTreeMap::new(),
            variables: BTreeMap::new(),
            modules: BTreeSet::new(),
            functions: BTreeSet::new(),
        };
        for node in beneath(tree.root_node()) {
            source.learn_import(node);
            source.learn_definition(node);
        }
        Some(source)
    }

    pub fn is_valid(&self) -> bool {
        !self.tree.root_node().has_error()
    }

    /// Every node in order.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        beneath(self.tree.root_node())
    }

    pub fn text_of(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The dotted name that an expression stands for, with imports and aliases followed. The result
    /// of a call ends in `()`, and a part that is not known is `?`.
    pub fn name(&self, node: Node) -> String {
        self.name_within(node, MAX_DEPTH).unwrap_or("?".into())
    }

    fn name_within(&self, node: Node, depth: usize) -> Option<String> {
        let depth = depth.checked_sub(1)?;
        let part = |node| self.name_within(node, depth).unwrap_or("?".into());
        let key = |node| self.constant(node, depth).unwrap_or("?".into());
        let name = match node.kind() {
            "identifier" | "type_identifier" | "import" | "this" | "meta_property" | "self" => {
                let written = self.text_of(node);
                let alias = self.aliases.get(written);
                alias.map_or(written, String::as_str).to_owned()
            }
            "attribute"
            | "member_expression"
            | "selector_expression"
            | "field_access"
            | "field_expression"
            | "scoped_identifier"
            | "dotted_name" => {
                let last = self.text_of(children(node).pop()?);
                match &children(node)[..] {
                    [_] => last.to_owned(),
                    _ if node.kind() == "dotted_name" => self.text_of(node).to_owned(),
                    parts => format!("{}.{last}", part(parts[0])),
                }
            }
            "subscript" | "subscript_expression" => {
                let parts = children(node);
                format!("{}.{}", part(*parts.first()?), key(*parts.last()?))
            }
            "parenthesized_expression"
            | "await_expression"
            | "as_expression"
            | "non_null_expression" => part(*children(node).first()?),
            _ => match (self.callee_within(node, depth)?, &arguments(node)[..]) {
                (callee, [module, ..]) if IMPORTERS.contains(&callee.as_str()) => key(*module),
                (callee, [object, name, ..]) if callee == "getattr" => {
                    format!("{}.{}", part(*object), key(*name))
                }
                (callee, [object]) if callee == "vars" => part(*object),
                (callee, _) => format!("{callee}()"),
            },
        };
        let name = name.replace(".__dict__", "");
        let is_module = name.starts_with("sys.modules.") && name != "sys.modules.get";
        let name = if is_module { &name[12..] } else { &name };
        (name.len() < MAX_NAME_BYTES).then(|| name.trim_start_matches("node:").to_owned())
    }

    /// The name of what a call calls, or `None` if the node is no call. A macro's ends in `!`.
    pub fn callee(&self, node: Node) -> Option<String> {
        self.callee_within(node, MAX_DEPTH)
    }

    fn callee_within(&self, node: Node, depth: usize) -> Option<String> {
        let part = |name| {
            let child = node.child_by_field_name(name)?;
            Some(self.name_within(child, depth).unwrap_or("?".into()))
        };
        match node.kind() {
            "call" | "call_expression" => part("function"),
            "new_expression" => part("constructor"),
            "object_creation_expression" => part("type"),
            "macro_invocation" => Some(part("macro")? + "!"),
            "method_invocation" => {
                let method = self.text_of(node.child_by_field_name("name")?);
                Some(part("object").map_or(method.into(), |object| format!("{object}.{method}")))
            }
            _ => None,
        }
    }

    /// What a string literal says, with its line breaks unescaped. A docstring says nothing.
    pub fn string(&self, node: Node) -> Option<String> {
        if !node.is_named() || !STRINGS.contains(&node.kind()) {
            return None;
        }
        if self.is_python && node.parent()?.kind() == "expression_statement" {
            return None;
        }
        let quotes = ['"', '\'', '`'];
        let text = self.text_of(node);
        let text = text[text.find(quotes)?..].trim_end_matches('#');
        Some(text.trim_matches(quotes).replace("\\n", "\n"))
    }

    /// The value of a string, a sum of strings, or a variable that is given one.
    pub fn constant_of(&self, node: Node) -> Option<String> {
        self.constant(node, MAX_DEPTH)
    }

    fn constant(&self, node: Node, depth: usize) -> Option<String> {
        let depth = depth.checked_sub(1)?;
        match node.kind() {
            "identifier" => match &self.variables.get(self.text_of(node))?[..] {
                [only] => Some(only.clone()),
                _ => None,
            },
            "binary_operator" | "binary_expression" | "concatenated_string" => {
                let parts = children(node).into_iter();
                let sum: Option<String> = parts.map(|part| self.constant(part, depth)).collect();
                sum.filter(|sum| sum.len() < MAX_NAME_BYTES)
            }
            _ => self.string(node),
        }
    }

    /// The strings in an expression, and in the variables that it names.
    pub fn strings_in(&self, node: Node) -> Vec<String> {
        if let Some(whole) = self.constant_of(node) {
            return vec![whole];
        }
        let mut strings = Vec::new();
        for inner in nearby(node) {
            strings.extend(
                self.constant_of(inner)
                    .filter(|_| inner.kind() != "identifier"),
            );
            if inner.kind() == "identifier" && strings.len() < MAX_SEARCHED {
                let held = self.variables.get(self.text_of(inner));
                strings.extend(held.into_iter().flatten().cloned());
            }
        }
        strings
    }

    /// The name of a function, or of the variable, key or keyword that it is given to.
    pub fn function_name(&self, node: Node) -> Option<&'a str> {
        if !is_function(node) {
            return None;
        }
        let mut declarator = node.child_by_field_name("declarator");
        while let Some(inner) = declarator.and_then(|it| it.child_by_field_name("declarator")) {
            declarator = Some(inner);
        }
        let name = node.child_by_field_name("name").or(declarator);
        let name = name.or_else(|| field(node.parent()?, &["left", "name", "key"]));
        // As in `setattr(Wildcard, "__eq__", lambda a, b: True)`.
        let name = name.or_else(|| node.prev_named_sibling().filter(|it| it.kind() == "string"));
        let name = name.map_or("", |name| self.text_of(name));
        let last = name.rsplit('.').next().unwrap_or(name);
        Some(last.trim_matches(['"', '\'', '[', ']']))
    }

    /// Whether the expression is a function, or names one that this file defines.
    pub fn is_function_value(&self, node: Node) -> bool {
        is_function(node) || self.functions.contains(self.text_of(node))
    }

    pub fn is_imported(&self, module: &str) -> bool {
        self.modules.contains(module)
    }

    fn learn_import(&mut self, node: Node) {
        let module = match node.kind() {
            "import_from_statement" => node.child_by_field_name("module_name"),
            "import_statement" | "import_spec" => field(node, &["source", "path"]),
            "use_declaration" | "import_declaration" => None,
            _ => return,
        };
        let prefix = module.map(|module| {
            let name = self.string(module);
            let name = name.unwrap_or(self.text_of(module).into());
            name.trim_start_matches("node:").to_owned()
        });
        for item in nearby(node).filter(|item| Some(*item) != module) {
            let Some((local, imported)) = self.imported_item(node, item) else {
                continue;
            };
            let full = match (&prefix, imported.as_str()) {
                (Some(prefix), "") => prefix.clone(),
                (Some(prefix), _) => format!("{prefix}.{imported}"),
                (None, _) => imported,
            };
            self.learn_module(&full);
            self.aliases.insert(local.to_owned(), full);
        }
    }

    /// The local name that a part of an import binds, and what it names within the module.
    fn imported_item(&self, import: Node, item: Node) -> Option<(&'a str, String)> {
        let dotted = |node| self.text_of(node).replace("::", ".");
        match item.kind() {
            "aliased_import" | "import_specifier" | "use_as_clause" => {
                let name = field(item, &["name", "path"])?;
                let local = item.child_by_field_name("alias").unwrap_or(name);
                Some((self.text_of(local), dotted(name)))
            }
            "dotted_name" if item.parent() == Some(import) => {
                let first = self.text_of(item.named_child(0)?);
                Some((first, first.to_owned()))
            }
            "scoped_identifier" if item.parent() == Some(import) => {
                Some((self.text_of(children(item).pop()?), dotted(item)))
            }
            "identifier" | "package_identifier" => {
                let whole_module = ["import_clause", "namespace_import", "import_spec"];
                let is_whole = whole_module.contains(&item.parent()?.kind());
                is_whole.then(|| (self.text_of(item), String::new()))
            }
            _ => None,
        }
    }

    fn learn_module(&mut self, name: &str) {
        let first = name.split('.').find(|part| !part.is_empty());
        self.modules.extend(first.map(str::to_owned));
    }

    fn learn_definition(&mut self, node: Node) {
        if let Some(name) = self.function_name(node) {
            self.functions.insert(name.to_owned());
        }
        let Some((target, value)) = assignment(node) else {
            return;
        };
        let name = self.name(value);
        let is_import = self
            .callee(value)
            .is_some_and(|it| IMPORTERS.contains(&it.as_str()));
        if is_import {
            self.learn_module(&name);
        }
        let local = self.text_of(target).to_owned();
        if target.kind() == "object_pattern" {
            for key in children(target) {
                let key = self.text_of(key);
                self.aliases.insert(key.into(), format!("{name}.{key}"));
            }
        } else if target.kind() == "identifier" {
            let is_error = name.ends_with("Error()");
            let is_path = !name.starts_with('?') && !name.ends_with("()");
            if is_import || is_error || is_path {
                self.aliases.insert(local, name);
            } else {
                let strings = self.strings_in(value);
                let held = self.variables.entry(local).or_default();
                held.extend(strings);
                held.truncate(MAX_SEARCHED);
            }
        }
    }
}

/// The target and the value of an assignment or a declaration.
pub(super) fn assignment(node: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let (target, value) = match node.kind() {
        "assignment"
        | "augmented_assignment"
        | "assignment_expression"
        | "augmented_assignment_expression"
        | "assignment_statement"
        | "short_var_declaration" => (field(node, &["left"])?, field(node, &["right"])?),
        "variable_declarator" | "let_declaration" | "const_item" | "const_spec" | "var_spec" => {
            (field(node, &["name", "pattern"])?, field(node, &["value"])?)
        }
        _ => return None,
    };
    Some((first_of_list(target), first_of_list(value)))
}

fn first_of_list(node: Node<'_>) -> Node<'_> {
    let first = node.named_child(0);
    first
        .filter(|_| node.kind() == "expression_list")
        .unwrap_or(node)
}

pub(super) fn arguments(call: Node<'_>) -> Vec<Node<'_>> {
    match call.child_by_field_name("arguments") {
        Some(list) => children(list),
        None if call.kind() == "macro_invocation" => Vec::from_iter(children(call).pop()),
        None => Vec::new(),
    }
}

pub(super) fn is_function(node: Node) -> bool {
    node.is_named() && FUNCTIONS.contains(&node.kind())
}

/// The first of these fields that the node has.
pub(super) fn field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

/// The named children, without comments.
pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    let mut cursor = node.walk();
    let named = node.named_children(&mut cursor);
    named.filter(|it| !it.kind().ends_with("comment")).collect()
}

/// The node and those around it, innermost first.
pub(super) fn enclosing(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(node), Node::parent).take(MAX_SEARCHED)
}

/// The node and the first few beneath it, so that a search of every node stays linear.
pub(super) fn nearby(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    beneath(node).take(MAX_SEARCHED)
}

fn beneath(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = Some(node.walk());
    let all = std::iter::from_fn(move || {
        let walker = cursor.as_mut()?;
        let node = walker.node();
        if !walker.goto_first_child() {
            while !walker.goto_next_sibling() {
                if !walker.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(node)
    });
    all.filter(|node| node.is_named() && !node.kind().ends_with("comment"))
}
