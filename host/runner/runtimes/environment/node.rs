//! Node environments: the `node_modules` that npm fills from `package.json` and its lock file.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cap_std::fs::Dir;
use regex::{Captures, Regex};
use serde_json::Value;

use super::super::RunResult;
use super::copies;
use super::default_registries;
use super::registries::{Registries, settings, variable};
use super::session::{Session, add_file};
use super::{Entrance, Interpreter, PACKAGES, PackageManager, Request, open_dir, text_of};
use crate::corpus::environment::{Environment, normalize_package_name};
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

const LOCK: &str = "package-lock.json";
/// Many projects' peer dependencies conflict, which Yarn and pnpm let pass. The lock file names no
/// registry, so that a colleague can use their own.
const OPTIONS: &str = "--ignore-scripts --force --no-audit --no-fund --no-progress \
    --no-update-notifier --loglevel=error --fetch-retry-mintimeout=500 --fetch-retry-maxtimeout=3000 \
    --omit-lockfile-registry-resolved";

pub struct Npm;

impl PackageManager for Npm {
    fn registries(&self, interpreter: &Interpreter) -> Registries {
        let mut registries = Registries::new();
        let mut npmrc = String::new();
        for (key, value) in user_settings(interpreter) {
            if key.starts_with("//") {
                registries.secrets.push(value.clone());
            } else if key == "registry" || key.ends_with(":registry") || key == "cafile" {
                registries.allow(&value);
            } else if key != "strict-ssl" {
                continue;
            }
            npmrc += &format!("{key}={value}\n");
        }
        registries.home_files.push((".npmrc", npmrc));
        registries
    }

    fn resolve(&self, session: &mut Session, request: &Request) -> RunResult<Tree> {
        let before = format!("--before={}", request.cutoff());
        let line = format!("npm install --package-lock-only {OPTIONS}");
        session.run_as_of(&line, &[], &[&before])?;
        let mut files = Tree::default();
        let dir = format!("{}/", session.dir);
        for path in request
            .tree
            .paths()
            .filter(|path| file_name(path) == "package.json")
        {
            let name = path.strip_prefix(&dir).unwrap_or(path);
            add_file(
                &mut files,
                name,
                without_tags(text_of(&request.tree, path)?),
            )?;
        }
        add_file(&mut files, LOCK, without_tags(session.read(LOCK)?))?;
        Ok(files)
    }

    fn prepare(
        &self,
        session: &mut Session,
        environment: &Environment,
        dir: &Path,
    ) -> RunResult<()> {
        let packages = dir.join(PACKAGES);
        let mut manifests = Tree::default();
        for path in environment.files.paths() {
            // Any other file, such as an `.npmrc`, could give npm settings of the corpus's own.
            if [LOCK, "package.json"].contains(&file_name(path)) {
                add_file(&mut manifests, path, text_of(&environment.files, path)?)?;
            }
        }
        std::fs::remove_dir(&packages)?;
        manifests.write(&packages)?;
        let prefix = ["--prefix", &packages.to_string_lossy()];
        session.run(&format!("npm install {OPTIONS}"), &prefix)?;
        if !environment.spec.skip_install_scripts {
            // Install scripts get no token of the user's.
            let npmrc = session.runner.workspace.home().join(".npmrc");
            let text = std::fs::read_to_string(&npmrc)?;
            let public = text.lines().filter(|line| !line.starts_with("//"));
            std::fs::write(npmrc, Vec::from_iter(public).join("\n"))?;
            // With this, node-gyp uses the headers that came with Node and downloads none.
            session.set("npm_config_nodedir", session.interpreter.prefix.clone());
            session.run("npm rebuild --no-update-notifier --loglevel=error", &prefix)?;
        }
        let names = environment.spec.project.keys();
        let names = names.map(|name| normalize_package_name(name)).collect();
        let root = open_dir(dir)?;
        for folder in module_folders(environment) {
            let mut found = Vec::new();
            copies::search(&packages.join(folder), "", &names, 0, &mut found);
            for copy in found {
                let copy = copy.strip_prefix(dir).unwrap_or(&copy);
                let manifest = root.read(copy.join("package.json")).unwrap_or_default();
                let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
                let [name, version] =
                    ["name", "version"].map(|key| manifest[key].as_str().unwrap_or_default());
                if !environment.spec.keeps(name, version) {
                    root.remove_dir_all(copy)?;
                }
            }
        }
        Ok(())
    }

    fn enter(&self, entrance: &mut Entrance) -> io::Result<()> {
        let prepared = entrance.prepared;
        let spec = &prepared.environment.spec;
        let packages = prepared.dir.join(PACKAGES);
        let source = open_dir(&packages)?;
        let mut links = BTreeMap::new();
        for folder in module_folders(&prepared.environment) {
            list_links(&source, &folder, &packages, &mut links)?;
        }
        // A package that needs the project gets the tree's.
        for (name, folder) in &spec.project {
            let link = Path::new("node_modules").join(name);
            links.insert(link, entrance.tree_path.join(folder.normalized()));
        }
        for (link, target) in links {
            let link: PathBuf = Path::new(spec.dir()).join(link).components().collect();
            let link = link.strip_prefix(".").unwrap_or(&link);
            // What the tree has itself comes first.
            let made = entrance.tree.create_dir_all(link.parent().unwrap_or(link));
            if made
                .and_then(|()| entrance.tree.symlink_contents(target, link))
                .is_ok()
            {
                entrance.added.push(link.display().to_string());
            }
        }
        let modules = entrance.tree_path.join(spec.dir()).join("node_modules");
        entrance.programs = vec![modules.join(".bin"), prepared.interpreter.bin()];
        entrance.set("NODE_PATH", modules);
        entrance.set("npm_config_offline", "true");
        entrance.set("npm_config_update_notifier", "false");
        Ok(())
    }
}

/// Lets any version meet a dependency on a tag such as `next`, in a manifest or a lock file. npm would
/// otherwise pass over the locked version, and install whatever has the tag today.
fn without_tags(text: String) -> String {
    fn loosen(value: &mut Value, is_dependency: bool) {
        let is_tag = |range: &str| range.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        match value {
            Value::String(range) if is_dependency && is_tag(range) => *range = "*".into(),
            Value::Object(object) => {
                for (key, inner) in object {
                    let is_list = key == "dependencies" || key.ends_with("Dependencies");
                    loosen(
                        inner,
                        if inner.is_object() {
                            is_list
                        } else {
                            is_dependency
                        },
                    );
                }
            }
            _ => {}
        }
    }
    let Ok(mut value) = serde_json::from_str(&text) else {
        return text;
    };
    loosen(&mut value, false);
    format!("{value:#}\n")
}

/// The `node_modules` beside each of the environment's manifests.
fn module_folders(environment: &Environment) -> Vec<PathBuf> {
    let paths = environment.files.paths();
    let manifests = paths.filter(|path| file_name(path) == "package.json");
    manifests
        .map(|path| Path::new(path.as_str()).with_file_name("node_modules"))
        .collect()
}

/// Lists a link to each package in `folder`. The tree's `node_modules` is then a real folder, in
/// which tools can keep their caches.
fn list_links(
    source: &Dir,
    folder: &Path,
    packages: &Path,
    links: &mut BTreeMap<PathBuf, PathBuf>,
) -> io::Result<()> {
    for entry in source.read_dir(folder).into_iter().flatten() {
        let entry = entry?;
        let path = folder.join(entry.file_name());
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_symlink() {
            // npm's own links are relative, so in the tree they lead to the tree's packages.
            links.insert(path.clone(), source.read_link_contents(&path)?);
        } else if name.starts_with('@') || name == ".bin" {
            list_links(source, &path, packages, links)?;
        } else {
            links.insert(path.clone(), packages.join(path));
        }
    }
    Ok(())
}

/// npm's settings, from the machine's file, the user's file and the variables.
fn user_settings(interpreter: &Interpreter) -> BTreeMap<String, String> {
    let from_variables = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.into_string().ok()?.to_lowercase();
        let key = name.strip_prefix("npm_config_")?.replace('_', "-");
        Some((key, value.into_string().ok()?))
    });
    let from_variables = BTreeMap::from_iter(from_variables);
    let user_file = from_variables.get("userconfig").map(PathBuf::from);
    let user_file = user_file.or_else(|| Some(dirs::home_dir()?.join(".npmrc")));
    let files = ["/etc/npmrc".into(), interpreter.prefix.join("etc/npmrc")];
    let mut all = BTreeMap::new();
    for file in files.into_iter().chain(user_file) {
        all.extend(parse_npmrc(&settings(&file)));
    }
    all.extend(from_variables);
    if !all.contains_key("registry") {
        all.extend(default_registries::node(interpreter).map(|url| ("registry".into(), url)));
    }
    all
}

fn parse_npmrc(text: &str) -> Vec<(String, String)> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{(\w+)\??\}").unwrap());
    let expand = |name: &Captures| variable(&name[1]).unwrap_or_default();
    let text = VARIABLE.replace_all(text, expand);
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with([';', '#']));
    let pairs = lines.filter_map(|line| line.split_once('='));
    pairs
        .map(|(key, value)| (key.trim().into(), value.trim().trim_matches('"').into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dependency_on_a_tag_is_met_by_the_locked_version() {
        let lock = |range| {
            let package =
                serde_json::json!({"name": "a", "dependencies": {"b": range, "c": "^1.0"}});
            format!(
                "{:#}\n",
                serde_json::json!({"packages": {"node_modules/a": package}})
            )
        };
        assert_eq!(without_tags(lock("next")), lock("*"));
    }

    #[test]
    fn settings_are_read_as_npm_reads_them() {
        let text =
            "; mine\nregistry = \"https://a.test/\"\n//a.test/:_authToken=${CARGO_PKG_NAME}==\n";
        let expected = [
            ("registry", "https://a.test/"),
            ("//a.test/:_authToken", "evalbox=="),
        ];
        assert_eq!(
            parse_npmrc(text),
            expected.map(|(key, value)| (key.into(), value.into()))
        );
    }
}
