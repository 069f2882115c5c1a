//! Python environments: a virtual environment that uv fills from `requirements.txt`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use configparser::ini::Ini;
use regex::Regex;

use super::super::packages::{self, Wheels};
use super::super::toolchain::missing_toolchain;
use super::super::{RunResult, Runtimes};
use super::default_registries;
use super::registries::{Registries, settings, variable};
use super::session::{Session, add_file};
use super::{
    Entrance, Interpreter, PACKAGES, PackageManager, Prepared, Request, open_dir, text_of,
};
use crate::base::digest::Digest;
use crate::corpus::environment::{Ecosystem, Environment, normalize_package_name};
use crate::corpus::tree::Tree;

/// The pinned packages of the tests.
pub const REQUIREMENTS: &str = "requirements.txt";
/// The pinned packages that only the project's install step sees.
const BUILD_REQUIREMENTS: &str = "build-requirements.txt";
/// The files of a request, in the project's folder: what the tests and the install step need, and
/// the versions that the project's lock file pins.
pub const WANTED: &str = "evalbox-requirements.in";
pub const BUILD_WANTED: &str = "evalbox-build-requirements.in";
pub const CONSTRAINTS: &str = "evalbox-constraints.txt";
/// Build tools from before this cannot make editable installs.
pub(super) const OLDEST_BUILD_TOOLS: &str = "2023-01-01T00:00:00Z";
/// In a prepared environment, the folder of the build requirements.
pub(super) const BUILD: &str = "build";
/// In a prepared environment, a link to the folder of uv.
const UV_LINK: &str = "uv";
const UV: &str = "uv==0.13.15";
/// Makes Python see what the project's install step installed.
const PROJECT_PTH: &str = "import os, site; \
    'EVALBOX_PROJECT_DIR' in os.environ and site.addsitedir(os.environ['EVALBOX_PROJECT_DIR'])\n";

static PIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([A-Za-z0-9][\w.-]*)(\[[\w.,-]+\])? *===? *\d[\w.!+-]* *(;[^@]*)?$").unwrap()
});

pub(super) struct Uv;

impl PackageManager for Uv {
    fn registries(&self, _: &Interpreter) -> Registries {
        let mut registries = Registries::new();
        let users = UserSettings::read();
        let index = variable("UV_DEFAULT_INDEX").or_else(|| users.get("index-url"));
        let (default_index, default_files) = default_registries::python().unwrap_or_default();
        let index = index.unwrap_or(default_index.clone());
        let more = users.get("extra-index-url").unwrap_or_default();
        let more = format!("{} {more}", variable("UV_INDEX").unwrap_or_default());
        for (name, addresses, separator) in [
            ("UV_DEFAULT_INDEX", index, " "),
            ("UV_EXTRA_INDEX_URL", more, " "),
            (
                "UV_FIND_LINKS",
                users.get("find-links").unwrap_or_default(),
                ",",
            ),
        ] {
            if addresses.contains(&default_index) {
                registries.allow(&default_files);
            }
            let usable = addresses
                .split_whitespace()
                .filter(|address| registries.allow(address));
            let usable = Vec::from_iter(usable).join(separator);
            registries
                .variables
                .extend((!usable.is_empty()).then(|| (name.into(), usable)));
        }
        if let Some(hosts) = users.get("trusted-host") {
            registries
                .variables
                .insert("UV_INSECURE_HOST".into(), hosts);
        }
        if let Some(certificates) = users.get("cert") {
            registries.add_file("SSL_CERT_FILE", &certificates);
        }
        registries
    }

    fn resolve(&self, session: &mut Session, request: &Request) -> RunResult<Tree> {
        start(session)?;
        for (name, value) in &request.spec.variables {
            session.set(name, value);
        }
        let python = session.interpreter.program();
        let cutoff = request.cutoff();
        let mut files = Tree::default();
        for (wanted, pinned, cutoff) in [
            (WANTED, REQUIREMENTS, cutoff.as_str()),
            (
                BUILD_WANTED,
                BUILD_REQUIREMENTS,
                OLDEST_BUILD_TOOLS.max(&cutoff),
            ),
        ] {
            let output = format!("{wanted}.pinned");
            let mut line = format!(
                "uv pip compile --quiet --no-header --no-annotate --no-sources {wanted} \
                 --output-file {output}"
            );
            if wanted == WANTED {
                line += &format!(" --constraints {CONSTRAINTS}");
            }
            let python = ["--python", &python.to_string_lossy()];
            session.run_as_of(&line, &python, &["--exclude-newer", cutoff])?;
            // What is not a pin is the project itself. Its build tools may need a release of it.
            let is_wanted = |line: &&str| {
                let name = PIN
                    .captures(line)
                    .map(|pin| normalize_package_name(&pin[1]));
                name.is_some_and(|name| wanted != WANTED || !is_project(&request.spec, &name))
            };
            let text = session.read(&output)?;
            let pins = text.lines().filter(is_wanted).map(|pin| format!("{pin}\n"));
            add_file(&mut files, pinned, pins.collect())?;
        }
        Ok(files)
    }

    fn prepare(
        &self,
        session: &mut Session,
        environment: &Environment,
        dir: &Path,
    ) -> RunResult<()> {
        let requirements = pins(environment, REQUIREMENTS)?;
        let build_requirements = pins(environment, BUILD_REQUIREMENTS)?;
        let uv = start(session)?;
        std::os::unix::fs::symlink(uv, dir.join(UV_LINK))?;
        let [venv, build] = [PACKAGES, BUILD].map(|name| dir.join(name).display().to_string());
        let python = session.interpreter.program().display().to_string();
        session.run(
            "uv venv --quiet --no-project --allow-existing",
            &["--python", &python, &venv],
        )?;
        let site = format!(
            "{PACKAGES}/lib/python{}/site-packages",
            session.interpreter.series()
        );
        open_dir(dir)?.write(format!("{site}/evalbox-project.pth"), PROJECT_PTH)?;
        session.set("VIRTUAL_ENV", &venv);
        // The packages cannot be written to later, so their bytecode is made now.
        let install = "uv pip install --quiet --no-deps --compile-bytecode --link-mode=copy";
        for (pins, destination) in [
            (requirements, vec![]),
            (build_requirements, vec!["--target", &build]),
        ] {
            if !pins.is_empty() {
                let pins = Vec::from_iter(pins.iter().map(String::as_str));
                session.run(install, &[destination, pins].concat())?;
            }
        }
        Ok(())
    }

    fn enter(&self, entrance: &mut Entrance) -> io::Result<()> {
        let dir = &entrance.prepared.dir;
        let venv = dir.join(PACKAGES);
        entrance.programs = vec![entrance.project_dir().join("bin"), venv.join("bin")];
        if entrance.is_installing {
            entrance
                .programs
                .extend([dir.join(BUILD).join("bin"), dir.join(UV_LINK)]);
            entrance.set("PYTHONPATH", dir.join(BUILD));
            for name in ["UV_OFFLINE", "UV_NO_CONFIG", "UV_NO_CACHE"] {
                entrance.set(name, "1");
            }
        }
        entrance.set("VIRTUAL_ENV", venv);
        Ok(())
    }
}

pub(super) fn is_project(
    spec: &crate::corpus::environment::EnvironmentSpec,
    normalized: &str,
) -> bool {
    spec.project
        .keys()
        .any(|name| normalize_package_name(name) == normalized)
}

/// The lines of one of the environment's files. uv is handed them, so nothing but a name and an
/// exact version may pass.
pub(super) fn pins(environment: &Environment, file: &str) -> RunResult<Vec<String>> {
    let text = text_of(&environment.files, file)?;
    let mut pins = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim();
        let problem = match PIN.captures(line) {
            None if line.is_empty() => continue,
            None => "must have the form `name==version`",
            Some(pin)
                if file == REQUIREMENTS
                    && is_project(&environment.spec, &normalize_package_name(&pin[1])) =>
            {
                "is another copy of the project under test"
            }
            Some(_) => {
                pins.push(line.to_owned());
                continue;
            }
        };
        return Err(missing_toolchain(format!("{file}:{}: `{line}` {problem}", index + 1)).into());
    }
    Ok(pins)
}

/// Puts uv in the session's sandbox, and returns its folder.
pub(super) fn start(session: &mut Session) -> RunResult<PathBuf> {
    let uv = session.runtimes.uv()?;
    session.runner.policy.expose(&uv)?;
    session.runner.policy.programs.push(uv.clone());
    for name in ["UV_NO_CONFIG", "UV_NO_PROGRESS"] {
        session.set(name, "1");
    }
    session.set("UV_PYTHON_DOWNLOADS", "never");
    Ok(uv)
}

impl Runtimes {
    /// The folder of uv: a copy of the one on the user's `PATH`, or else a pinned one from their pip.
    fn uv(&self) -> RunResult<PathBuf> {
        let dir = self.fetch_into_cache(Digest::of(UV), "uv", |dir| {
            let Some(installed) = super::super::tool::find("uv") else {
                return Ok(packages::install(&[UV.into()], dir, Wheels::Native)?);
            };
            std::fs::create_dir_all(dir.join("bin"))?;
            Ok(std::fs::copy(installed, dir.join("bin/uv")).map(drop)?)
        })?;
        Ok(dir.join("bin"))
    }

    /// The folder of uv, if this environment's install step may use it.
    pub(super) fn uv_for(&self, prepared: &Prepared) -> RunResult<Option<PathBuf>> {
        let is_python = prepared.environment.spec.ecosystem == Ecosystem::Python;
        is_python.then(|| self.uv()).transpose()
    }
}

/// The user's settings for uv and pip. Later files override earlier ones.
struct UserSettings {
    pip: Vec<Ini>,
    uv: toml::Table,
}

impl UserSettings {
    fn read() -> Self {
        let home = dirs::home_dir().unwrap_or_default();
        let config = dirs::config_dir().unwrap_or_default();
        let mut files = Vec::from(["/etc/xdg/pip/pip.conf", "/etc/pip.conf"].map(PathBuf::from));
        files.extend([home.join(".pip/pip.conf"), config.join("pip/pip.conf")]);
        files.extend(variable("PIP_CONFIG_FILE").map(PathBuf::from));
        let read = |path: PathBuf| {
            let mut ini = Ini::new();
            ini.set_multiline(true);
            ini.set_inline_comment_symbols(Some(&[]));
            ini.read(settings(&path)).ok().map(|_| ini)
        };
        Self {
            pip: files.into_iter().filter_map(read).collect(),
            uv: settings(&config.join("uv/uv.toml"))
                .parse()
                .unwrap_or_default(),
        }
    }

    /// Looks up a setting by pip's name for it, such as `index-url`.
    fn get(&self, key: &str) -> Option<String> {
        let suffix = key.to_uppercase().replace('-', "_");
        let in_pip_files = || {
            let mut files = self.pip.iter().rev();
            files.find_map(|ini| ini.get("install", key).or_else(|| ini.get("global", key)))
        };
        variable(&format!("UV_{suffix}"))
            .or_else(|| variable(&format!("PIP_{suffix}")))
            .or_else(|| self.in_uv_file(key))
            .or_else(in_pip_files)
    }

    fn in_uv_file(&self, key: &str) -> Option<String> {
        let is_default = match key {
            "index-url" => true,
            "extra-index-url" => false,
            _ => return None,
        };
        let indexes = self.uv.get("index").and_then(toml::Value::as_array);
        let urls = indexes.into_iter().flatten().filter_map(|index| {
            let default = index.get("default").and_then(toml::Value::as_bool);
            index
                .get("url")?
                .as_str()
                .filter(|_| default.unwrap_or(false) == is_default)
        });
        let urls = urls.chain(self.uv.get(key).and_then(toml::Value::as_str));
        Some(Vec::from_iter(urls).join(" ")).filter(|urls| !urls.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::environment::EnvironmentSpec;

    fn read(requirements: &str) -> Result<Vec<String>, String> {
        let mut spec = EnvironmentSpec::new(Ecosystem::Python, "3".into());
        spec.project.insert("My.Lib".into(), ".".into());
        let environment = Environment::new(spec, Tree::of(&[(REQUIREMENTS, requirements)]));
        pins(&environment, REQUIREMENTS).map_err(|error| error.into_anyhow().to_string())
    }

    #[test]
    fn only_pins_of_other_packages_reach_the_installer() {
        let saved = "\u{feff}# tests\r\n\r\nsix==1.16.0  # old\r\na[b]==2 ; os_name == 'posix'\r\n";
        assert_eq!(
            read(saved).unwrap(),
            ["six==1.16.0", "a[b]==2 ; os_name == 'posix'"]
        );
        for (line, expected) in [
            ("--index-url=https://a.test", "must have the form"),
            ("six @ file:///etc", "must have the form"),
            ("six>=1", "must have the form"),
            ("my_lib==9", "another copy of the project"),
        ] {
            let error = read(&format!("a==1\n{line}")).unwrap_err();
            assert!(
                error.starts_with("requirements.txt:2: ") && error.contains(expected),
                "{error}"
            );
        }
    }
}
