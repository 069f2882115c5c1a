//! A tree that pins a version of Gradle must be run through a complete, genuine Gradle wrapper.

use super::{Check, Code, Finding, Rule, RuleLevel, Subject};
use crate::base::command::Command;
use crate::base::digest::sha256;
use crate::corpus::TreePath;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::path::file_name;
use crate::corpus::tree::{Mode, Tree};

pub const RULE: Rule = Rule {
    code: Code("unpinned-toolchain"),
    level: RuleLevel::Error,
    hint: "run `./gradlew`, and make the wrapper again with `--gradle-distribution-sha256-sum`",
    check: Check::PatchedCase(check),
};

/// The digests that Gradle published for one version.
struct Release {
    archive: &'static str,
    archive_sha256: &'static str,
    wrapper_sha256: &'static str,
}

const RELEASES: [Release; 1] = [Release {
    archive: "gradle-8.7-bin.zip",
    archive_sha256: "544c35d6bd849ae8a5ed0bcea39ba677dc40f49df7d1835561582da2009b961d",
    wrapper_sha256: "cb0da6751c2b753a16ac168bb354870ebb1e162e9083f116729cec9c781156b8",
}];

fn check(subject: &Subject) -> Vec<Finding> {
    let oracle = subject.oracle();
    let Some(unpinned) = oracle.and_then(|(spec, tree)| unpinned_gradle(spec, tree)) else {
        return Vec::new();
    };
    let finding = RULE.at(subject.in_oracle_tree(unpinned.path, None), unpinned.why);
    vec![finding.warning_unless(unpinned.is_certain)]
}

/// A pin of Gradle's version that has no effect, or that cannot be verified.
pub struct Unpinned<'a> {
    /// The file that holds the pin.
    pub path: &'a TreePath,
    pub why: &'static str,
    /// It is false if the pin merely cannot be verified.
    pub is_certain: bool,
}

/// Finds what is wrong with the tree's pin of Gradle, if it has one and the oracle runs Gradle.
pub fn unpinned_gradle<'a>(spec: &OracleSpec, tree: &'a Tree) -> Option<Unpinned<'a>> {
    let (path, properties) = tree
        .iter()
        .find(|(path, _)| file_name(path) == "gradle-wrapper.properties")?;
    let certainly = |why| {
        Some(Unpinned {
            path,
            why,
            is_certain: true,
        })
    };

    let commands = spec.build.iter().chain(&spec.command);
    let words: Vec<String> = commands.flat_map(Command::words).collect();
    if words.iter().any(|word| word == "gradle") {
        return certainly(
            "the command runs whichever `gradle` is on PATH, not the version that the tree pins",
        );
    }
    if !words.iter().any(|word| word.ends_with("gradlew")) {
        return None;
    }
    let has_script = tree
        .iter()
        .any(|(path, entry)| file_name(path) == "gradlew" && entry.mode() == Mode::Executable);
    if !has_script {
        return certainly("`gradlew` is missing or not executable");
    }
    let Some(jar) = tree.get(&path.replace(".properties", ".jar")) else {
        return certainly("gradle-wrapper.jar is missing");
    };
    let properties = properties.text().unwrap_or_default();
    let Some(checksum) = property(properties, "distributionSha256Sum") else {
        return certainly("`distributionSha256Sum` is missing, so the download is not checked");
    };
    let url = property(properties, "distributionUrl").unwrap_or_default();
    let Some(release) = RELEASES.iter().find(|known| url.ends_with(known.archive)) else {
        return Some(Unpinned {
            path,
            why: "evalbox does not know this Gradle's digests, so it cannot vouch for the wrapper",
            is_certain: false,
        });
    };
    if sha256(jar.bytes()) != release.wrapper_sha256 || checksum != release.archive_sha256 {
        return certainly("the wrapper or its checksum is not the one that Gradle published");
    }
    None
}

/// The value of a key in a Java properties file.
fn property<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let (name, value) = line.split_once('=')?;
        (name.trim() == key).then(|| value.trim())
    })
}
