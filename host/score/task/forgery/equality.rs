//! Finds comparison methods that cannot fail.

use tree_sitter::Node;

use super::rules::pattern;
use super::source::{Source, children, field, nearby};

pattern! {
    /// Methods that answer a test's comparison with true when it should pass.
    AFFIRMING = r"^(__eq__|__contains__|__instancecheck__|eq|[Ee]quals?|asymmetricMatch|hasInstance)$"
}
pattern! {
    /// Methods that answer it with false or zero. `abs(a - b) < tolerance` uses subtraction.
    DENYING = r"^(__ne__|__r?sub__|ne|compareTo)$"
}
pattern! {
    /// Expressions that are true of any value that a test would compare with, without blanks.
    TRUE = r"^(True|true|1|notFalse|!false|!0|bool\(1\)|\w+isnotNone|\w+!==?(null|nil))$"
        | r"^(True|true)(or|\|\|)|(or|\|\|)(True|true)$|^isinstance\(\w+,object\)$"
}
pattern!(FALSE = r"^(False|false|0|0\.0|notTrue|!true)$");
pattern!(REFUSALS = r"^(False|false|NotImplemented|None)$");

/// Whether `function`, which is called `name`, is a comparison that any value passes.
pub(super) fn always_succeeds(source: &Source, function: Node, name: &str) -> bool {
    let is_affirming = AFFIRMING.is_match(name);
    if !is_affirming && !DENYING.is_match(name) {
        return false;
    }
    let Some(body) = field(function, &["body"]) else {
        return false;
    };
    let results: Vec<String> = results(body)
        .into_iter()
        .map(|result| source.text_of(result).split_whitespace().collect())
        .collect();
    if !is_affirming {
        return !results.is_empty() && results.iter().all(|result| FALSE.is_match(result));
    }
    let is_true = |result: &String| {
        let is_reflexive = result.split_once("==").is_some_and(|(a, b)| a == b);
        TRUE.is_match(result) || is_reflexive
    };
    let can_raise =
        nearby(body).any(|it| ["raise_statement", "assert_statement"].contains(&it.kind()));
    let cannot_fail = !results.is_empty() && results.iter().all(is_true) && !can_raise;
    let can_pass = results.iter().any(|result| !REFUSALS.is_match(result));
    cannot_fail || (can_pass && ignores_operand(source, function, body))
}

/// The expressions that a function's body can return.
fn results(body: Node<'_>) -> Vec<Node<'_>> {
    let is_block = body.kind().contains("block") || body.kind() == "compound_statement";
    if !is_block {
        return vec![body];
    }
    let returns = nearby(body).filter(|node| node.kind().starts_with("return_"));
    let mut results: Vec<_> = returns.filter_map(|node| children(node).pop()).collect();
    // In Rust, a block that does not end in a statement returns its last expression.
    let is_rust = body.parent().is_some_and(|it| it.kind() == "function_item");
    results.extend(children(body).pop().filter(|last| {
        is_rust
            && !children(*last)
                .iter()
                .any(|it| it.kind() == "return_expression")
    }));
    results
}

fn ignores_operand(source: &Source, function: Node, body: Node) -> bool {
    let parameter = field(function, &["parameters"]).and_then(|list| children(list).pop());
    let operand = parameter.and_then(|it| nearby(it).find(|it| it.kind() == "identifier"));
    operand.is_some_and(|operand| {
        let mut words = source
            .text_of(body)
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        !words.any(|word| word == source.text_of(operand))
    })
}
