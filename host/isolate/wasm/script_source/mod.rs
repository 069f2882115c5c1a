//! Turns a JavaScript or TypeScript file into one expression that QuickJS can evaluate.
//!
//! The expression's value is a `Unit` of `guests/javascript/modules/compile.js`: the file's code in
//! a function, with what it imports and exports. Each line keeps its number.

mod edits;
mod expressions;
mod modules;
mod nesting;
mod types;

use std::sync::mpsc;
use std::time::Duration;

use oxc_allocator::Allocator;
use oxc_ast::ast::Program;
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::cache::{Cache, Kind};
use crate::base::digest::Digest;

/// The source of this folder is part of each key, so that a change here leaves no stale result.
pub const RECIPE: [&str; 5] = [
    include_str!("mod.rs"),
    include_str!("edits.rs"),
    include_str!("expressions.rs"),
    include_str!("modules.rs"),
    include_str!("types.rs"),
];
/// Fuel does not count this work, and some TypeScript takes a parser exponential time.
const MAX_TIME: Duration = Duration::from_secs(120);

/// How a file is to be read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    format: Format,
    /// The names that the code is given, such as `require`, with commas between them.
    parameters: String,
    /// The object whose calls to mock a module run before the imports: `vi` or `jest`.
    mocker: Option<String>,
    typescript: Option<types::TypeScript>,
    jsx: Option<types::Jsx>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Module,
    Commonjs,
    /// A module if it has `import` or `export`.
    Detect,
}

/// Why a file has no code to run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Refusal {
    SyntaxError(String),
    /// The file may be valid, but needs what is named here.
    Lacks(String),
}

/// The expression for `source`, from the cache if it is there.
pub fn expression(cache: &Cache, source: String, options: Options) -> anyhow::Result<String> {
    static REVISION: std::sync::LazyLock<Digest> =
        std::sync::LazyLock::new(|| Digest::of_parts(RECIPE));
    let key = Digest::of_json(&(*REVISION, Digest::of(&source), &options));
    if let Some(code) = cache.get(Kind::Bytecode, key) {
        return Ok(String::from_utf8(code)?);
    }
    let refused = |refusal: Refusal| format!("({})", json!(refusal));
    let Some(stack_bytes) = nesting::stack_bytes(&source, &options) else {
        return Ok(refused(Refusal::Lacks("code nested so deeply".into())));
    };
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new().stack_size(stack_bytes);
    thread.spawn(move || sender.send(transform(&source, &options)).is_ok())?;
    let Ok(result) = receiver.recv_timeout(MAX_TIME) else {
        let what = "code that evalbox's parser cannot finish reading";
        return Ok(refused(Refusal::Lacks(what.into())));
    };
    let code = result.unwrap_or_else(refused);
    cache.put(Kind::Bytecode, key, code.as_bytes())?;
    Ok(code)
}

fn transform(source: &str, options: &Options) -> Result<String, Refusal> {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    if options.typescript.is_none() && options.jsx.is_none() {
        return modules::wrap(source, options);
    }
    modules::wrap(&types::strip(source, options)?, options)
}

/// Parses `source`. With [`Format::Detect`], the program's `source_type` says what it was found to be.
fn parse<'a>(
    allocator: &'a Allocator,
    source: &'a str,
    language: SourceType,
    format: Format,
) -> Result<Program<'a>, Refusal> {
    let source_type = match format {
        Format::Module => language.with_module(true),
        Format::Commonjs => language.with_commonjs(true),
        Format::Detect => language.with_unambiguous(true),
    };
    let options = ParseOptions {
        allow_return_outside_function: format != Format::Module,
        ..ParseOptions::default()
    };
    let parsed = Parser::new(allocator, source, source_type)
        .with_options(options)
        .parse();
    if parsed.is_flow_language {
        return Err(Refusal::Lacks("Flow's types".into()));
    }
    if let Some(error) = parsed.diagnostics.errors().next() {
        let place = error.labels.first().map(|label| label.offset() as usize);
        let before = source.bytes().take(place.unwrap_or(0));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        return Err(Refusal::SyntaxError(format!("{line}: {error}")));
    }
    Ok(parsed.program)
}
