//! Takes a record's `eval_script` apart.
//!
//! evalbox lays the hidden tests over a clean tree itself, so the lines that do that with git are
//! dropped. What is left says how to enter the environment, install the project and run the tests.

use crate::base::error::InputError;

const START: &str = ">>>>> Start Test Output";
const END: &str = ">>>>> End Test Output";

#[derive(Debug, Default, PartialEq)]
pub struct Script {
    /// The lines that activate a conda environment.
    pub activation: Vec<String>,
    /// The folder in which the tests run.
    pub workdir: Option<String>,
    /// What is exported before the project is installed.
    pub variables: Vec<(String, String)>,
    /// The lines that install the project.
    pub install: Vec<String>,
    /// The packages that it has pip install beside the project.
    pub requirements: Vec<String>,
    /// The lines that run the tests, after those that set things up for them alone.
    pub tests: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Install,
    AfterHiddenTests,
    Tests,
}

impl Script {
    pub fn read(text: &str) -> Result<Self, InputError> {
        let mut script = Self::default();
        let mut part = Part::Install;
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if line.contains(START) {
                part = Part::Tests;
            } else if line.contains(END) && part == Part::Tests && !script.tests.is_empty() {
                return Ok(script);
            } else if part == Part::Tests {
                script.tests.push(line.into());
            } else if let Some((_, mark)) = line
                .split_once("<<")
                .filter(|_| line.starts_with("git apply"))
            {
                let mark = mark.trim().trim_matches(['\'', '"']);
                lines.find(|line| *line == mark);
                part = Part::AfterHiddenTests;
            } else {
                script.add(line.trim(), part);
            }
        }
        let message = format!("its `eval_script` has no command between `{START}` and `{END}`");
        Err(InputError::new(message))
    }

    fn add(&mut self, line: &str, part: Part) {
        let words = shlex::split(line).unwrap_or_else(|| vec![line.into()]);
        let words = Vec::from_iter(words.iter().map(String::as_str));
        match words[..] {
            [] | ["set", ..] | ["rm", "-f", ..] => {}
            ["git", ..] if !line.contains("&&") => {}
            ["source" | ".", path] if path.ends_with("/activate") => self.activate(line),
            ["conda", "activate", _] => self.activate(line),
            ["cd", folder] if folder.starts_with('/') => self.workdir = Some(folder.into()),
            ["export", word] if part == Part::Install && !line.contains(['$', '`']) => {
                let variable = word.split_once('=');
                self.variables
                    .extend(variable.map(|(name, value)| (name.into(), value.into())));
            }
            // The system cannot be written to. An image has every locale, and elsewhere one stands in.
            [.., "locale-gen"] => {}
            ["python", "-m", "pip", "install", ref rest @ ..]
            | ["pip", "install", ref rest @ ..]
                if !rest
                    .iter()
                    .any(|word| word.starts_with('.') || *word == "-r") =>
            {
                let packages = rest.iter().filter(|word| !word.starts_with('-'));
                self.requirements.extend(packages.map(ToString::to_string));
            }
            _ if part == Part::Install => self.install.push(line.into()),
            _ => self.tests.push(line.into()),
        }
    }

    fn activate(&mut self, line: &str) {
        if !self.activation.iter().any(|known| known == line) {
            self.activation.push(line.into());
        }
    }

    /// The folder of programs that the activation puts first on `PATH`.
    pub fn programs(&self) -> Option<String> {
        let last_words = self
            .activation
            .iter()
            .filter_map(|line| line.split(' ').next_back());
        let [script, name] = Vec::from_iter(last_words)[..] else {
            return None;
        };
        Some(format!(
            "{}/envs/{name}/bin",
            script.strip_suffix("/bin/activate")?
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_sets_up_and_runs_the_tests_is_kept() {
        let text = format!(
            "#!/bin/bash\nset -uxo pipefail\nsource /opt/c/bin/activate\nconda activate e\ncd /testbed\n\
             sed -i x /etc/locale.gen && locale-gen\nexport LANG=en_US.UTF-8\ngit status\n\
             conda activate e\npython -m pip install -e .[test]\ngit checkout 1a t.py\n\
             git apply -v - <<'EOF_1'\n+print('{START}')\nEOF_1\nexport A=1\npip install -q 'b<2'\n\
             : '{START}'\npytest -rA t.py\n: '{END}'\ngit checkout 1a t.py\n"
        );
        let script = Script::read(&text.replace('\n', "\r\n")).unwrap();
        let expected = Script {
            activation: vec![
                "source /opt/c/bin/activate".into(),
                "conda activate e".into(),
            ],
            workdir: Some("/testbed".into()),
            variables: vec![("LANG".into(), "en_US.UTF-8".into())],
            install: vec!["python -m pip install -e .[test]".into()],
            requirements: vec!["b<2".into()],
            tests: vec!["export A=1".into(), "pytest -rA t.py".into()],
        };
        assert_eq!(script, expected);
        assert_eq!(script.programs().unwrap(), "/opt/c/envs/e/bin");
        assert!(Script::read("pytest\n").is_err());
    }
}
