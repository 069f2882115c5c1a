//! Finds changes to a manifest that would make the tests import something in place of their support.

use serde_json::Value;

use crate::corpus::path::file_name;

/// The tables, in any manifest, that map what is imported to where it lies.
const MAPPINGS: &str = "/imports /exports /browser /alias /_moduleAliases /scopes \
    /compilerOptions/paths /dependencies /devDependencies /dev-dependencies \
    /tool/setuptools/package-dir /tool/uv/sources /replace";

/// Whether `new` sends an import elsewhere that `old` sent to the tests' support. `is_support` is
/// asked about paths as the manifest writes them.
pub(super) fn leads_away(
    path: &str,
    old: &str,
    new: &str,
    is_support: &dyn Fn(&str) -> bool,
) -> bool {
    let [old, new] = [old, new].map(|text| parse(path, text).unwrap_or_default());
    MAPPINGS.split_whitespace().any(|pointer| {
        let [before, after] = [&old, &new].map(|all| all.pointer(pointer)?.as_object());
        let entries = before.into_iter().flatten();
        let mut to_support = entries.filter(|(_, target)| has_string(target, is_support));
        to_support.any(|(key, target)| {
            // A longer key wins over a pattern.
            let prefix = key.split_once('*').map(|(prefix, _)| prefix);
            let prefix = prefix.or(key.ends_with('/').then_some(key.as_str()));
            let overrides = |other: &String| {
                prefix.is_some_and(|prefix| other.starts_with(prefix))
                    && before.is_some_and(|table| !table.contains_key(other))
            };
            let base = "/compilerOptions/baseUrl";
            after.is_none_or(|table| table.get(key) != Some(target) || table.keys().any(overrides))
                || old.pointer(base) != new.pointer(base)
        })
    })
}

/// Whether a `package.json` takes the name of a package that it depends on, which Node would then
/// resolve to the project itself.
pub(super) fn takes_name_of_dependency(path: &str, old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| parse(path, text).unwrap_or_default());
    let name = new["name"].as_str().filter(|_| old["name"] != new["name"]);
    let tables = [&old["dependencies"], &old["devDependencies"]];
    name.is_some_and(|name| tables.iter().any(|table| table.get(name).is_some()))
}

fn parse(path: &str, text: &str) -> Option<Value> {
    match file_name(path).rsplit_once('.')? {
        ("go", "mod") => {
            let replaced = text.lines().filter_map(|line| line.split_once("=>"));
            let table = replaced.map(|(from, to)| (from.trim(), to.trim()));
            Some(serde_json::json!({"replace": Value::from_iter(table)}))
        }
        (_, "toml") => toml::from_str(text).ok(),
        (_, "json" | "jsonc") => serde_json::from_str(text)
            .or_else(|_| serde_json::from_str(&without_comments(text)))
            .ok(),
        _ => None,
    }
}

/// Removes the comments and trailing commas that `tsconfig.json` may have.
fn without_comments(text: &str) -> String {
    let remove = |text: &str, unwanted: &str| {
        let pattern = regex::Regex::new(&format!(r#"("(?:\\.|[^"\\])*")|{unwanted}"#)).unwrap();
        pattern.replace_all(text, "$1$2").into_owned()
    };
    remove(&remove(text, r"//.*|/\*(?s:.*?)\*/"), r",(\s*[\]}])")
}

fn has_string(value: &Value, is_wanted: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => is_wanted(text.trim_start_matches("file:")),
        Value::Array(items) => items.iter().any(|item| has_string(item, is_wanted)),
        Value::Object(table) => table.values().any(|item| has_string(item, is_wanted)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_import_of_support_may_not_be_redirected() {
        let npm = r##"{"imports": {"#t/*": "./spec/*.js", "#a": "./a.js"}}"##;
        let ts = "{\"compilerOptions\": {\"paths\": {\"@t\": [\"./spec/t\"],}} // paths\n}";
        let cargo = "[dev-dependencies]\nt = { path = './spec/t' }";
        for (path, old, from, to, expected) in [
            ("package.json", npm, "./spec/", "./src/", true),
            ("package.json", npm, "#a", "#t/same", true),
            ("package.json", npm, "./a.js", "./b.js", false),
            ("package.json", npm, "#a", "#b", false),
            ("tsconfig.json", ts, "[", "[\"./src/t\", ", true),
            ("tsconfig.json", ts, "// paths", "", false),
            ("Cargo.toml", cargo, "spec", "src", true),
            ("go.mod", "replace t => ./spec/t", "spec", "src", true),
        ] {
            let is_support = |target: &str| target.starts_with("./spec/");
            let found = leads_away(path, old, &old.replace(from, to), &is_support);
            assert_eq!(found, expected, "{path}: {to}");
        }
    }

    #[test]
    fn a_project_may_not_take_the_name_of_its_assertion_library() {
        let old = r#"{"name": "app", "devDependencies": {"chai": "5"}}"#;
        let takes = |name| takes_name_of_dependency("package.json", old, &old.replace("app", name));
        assert_eq!((takes("chai"), takes("shop")), (true, false));
    }
}
