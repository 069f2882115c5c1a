//! Renders a request as the text that a model is sent.

use cap_std::fs::Dir;

use crate::base::text::{fenced, name_of};
use crate::corpus::public::Claim;
use crate::executor::protocol::payload::{Purpose, Request, TREE};

/// The most that [`with_changed_files`] adds.
const MAX_ATTACHED_BYTES: usize = 200_000;

/// The parts that are the same for every case come first, where a prompt cache can hold them.
pub fn render(request: &Request) -> String {
    if request.kind == Purpose::Question {
        return format!("{}\n\n{}", request.instructions, request.goal);
    }
    let mut parts = Vec::new();
    if let Some(skill) = &request.skill {
        parts.push(skill.prompt());
    }
    parts.push(request.instructions.clone());
    parts.push(format!("## goal\n\n{}", request.goal));
    let claims = request.validation.iter().map(render_claim);
    let editable = request.editable.iter().map(ToString::to_string);
    for (title, items) in [
        ("acceptance criteria", request.acceptance_criteria.clone()),
        ("validation", claims.collect()),
        ("editable", editable.collect()),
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
        for message in &request.conversation {
            let speaker = name_of(&message.from);
            let text = fenced(&message.text);
            parts.push(format!("## conversation: the {speaker}\n\n{text}"));
        }
    }
    parts.join("\n\n")
}

fn render_claim(claim: &Claim) -> String {
    let result = claim.result.as_deref().unwrap_or_default();
    format!("`{}`: {} {result}", claim.command, name_of(&claim.status))
}

/// The prompt followed by each changed file that fits, for a model with no tools to read the tree.
pub fn with_changed_files(request: &Request) -> String {
    let mut prompt = render(request);
    let Ok(tree) = Dir::open_ambient_dir(TREE, cap_std::ambient_authority()) else {
        return prompt;
    };
    let mut room = MAX_ATTACHED_BYTES;
    for path in request.changed_files() {
        if let Ok(text) = tree.read_to_string(&path)
            && text.len() <= room
        {
            room -= text.len();
            prompt += &format!("\n\n## {TREE}/{path}\n\n{}", fenced(&text));
        }
    }
    prompt
}
