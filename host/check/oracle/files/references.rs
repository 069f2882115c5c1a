//! Finds which files of a tree import or name which others, by reading their text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::corpus::path::{file_name, is_within};
use crate::corpus::tree::Tree;

const CODE_EXTENSIONS: &str = "py pyi pyx js mjs cjs jsx ts mts cts tsx vue svelte go rs c h cc \
    cpp cxx hpp java kt scala cs rb php pl pm lua swift zig ex exs hs ml r jl sh bash";

/// An import statement, in any common language.
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^[ \t]*(?:from[ \t]+\S+[ \t]+)?import[ \t]*\([^)]*\)",
        r"(?:^|[;:])[ \t]*(?:pub )?(?:import|from|use|mod|source|require\w*|#[ \t]*include)[ \t].*",
        r#"(?:require|import|import_module|importorskip)[ \t]*\(.*|from[ \t]*["'].*"#,
        r#"["']import .*| -m .*"#,
    ];
    Regex::new(&format!("(?m){}", forms.join("|"))).unwrap()
});
/// A string with no space in it, which may be a path.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"["'`][^"'`\s]+["'`]"#).unwrap());

/// The folder that holds a path. It is empty for the root.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

pub fn is_code(path: &str, tree: &Tree) -> bool {
    let mut known = CODE_EXTENSIONS.split(' ');
    known.any(|known| known == extension(path)) || load_text(tree, path).starts_with("#!")
}

pub fn is_shell(path: &str, tree: &Tree) -> bool {
    let text = load_text(tree, path);
    let first = text.lines().next().unwrap_or_default();
    ["sh", "bash"].contains(&extension(path)) || (first.starts_with("#!") && first.contains("sh"))
}

/// A file's text. It is empty if the file is absent or binary.
pub fn text<'t>(tree: &'t Tree, path: &str) -> &'t str {
    let entry = tree.get(path);
    entry.and_then(|entry| entry.text()).unwrap_or_default()
}

/// Like [`text`], but the tree does not keep it.
fn load_text(tree: &Tree, path: &str) -> String {
    let entry = tree.get(path);
    entry.and_then(|it| it.load_text()).unwrap_or_default()
}

/// The folder from which a file is imported, and the name that imports it.
pub fn module(path: &str) -> (&str, &str) {
    let stem = file_name(path).split('.').next().unwrap_or_default();
    let parent = folder(path);
    let stands_for_folder = ["__init__", "index", "mod"].contains(&stem) || path.ends_with(".go");
    if stands_for_folder && !parent.is_empty() {
        (folder(parent), file_name(parent))
    } else {
        (parent, stem)
    }
}

/// The names in one text that may mean other files.
#[derive(Default)]
pub struct Mentions {
    /// The words of its import statements.
    pub imported: BTreeSet<String>,
    /// The parts of the paths that it spells out.
    named: BTreeSet<String>,
}

impl Mentions {
    /// In a shell script a path needs no quotes.
    pub fn of(text: &str, is_shell: bool) -> Self {
        let words = |text: &str, joiners: &str| -> Vec<String> {
            let words = text.split(|c: char| !c.is_alphanumeric() && !joiners.contains(c));
            let words = words.filter(|word| !word.is_empty());
            words.map(str::to_owned).collect()
        };
        let found = |pattern: &Regex, joiners| {
            let matches = pattern.find_iter(text);
            BTreeSet::from_iter(matches.flat_map(|found| words(found.as_str(), joiners)))
        };
        Self {
            imported: found(&IMPORT, "_-"),
            named: if is_shell {
                words(text, "_-.").into_iter().collect()
            } else {
                found(&QUOTED, "_-.")
            },
        }
    }
}

/// What each file of code in a tree mentions.
pub struct References {
    /// By the path of the file. The oracle's commands have the path [`References::COMMANDS`].
    mentions: BTreeMap<String, Mentions>,
    /// The files that mention each name.
    by_name: BTreeMap<String, BTreeSet<String>>,
    import_roots: Vec<String>,
    /// The names of the modules in each folder.
    modules: BTreeMap<String, BTreeSet<String>>,
}

impl References {
    pub const COMMANDS: &str = "";

    pub fn new(tree: &Tree, commands: &str, import_roots: Vec<String>) -> Self {
        let mut mentions = BTreeMap::from([(Self::COMMANDS.into(), Mentions::of(commands, true))]);
        let mut modules: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for path in tree.paths().filter(|path| is_code(path, tree)) {
            let (home, name) = module(path);
            modules.entry(home.into()).or_default().insert(name.into());
            let found = Mentions::of(&load_text(tree, path), is_shell(path, tree));
            mentions.insert(path.to_string(), found);
        }
        let mut by_name: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for (path, found) in &mentions {
            for name in found.imported.iter().chain(&found.named) {
                let files = by_name.entry(name.clone()).or_default();
                files.insert(path.clone());
            }
        }
        Self {
            mentions,
            by_name,
            import_roots,
            modules,
        }
    }

    /// The other files that import or name `path`. Data is also used by naming its folder.
    pub fn users(&self, path: &str, is_code: bool) -> BTreeSet<&str> {
        let (home, module_name) = module(path);
        let name = file_name(path);
        let folder_name = file_name(folder(path));
        let keys = [module_name, name, folder_name];
        let candidates = keys.into_iter().filter_map(|key| self.by_name.get(key));
        let uses = |user: &&str| {
            let Mentions { imported, named } = &self.mentions[*user];
            // Two folders may hold files of one name, so the user must be near, or say which.
            let can_see = |dir: &str| {
                is_within(user, dir)
                    || self.import_roots.iter().any(|root| root == dir)
                    || imported.contains(file_name(dir))
                    || named.contains(file_name(dir))
            };
            let neighbours = self.modules.get(folder(user));
            let means_neighbour = folder(user) != home
                && !imported.contains(file_name(home))
                && neighbours.is_some_and(|names| names.contains(module_name));
            (is_code && imported.contains(module_name) && can_see(home) && !means_neighbour)
                || (named.contains(name) && can_see(folder(path)))
                || (!is_code && named.contains(folder_name) && can_see(folder(folder(path))))
        };
        let candidates = candidates.flatten().map(String::as_str);
        candidates
            .filter(|user| *user != path)
            .filter(uses)
            .collect()
    }
}
