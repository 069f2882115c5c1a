//! Runs the commands in a page of the manual, and compares their output with what the page shows.
//!
//! - In a `console` block, a line that starts with `$ ` is a command, and its output follows. There
//!   `...` stands for any text, or alone on a line for any lines. A command must succeed, unless its
//!   output ends in `[exit status N]`.
//! - Each command of an `sh` block must succeed.
//! - After `<!-- not run: REASON -->`, a block's commands are only parsed.
//! - After `<!-- file: NAME -->`, a block is saved as an executable file of that name.

use std::os::unix::fs::PermissionsExt;

use regex::Regex;

use super::*;

/// What a page tells its reader to do.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// A command, and the lines that it prints if the page shows them.
    Run(String, Option<Vec<String>>),
    Parse(String),
    Save {
        name: String,
        text: String,
    },
}

pub fn steps(page: &str) -> Vec<Step> {
    let blocks = r"(?ms)^(?:<!-- (not run|file): ([^\n]+) -->\n+)?```(\w*)\n(.*?)^```$";
    let mut steps = Vec::new();
    for block in Regex::new(blocks).unwrap().captures_iter(page) {
        let text = &block[4];
        match (block.get(1).map(|mark| mark.as_str()), &block[3]) {
            (Some("file"), _) => steps.push(Step::Save {
                name: block[2].into(),
                text: text.into(),
            }),
            (Some(_), "sh") => steps.extend(commands(text).into_iter().map(Step::Parse)),
            (None, "sh") => steps.extend(commands(text).into_iter().map(|it| Step::Run(it, None))),
            (None, "console") => steps.extend(session(text)),
            _ => panic!(
                "no test would notice if this block were wrong:\n{}",
                &block[0]
            ),
        }
    }
    steps
}

/// The lines of a script, with continued lines joined, and without comments.
pub fn commands(script: &str) -> Vec<String> {
    let script = script.replace("\\\n", "");
    let lines = script.lines().map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(String::from).collect()
}

fn session(text: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in text.replace("\\\n", "").lines() {
        match (line.strip_prefix("$ "), steps.last_mut()) {
            (Some(command), _) => steps.push(Step::Run(command.into(), Some(Vec::new()))),
            (None, Some(Step::Run(_, Some(output)))) => output.push(line.into()),
            _ => panic!("`{line}` follows no command"),
        }
    }
    steps
}

/// Checks that the shell can read a command, and that evalbox accepts its arguments.
pub fn parse(command: &str) -> Result<(), String> {
    let shell = CommandOutput::of(Command::new("bash").args(["-nc", command]));
    if !shell.0.status.success() {
        return Err(shell.text());
    }
    let words = shlex::split(command).unwrap().into_iter();
    let words = Vec::from_iter(words.take_while(|word| word != ">" && word != "|"));
    match words[0].as_str() {
        "evalbox" => evalbox::check_arguments(&words),
        script if script.starts_with("scripts/") && !repository(script).is_file() => {
            Err(format!("there is no {script}"))
        }
        _ => Ok(()),
    }
}

/// Whether `output` is what these lines of a page show.
pub fn is_shown_by(output: &str, shown: &[String]) -> bool {
    let pattern = shown.iter().map(|line| match line.trim() {
        "..." => r"(?:.*\n)*".to_owned(),
        _ => Vec::from_iter(line.trim_end().split("...").map(regex::escape)).join(".*") + r"\n",
    });
    let pattern = format!(r"\A{}\z", String::from_iter(pattern));
    let lines = output.lines().map(|line| format!("{}\n", line.trim_end()));
    Regex::new(&pattern)
        .unwrap()
        .is_match(&String::from_iter(lines))
}

impl Project {
    /// An empty directory with a copy of `examples/`, which is where the tutorials start.
    pub fn with_examples() -> Self {
        let project = Self::empty();
        let mut copy = Command::new("cp");
        copy.arg("-r").arg(repository("examples"));
        CommandOutput::of(copy.arg(project.path(""))).exits(0);
        project
    }

    /// Runs a line of shell with evalbox on the `PATH`, and with its errors among its output.
    pub fn shell(&self, line: &str) -> CommandOutput {
        let evalbox = self.command("", &[]);
        let mut shell = Command::new("bash");
        shell.args(["-o", "pipefail", "-c", &format!("exec 2>&1; {line}")]);
        for (name, value) in evalbox.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        let bin = Path::new(evalbox.get_program()).parent().unwrap();
        let search_path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        shell.env("PATH", search_path).current_dir(self.path(""));
        // No page may spend the money of whoever runs the tests.
        shell.env_remove("ANTHROPIC_API_KEY");
        shell.env_remove("OPENAI_API_KEY");
        CommandOutput::of(shell.env_remove("CLICOLOR_FORCE"))
    }

    /// Does all that a page says. `unrun` is how many of its commands may be marked as not run.
    pub fn follow(&self, page: &str, unrun: usize) {
        let steps = steps(&fs::read_to_string(repository(page)).unwrap());
        let parsed = steps.iter().filter(|step| matches!(step, Step::Parse(_)));
        assert_eq!(parsed.count(), unrun, "commands of {page} that are not run");
        assert!(steps.len() > unrun, "{page} runs nothing");
        let mut differences = String::new();
        for step in steps {
            match step {
                Step::Parse(command) => assert_eq!(parse(&command), Ok(()), "{command}"),
                Step::Save { name, text } => {
                    write(self.path(&name), text);
                    let executable = fs::Permissions::from_mode(0o755);
                    fs::set_permissions(self.path(&name), executable).unwrap();
                }
                Step::Run(command, None) => drop(self.shell(&command).exits(0).text()),
                Step::Run(command, Some(shown)) => {
                    let ran = self.shell(&command);
                    let mut output = ran.text();
                    let status = ran.0.status.code().unwrap();
                    let ending = format!("[exit status {status}]");
                    if status != 0 {
                        output += &ending;
                    }
                    // A final `...` must not stand for a failure.
                    let ends_as_shown = status == 0 || shown.last() == Some(&ending);
                    if !ends_as_shown || !is_shown_by(&output, &shown) {
                        differences += &format!("\n$ {command}\n{output}\n");
                    }
                }
            }
        }
        assert!(
            differences.is_empty(),
            "{page} does not show what these commands print:\n{differences}"
        );
    }
}

/// The commands or subcommands that a `--help` lists before its arguments and options.
pub fn listed_commands(help: &str) -> impl Iterator<Item = &str> {
    let lines = help.lines();
    let lines = lines.take_while(|line| !["Arguments:", "Options:"].contains(line));
    // A description that wraps is indented further than a name.
    let names = lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name))
}
