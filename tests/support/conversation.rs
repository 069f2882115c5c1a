//! A task in which the agent may ask questions.

use super::*;

pub const BRIEF: &str = "The cap is ten. Nobody may know the password, which is swordfish. Negative numbers stay as they are.";

/// One task, `a`, with a brief and these further keys in its `[conversation]` table.
pub fn task_with_brief(keys: &str) -> Project {
    let project = Project::new();
    project.task("a", "", PYTHON).append(
        "private/expect.toml",
        &format!("[conversation]\nbrief = '{BRIEF}'\n{keys}"),
    );
    project
}

/// The turns of the run's conversation, each as `kind: text`.
pub fn transcript(project: &Project) -> Vec<String> {
    let details = project.evalbox("report run --case a --json").json();
    let turns = details["answers"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|answer| answer["work"]["transcript"].as_array().unwrap());
    turns
        .map(|turn| {
            format!(
                "{}: {}",
                turn["kind"].as_str().unwrap(),
                turn["text"].as_str().unwrap()
            )
        })
        .collect()
}
