//! Reads commit messages.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our patterns are valid")
}

/// The subject of a merge that a person or a forge did not reword.
static DEFAULT_MERGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^Merged? (pull request|(remote-tracking )?branch|tag|commit|in |\S+ into )")
});
static PULL_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)\A(?:.*\(#(\d+)\)\s*$|.*\b(?:pull request|PR) #?(\d+))|^See merge request \S*!(\d+)",
    )
});
/// The subject of a merge of a branch that lives on, such as a release branch.
static LASTING_BRANCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^merged? (tag |((remote-tracking )?branch )?['`]?(\w+/)?",
        r"(v?\d+\.[\dx]|(stable|master|main|trunk|next|dev|develop|release|maint\w*)\b))",
    ))
});
static FIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b((bug|hot)?fix(e[sd]|ing)?|bugs?|regress\w*|crash\w*|panic\w*|broken?|breaks",
        r"|incorrect\w*|wrong\w*|correct(ly|ed)?|mistake\w*|leak\w*|overflow\w*|race|deadlock",
        r"|revert\w*|restor\w*|prevent\w*|avoid\w*|properly|no longer|do not|don't)\b",
    ))
});
/// A fix of something other than the product, as the steps of a pull request often are.
static CHORE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\bfix(e[sd]|ing)?( up| an?| the| some| failing| broken)* (docs?|documentation|docstrings?",
        r"|typos?|spelling|lint\w*|tests?|ci|changelog|comments?|coverage|mypy|typing)\b",
    ))
});
/// Words that a feature's message has as often as a fix's: it closes an issue, or describes an input.
static NO_SIGN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\bfix(e[sd])?:? +(issue )?\S*#\d+|\b(that|which)\s+(do not|don't)\b")
});
/// The start of a sentence that says what the code can do from now on.
static IMPROVEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^((add|allow|support)(s|ed)?|(enable|improve)[sd]?|ma[kd]es? it possible)\b")
});
static REVERT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\A(\w+(\(.*?\))?: )?(partial(ly)? )?revert|\bThis reverts commit [0-9a-f]{7}")
});
/// A subject that declares the commit to be something else than a fix.
static OTHER_WORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^((feat|feature|refactor|perf|docs?|style|chore|ci|build|tests?|deps)(\(.*?\))?!?:",
        r"|(add|adds|added|implement|introduce|support|deprecate|refactor|release|bump)\b)",
    ))
});
static TRAILER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^\s*([\w-]+-(by|id|url|on):|(close[sd]?|fix(e[sd])?|resolve[sd]?|refs?|see):? +(\S*#\d+|http)",
        r"|see merge request|-{3,}\s*$|#? ?conflicts:|\(cherry picked)",
    ))
});
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*\((#\d+[, ]*)+\)"));

/// What a change says of itself.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub title: String,
    /// The rest, without trailers such as `Signed-off-by`.
    pub body: String,
}

impl Message {
    /// `merged` are the messages of the commits that a merge brings in, the oldest first. They
    /// stand in for what the merge's own message lacks.
    pub fn new(text: &str, merged: &[&str]) -> Self {
        let mut lines = text.lines().filter(|line| !TRAILER.is_match(line));
        let mut title = lines.next().unwrap_or(subject(text));
        let mut merged = merged.iter().map(|text| Self::new(text, &[]));
        let mut first = None;
        if DEFAULT_MERGE.is_match(title) {
            match lines.find(|line| !line.trim().is_empty()) {
                Some(line) => title = line,
                None => first = merged.next(),
            }
        }
        let mut own = first.unwrap_or_else(|| Self {
            title: REFERENCE.replace_all(title.trim(), "").into_owned(),
            body: lines.collect::<Vec<_>>().join("\n").trim().to_owned(),
        });
        if own.body.is_empty() {
            let parts = merged.map(|part| match part.title.eq_ignore_ascii_case(&own.title) {
                true => part.body,
                false => part.text(),
            });
            own.body = parts.collect::<Vec<_>>().join("\n\n").trim().to_owned();
        }
        own
    }

    pub fn text(&self) -> String {
        let text = format!("{}\n\n{}", self.title, self.body);
        text.trim().to_owned()
    }

    /// Whether it is empty, or only what git or a forge writes for a merge.
    pub fn says_nothing(&self) -> bool {
        self.body.is_empty() && (self.title.is_empty() || DEFAULT_MERGE.is_match(&self.title))
    }

    /// Whether it is a revert with no more than git's own words, which do not say why.
    pub fn is_unexplained_revert(&self) -> bool {
        let own_words = self.body.split("\n\n").map(str::trim);
        let mut own_words = own_words.filter(|part| !part.starts_with("This reverts commit"));
        let is_default = self.title.starts_with("Revert \"") && self.title.ends_with('"');
        is_default && own_words.all(str::is_empty)
    }

    /// Whether it says that something was wrong.
    pub fn tells_of_fix(&self) -> bool {
        !self.tells_of_other_work() && (has_fix_word(&self.title) || has_fix_word(&self.body))
    }

    /// Whether it, or its entry in the changelog, says more of a defect than that it closes an issue.
    pub fn names_defect(&self, changelog: &str) -> bool {
        [&self.title, &self.body, changelog]
            .into_iter()
            .any(names_defect)
    }

    /// Whether the title, or the entry in the changelog, presents the commit as an improvement.
    pub fn tells_of_improvement(&self, changelog: &str) -> bool {
        let item = |line| str::trim(line).strip_prefix(['-', '*'])?.strip_prefix(' ');
        let entry = changelog.lines().find_map(item).unwrap_or_default().trim();
        let is_improvement = |text: &str| IMPROVEMENT.is_match(text) && !names_defect(text);
        !names_defect(changelog) && (is_improvement(&self.title) || is_improvement(entry))
    }

    /// Whether the title says that the commit is a feature, a refactoring or the like.
    pub fn tells_of_other_work(&self) -> bool {
        OTHER_WORK.is_match(&self.title)
    }
}

pub fn has_fix_word(text: &str) -> bool {
    FIX.is_match(&CHORE.replace_all(text, ""))
}

fn names_defect(text: &str) -> bool {
    has_fix_word(&NO_SIGN.replace_all(text, ""))
}

/// Whether a message says that its commit takes another back.
pub fn is_revert(text: &str) -> bool {
    REVERT.is_match(text)
}

/// The subject, or the title of the pull request if a forge wrote the subject for its merge.
pub fn title<'a>(subject: &'a str, mut body: impl Iterator<Item = &'a str>) -> &'a str {
    let first = body.find(|line| !line.trim().is_empty() && !TRAILER.is_match(line));
    first
        .filter(|_| DEFAULT_MERGE.is_match(subject))
        .unwrap_or(subject)
}

pub fn subject(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// The number of the pull request that a commit merges or squashes.
pub fn pull_request(text: &str) -> Option<&str> {
    let found = PULL_REQUEST.captures(text)?;
    Some(found.iter().skip(1).flatten().next()?.as_str())
}

/// Whether a merge says that it brings in a release branch, a tag or the main line.
pub fn merges_lasting_branch(text: &str) -> bool {
    LASTING_BRANCH.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_is_titled_as_its_pull_request_or_else_its_first_commit() {
        let merged = ["Cap the size\n\nIt was unbounded.", "Add a test"];
        for (text, title, body) in [
            (
                "Merge pull request #7 from a/b\n\nCap the size",
                "Cap the size",
                "It was unbounded.\n\nAdd a test",
            ),
            ("Merge branch 'cap'", "Cap the size", "It was unbounded."),
            (
                "Limit pages (#7)\r\n\r\nWhy.\r\nFixes #3\r\nSigned-off-by: A",
                "Limit pages",
                "Why.",
            ),
        ] {
            let message = Message::new(text, &merged);
            assert_eq!((&*message.title, &*message.body), (title, body));
        }
        assert_eq!(Message::new("Fixes #3", &[]).title, "Fixes #3");
        let squashed = Message::new("Merge commit from fork\n\nCap the size", &[]);
        assert_eq!(squashed.title, "Cap the size");
    }

    #[test]
    fn a_fix_is_told_from_a_feature() {
        for (text, expected) in [
            ("fix(router): keep names", true),
            ("Keep names\n\nThis was a regression.", true),
            ("feat: prevent empty names", false),
            ("Add a prefix option", false),
            ("Rename the fixture", false),
            (
                "Split the pager\n\nFix the tests\n\nFix documentation",
                false,
            ),
        ] {
            assert_eq!(Message::new(text, &[]).tells_of_fix(), expected, "{text}");
        }
    }

    #[test]
    fn an_improvement_is_told_by_its_title_or_changelog_whatever_issue_it_closes() {
        for (text, changelog, expected) in [
            (
                "Allow names that do not end. This fixes #4",
                "",
                [true, false],
            ),
            (
                "Allow aliases",
                "-   Fix a regression in aliases.",
                [false, true],
            ),
            ("Improve names, which crashed", "", [false, true]),
            (
                "Fix names",
                "Version 2\n---\n-   Improved names.",
                [true, true],
            ),
            ("Keep names (fix #4)", "* Names are kept", [false, false]),
        ] {
            let it = Message::new(text, &[]);
            let found = [
                it.tells_of_improvement(changelog),
                it.names_defect(changelog),
            ];
            assert_eq!(found, expected, "{text}");
        }
    }

    #[test]
    fn pull_requests_and_lasting_branches_are_recognised() {
        assert_eq!(pull_request("Cap it (#12)\n\nSee (#3)"), Some("12"));
        assert_eq!(pull_request("Merge pull request #4 from a/b"), Some("4"));
        assert_eq!(pull_request("Cap\n\nSee merge request a/b!9"), Some("9"));
        assert_eq!(pull_request("Cap it\n\nLike that (#3)"), None);
        for text in ["Merge branch '8.1.x'", "Merge stable into main (#3)"] {
            assert!(merges_lasting_branch(text), "{text}");
        }
        assert!(!merges_lasting_branch("Merge branch 'cap' into 'main'"));
    }

    #[test]
    fn a_merge_has_the_title_of_its_pull_request() {
        let merge = "Merge pull request #7 from a/b";
        assert_eq!(title(merge, "\nCap the size".lines()), "Cap the size");
        assert_eq!(title(merge, "".lines()), merge);
        assert_eq!(title("Cap the size", "It grew.".lines()), "Cap the size");
    }
}
