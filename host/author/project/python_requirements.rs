//! Gathers the lists of packages that a Python project names for its development.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use configparser::ini::Ini;
use regex::Regex;
use toml::Value;

use super::{Project, lookup, resolve, within};
use crate::corpus::environment::normalize_package_name;
use crate::corpus::path::{folders_above, join};

/// Lists that include one another are followed this deep.
const MAX_INCLUDES: usize = 5;

/// A name, its extras, and the rest: versions and a marker.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z0-9][\w.-]*|\.)\s*(?:\[([\w.,\s-]*)\])?\s*(\(?[<>=!~;][^@{}]*)?$")
        .unwrap()
});
/// A file such as `requirements-dev.txt`, `test_requirements.in` or `requirements/tests.txt`.
static LIST_FILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:[\w.-]+/)?(?:(\w+)[-_])?requirements(?:[-_./]([\w-]+))?\.(?:txt|in|pip)$")
        .unwrap()
});
static SETUP_LIST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r#"(?i)\b(tests?_require|setup_requires|install_requires)\w*\s*=\s*\[((?:[^\]"']|"[^"]*"|'[^']*')*)\]"#,
    )
    .unwrap()
});
static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""([^"]*)"|'([^']*)'"#).unwrap());

/// The lines of each list, by its name: `test`, `dev`, `docs` and so on. The name is empty for a
/// plain `requirements.txt`. A line that starts with `.` is the project itself.
#[derive(Default)]
pub struct Lists(pub BTreeMap<String, BTreeSet<String>>);

/// The package that a line of a list names.
pub fn name_in(line: &str) -> String {
    let found = REQUIREMENT.captures(line);
    found
        .map(|found| normalize_package_name(&found[1]))
        .unwrap_or_default()
}

pub fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = value.and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str)
}

fn entries<'v>(value: &'v Value, keys: &str) -> impl Iterator<Item = (&'v String, &'v Value)> {
    lookup(value, keys)
        .and_then(Value::as_table)
        .into_iter()
        .flatten()
}

pub fn ini(text: String) -> Ini {
    let mut ini = Ini::new();
    ini.set_multiline(true);
    ini.set_inline_comment_symbols(Some(&['#']));
    // A file that cannot be read names nothing.
    let _ = ini.read(text);
    ini
}

struct Gatherer<'a> {
    project: &'a Project<'a>,
    dir: &'a str,
    own_name: Option<String>,
    lists: Lists,
}

impl Lists {
    /// Reads the lists of the project in `dir`, which is called `own_name`.
    pub fn read(project: &Project, dir: &str, own_name: Option<&str>) -> Self {
        let mut gatherer = Gatherer {
            project,
            dir,
            own_name: own_name.map(normalize_package_name),
            lists: Self::default(),
        };
        gatherer.read_list_files();
        gatherer.read_pyproject(&project.toml(&join(dir, "pyproject.toml")));
        // The members of a workspace often leave their tools to its root.
        if !dir.is_empty() {
            gatherer.read_dependency_groups(&project.toml("pyproject.toml"));
        }
        gatherer.read_older_settings();
        gatherer.lists
    }

    /// The lines of the lists that have one of these names.
    pub fn named(&self, names: &[&str]) -> BTreeSet<String> {
        let lists = names.iter().filter_map(|name| self.0.get(*name));
        lists.flatten().cloned().collect()
    }
}

impl Gatherer<'_> {
    /// Adds a line as pip would read it. Options, URLs and other folders are left out.
    fn add(&mut self, list: &str, line: &str, dir: &str, depth: usize) {
        let line = line.replace("{toxinidir}/", "").replace("{toxinidir}", ".");
        let line = line.split(" #").next().unwrap_or_default();
        let line = line
            .split(" --")
            .next()
            .unwrap_or_default()
            .trim_end_matches('\\')
            .trim();
        if let Some(file) = line
            .strip_prefix("-r")
            .or(line.strip_prefix("--requirement"))
        {
            if let Some(path) = resolve(dir, file.trim()).filter(|_| depth < MAX_INCLUDES) {
                self.add_file(list, &path, depth + 1);
            }
            return;
        }
        let line = line
            .trim_start_matches("-e")
            .trim_start()
            .trim_start_matches("file:");
        let line = line.split('@').next().unwrap_or_default().trim();
        let Some(found) = REQUIREMENT.captures(line) else {
            return;
        };
        let line = if &found[1] == "." || Some(normalize_package_name(&found[1])) == self.own_name {
            found.get(2).map_or(".".into(), |extras| {
                format!(".[{}]", extras.as_str().replace(' ', ""))
            })
        } else {
            line.to_owned()
        };
        self.lists
            .0
            .entry(list.to_lowercase())
            .or_default()
            .insert(line);
    }

    fn add_all<'l>(&mut self, list: &str, lines: impl IntoIterator<Item = &'l str>) {
        for line in lines {
            self.add(list, line, self.dir, 0);
        }
    }

    fn add_file(&mut self, list: &str, path: &str, depth: usize) {
        for line in self.project.text(path).lines() {
            self.add(list, line, folders_above(path)[0], depth);
        }
    }

    fn read_list_files(&mut self) {
        for path in self.project.tree.paths() {
            let Some(inner) = within(self.dir, path) else {
                continue;
            };
            let Some(found) = LIST_FILE.captures(inner) else {
                continue;
            };
            let is_compiled = |stem| self.project.has(&format!("{stem}.txt"));
            if path.strip_suffix(".in").is_some_and(is_compiled) {
                continue;
            }
            let folder = inner.split_once('/').map(|(folder, _)| folder);
            let name = found.get(1).or(found.get(2)).map(|name| name.as_str());
            let name = match (folder, name) {
                (Some(folder), _) if folder.starts_with("doc") || folder.starts_with("example") => {
                    "docs"
                }
                (_, name) => name.or(folder).unwrap_or_default(),
            };
            self.add_file(name, path, 0);
        }
    }

    fn read_pyproject(&mut self, pyproject: &Value) {
        self.read_dependency_groups(pyproject);
        for keys in [
            "project.optional-dependencies",
            "tool.pdm.dev-dependencies",
            "tool.flit.metadata.requires-extra",
        ] {
            for (name, list) in entries(pyproject, keys) {
                self.add_all(name, strings(Some(list)));
            }
        }
        for (name, _) in entries(pyproject, "tool.poetry.extras") {
            self.add_all(name, [format!(".[{name}]").as_str()]);
        }
        self.add_all(
            "runtime",
            strings(lookup(pyproject, "project.dependencies")),
        );
        self.add_table("runtime", pyproject, "tool.poetry.dependencies");
        self.add_table("dev", pyproject, "tool.poetry.dev-dependencies");
        for (name, group) in entries(pyproject, "tool.poetry.group") {
            self.add_table(name, group, "dependencies");
        }
        for keys in ["tool.uv.dev-dependencies", "tool.rye.dev-dependencies"] {
            self.add_all("dev", strings(lookup(pyproject, keys)));
        }
        for (name, settings) in entries(pyproject, "tool.hatch.envs") {
            let name = name.replace("hatch-", "").replace("default", "dev");
            for key in ["dependencies", "extra-dependencies"] {
                self.add_all(&name, strings(settings.get(key)));
            }
            self.add_extras(&name, strings(settings.get("features")));
        }
        self.add_all(
            "tox",
            strings(lookup(pyproject, "tool.tox.env_run_base.deps")),
        );
        self.add_extras(
            "tox",
            strings(lookup(pyproject, "tool.tox.env_run_base.extras")),
        );
    }

    fn read_dependency_groups(&mut self, pyproject: &Value) {
        for (name, _) in entries(pyproject, "dependency-groups") {
            let mut included = vec![name.as_str()];
            let mut next = 0;
            while let Some(group) = included.get(next) {
                let items = pyproject["dependency-groups"].get(group);
                self.add_all(name, strings(items));
                let items = items.and_then(Value::as_array).into_iter().flatten();
                let more = items.filter_map(|item| item.get("include-group")?.as_str());
                included.extend(Vec::from_iter(
                    more.filter(|group| !included.contains(group)),
                ));
                next += 1;
            }
        }
    }

    fn add_extras<'l>(&mut self, list: &str, extras: impl Iterator<Item = &'l str>) {
        for extra in extras.filter(|extra| !extra.trim().is_empty()) {
            self.add_all(list, [format!(".[{}]", extra.trim()).as_str()]);
        }
    }

    /// Adds a table of names and versions, as Poetry and Pipenv write them.
    fn add_table(&mut self, list: &str, value: &Value, keys: &str) {
        for (name, wanted) in entries(value, keys).filter(|(name, _)| *name != "python") {
            let version = wanted
                .get("version")
                .unwrap_or(wanted)
                .as_str()
                .unwrap_or("*");
            let extras = Vec::from_iter(strings(wanted.get("extras"))).join(",");
            let extras = if extras.is_empty() {
                extras
            } else {
                format!("[{extras}]")
            };
            self.add_all(
                list,
                [format!("{name}{extras}{}", standard_versions(version)).as_str()],
            );
        }
    }

    fn read_older_settings(&mut self) {
        let (project, dir) = (self.project, self.dir);
        let text = |name| project.text(&join(dir, name));
        let pipfile = project.toml(&join(dir, "Pipfile"));
        self.add_table("runtime", &pipfile, "packages");
        self.add_table("dev", &pipfile, "dev-packages");
        let setup = ini(text("setup.cfg"));
        let extras = setup.get_map_ref().get("options.extras_require");
        for (name, list) in extras.into_iter().flatten() {
            self.add_all(name, list.iter().flat_map(|list| list.lines()));
        }
        for (list, key) in [
            ("test", "tests_require"),
            ("build", "setup_requires"),
            ("runtime", "install_requires"),
        ] {
            self.add_all(list, setup.get("options", key).unwrap_or_default().lines());
        }
        for found in SETUP_LIST.captures_iter(&text("setup.py")) {
            let list = match &*found[1].to_lowercase() {
                "setup_requires" => "build",
                "install_requires" => "runtime",
                _ => "test",
            };
            let lines = STRING
                .captures_iter(&found[2])
                .map(|string| string.extract::<1>().1[0]);
            self.add_all(list, lines);
        }
        for tox in [ini(text("tox.ini")), setup] {
            self.add_all(
                "tox",
                tox.get("testenv", "deps").unwrap_or_default().lines(),
            );
            self.add_extras(
                "tox",
                tox.get("testenv", "extras")
                    .unwrap_or_default()
                    .split(['\n', ',']),
            );
        }
    }
}

/// Turns Poetry's versions, such as `^1.2`, into the standard form.
pub fn standard_versions(versions: &str) -> String {
    let versions = versions.trim();
    let numbers = |rest: &str| {
        Vec::from_iter(
            rest.trim()
                .split('.')
                .map_while(|part| part.parse::<u32>().ok()),
        )
    };
    let range = |rest: &str, fixed: usize| {
        let mut upper = numbers(rest);
        upper.truncate(fixed + 1);
        let upper = Vec::from_iter(upper.iter().map(u32::to_string)).join(".");
        format!(">={},=={upper}.*", rest.trim())
    };
    match (versions.strip_prefix('^'), versions.strip_prefix('~')) {
        _ if versions == "*" || versions.contains('|') => String::new(),
        (Some(rest), _) => range(
            rest,
            numbers(rest)
                .iter()
                .position(|&number| number > 0)
                .unwrap_or(0),
        ),
        (_, Some(rest)) if !rest.starts_with('=') => range(rest, 1),
        _ if versions.starts_with(|c: char| c.is_ascii_digit()) => format!("=={versions}"),
        _ => versions.to_owned(),
    }
}

/// A pin for each package that the project's lock file has in only one version.
pub fn locked_versions(project: &Project, dir: &str, own_name: Option<&str>) -> Vec<String> {
    const LOCKS: [&str; 3] = ["uv.lock", "poetry.lock", "pdm.lock"];
    let mut paths = [dir, ""]
        .into_iter()
        .flat_map(|dir| LOCKS.map(|name| join(dir, name)));
    let lock = project.toml(&paths.find(|path| project.has(path)).unwrap_or_default());
    let mut versions: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for package in lock
        .get("package")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
    {
        let field = |key| package.get(key).and_then(Value::as_str);
        let is_published = package
            .get("source")
            .is_none_or(|source| source.get("registry").is_some());
        if let (Some(name), Some(version), true) = (field("name"), field("version"), is_published) {
            versions
                .entry(normalize_package_name(name))
                .or_default()
                .insert(version);
        }
    }
    versions.retain(|name, all| {
        all.len() == 1 && own_name.map(normalize_package_name).as_ref() != Some(name)
    });
    let pins = versions
        .iter()
        .flat_map(|(name, all)| all.iter().map(move |version| format!("{name}=={version}")));
    pins.filter(|pin| REQUIREMENT.is_match(pin)).collect()
}
