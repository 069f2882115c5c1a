//! `benchmark-case/v2` and `v3`: one YAML or JSON file for each case.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::Sink;
use super::fields::Fields;
use super::source::Source;
use crate::base::error::InputError;
use crate::base::one_or_more::OneOrMore;
use crate::base::text::{fenced, name_of};
use crate::corpus::draft::Draft;
use crate::corpus::patch::Patch;
use crate::corpus::private::{Alternative, Expectation, RootCause};
use crate::corpus::public::{Brief, Kind};
use crate::corpus::review::{Severity, Verdict};
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{GroundTruth, Stratum};

/// A case's title tells its answer, so every case has this goal.
const GOAL: &str = "Review this change.";
const SEVERITIES: [(&str, Severity); 3] = [
    ("P0", Severity::Blocking),
    ("P1", Severity::Major),
    ("P2", Severity::Minor),
];

static SIDE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"( "?[ab]/|^(?:rename|copy) (?:from|to) "?)"#).unwrap());

pub(super) fn import(source: &Source, sink: &mut Sink) -> Result<()> {
    sink.manifest.taxonomy = toml::from_str(include_str!("benchmark_taxonomy.toml"))?;
    for path in source.files()? {
        let extension = path.rsplit('.').next().unwrap_or_default().to_lowercase();
        if !["yaml", "yml", "json"].contains(&extension.as_str()) {
            continue;
        }
        let document = source.document(&path);
        if extension == "json"
            && document
                .as_ref()
                .is_ok_and(|document| !document.rest.contains_key("format"))
        {
            sink.omit(None, format!("the file {path}, which is not a case"));
            continue;
        }
        let case = document
            .and_then(|document| read_case(document, &path))
            .and_then(|(id, mut draft, lost)| {
                draft.files.push((
                    if extension == "json" {
                        "private/source.json"
                    } else {
                        "private/source.yaml"
                    },
                    source.text(&path)?.into(),
                ));
                declare(&draft.expect, sink);
                Ok((id, draft, lost))
            });
        sink.add(&source.path.join(&path), case)?;
    }
    Ok(())
}

fn declare(expect: &Expectation, sink: &mut Sink) {
    let truth = if expect.stratum.as_str() == "crafted" {
        GroundTruth::Synthetic
    } else {
        GroundTruth::RepositoryHistory
    };
    sink.manifest
        .strata
        .insert(expect.stratum.clone(), Stratum::new(truth));
    for (name, values) in &expect.taxonomy {
        let dimension = sink.manifest.taxonomy.entry(name.clone()).or_default();
        dimension.values.extend(values.iter().cloned());
        dimension.values.sort();
        dimension.values.dedup();
    }
}

fn read_case(mut case: Fields, path: &str) -> Result<(String, Draft, Vec<String>), InputError> {
    let format: String = case.take("format")?;
    case.choose(
        "format",
        &format,
        &[("benchmark-case/v2", ()), ("benchmark-case/v3", ())],
    )?;
    let (id, mut lost) = (case.take("id")?, Vec::new());
    let mut draft = Draft::new(
        Brief::new(Kind::Review, GOAL.into()),
        Expectation::default(),
    );
    read_input(case.table("input")?, &mut draft, &mut lost)?;
    let patch = Patch::parse(
        draft.change.clone().unwrap_or_default().into(),
        path.as_ref(),
    )
    .ok();
    let candidate = patch
        .zip(draft.base.as_ref())
        .and_then(|(patch, base)| patch.apply(base).ok())
        .unwrap_or_default();
    let (mut expected, expect) = (case.table("expected")?, &mut draft.expect);
    for mut entry in expected.list("findings")? {
        let word = entry.maybe("match")?.unwrap_or("required".to_owned());
        let optional = entry.choose("match", &word, &[("required", false), ("optional", true)])?;
        let (any_of, members) = match entry.list("any_of")? {
            members if members.is_empty() => (None, vec![entry]),
            members => {
                let name = entry.take("key")?;
                lost.extend(entry.left_out());
                (Some(name), members)
            }
        };
        for member in members {
            expect.root_causes.push(RootCause {
                optional,
                any_of: any_of.clone(),
                ..root_cause(member, &candidate)?
            });
        }
    }
    let derived = if expect.demands_change() {
        Verdict::ChangesRequired
    } else {
        Verdict::Clean
    };
    expect.verdict = Some(derived);
    if expected
        .maybe::<String>("decision")?
        .is_some_and(|stated| stated.to_lowercase().replace('-', "_") != name_of(&derived))
    {
        lost.push("`expected.decision`, which its findings' severities contradict".into());
    }
    let word = expected
        .maybe("findings_completeness")?
        .unwrap_or("exhaustive".to_owned());
    expect.open_ended = expected.choose(
        "findings_completeness",
        &word,
        &[("exhaustive", false), ("at-least", true)],
    )?;
    let mut metadata = case.table("metadata")?;
    expect.taxonomy = metadata.or_default("taxonomy")?;
    let source: Option<String> = metadata.maybe("source")?;
    let link = source.clone().filter(|source| source != "crafted");
    expect.stratum = if link.is_some() { "sourced" } else { "crafted" }.into();
    let origin = source.map(|_| {
        if link.is_some() {
            "repository-history"
        } else {
            "synthetic"
        }
        .to_owned()
    });
    // The rationale of a clean case is its author's account of why it is clean.
    let reason = (
        if derived == Verdict::Clean {
            "evidence"
        } else {
            "rationale"
        },
        metadata.maybe("rationale")?,
    );
    let added = [
        ("origin", origin),
        ("source", link),
        reason,
        ("title", case.maybe("title")?),
        ("format", Some(format)),
        ("path", Some(path.into())),
    ];
    let added = added
        .into_iter()
        .filter_map(|(key, text)| Some((key.to_owned(), text?.into())));
    expect.provenance = Some(metadata.into_table().into_iter().chain(added).collect());
    lost.extend(case.left_out().chain(expected.left_out()));
    Ok((id, draft, lost))
}

fn add_files(
    tree: &mut Tree,
    from: &mut Fields,
    key: &str,
    prefix: &str,
) -> Result<(), InputError> {
    for (path, text) in from.or_default::<BTreeMap<String, String>>(key)? {
        tree.insert_at(&format!("{prefix}{path}"), Entry::file(text))
            .map_err(|message| from.fault(key, message))?;
    }
    Ok(())
}

/// Further repositories become folders of the one tree. What the reviewer must not see stays out of it.
fn read_input(
    mut input: Fields,
    draft: &mut Draft,
    lost: &mut Vec<String>,
) -> Result<(), InputError> {
    let (mut base, mut patch) = (Tree::default(), input.or_default::<String>("patch")?);
    let mut context = Vec::from_iter(input.maybe::<String>("context")?);
    add_files(&mut base, &mut input, "base", "")?;
    for (alias, mut repository) in input.named("repositories")? {
        add_files(&mut base, &mut repository, "base", &format!("{alias}/"))?;
        patch += &moved_into(&repository.take::<String>("patch")?, &alias);
        lost.extend(repository.left_out());
    }
    let is_whole = base.paths().next().is_some()
        || !patch.contains("\n--- a/") && !patch.starts_with("--- a/") && !patch.is_empty();
    for (key, folder) in [
        ("external_contexts", "external"),
        ("workspace_siblings", "siblings"),
    ] {
        for (alias, mut other) in input.named(key)? {
            let is_pinned = other
                .maybe::<String>("revision")?
                .is_none_or(|revision| revision == "pinned");
            if is_pinned && other.maybe("designated")?.unwrap_or(true) && is_whole {
                add_files(
                    &mut base,
                    &mut other,
                    "files",
                    &format!("{folder}/{alias}/"),
                )?;
                context.push(format!(
                    "`{folder}/{alias}/` holds the repository {alias}, which is not under review."
                ));
            }
            lost.extend(other.left_out());
        }
    }
    let mut trees = input.table("dependency_trees")?;
    if trees
        .rest
        .get("workflow")
        .is_some_and(|workflow| workflow == "user-provided")
    {
        for side in ["base", "head", "unlabeled"] {
            let text = trees.table(side)?.maybe::<String>("text")?;
            context.extend(
                text.map(|text| format!("The dependency tree ({side}):\n{}", fenced(&text))),
            );
        }
    }
    if !trees.rest.is_empty() {
        lost.push("`input.dependency_trees`, but for output that the user provides: a payload cannot play its workflow".into());
    }
    if input.rest.remove("repo_ref").is_some() {
        lost.push("`input.repo_ref`: nothing is fetched, so the case has no diff; `evalbox case new` makes one from a clone".into());
    }
    lost.extend(input.left_out());
    draft.brief.context = Some(context.join("\n\n")).filter(|text| !text.is_empty());
    (draft.base, draft.change) = (is_whole.then_some(base), Some(patch.into()));
    Ok(())
}

/// The patch, for a repository that lies in the folder `alias`.
fn moved_into(patch: &str, alias: &str) -> String {
    let is_header = |line: &str| {
        ["diff --git ", "--- ", "+++ ", "rename ", "copy "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    let lines = patch.lines().map(|line| match is_header(line) {
        true => {
            SIDE.replace_all(line, |found: &regex::Captures| {
                format!("{}{alias}/", &found[0])
            }) + "\n"
        }
        false => format!("{line}\n").into(),
    });
    lines.collect()
}

fn root_cause(mut entry: Fields, candidate: &Tree) -> Result<RootCause, InputError> {
    let words: OneOrMore<String> = entry.take("severity")?;
    let severities = words
        .iter()
        .map(|word| entry.choose("severity", word, &SEVERITIES))
        .collect::<Result<Vec<_>, _>>()?;
    let mut cause = RootCause::new(
        entry.take("key")?,
        severities.try_into().expect("there was at least one word"),
        vec![entry.take("claim")?],
    );
    // The location and the alternatives also stay whole in the notes, with their intents and anchors.
    let mut copy = entry.clone();
    (cause.surface, cause.lines) = place(copy.table("location")?, candidate)?;
    for mut other in copy.list("alternatives")? {
        let (surface, lines) = place(other.table("location")?, candidate)?;
        let formulations = Vec::from_iter(
            other.maybe("claim")?.or(other
                .maybe::<String>("defect_kind")?
                .map(|kind| kind.replace('-', " "))),
        );
        if surface.is_some() || !formulations.is_empty() {
            cause.alternatives.push(Alternative {
                surface,
                lines,
                formulations,
            });
        }
    }
    cause.notes = Some(entry.into_table());
    Ok(cause)
}

fn place(
    mut location: Fields,
    candidate: &Tree,
) -> Result<(Option<String>, Option<[u32; 2]>), InputError> {
    let Some(path) = location.maybe::<String>("path")? else {
        return Ok((None, None));
    };
    let path = location
        .maybe::<String>("repo_alias")?
        .map_or(path.clone(), |alias| format!("{alias}/{path}"));
    let anchored = location
        .maybe::<String>("anchor")?
        .zip(candidate.get(&path).and_then(Entry::text))
        .and_then(|(anchor, text)| {
            let mut lines = (1..)
                .zip(text.lines())
                .filter(|(_, line)| line.contains(&anchor));
            lines
                .next()
                .filter(|_| lines.next().is_none())
                .map(|(number, _)| [number; 2])
        });
    let stated = location.maybe::<Value>("lines")?.and_then(|lines| {
        Some([
            lines["start"].as_u64()? as u32,
            lines["end"].as_u64()? as u32,
        ])
    });
    let surface = location
        .maybe::<String>("symbol")?
        .map_or(path.clone(), |symbol| format!("{path}:{symbol}"));
    Ok((Some(surface), stated.or(anchored)))
}
