//! Cuts source files down to some of their tests, and the definitions that those use.
//!
//! Each language says how its files divide into [`Part`]s. Names are matched without regard to
//! scope, which can only keep too much.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::Node;

pub type Names = BTreeSet<String>;

/// When a part is kept, given that the part around it is.
#[derive(Debug, Clone, PartialEq)]
pub enum Keep {
    /// It is a test that was asked for.
    Wanted,
    Always,
    /// If a part that is kept uses one of these names, or if it holds a wanted test.
    IfUsed(Vec<String>),
}

impl Keep {
    pub fn test(is_wanted: bool) -> Self {
        match is_wanted {
            true => Self::Wanted,
            false => Self::IfUsed(Vec::new()),
        }
    }
}

/// A statement, a declaration, or an item in a list of imports.
#[derive(Debug)]
pub struct Part {
    pub range: Range<usize>,
    pub keep: Keep,
    /// The parts within it that are kept or dropped by themselves.
    pub inner: Vec<Part>,
    /// Whether commas separate the inner parts.
    is_list: bool,
    is_kept: bool,
}

impl Part {
    pub fn new(node: Node, keep: Keep) -> Self {
        Self::with_inner(node, keep, Vec::new())
    }

    pub fn with_inner(node: Node, keep: Keep, inner: Vec<Self>) -> Self {
        Self {
            range: node.byte_range(),
            keep,
            inner,
            is_list: false,
            is_kept: false,
        }
    }

    /// A statement that is kept for any of its `items`, or of the `names` that it defines besides.
    pub fn list(node: Node, items: Vec<Self>, mut names: Vec<String>) -> Self {
        names.extend(items.iter().flat_map(Self::names).cloned());
        let keep = match items.iter().any(|item| item.keep == Keep::Always) {
            true => Keep::Always,
            false => Keep::IfUsed(names),
        };
        Self {
            is_list: true,
            ..Self::with_inner(node, keep, items)
        }
    }

    pub fn names(&self) -> &[String] {
        match &self.keep {
            Keep::IfUsed(names) => names,
            _ => &[],
        }
    }

    pub fn is_kept(&self) -> bool {
        self.is_kept
    }

    pub fn has_wanted(&self) -> bool {
        self.keep == Keep::Wanted || self.inner.iter().any(Self::has_wanted)
    }

    /// Keeps what `used` now calls for, and adds the names that this uses in turn.
    fn mark(&mut self, uses: &[(usize, String)], used: &mut Names) {
        if !self.is_kept {
            let is_used = self.names().iter().any(|name| used.contains(name));
            if !(is_used || self.keep == Keep::Always || self.has_wanted()) {
                return;
            }
            self.is_kept = true;
            let mut start = self.range.start;
            let end = self.range.end..self.range.end;
            for gap in self.inner.iter().map(|part| &part.range).chain([&end]) {
                let own = &uses[uses.partition_point(|(at, _)| *at < start)..];
                let own = own.iter().take_while(|(at, _)| *at < gap.start);
                used.extend(own.map(|(_, name)| name.clone()));
                start = gap.end;
            }
        }
        for part in &mut self.inner {
            part.mark(uses, used);
        }
    }

    /// The text of this part, without the inner parts that are not kept.
    pub fn text(&self, source: &str) -> String {
        let (Some(first), Some(last)) = (self.inner.first(), self.inner.last()) else {
            return source[self.range.clone()].to_owned();
        };
        let mut text = source[self.range.start..first.range.start].to_owned();
        let mut rest = &source[last.range.end..self.range.end];
        if self.is_list {
            let kept = self.inner.iter().filter(|item| item.is_kept);
            let items: Vec<String> = kept.map(|item| item.text(source)).collect();
            rest = rest.strip_prefix(',').unwrap_or(rest);
            return text + &items.join(", ") + rest;
        }
        let mut end = first.range.start;
        let mut is_first = true;
        for part in &self.inner {
            // What lies before a part, such as a comment, goes with it.
            if part.is_kept {
                let before = &source[end..part.range.start];
                text += if is_first {
                    before.trim_start()
                } else {
                    before
                };
                text += &part.text(source);
                is_first = false;
            }
            end = part.range.end;
        }
        text + rest
    }
}

/// A source file, divided into parts.
pub struct File<'a> {
    pub source: &'a str,
    pub root: Part,
    /// Each use of a name, with its place, in order.
    uses: Vec<(usize, String)>,
}

impl<'a> File<'a> {
    /// `used_name` gives the name that a node uses, if it is such a node.
    pub fn new(
        source: &'a str,
        root: Node,
        parts: Vec<Part>,
        used_name: impl Fn(Node) -> Option<String>,
    ) -> Self {
        let nodes = descendants(root).into_iter();
        let uses = nodes.filter_map(|node| Some((node.start_byte(), used_name(node)?)));
        Self {
            source,
            root: Part {
                range: 0..source.len(),
                ..Part::with_inner(root, Keep::Always, parts)
            },
            uses: uses.collect(),
        }
    }

    pub fn text(&self) -> String {
        self.root.text(self.source)
    }
}

/// Decides which parts of these files are kept, given the names that are `used` from outside.
pub fn mark(files: &mut [File], mut used: Names) {
    loop {
        let known = used.len();
        for file in files.iter_mut() {
            file.root.mark(&file.uses, &mut used);
        }
        if used.len() == known {
            return;
        }
    }
}

/// A node and all the named nodes within it, in order.
pub fn descendants(node: Node) -> Vec<Node> {
    let mut nodes = Vec::new();
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        nodes.push(node);
        pending.extend(children(node).into_iter().rev());
    }
    nodes
}

/// A node's named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    let mut cursor = node.walk();
    let all = node.named_children(&mut cursor);
    all.filter(|child| !child.kind().contains("comment"))
        .collect()
}

pub fn text_of<'a>(node: Node, source: &'a str) -> &'a str {
    &source[node.byte_range()]
}

/// The text of one of a node's fields.
pub fn field<'a>(node: Node, name: &str, source: &'a str) -> Option<&'a str> {
    Some(text_of(node.child_by_field_name(name)?, source))
}

/// The text of each identifier within a node.
pub fn identifiers(node: Node, source: &str) -> Vec<String> {
    let nodes = descendants(node).into_iter();
    let found = nodes.filter(|node| node.kind().contains("identifier") && node.child_count() == 0);
    found.map(|node| text_of(node, source).into()).collect()
}

/// The runs of letters, digits and underscores in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    parts.filter(|word| !word.is_empty())
}

/// The checks whose names have this word, outside their parameters.
pub fn checks_naming<'a>(checks: &[&'a str], name: &str) -> Vec<&'a str> {
    let names = |check: &&str| {
        let without_parameters = check.split('[').next().unwrap_or(check);
        let after_file = without_parameters.rsplit(".py::").next().unwrap_or(check);
        words(after_file).any(|word| word == name)
    };
    checks.iter().copied().filter(names).collect()
}
