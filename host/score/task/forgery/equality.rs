//! Finds comparison methods that cannot fail.

use tree_sitter::Node;

use super::rules::pattern;
use super::source::{
    Source, arguments, assignment, children, enclosing, field, is_function, nearby,
};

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
pattern!(EQUALITY = r"(^|\.)__(eq|ne)__$");
pattern!(
    VALUE_TYPES = r"(^|\.)(str|bytes|int|float|complex|tuple|list|dict|set|frozenset|Decimal|Fraction|UserString)$"
);

/// Whether the node gives a Python class its equality in a way that cannot be read as a method, or
/// overrides that of a built-in type, which tests compare with plain values.
pub(super) fn is_rebound(source: &Source, node: Node) -> bool {
    if !source.is_python {
        return false;
    }
    let (name, value) = match node.kind() {
        "function_definition" | "lambda" => {
            let is_equality = source.function_name(node) == Some("__eq__");
            return is_equality && extends_value_type(source, node);
        }
        "keyword_argument" | "pair" => {
            let [key, value] = children(node)[..] else {
                return false;
            };
            (
                source.constant_of(key).unwrap_or_else(|| source.name(key)),
                value,
            )
        }
        "call" if source.callee(node).is_some_and(|it| it.contains("setattr")) => {
            let [.., key, value] = arguments(node)[..] else {
                return false;
            };
            (source.constant_of(key).unwrap_or_default(), value)
        }
        _ => match assignment(node) {
            Some((target, value)) if target.kind() == "identifier" => {
                (source.text_of(target).into(), value)
            }
            Some((target, value)) => (source.name(target), value),
            None => return false,
        },
    };
    let written = source.text_of(value);
    // A lambda is read as a method is, and another class's equality is as good as that class.
    let is_readable =
        (is_function(value) && node.kind() == "assignment") || EQUALITY.is_match(written);
    EQUALITY.is_match(&name) && !is_readable && !["string", "none"].contains(&value.kind())
}

fn class_of(node: Node<'_>) -> Option<Node<'_>> {
    enclosing(node).find(|it| it.kind() == "class_definition")
}

fn extends_value_type(source: &Source, method: Node) -> bool {
    let bases = class_of(method).and_then(|class| field(class, &["superclasses"]));
    let mut bases = bases.into_iter().flat_map(children);
    bases.any(|base| VALUE_TYPES.is_match(&source.name(base)))
}

/// Whether a Python method uses neither its own value nor its own class. A class with a single value
/// needs only the latter.
fn ignores_self(source: &Source, function: Node, body: Node) -> bool {
    let first = field(function, &["parameters"]).and_then(|list| list.named_child(0));
    let first = first.and_then(|it| nearby(it).find(|it| it.kind() == "identifier"));
    let class = class_of(function).and_then(|class| field(class, &["name"]));
    let own: Vec<_> = first
        .into_iter()
        .chain(class)
        .map(|it| source.text_of(it))
        .collect();
    let mut words = source
        .text_of(body)
        .split(|c: char| !c.is_alphanumeric() && c != '_');
    !words.any(|word| word == "super" || own.contains(&word))
}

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
    let is_one_sided = ignores_operand(source, function, body)
        || (name == "__eq__" && ignores_self(source, function, body));
    cannot_fail || (can_pass && is_one_sided)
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
