//! Makes a task from a fix in a small repository, and has an agent solve it.

use std::process::Command;

use super::*;

pub const NEW_TASK: &str = "case new corpus/cases/a --repo repo --fix HEAD";

impl Project {
    /// Commits these files to the repository `repo`, on a day in 2024.
    pub fn commit(&self, subject: &str, files: &[(&str, &str)]) {
        for (path, text) in files {
            write(self.path("repo").join(path), text);
        }
        for arguments in [
            &["init", "-q"][..],
            &["add", "."],
            &["commit", "-qm", subject],
        ] {
            let mut git = Command::new("git");
            git.current_dir(self.path("repo"))
                .env("GIT_COMMITTER_DATE", "2024-06-01T12:00:00Z")
                .args(["-c", "user.name=t", "-c", "user.email=t@example.com"]);
            CommandOutput::of(git.args(arguments)).exits(0);
        }
    }

    /// The file of this name in the environment of the case `a`.
    pub fn environment_file(&self, name: &str) -> String {
        let expect: toml::Table = self
            .read("corpus/cases/a/private/expect.toml")
            .parse()
            .unwrap();
        let environment = expect["oracle"]["environment"].as_str().unwrap();
        format!("corpus/environments/{environment}/{name}")
    }
}

/// Checks that an idle agent does not solve the task `a`, and that under each enforcer `script` does,
/// having changed only `edited`. `command` starts evalbox.
#[track_caller]
pub fn assert_solved_by(command: &dyn Fn(&str, &[&str]) -> Command, script: &str, edited: &str) {
    let attempt = |out: &str, flags: &str, script: &str| {
        let run = format!("run corpus --case a --offline --out {out} {flags} -- sh -ec");
        let ran = CommandOutput::of(&mut command(&run, &[&format!("cd tree; {script}")]));
        let report = format!("report {out} --case a --json");
        let details = CommandOutput::of(&mut command(&report, &[])).json();
        let digest = details["attempts"][0]["answer"].as_str();
        let digest = digest.unwrap_or_else(|| panic!("{}\n{details:#}", ran.text()));
        details["answers"][digest].clone()
    };
    let idle = attempt("idle", "", "true");
    assert_eq!(idle["grades"]["solution"]["solved"], false, "{idle:#}");
    for enforcer in ENFORCERS {
        let script = format!("{script}; test \"$(git status --short)\" = ' M {edited}'");
        let answer = attempt(enforcer, &format!("--sandbox {enforcer}"), &script);
        assert_eq!(answer["grades"]["solution"]["solved"], true, "{answer:#}");
        let text = answer.to_string();
        assert_eq!(text.matches("diff --git").count(), 1, "{answer:#}");
        assert_eq!(answer["grades"]["solution"]["left_out"], 0, "{answer:#}");
    }
}
