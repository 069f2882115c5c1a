//! Tells from its words what a title or a passage of a review is. The words are English, and those
//! that review bots and people commonly use.

use std::sync::LazyLock;

use regex::Regex;

use crate::corpus::review::Severity;

/// A description turns to a problem within this many sentences, or is taken not to.
const MAX_SENTENCES: usize = 20;

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Defines patterns that match text as [`plain`] gives it, in which `_` stands for a space.
macro_rules! phrases {
    ($($(#[$doc:meta])* $name:ident = $text:literal;)*) => {$(
        $(#[$doc])*
        static $name: LazyLock<Regex> =
            LazyLock::new(|| pattern(&format!("(?x){}", $text.replace('_', r"\x20"))));
    )*};
}

phrases! {
    FOOTER = r"^(useful_)?(please_)?react_with|^was_this_(comment_|review_)?(helpful|useful|accurate)
        |^did_we_get_this_right|^note_if_this_suggestion|^(fix|open)_in_\S+$|^reply_with_feedback
        |^generated_(with|by)_|^copilot_uses_ai|^reviewed_by_.*_for_commit|^is_this_helpful
        |^(note|tip|important|warning|caution)$";
    NOTICE = r"^(\S+_){0,8}(rate_limit(ed|_exceeded)$|review_(was_)?(skipped|failed)$
        |review_limit_reached|(unable|not_able|wasnt_able)_to_review|reached_(your|their)_.*(quota|usage)_limit
        |usage_limits?_(have_been_|has_been_)?reached|currently_processing|reviews?_paused$)";
    /// The titles of sections that help to fix a finding or show how it was made.
    APPARATUS = r"^(\S+_){0,3}(prompts?|analysis_chain|tools|learnings|references|tips|logs?
        |(suggested|proposed|possible|committable)_\S+|code_suggestion|additional_locations?|commands|actions_performed)
        (_(for|to|used)\b.*)?$|^(about|share|how_to|how_do|fix_(it_)?with)\b";
    SUMMARY_TITLE = r"^(\S+_){0,3}(summary|walkthrough|overview|description|diagrams?|flowchart|poem
        |(key|main|reviewed|level)_changes|conclusion|verdict|assessment|checklist|checks|touches|commits
        |(review|run)_(details|info|configuration|effort)|confidence_score|additional_comments
        |related_\S+|suggested_(labels|reviewers)|test_plan)(_(by|of|per|for|used)\b.*)?$
        |^(\S+_)?files\b.*(changed|reviewed|selected|ignored|skipped|changes|processing)|^changes$|^changelog$";
    PRAISE_TITLE = r"^(\S+_){0,2}(strengths|positives?|highlights|praise|good|done_well|works_well
        |i_liked?)(_(aspects|points|things|practices|observations|notes|feedback))?$";
    FINDINGS_TITLE = r"^(\S+_){0,3}(issues|bugs|problems|concerns|findings|defects|risks|blockers|nits
        |nitpicks|suggestions|recommendations|improvements?|comments|focus_areas|(must|should)_fix)
        (_(found|identified|and_\S+|to_\S+|for_\S+|outside_.*|suppressed.*))?$
        |^(critical|major|minor|blocking|important|high|medium|low)(_(priority|severity))?$";
    REVIEW_TITLE = r"^(\S+_){0,3}review(ers?_guide|_complete|_results?)?(_(of|for|by)\b.*)?$|^(pr|code)_review\b";
    /// The titles of the parts of one finding.
    FIELD = r"^(the_|suggested_|proposed_|recommended_|possible_)?(fix|issue|problem|impact|location|file
        |lines?|why.*|suggestion|recommendation|solution|example|evidence|details?|severity|cause|code)$";
    PRAISE = r"^(\S+_){0,2}(lgtm|looks?_(good|great|fine|correct|solid|right)|nice(ly)?|great|excellent|good|neat
        |well_(done|structured|written)|love|thanks?|praise|kudos|approved?|ship_it)\b|^(none|n_a)$";
    ALL_CLEAR = r"\b(no|without|zero|(didnt|did_not|dont|do_not|couldnt)_(find|see|spot|identify))
        (_\S+){0,3}?_(issues?|bugs?|problems?|concerns?|comments?|findings|errors?|regressions?|vulnerabilit\S+)\b
        (_(or|and)(_\S+){0,2}?_(issues|bugs|problems|concerns))?";
    RESERVATION = r"\b(but|however|though|although|except|yet|consider|should|could|would|might|must|needs?
        |please|instead|unless|otherwise|if|not|isnt|doesnt)\b";
    PROBLEM = r"\b(bugs?|buggy|incorrect(ly)?|wrong(ly)?|break(s|ing)?|broken|crash\S*|fails?|leaks?|missing
        |race|deadlocks?|vulnerab\S+|injection|overflows?|regression|unsafe|unhandled|uncaught|unbounded
        |invalid|typo|off_by_one|never|no_longer|any_longer|throws?|raises|panics?|lost|loses|drops|ignores
        |ignored|forgets?|forgot|bypass\S*|corrupt\S*|silently|instead_of|should|shouldnt|must|needs?_to
        |consider|please_(fix|add|restore|remove)|cannot|cant|wont|doesnt|isnt|arent|(does|do|is|are|will)_not
        |(will|can|could|may|might)_(cause|lead|result))\b";
    /// The line that says that the change meets a rule of a checklist.
    RULE_MET = r"^(status|result)_(passed|pass|ok|compliant)$";
    /// How a sentence turns from describing the change to what is wrong with it.
    TURN = r"\b(but|however|there_(is|are)|theres|(i|ive|i_have)_(also_)?(found|noticed|identified))\b";
    /// How a description of the change, or of the review, begins.
    DESCRIPTION = r"^((this|the)_(pr|pull_request|mr|commit|patch|changes?)_(\S+ly_)?(adds?|introduces?|implements?
        |refactors?|updates?|fix(es)?|address(es)?|improves?|simplif\S+|modif\S+|renames?|replaces?|migrates?|aims?
        |enhances?|includes?|contains?|resolves?|makes?|moves?|changes|looks?)|add(s|ed)|fix(es|ed)|updat(es|ed)
        |refactor(s|ed)|ensures|introduces|implements|replaces|i_(will_not|wont)_(be_)?(respond|reply)\S*|overall|in_summary|summary|here_(are|is)|actionable_comments|(\S+_){0,3}(reviewed|finished)
        |(i_|ive_|we_)?(have_)?(found|left|identified)_(\S+_){0,3}(issues?|comments?|bugs?|problems?|suggestions?)$
        |(please_)?see_(my_|the_)?(inline_)?comments)\b";
}

/// The words of a text in lower case, with one space between them. Numbers are left out.
pub fn plain(text: &str) -> String {
    let text = text.replace(['\'', '’'], "").to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric());
    let words = words.filter(|word| word.contains(char::is_alphabetic));
    words.collect::<Vec<_>>().join(" ")
}

/// What a section's title says that it holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Topic {
    Findings,
    Summary,
    Praise,
    /// A prompt, a fix, a log or an advertisement.
    Apparatus,
    /// The whole review, which may hold anything.
    Review,
}

/// The topic of a title, or `None` if it names none, and so may be the title of a finding.
pub fn topic(title: &str) -> Option<Topic> {
    let title = plain(title);
    let topics = [
        (&SUMMARY_TITLE, Topic::Summary),
        (&PRAISE_TITLE, Topic::Praise),
        (&FINDINGS_TITLE, Topic::Findings),
        (&APPARATUS, Topic::Apparatus),
        (&REVIEW_TITLE, Topic::Review),
    ];
    let (_, topic) = topics.iter().find(|(words, _)| words.is_match(&title))?;
    // "Missing description" is a finding, and "No issues found" heads no list of them.
    let is_statement = PROBLEM.is_match(&title) && *topic != Topic::Findings;
    (!is_statement && !ALL_CLEAR.is_match(&title)).then_some(*topic)
}

pub fn is_field(title: &str) -> bool {
    FIELD.is_match(&plain(title))
}

/// Whether a line is one that a bot adds to every comment.
pub fn is_footer(line: &str) -> bool {
    FOOTER.is_match(&plain(line))
}

/// Whether a line says that no review was made.
pub fn is_notice(line: &str) -> bool {
    NOTICE.is_match(&plain(line))
}

/// Whether a text approves, and holds nothing back.
pub fn is_praise(text: &str) -> bool {
    let (opening, rest) = text
        .trim()
        .split_once(['.', '!', '\n'])
        .unwrap_or((text, ""));
    let opening = plain(opening);
    let whole = plain(text);
    let approves = whole.is_empty()
        || PRAISE.is_match(&opening)
        || (ALL_CLEAR.is_match(&opening) && !raises_problem(&opening));
    let holds_back = RESERVATION.is_match(&ALL_CLEAR.replace_all(&whole, ""));
    text.lines().any(|line| RULE_MET.is_match(&plain(line)))
        || (approves && !holds_back && !text.contains('?') && !raises_problem(rest))
}

pub fn raises_problem(text: &str) -> bool {
    PROBLEM.is_match(&ALL_CLEAR.replace_all(&plain(text), ""))
}

/// Whether a text begins as a description of the change or of the review does.
pub fn is_description(text: &str) -> bool {
    DESCRIPTION.is_match(&plain(text))
}

/// The end of a description of the change, from the sentence in which it turns to a problem.
pub fn objection_in_description(text: &str) -> Option<&str> {
    let starts = text.match_indices(". ").map(|(at, _)| &text[at + 2..]);
    let is_description = is_description(text);
    let mut starts = starts.filter(|_| is_description).take(MAX_SENTENCES);
    let rest =
        starts.find(|rest| TURN.is_match(&plain(rest.split(". ").next().unwrap_or(rest))))?;
    raises_problem(rest).then_some(rest)
}

/// Whether a text has the name of the bot with this login, as its help and its advertisements do.
pub fn names_bot(text: &str, login: &str) -> bool {
    let login = login.to_lowercase();
    let name = login.split(['-', '[']).next().unwrap_or_default();
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '@');
    words.any(|word| {
        let is_name = word.starts_with(|c: char| c == '@' || c.is_uppercase());
        let ending = name.strip_prefix(&word.trim_start_matches('@').to_lowercase());
        is_name && word.len() > 2 && ending.is_some_and(|end| ["", "ai", "bot"].contains(&end))
    })
}

/// The severity that a label gives, such as `High Severity`, `P1 Badge` or `nit`. It is `None` if the
/// text has any word that labels do not have.
pub fn severity_label(text: &str) -> Option<Severity> {
    let mut severity = None;
    for word in plain(text).replace("non blocking", "minor").split(' ') {
        let meaning = match word {
            "blocking" | "blocker" | "critical" | "high" | "p0" => Severity::Blocking,
            "major" | "medium" | "moderate" | "important" | "p1" | "p2" => Severity::Major,
            "minor" | "low" | "info" | "nit" | "nitpick" | "trivial" | "style" | "optional"
            | "p3" | "p4" => Severity::Minor,
            "severity" | "priority" | "badge" | "risk" | "security" | "issue" | "bug"
            | "suggestion" => continue,
            _ => return None,
        };
        severity.get_or_insert(meaning);
    }
    severity
}
