//! Turns TypeScript and JSX into JavaScript.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_ast::ast::{FormalParameter, TSEnumDeclaration, TSNamespaceDeclaration, TemplateElement};
use oxc_ast_visit::{Visit, walk};
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_semantic::SemanticBuilder;
use oxc_span::{SourceType, Span};
use oxc_transformer::{JsxOptions, JsxRuntime, TransformOptions, Transformer};
use serde::{Deserialize, Serialize};

use super::{Format, Options, Refusal, parse};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TypeScript {
    /// An import stays even if nothing uses it as a value, as with `verbatimModuleSyntax`.
    keeps_imports: bool,
    /// A class's fields are assigned and not defined, as without `useDefineForClassFields`.
    assigns_fields: bool,
    /// A field with no value is dropped, as Babel does without `allowDeclareFields`.
    drops_empty_fields: bool,
    /// Refuses what Node itself cannot strip, such as an enum.
    only_erases: bool,
}

/// With an `import_source`, JSX calls that package's `jsx-runtime`. Otherwise it calls `factory`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Jsx {
    import_source: Option<String>,
    factory: Option<String>,
    fragment: Option<String>,
    #[serde(default)]
    development: bool,
}

pub fn strip(source: &str, options: &Options) -> Result<String, Refusal> {
    let allocator = Allocator::default();
    let language = match (&options.typescript, &options.jsx) {
        (None, _) => SourceType::jsx(),
        (_, None) => SourceType::ts(),
        _ => SourceType::tsx(),
    };
    let mut program = parse(&allocator, source, language, options.format)?;
    let typescript = options.typescript.clone().unwrap_or_default();
    if typescript.only_erases {
        let mut found = NotErasable(false);
        found.visit_program(&program);
        if found.0 {
            let what = "enums, namespaces and parameter properties without a TypeScript loader";
            return Err(Refusal::Lacks(what.into()));
        }
    }
    let built = SemanticBuilder::new().with_enum_eval(true).build(&program);
    let scoping = built.semantic.into_scoping();
    let settings = transform_options(&typescript, options.jsx.as_ref());
    let transformed = Transformer::new(&allocator, Path::new("source"), &settings)
        .build_with_scoping(scoping, &mut program);
    if let Some(error) = transformed.diagnostics.errors().next() {
        return Err(Refusal::Lacks(format!("this TypeScript: {error}")));
    }
    let printed = Codegen::new()
        .with_options(CodegenOptions {
            comments: CommentOptions::disabled(),
            source_map_path: Some("source".into()),
            ..CodegenOptions::default()
        })
        .build(&program);
    let mut origins = vec![None; printed.code.matches('\n').count() + 1];
    for token in printed.map.iter().flat_map(|map| map.get_tokens()) {
        if let Some(origin) = origins.get_mut(token.get_dst_line() as usize) {
            origin.get_or_insert(token.get_src_line() as usize);
        }
    }
    with_original_lines(&printed.code, &origins, options.format)
}

fn transform_options(typescript: &TypeScript, jsx: Option<&Jsx>) -> TransformOptions {
    let mut options = TransformOptions {
        jsx: JsxOptions::disable(),
        ..TransformOptions::default()
    };
    options.typescript.only_remove_type_imports = typescript.keeps_imports;
    options.typescript.remove_class_fields_without_initializer =
        typescript.assigns_fields || typescript.drops_empty_fields;
    options.assumptions.set_public_class_fields = typescript.assigns_fields;
    if let Some(jsx) = jsx {
        options.jsx.jsx_plugin = true;
        options.jsx.throw_if_namespace = false;
        options.jsx.import_source.clone_from(&jsx.import_source);
        options.jsx.development = jsx.development && jsx.import_source.is_some();
        if jsx.import_source.is_none() {
            options.jsx.runtime = JsxRuntime::Classic;
            options.jsx.pragma.clone_from(&jsx.factory);
            options.jsx.pragma_frag.clone_from(&jsx.fragment);
            if let Some(factory) = &jsx.factory {
                options.typescript.jsx_pragma = factory.clone().into();
            }
            if let Some(fragment) = &jsx.fragment {
                options.typescript.jsx_pragma_frag = fragment.clone().into();
            }
        }
    }
    options
}

/// Moves each printed line to the line that it came from. Printed code has all its semicolons and
/// no comments, so only a line break inside a template has a meaning.
fn with_original_lines(
    code: &str,
    origins: &[Option<usize>],
    format: Format,
) -> Result<String, Refusal> {
    let allocator = Allocator::default();
    let mut templates = TemplateTexts(Vec::new());
    templates.visit_program(&parse(&allocator, code, SourceType::mjs(), format)?);
    templates.0.sort_by_key(|span| span.start);
    let mut templates = templates.0.into_iter().peekable();
    let mut result = String::with_capacity(code.len());
    let (mut start, mut line) = (0, 0);
    for (text, origin) in code.split('\n').zip(origins) {
        while templates.next_if(|span| span.end < start).is_some() {}
        let breaks = match templates.peek() {
            Some(span) if span.start < start => 1,
            _ if result.starts_with("#!") && line == 0 => 1,
            _ => origin.unwrap_or(0).saturating_sub(line),
        };
        result += &"\n".repeat(breaks);
        if breaks == 0 && start > 0 {
            result.push(' ');
        }
        result += text;
        line += breaks;
        start += text.len() as u32 + 1;
    }
    Ok(result)
}

struct TemplateTexts(Vec<Span>);

impl<'a> Visit<'a> for TemplateTexts {
    fn visit_template_element(&mut self, it: &TemplateElement<'a>) {
        self.0.push(it.span);
    }
}

/// Looks for TypeScript that stands for code, and is not only a type.
struct NotErasable(bool);

impl<'a> Visit<'a> for NotErasable {
    fn visit_ts_enum_declaration(&mut self, it: &TSEnumDeclaration<'a>) {
        self.0 |= !it.declare;
    }

    fn visit_ts_namespace_declaration(&mut self, it: &TSNamespaceDeclaration<'a>) {
        self.0 |= !it.declare;
    }

    fn visit_formal_parameter(&mut self, it: &FormalParameter<'a>) {
        self.0 |= it.has_modifier();
        walk::walk_formal_parameter(self, it);
    }
}
