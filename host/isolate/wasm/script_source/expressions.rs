//! Rewrites what lies within a file's statements: uses of imported names, `import()`, `import.meta`,
//! and the calls that mock a module, which must run before the imports do.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use oxc_allocator::Vec as ArenaVec;
use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, AwaitExpression, CallExpression, Expression, ForOfStatement, IdentifierReference,
    ImportExpression, ImportMeta, ObjectProperty, RegExpLiteral, Statement,
    TaggedTemplateExpression, VariableDeclaration, VariableDeclarationKind,
};
use oxc_ast_visit::{Visit, walk};
use oxc_semantic::Scoping;
use oxc_span::GetSpan;
use regex::Regex;

use super::edits::Edits;

const HOISTED_METHODS: [&str; 6] = [
    "mock",
    "unmock",
    "hoisted",
    "deepUnmock",
    "enableAutomock",
    "disableAutomock",
];

pub struct Rewriter<'s> {
    scoping: &'s Scoping,
    imported: &'s HashMap<String, String>,
    mocker: Option<&'s str>,
    is_module: bool,
    /// Where each statement of a list starts. A bracket there could continue the line above.
    statement_starts: HashSet<u32>,
    /// How many functions, and how many lists of statements, lie around the current node.
    functions: usize,
    lists: usize,
    pub edits: Edits,
    pub has_top_level_await: bool,
    /// The functions that hold a module's hoisted statements, and the variables that those set.
    pub hoisted: Vec<String>,
    pub hoisted_variables: String,
    /// The first version of Node that has all of this syntax, if that is a recent one.
    pub needs_node: u32,
    pub lacks: Option<&'static str>,
}

impl<'s> Rewriter<'s> {
    pub fn new(
        scoping: &'s Scoping,
        imported: &'s HashMap<String, String>,
        mocker: Option<&'s str>,
        edits: Edits,
        is_module: bool,
    ) -> Self {
        Self {
            scoping,
            imported,
            mocker,
            is_module,
            statement_starts: HashSet::new(),
            functions: 0,
            lists: 0,
            edits,
            has_top_level_await: false,
            hoisted: Vec::new(),
            hoisted_variables: String::new(),
            needs_node: 0,
            lacks: None,
        }
    }

    /// The expression for `name`, if it refers to an import.
    fn import_of(&self, name: &IdentifierReference) -> Option<&'s String> {
        let value = self.imported.get(name.name.as_str())?;
        let reference = self.scoping.get_reference(name.reference_id.get()?);
        let flags = self.scoping.symbol_flags(reference.symbol_id()?);
        flags.is_import().then_some(value)
    }

    /// An imported function is called with no `this`.
    fn unbind(&mut self, callee: &Expression) {
        let Expression::Identifier(name) = callee.without_parentheses() else {
            return;
        };
        if let Some(value) = self.import_of(name) {
            let is_first = self.statement_starts.contains(&name.span.start);
            let text = format!("{}(0,{value})", if is_first { ";" } else { "" });
            self.edits.replace(name.span.start, name.span.end, text);
        }
    }

    /// The method's name, if this is a call on the mocker, or on what such a call returned.
    fn mocker_method<'e>(&self, call: &'e CallExpression) -> Option<&'e str> {
        let Expression::StaticMemberExpression(member) = &call.callee else {
            return None;
        };
        let is_mocker = match &member.object {
            Expression::Identifier(name) => Some(name.name.as_str()) == self.mocker,
            chained => self.is_hoisted(chained),
        };
        is_mocker.then(|| member.property.name.as_str())
    }

    fn is_hoisted(&self, expression: &Expression) -> bool {
        match expression {
            Expression::AwaitExpression(awaited) => self.is_hoisted(&awaited.argument),
            Expression::CallExpression(call) => self
                .mocker_method(call)
                .is_some_and(|method| HOISTED_METHODS.contains(&method)),
            _ => false,
        }
    }

    /// Puts a statement that must run early in a function declaration, which JavaScript itself
    /// hoists. Returns the function's name, and the place and text that end it.
    fn hoist(&mut self, statement: &Statement) -> Option<(String, u32, &'static str)> {
        let span = statement.span();
        let name = format!("__hoisted{}", span.start);
        let start = |value: &Expression| match value {
            Expression::AwaitExpression(_) => format!(";async function {name}(){{"),
            _ => format!(";function {name}(){{"),
        };
        match statement {
            Statement::ExpressionStatement(it) if self.is_hoisted(&it.expression) => {
                self.edits.insert(span.start, start(&it.expression));
                Some((name, span.end, "}"))
            }
            Statement::VariableDeclaration(it) if self.lists == 0 && self.is_module => {
                let [variable] = it.declarations.as_slice() else {
                    return None;
                };
                let value = variable.init.as_ref().filter(|it| self.is_hoisted(it))?;
                for id in variable.id.get_binding_identifiers() {
                    self.hoisted_variables += &format!("let {};", id.name);
                }
                let text = start(value) + "(";
                self.edits.replace(span.start, variable.span.start, text);
                Some((name, variable.span.end, ")}"))
            }
            _ => None,
        }
    }
}

impl<'a> Visit<'a> for Rewriter<'_> {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        self.functions += usize::from(kind.is_function_like());
    }

    fn leave_node(&mut self, kind: AstKind<'a>) {
        self.functions -= usize::from(kind.is_function_like());
    }

    fn visit_statements(&mut self, list: &ArenaVec<'a, Statement<'a>>) {
        let is_hoisted = |statement: &&Statement| match statement {
            Statement::ExpressionStatement(it) => self.is_hoisted(&it.expression),
            _ => false,
        };
        let is_top_of_module = self.is_module && self.lists == 0;
        if !is_top_of_module {
            // Jest moves such a call to the top of its block, and Vitest to the top of the file.
            let starts = list.iter().filter(is_hoisted).map(|it| it.span().start);
            let calls = String::from_iter(starts.map(|start| format!(";__hoisted{start}();")));
            if !calls.is_empty() {
                self.edits.insert(list[0].span().start, calls);
                if self.mocker == Some("vi") {
                    self.lacks = Some("`vi.mock` inside a function or block");
                }
            }
        }
        for statement in list {
            if let Statement::ExpressionStatement(it) = statement {
                self.statement_starts.insert(it.span.start);
            }
            let hoisted = self.hoist(statement);
            self.lists += 1;
            self.visit_statement(statement);
            self.lists -= 1;
            if let Some((name, end, text)) = hoisted {
                self.edits.insert(end, text);
                self.hoisted.extend(is_top_of_module.then_some(name));
            }
        }
    }

    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        if let Some(value) = self.import_of(it) {
            self.edits.replace(it.span.start, it.span.end, value);
        }
    }

    fn visit_object_property(&mut self, it: &ObjectProperty<'a>) {
        if let (true, Expression::Identifier(name)) = (it.shorthand, &it.value)
            && self.import_of(name).is_some()
        {
            self.edits.insert(it.span.start, format!("{}:", name.name));
        }
        walk::walk_object_property(self, it);
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        self.unbind(&it.callee);
        // In `vi.mock(import("./a"))`, the import only names the module.
        if let Some(Argument::ImportExpression(import)) = it.arguments.first()
            && let Some("mock" | "unmock" | "doMock" | "doUnmock") = self.mocker_method(it)
        {
            let end = import.source.span().start;
            self.edits.replace(import.span.start, end, "(");
        }
        walk::walk_call_expression(self, it);
    }

    fn visit_tagged_template_expression(&mut self, it: &TaggedTemplateExpression<'a>) {
        self.unbind(&it.tag);
        walk::walk_tagged_template_expression(self, it);
    }

    fn visit_import_expression(&mut self, it: &ImportExpression<'a>) {
        let end = it.span.start + "import".len() as u32;
        self.edits.replace(it.span.start, end, "__module.import");
        walk::walk_import_expression(self, it);
    }

    fn visit_import_meta(&mut self, it: &ImportMeta) {
        self.edits
            .replace(it.span.start, it.span.end, "__module.meta");
    }

    fn visit_await_expression(&mut self, it: &AwaitExpression<'a>) {
        self.has_top_level_await |= self.functions == 0;
        walk::walk_await_expression(self, it);
    }

    fn visit_for_of_statement(&mut self, it: &ForOfStatement<'a>) {
        self.has_top_level_await |= it.r#await && self.functions == 0;
        walk::walk_for_of_statement(self, it);
    }

    fn visit_variable_declaration(&mut self, it: &VariableDeclaration<'a>) {
        use VariableDeclarationKind::{AwaitUsing, Using};
        if matches!(it.kind, Using | AwaitUsing) {
            self.needs_node = 24;
        }
        self.has_top_level_await |= it.kind == AwaitUsing && self.functions == 0;
        walk::walk_variable_declaration(self, it);
    }

    fn visit_reg_exp_literal(&mut self, it: &RegExpLiteral<'a>) {
        static MODIFIERS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(^|[^\\])\(\?[ims-]+:").unwrap());
        if MODIFIERS.is_match(it.regex.pattern.text.as_str()) {
            self.needs_node = self.needs_node.max(23);
        }
    }
}
