//! Works out how much stack oxc needs for a file.
//!
//! oxc recurses as deeply as the code nests, and a stack that overflows would end evalbox itself.
//! tree-sitter does not recurse, so it can measure the depth first.

use tree_sitter::Parser;

use super::Options;

/// Well above what one level takes in a build without optimisation.
const BYTES_PER_LEVEL: usize = 64 << 10;
const BASE_BYTES: usize = 8 << 20;
const MAX_LEVELS: usize = 8192;

/// Returns `None` if the code nests too deeply to be read.
pub fn stack_bytes(source: &str, options: &Options) -> Option<usize> {
    // Each level takes at least one byte of the source.
    let levels = match source.len() {
        length @ ..=MAX_LEVELS => length,
        _ => 2 * depth(source, options)?,
    };
    (levels <= MAX_LEVELS).then_some(BASE_BYTES + levels * BYTES_PER_LEVEL)
}

fn depth(source: &str, options: &Options) -> Option<usize> {
    let language = match (&options.typescript, &options.jsx) {
        (None, _) => tree_sitter_javascript::LANGUAGE,
        (_, None) => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        _ => tree_sitter_typescript::LANGUAGE_TSX,
    };
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    let tree = parser.parse(source, None)?;
    let mut cursor = tree.walk();
    let mut depths = vec![0];
    let mut deepest = 0;
    loop {
        // Brackets that are never closed lie side by side in an error's node.
        let node = cursor.node();
        let own = match node.is_error() {
            true => 1 + node.child_count() as usize,
            false => 1,
        };
        let depth = depths.last()? + own;
        deepest = deepest.max(depth);
        if cursor.goto_first_child() {
            depths.push(depth);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Some(deepest);
            }
            depths.pop();
        }
    }
}
