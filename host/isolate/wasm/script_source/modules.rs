//! Puts a file's code in a function, and rewrites an ES module's `import` and `export` statements.
//!
//! The engine's own modules cannot be mocked, loaded twice or loaded by `require`, so the guest links
//! modules itself. A module becomes a generator. Its first step gives the guest a getter for each
//! export and a setter for each imported module, and its second runs the code.

use std::collections::HashMap;

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    Declaration, ExportDefaultDeclaration, ExportDefaultDeclarationKind, ImportDeclaration,
    ImportDeclarationSpecifier, Statement, StringLiteral, WithClause,
};
use oxc_ast_visit::Visit;
use oxc_semantic::SemanticBuilder;
use oxc_span::{GetSpan, SourceType};
use serde::Serialize;
use serde_json::json;

use super::edits::Edits;
use super::expressions::Rewriter;
use super::{Options, Refusal, parse};

/// One statement that names another module.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    specifier: String,
    /// The exports that it asks for by name. `*` stands for the whole module.
    names: Vec<String>,
    /// It is `export * from`.
    exports_all: bool,
    has_attributes: bool,
}

/// What a module's statements import and export.
#[derive(Default)]
struct Links {
    requests: Vec<Request>,
    /// The expression that stands for each imported name.
    imported: HashMap<String, String>,
    /// Each exported name, and the local name or expression that has its value.
    exported: Vec<(String, String)>,
    /// Code that runs before the module is linked.
    prelude: String,
    edits: Edits,
}

pub fn wrap(source: &str, options: &Options) -> Result<String, Refusal> {
    let allocator = Allocator::default();
    let program = parse(&allocator, source, SourceType::mjs(), options.format)?;
    let is_module = program.source_type.is_module();
    let mut links = Links::default();
    if let Some(hashbang) = &program.hashbang {
        links.edits.replace(0, hashbang.span.end, "");
    }
    for statement in &program.body {
        links.read(statement);
    }
    if !is_module && program.body.iter().any(Statement::is_module_declaration) {
        let message = "1: Cannot use import or export outside a module";
        return Err(Refusal::SyntaxError(message.into()));
    }
    let built = SemanticBuilder::new()
        .with_check_syntax_error(is_module)
        .build(&program);
    if let Some(error) = built.diagnostics.errors().next().filter(|_| is_module) {
        return Err(Refusal::SyntaxError(format!("1: {error}")));
    }
    let scoping = built.semantic.scoping();
    let mocker = options.mocker.as_deref();
    let mut rewriter = Rewriter::new(scoping, &links.imported, mocker, links.edits, is_module);
    rewriter.visit_program(&program);
    if let Some(feature) = rewriter.lacks {
        return Err(Refusal::Lacks(feature.into()));
    }
    let body = rewriter.edits.apply(source);
    let start = format!(
        "({{needsNode:{},make:function(__module,{}){{",
        rewriter.needs_node, options.parameters
    );
    if !is_module {
        return Ok(format!("{start}{body}\n}}}})"));
    }
    let getters = String::from_iter(links.exported.iter().map(|(name, local)| {
        let value = links.imported.get(local).unwrap_or(local);
        format!("[{},()=>{value}],", json!(name))
    }));
    let each_request = |text: fn(usize) -> String| (0..links.requests.len()).map(text);
    let variables = String::from_iter(each_request(|index| format!("let __import{index};")));
    let setters = String::from_iter(each_request(|index| format!("m=>__import{index}=m,")));
    let is_async = rewriter.has_top_level_await;
    // The links are passed to a function, because an async generator gives what it yields too late.
    Ok(format!(
        "{start}return {}function*(__link){{\"use strict\";{variables}{}{}\
         __link([{getters}],[{setters}],[{}]);yield;{body}\n}}}},isAsync:{is_async},requests:{}}})",
        if is_async { "async " } else { "" },
        links.prelude,
        rewriter.hoisted_variables,
        rewriter.hoisted.join(","),
        json!(links.requests),
    ))
}

impl Links {
    fn read(&mut self, statement: &Statement) {
        let span = statement.span();
        match statement {
            Statement::ImportDeclaration(import) => self.read_import(import),
            Statement::ExportAllDeclaration(export) => {
                let index = self.request(&export.source, export.with_clause.as_deref());
                match &export.exported {
                    Some(name) => {
                        let value = self.ask(index, "*");
                        self.exported.push((name.name().to_string(), value));
                    }
                    None => self.requests[index].exports_all = true,
                }
            }
            Statement::ExportFromDeclaration(export) => {
                let index = self.request(&export.source, export.with_clause.as_deref());
                for specifier in &export.specifiers {
                    let value = self.ask(index, &specifier.local.name());
                    let name = specifier.exported.name().to_string();
                    self.exported.push((name, value));
                }
            }
            Statement::ExportNamedDeclaration(export) => {
                let pairs = export.specifiers.iter();
                self.exported.extend(
                    pairs.map(|it| (it.exported.name().to_string(), it.local.name().to_string())),
                );
            }
            Statement::ExportDeclaration(export) => {
                let names = match &export.declaration {
                    Declaration::VariableDeclaration(variables) => {
                        let all = variables.declarations.iter();
                        Vec::from_iter(all.flat_map(|it| it.id.get_binding_identifiers()))
                    }
                    other => Vec::from_iter(other.id()),
                };
                let names = names.iter().map(|id| id.name.to_string());
                self.exported.extend(names.map(|name| (name.clone(), name)));
                let end = export.declaration.span().start;
                return self.edits.replace(span.start, end, ";");
            }
            Statement::ExportDefaultDeclaration(export) => return self.read_default(export),
            _ => return,
        }
        self.edits.replace(span.start, span.end, ";");
    }

    fn read_import(&mut self, import: &ImportDeclaration) {
        let index = self.request(&import.source, import.with_clause.as_deref());
        for specifier in import.specifiers.iter().flatten() {
            let (name, local) = match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(it) => {
                    (it.imported.name().to_string(), &it.local)
                }
                ImportDeclarationSpecifier::ImportDefaultSpecifier(it) => {
                    ("default".into(), &it.local)
                }
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(it) => ("*".into(), &it.local),
            };
            let value = self.ask(index, &name);
            self.imported.insert(local.name.to_string(), value);
        }
    }

    fn read_default(&mut self, export: &ExportDefaultDeclaration) {
        use ExportDefaultDeclarationKind::{ClassDeclaration, FunctionDeclaration};
        let (outer, inner) = (export.span, export.declaration.span());
        let id = match &export.declaration {
            FunctionDeclaration(function) => function.id.as_ref(),
            ClassDeclaration(class) => class.id.as_ref(),
            _ => None,
        };
        match (id, &export.declaration) {
            (Some(_), _) => self.edits.replace(outer.start, inner.start, ";"),
            (None, FunctionDeclaration(function)) => {
                self.edits.replace(outer.start, inner.start, ";");
                self.edits.insert(function.params.span.start, " __default");
                self.prelude += "__module.nameDefault(__default);";
            }
            // As the value of a property, a function or class with no name is called `default`.
            _ => {
                let start = ";const __default={default:";
                self.edits.replace(outer.start, inner.start, start);
                self.edits.replace(inner.end, outer.end, "}.default;");
            }
        }
        let local = id.map_or("__default".into(), |id| id.name.to_string());
        self.exported.push(("default".into(), local));
    }

    fn request(&mut self, source: &StringLiteral, attributes: Option<&WithClause>) -> usize {
        self.requests.push(Request {
            specifier: source.value.to_string(),
            has_attributes: attributes.is_some(),
            ..Request::default()
        });
        self.requests.len() - 1
    }

    /// Notes that a request asks for `name`, and returns the expression for its value.
    fn ask(&mut self, index: usize, name: &str) -> String {
        self.requests[index].names.push(name.into());
        let is_word = |c: char| c.is_ascii_alphabetic() || c == '_' || c == '$';
        match name {
            "*" => format!("__import{index}"),
            _ if name.starts_with(is_word)
                && name.chars().all(|c| is_word(c) || c.is_ascii_digit()) =>
            {
                format!("__import{index}.{name}")
            }
            _ => format!("__import{index}[{}]", json!(name)),
        }
    }
}
