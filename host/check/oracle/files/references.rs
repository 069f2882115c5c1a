//! Finds which files of a tree import or name which others, by reading their text.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex};

use regex::Regex;

use crate::base::digest::Digest;
use crate::corpus::path::{extension, file_name, is_within};
use crate::corpus::tree::Tree;

const KEPT_RESULTS: usize = 3;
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

pub fn is_code(path: &str, tree: &Tree) -> bool {
    let mut known = CODE_EXTENSIONS.split(' ');
    known.any(|known| known == extension(path)) || load_text(tree, path).starts_with("#!")
}

pub fn is_shell(path: &str, tree: &Tree) -> bool {
    is_shell_text(path, &load_text(tree, path))
}

fn is_shell_text(path: &str, text: &str) -> bool {
    let first = text.lines().next().unwrap_or_default();
    ["sh", "bash"].contains(&extension(path)) || (first.starts_with("#!") && first.contains("sh"))
}

/// A file's text. It is empty if the file is absent or binary.
pub fn text<'t>(tree: &'t Tree, path: &str) -> &'t str {
    let entry = tree.get(path);
    entry.and_then(|entry| entry.text()).unwrap_or_default()
}

/// Like [`text`], but the tree does not keep it.
pub fn load_text(tree: &Tree, path: &str) -> String {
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

/// What each file of code in a tree mentions. A file is known by its place in `paths`, which keeps
/// this far smaller than the tree.
pub struct References {
    /// The oracle's commands have the path [`References::COMMANDS`].
    paths: Vec<String>,
    /// The files that import each name, in order.
    importers: HashMap<String, Vec<u32>>,
    /// The files that spell out each name, in order.
    namers: HashMap<String, Vec<u32>>,
    import_roots: Vec<String>,
    /// The names of the modules in each folder.
    modules: BTreeMap<String, BTreeSet<String>>,
}

impl References {
    pub const COMMANDS: &str = "";

    /// This reads all the code, and each attempt at a task asks again about the same tree. So the
    /// last few results are kept.
    pub fn of(tree: &Tree, commands: &str, import_roots: Vec<String>) -> Arc<Self> {
        static RECENT: Mutex<VecDeque<(Digest, Arc<References>)>> = Mutex::new(VecDeque::new());
        let key = Digest::of_json(&(tree.digest(), commands, &import_roots));
        if let Some((_, known)) = RECENT.lock().unwrap().iter().find(|(it, _)| *it == key) {
            return known.clone();
        }
        let references = Arc::new(Self::read(tree, commands, import_roots));
        let mut recent = RECENT.lock().unwrap();
        recent.push_front((key, references.clone()));
        recent.truncate(KEPT_RESULTS);
        references
    }

    fn read(tree: &Tree, commands: &str, import_roots: Vec<String>) -> Self {
        let mut references = Self {
            paths: Vec::new(),
            importers: HashMap::new(),
            namers: HashMap::new(),
            import_roots,
            modules: BTreeMap::new(),
        };
        references.add(Self::COMMANDS, Mentions::of(commands, true));
        for path in tree.paths().filter(|path| is_code(path, tree)) {
            let (home, name) = module(path);
            let neighbours = references.modules.entry(home.into()).or_default();
            neighbours.insert(name.into());
            let text = load_text(tree, path);
            references.add(path, Mentions::of(&text, is_shell_text(path, &text)));
        }
        references
    }

    fn add(&mut self, path: &str, Mentions { imported, named }: Mentions) {
        let place = self.paths.len() as u32;
        self.paths.push(path.to_owned());
        for (names, files) in [(imported, &mut self.importers), (named, &mut self.namers)] {
            for name in names {
                files.entry(name).or_default().push(place);
            }
        }
    }

    /// The other files that import or name `path`. Data is also used by naming its folder.
    pub fn users(&self, path: &str, is_code: bool) -> BTreeSet<&str> {
        let (home, module_name) = module(path);
        let name = file_name(path);
        // Importing `./client` does not load `client.test.ts`: that takes `./client.test`.
        let test_name = name.rsplit_once('.').map(|(stem, _)| stem);
        let test_name = test_name.filter(|stem| stem.ends_with(".test") || stem.ends_with(".spec"));
        let is_module = is_code && test_name.is_none();
        let folder_name = file_name(folder(path));
        let candidates = [
            self.importers.get(module_name).filter(|_| is_module),
            test_name.and_then(|name| self.namers.get(name)),
            self.namers.get(name),
            self.namers.get(folder_name).filter(|_| !is_code),
        ];
        let uses = |place: &&u32| {
            let user = &self.paths[**place as usize];
            let is_among = |files: Option<&Vec<u32>>| {
                files.is_some_and(|files| files.binary_search(place).is_ok())
            };
            let imports = |name: &str| is_among(self.importers.get(name));
            let names = |name: &str| is_among(self.namers.get(name));
            // Two folders may hold files of one name, so the user must be near, or say which.
            let can_see = |dir: &str| {
                is_within(user, dir)
                    || self.import_roots.iter().any(|root| root == dir)
                    || imports(file_name(dir))
                    || names(file_name(dir))
            };
            let neighbours = self.modules.get(folder(user));
            let means_neighbour = folder(user) != home
                && !imports(file_name(home))
                && neighbours.is_some_and(|names| names.contains(module_name));
            (is_module && imports(module_name) && can_see(home) && !means_neighbour)
                || ((names(name) || test_name.is_some_and(names)) && can_see(folder(path)))
                || (!is_code && names(folder_name) && can_see(folder(folder(path))))
        };
        let users = candidates.into_iter().flatten().flatten().filter(uses);
        users
            .map(|place| self.paths[*place as usize].as_str())
            .filter(|user| *user != path)
            .collect()
    }
}
