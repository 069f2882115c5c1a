//! A request as the text that a model is sent.

use crate::base::text::{fenced, name_of};
use crate::executor::protocol::payload::{Purpose, Request, TREE};

/// The parts that are the same for every case come first, where a prompt cache can hold them.
pub fn of(request: &Request) -> String {
    if request.kind == Purpose::Question {
        return format!("{}\n\n{}", request.instructions, request.goal);
    }
    let mut parts: Vec<String> = request.skill.iter().map(|skill| skill.prompt()).collect();
    parts.push(request.instructions.clone());
    parts.push(format!("## goal\n\n{}", request.goal));
    let claims = request.validation.iter().map(|claim| {
        format!(
            "`{}`: {} {}",
            claim.command,
            name_of(&claim.status),
            claim.result.as_deref().unwrap_or_default()
        )
    });
    for (title, items) in [
        ("acceptance criteria", request.acceptance_criteria.clone()),
        ("validation", claims.collect()),
        (
            "editable",
            request.editable.iter().map(ToString::to_string).collect(),
        ),
        ("forbid", request.forbid.iter().map(name_of).collect()),
    ] {
        if !items.is_empty() {
            parts.push(format!("## {title}\n\n- {}", items.join("\n- ")));
        }
    }
    if !request.context.is_empty() {
        parts.push(format!("## context\n\n{}", request.context));
    }
    if request.kind == Purpose::Review {
        parts.push(format!("## diff\n\n{}", fenced(&request.diff)));
    } else {
        parts.push(format!("## questions_left\n\n{}", request.questions_left));
        parts.extend(request.conversation.iter().map(|message| {
            format!(
                "## conversation: the {}\n\n{}",
                name_of(&message.from),
                fenced(&message.text)
            )
        }));
    }
    parts.join("\n\n")
}

/// For a model that has no tools to read the tree with: the changed files are added, as far as they fit.
pub fn with_changed_files(request: &Request) -> String {
    const MAX_BYTES: usize = 200_000;
    let (mut text, mut left) = (of(request), MAX_BYTES);
    let tree = cap_std::fs::Dir::open_ambient_dir(TREE, cap_std::ambient_authority()).ok();
    for path in super::changed_lines(request).into_keys() {
        let file = tree
            .as_ref()
            .and_then(|tree| tree.read_to_string(&path).ok());
        if let Some(file) = file.filter(|file| file.len() <= left) {
            left -= file.len();
            text += &format!("\n\n## {TREE}/{path}\n\n{}", fenced(&file));
        }
    }
    text
}
