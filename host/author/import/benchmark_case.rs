//! Imports `benchmark-case/v2` and `v3`, which have one YAML or JSON file for each case.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::fields::Fields;
use super::git_apply::make_change_exact;
use super::source::Source;
use super::writer::{ConvertedCase, CorpusWriter};
use super::{Format, Options, single_corpus};
use crate::base::error::InputError;
use crate::base::one_or_more::OneOrMore;
use crate::base::text::{fenced, name_of};
use crate::corpus::draft::Draft;
use crate::corpus::patch::Patch;
use crate::corpus::private::{Alternative, Expectation, RootCause};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{GroundTruth, Manifest, Stratum};

pub(super) const IMPORTER: Format = Format {
    name: "benchmark-case",
    help: "A directory of YAML cases, of version 2 or 3",
    flags: &[],
    takes_file: false,
    find_corpora: single_corpus,
    convert,
};

/// The goal of every case. A case's own title would give its answer away.
const GOAL: &str = "Review this change.";
/// The `source`, and the stratum, of a case that was made up.
const CRAFTED: &str = "crafted";
const SEVERITIES: [(&str, Severity); 3] = [
    ("P0", Severity::Blocking),
    ("P1", Severity::Major),
    ("P2", Severity::Minor),
];

/// Matches what comes just before a path in a header line of a diff.
static BEFORE_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"( "?[ab]/|^(?:rename|copy) (?:from|to) "?)"#).unwrap());

/// Captures how many old and new lines a hunk has. A count that is left out is 1.
static HUNK_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^@@ -[0-9]+(?:,([0-9]+))? \+[0-9]+(?:,([0-9]+))? @@").unwrap());

fn convert(source: &Source, _: &Options, writer: &mut CorpusWriter) -> Result<()> {
    writer.manifest.taxonomy = toml::from_str(include_str!("benchmark_taxonomy.toml"))?;
    for path in source.files()? {
        let extension = path.rsplit('.').next().unwrap_or_default().to_lowercase();
        let copy_name = match extension.as_str() {
            "json" => "private/source.json",
            "yaml" | "yml" => "private/source.yaml",
            _ => continue,
        };
        let document = source.document(&path);
        if extension == "json"
            && let Ok(document) = &document
            && !document.rest.contains_key("format")
        {
            writer.omit(format!("the file {path}, which is not a case"));
            continue;
        }
        let case = document.and_then(|document| {
            let mut case = read_case(document, &path)?;
            case.draft
                .files
                .push((copy_name, source.text(&path)?.into()));
            Ok(case)
        });
        if let Ok(case) = &case {
            declare_in_manifest(&case.draft.expect, &mut writer.manifest);
        }
        writer.add_case(&source.path.join(&path), case)?;
    }
    Ok(())
}

/// Adds a case's stratum and taxonomy values to the manifest.
fn declare_in_manifest(expect: &Expectation, manifest: &mut Manifest) {
    let ground_truth = match expect.stratum.as_str() {
        CRAFTED => GroundTruth::Synthetic,
        _ => GroundTruth::RepositoryHistory,
    };
    manifest
        .strata
        .insert(expect.stratum.clone(), Stratum::new(ground_truth));
    for (name, values) in &expect.taxonomy {
        let dimension = manifest.taxonomy.entry(name.clone()).or_default();
        dimension.values.extend(values.iter().cloned());
        dimension.values.sort();
        dimension.values.dedup();
    }
}

fn read_case(mut case: Fields, path: &str) -> Result<ConvertedCase, InputError> {
    let format: String = case.required("format")?;
    case.choose(
        "format",
        &format,
        &[("benchmark-case/v2", ()), ("benchmark-case/v3", ())],
    )?;
    let id = case.required("id")?;
    let mut not_carried = Vec::new();
    let mut draft = Draft::new(
        Brief::new(Kind::Review, GOAL.into()),
        Expectation::default(),
    );
    read_input(case.table("input")?, &mut draft, &mut not_carried)?;
    not_carried.extend(make_change_exact(&mut draft));

    let candidate = candidate_tree(&draft, path).unwrap_or_default();
    let mut expected = case.table("expected")?;
    draft.expect = read_expected(&mut expected, &candidate, &mut not_carried)?;

    let mut provenance = read_metadata(case.table("metadata")?, &mut draft.expect)?;
    if let Some(title) = case.optional::<String>("title")? {
        provenance.insert("title".into(), title.into());
    }
    provenance.insert("format".into(), format.into());
    provenance.insert("path".into(), path.into());
    draft.expect.provenance = Some(provenance);

    not_carried.extend(case.unused_keys().chain(expected.unused_keys()));
    Ok(ConvertedCase {
        id,
        draft,
        not_carried,
    })
}

/// Applies the change to the base. Returns `None` if there is no base, or the change does not
/// apply.
fn candidate_tree(draft: &Draft, path: &str) -> Option<Tree> {
    let patch = Patch::parse(draft.change.clone()?.into(), path.as_ref()).ok()?;
    patch.apply(draft.base.as_ref()?).ok()
}

/// Reads the root causes, and derives the verdict from their severities.
fn read_expected(
    expected: &mut Fields,
    candidate: &Tree,
    not_carried: &mut Vec<String>,
) -> Result<Expectation, InputError> {
    let mut expect = Expectation::default();
    for mut finding in expected.list("findings")? {
        let word = finding.optional("match")?.unwrap_or("required".to_owned());
        let optional =
            finding.choose("match", &word, &[("required", false), ("optional", true)])?;
        let mut members = finding.list("any_of")?;
        let mut any_of = None;
        if members.is_empty() {
            members.push(finding);
        } else {
            any_of = Some(finding.required("key")?);
            not_carried.extend(finding.unused_keys());
        }
        for member in members {
            expect.root_causes.push(RootCause {
                optional,
                any_of: any_of.clone(),
                ..read_root_cause(member, candidate)?
            });
        }
    }

    let verdict = if expect.demands_change() {
        Verdict::ChangesRequired
    } else {
        Verdict::Clean
    };
    expect.verdict = Some(verdict);
    if let Some(stated) = expected.optional::<String>("decision")?
        && stated.to_lowercase().replace('-', "_") != name_of(&verdict)
    {
        not_carried.push("`expected.decision`, which its findings' severities contradict".into());
    }

    let key = "findings_completeness";
    let word = expected.optional(key)?.unwrap_or("exhaustive".to_owned());
    expect.open_ended =
        expected.choose(key, &word, &[("exhaustive", false), ("at-least", true)])?;
    Ok(expect)
}

/// Sets the case's taxonomy and stratum, and returns the other metadata as its provenance.
fn read_metadata(
    mut metadata: Fields,
    expect: &mut Expectation,
) -> Result<toml::Table, InputError> {
    expect.taxonomy = metadata.or_default("taxonomy")?;
    let source: Option<String> = metadata.optional("source")?;
    let rationale: Option<String> = metadata.optional("rationale")?;
    let mut provenance = metadata.into_table();

    expect.stratum = CRAFTED.into();
    match source.as_deref() {
        None => {}
        Some(CRAFTED) => {
            provenance.insert("origin".into(), "synthetic".into());
        }
        Some(link) => {
            expect.stratum = "sourced".into();
            provenance.insert("origin".into(), "repository-history".into());
            provenance.insert("source".into(), link.into());
        }
    }
    if let Some(rationale) = rationale {
        // The rationale of a clean case is its author's evidence that it is clean.
        let is_clean = expect.verdict == Some(Verdict::Clean);
        let key = if is_clean { "evidence" } else { "rationale" };
        provenance.insert(key.into(), rationale.into());
    }
    Ok(provenance)
}

/// Adds the files that `key` maps from path to text, with `prefix` before each path.
fn add_files(
    tree: &mut Tree,
    fields: &mut Fields,
    key: &str,
    prefix: &str,
) -> Result<(), InputError> {
    for (path, text) in fields.or_default::<BTreeMap<String, String>>(key)? {
        tree.insert_at(&format!("{prefix}{path}"), Entry::file(text))
            .map_err(|error| fields.error(key, error))?;
    }
    Ok(())
}

/// Reads what the reviewer is given. Further repositories become folders of the one tree, except
/// for those that the reviewer must not see.
fn read_input(
    mut input: Fields,
    draft: &mut Draft,
    not_carried: &mut Vec<String>,
) -> Result<(), InputError> {
    let mut patch: String = input.or_default("patch")?;
    let mut context = Vec::from_iter(input.optional::<String>("context")?);
    let mut base = Tree::default();
    add_files(&mut base, &mut input, "base", "")?;
    for (alias, mut repository) in input.named_tables("repositories")? {
        add_files(&mut base, &mut repository, "base", &format!("{alias}/"))?;
        patch += &prefix_paths(&repository.required::<String>("patch")?, &alias);
        not_carried.extend(repository.unused_keys());
    }

    // An empty base is the real one only if the patch does nothing but add files.
    let edits_files = patch.contains("\n--- a/") || patch.starts_with("--- a/");
    let has_base = base.paths().next().is_some() || (!edits_files && !patch.is_empty());
    for (key, folder) in [
        ("external_contexts", "external"),
        ("workspace_siblings", "siblings"),
    ] {
        for (alias, mut repository) in input.named_tables(key)? {
            let revision: Option<String> = repository.optional("revision")?;
            let is_pinned = revision.is_none_or(|revision| revision == "pinned");
            if is_pinned && repository.optional("designated")?.unwrap_or(true) && has_base {
                let prefix = format!("{folder}/{alias}/");
                add_files(&mut base, &mut repository, "files", &prefix)?;
                context.push(format!(
                    "`{prefix}` holds the repository {alias}, which is not under review."
                ));
            }
            not_carried.extend(repository.unused_keys());
        }
    }

    context.extend(read_dependency_trees(
        input.table("dependency_trees")?,
        not_carried,
    )?);
    if input.rest.remove("repo_ref").is_some() {
        not_carried.push(
            "`input.repo_ref`: nothing is fetched, so the case has no diff; \
             `evalbox case new` makes one from a clone"
                .into(),
        );
    }
    not_carried.extend(input.unused_keys());

    draft.brief.context = Some(context.join("\n\n")).filter(|text| !text.is_empty());
    draft.base = has_base.then_some(base);
    draft.change = Some(patch.into());
    Ok(())
}

/// Returns a paragraph of context for each dependency tree that the user provides.
fn read_dependency_trees(
    mut trees: Fields,
    not_carried: &mut Vec<String>,
) -> Result<Vec<String>, InputError> {
    let mut paragraphs = Vec::new();
    if trees.rest.get("workflow").and_then(Value::as_str) == Some("user-provided") {
        for side in ["base", "head", "unlabeled"] {
            if let Some(text) = trees.table(side)?.optional::<String>("text")? {
                paragraphs.push(format!("The dependency tree ({side}):\n{}", fenced(&text)));
            }
        }
    }
    if !trees.rest.is_empty() {
        not_carried.push(
            "`input.dependency_trees`, but for output that the user provides: \
             a payload cannot play its workflow"
                .into(),
        );
    }
    Ok(paragraphs)
}

/// Rewrites a patch so that it applies to a repository that is in `folder`.
///
/// A hunk's lines are counted, because one that removes `-- a/b` or adds `++ b/c` looks like a header.
fn prefix_paths(patch: &str, folder: &str) -> String {
    const HEADERS: [&str; 4] = ["--- ", "+++ ", "rename ", "copy "];
    let add_folder = |found: &regex::Captures| format!("{}{folder}/", &found[0]);
    let mut rewritten = String::new();
    let mut old_left = 0_usize;
    let mut new_left = 0_usize;
    for line in patch.split_inclusive('\n') {
        let mut paths = 0;
        if let Some(header) = HUNK_HEADER.captures(line) {
            let count = |side| {
                header
                    .get(side)
                    .map_or(1, |it| it.as_str().parse().unwrap_or(0))
            };
            old_left = count(1);
            new_left = count(2);
        } else if line.starts_with("diff --git ") {
            old_left = 0;
            new_left = 0;
            paths = 2;
        } else if old_left > 0 || new_left > 0 {
            old_left = old_left.saturating_sub((!line.starts_with(['+', '\\'])).into());
            new_left = new_left.saturating_sub((!line.starts_with(['-', '\\'])).into());
        } else if HEADERS.iter().any(|start| line.starts_with(start)) {
            paths = 1;
        }
        match paths {
            0 => rewritten += line,
            _ => rewritten += &BEFORE_PATH.replacen(line, paths, add_folder),
        }
    }
    if !rewritten.is_empty() && !rewritten.ends_with('\n') {
        rewritten.push('\n');
    }
    rewritten
}

fn read_root_cause(mut finding: Fields, candidate: &Tree) -> Result<RootCause, InputError> {
    let words: OneOrMore<String> = finding.required("severity")?;
    let severities = words
        .iter()
        .map(|word| finding.choose("severity", word, &SEVERITIES))
        .collect::<Result<Vec<_>, _>>()?;
    let mut cause = RootCause::new(
        finding.required("key")?,
        severities.try_into().expect("there was at least one word"),
        vec![finding.required("claim")?],
    );
    // Reading from a copy leaves the location and the alternatives whole in the notes, with their
    // intents and anchors.
    let mut copy = finding.clone();
    let location = read_location(copy.table("location")?, candidate)?;
    cause.surface = location.surface;
    cause.lines = location.lines;
    for mut alternative in copy.list("alternatives")? {
        let Location { surface, lines } = read_location(alternative.table("location")?, candidate)?;
        let claim: Option<String> = alternative.optional("claim")?;
        let kind: Option<String> = alternative.optional("defect_kind")?;
        let formulation = claim.or(kind.map(|kind| kind.replace('-', " ")));
        if surface.is_some() || formulation.is_some() {
            cause.alternatives.push(Alternative {
                surface,
                lines,
                formulations: Vec::from_iter(formulation),
            });
        }
    }
    cause.notes = Some(finding.into_table());
    Ok(cause)
}

/// Where a defect is, as a root cause gives it.
#[derive(Default)]
struct Location {
    surface: Option<String>,
    lines: Option<[u32; 2]>,
}

fn read_location(mut location: Fields, candidate: &Tree) -> Result<Location, InputError> {
    let Some(mut path) = location.optional::<String>("path")? else {
        return Ok(Location::default());
    };
    if let Some(alias) = location.optional::<String>("repo_alias")? {
        path = format!("{alias}/{path}");
    }
    let anchor: Option<String> = location.optional("anchor")?;
    let anchored = anchor.and_then(|anchor| only_line_with(&anchor, candidate.get(&path)?.text()?));
    let stated = location.optional::<Value>("lines")?.and_then(|lines| {
        Some([
            lines["start"].as_u64()? as u32,
            lines["end"].as_u64()? as u32,
        ])
    });
    let surface = match location.optional::<String>("symbol")? {
        Some(symbol) => format!("{path}:{symbol}"),
        None => path,
    };
    Ok(Location {
        surface: Some(surface),
        lines: stated.or(anchored.map(|line| [line, line])),
    })
}

/// Returns the number of the line that contains `anchor`, if exactly one does.
fn only_line_with(anchor: &str, text: &str) -> Option<u32> {
    let mut matching = (1..)
        .zip(text.lines())
        .filter(|(_, line)| line.contains(anchor));
    let (number, _) = matching.next()?;
    matching.next().is_none().then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_headers_of_a_patch_get_the_folder() {
        let hunk = "@@ -1,3 +1,3 @@\n one\r\n\n--- a/comment b/c\n\\ No newline\n+++ b/counter\n";
        let patch = |folder: &str| {
            let file = |name| format!("--- a/{folder}{name}\n+++ b/{folder}{name}\n{hunk}");
            let renamed = format!("rename from {folder}x\nrename to {folder}y\n");
            format!(
                "{}{}diff --git a/{folder}x b/{folder}y\n{renamed}",
                file("one.sql"),
                file("two.sql")
            )
        };
        assert_eq!(prefix_paths(&patch(""), "app"), patch("app/"));
    }
}
