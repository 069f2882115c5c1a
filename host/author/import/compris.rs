//! compris's review suite. Its cases are packet-only, and its oracles check copies, so they stay behind.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::Sink;
use super::fields::Fields;
use super::source::Source;
use crate::base::error::InputError;
use crate::base::text::name_of;
use crate::corpus::draft::{Draft, to_toml};
use crate::corpus::path::file_name;
use crate::corpus::private::{Adjudication, Expectation, NonFinding, RootCause};
use crate::corpus::probes::{PROBES, Probe, ProbeFinding, ProbeKind, Probes};
use crate::corpus::public::{Brief, Claim, Kind};
use crate::corpus::review::{Grade, Severity, Verdict};
use crate::corpus::skill::is_document;
use crate::corpus::{GroundTruth, PACKET, Stratum};
use crate::executor::adapters::contract_files;

const INDEX: &str = "corpus.json";
const SEVERITIES: [(&str, Severity); 3] = [
    ("blocking", Severity::Blocking),
    ("strong_recommendation", Severity::Major),
    ("defer", Severity::Minor),
];

/// compris says in prose where a case came from.
static PULL_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"repository ([\w.-]+/[\w.-]+), pull request (\d+)").unwrap());

/// The corpus at `source`, or else each one beneath it with the name of its folder.
pub(super) fn corpora(source: &Source) -> Result<Vec<(String, Source)>, InputError> {
    if source.has(INDEX) {
        return Ok(vec![(String::new(), source.folder("")?)]);
    }
    let mut found: Vec<(String, Source)> = Vec::new();
    for folder in source
        .files()?
        .iter()
        .filter_map(|path| path.strip_suffix("/corpus.json"))
    {
        if source.has(&format!("{folder}/reviewer")) {
            let is_taken = found.iter().any(|(name, _)| name == file_name(folder));
            found.push((
                if is_taken {
                    folder.replace('/', "-")
                } else {
                    file_name(folder).into()
                },
                source.folder(folder)?,
            ));
        }
    }
    match found.is_empty() {
        true => Err(InputError::in_file(
            &source.path,
            format!("no {INDEX} of a review suite is in or beneath it"),
        )),
        false => Ok(found),
    }
}

pub(super) fn import(source: &Source, sink: &mut Sink) -> Result<()> {
    let mut index = source.document(INDEX)?;
    let protocol: String = index.take("protocol_version")?;
    index.choose("protocol_version", &protocol, &[("1.0", ())])?;
    sink.manifest.version = index.take("corpus_version")?;
    let mut declared = index.table("stratum")?;
    let id = declared.maybe("id")?.unwrap_or("default".to_owned());
    let stratum = Stratum {
        purpose: declared.maybe("purpose")?,
        skill: Some(index.take("target_skill")?),
        skill_dependencies: index.or_default("target_skill_dependencies")?,
        ..Stratum::new(
            declared
                .maybe("ground_truth")?
                .unwrap_or(GroundTruth::Synthetic),
        )
    };
    if declared.or_default("scored")? {
        sink.omit(
            None,
            "`scored`: a stratum arrives unscored; `evalbox status` shows what it lacks",
        );
    }
    keep_documents(source, &stratum, sink)?;
    sink.manifest.strata.insert(id.as_str().into(), stratum);
    let cases: Vec<String> = index.take("cases")?;
    for case in &cases {
        sink.add(&source.path.join(INDEX), read_case(source, case, &id))?;
    }
    let is_declared = |path: &str| {
        let names_case = |part: &str| {
            cases
                .iter()
                .any(|case| case == part.trim_end_matches(".json"))
        };
        matches!(path, INDEX | "reviewer/PROMPT.md")
            || (path.ends_with(".json") && path.split('/').any(names_case))
    };
    let strays = source
        .files()?
        .into_iter()
        .filter(|path| !is_declared(path))
        .map(|path| format!("the file {path}"));
    index
        .left_out()
        .chain(declared.left_out())
        .chain(strays)
        .for_each(|what| sink.omit(None, what));
    Ok(())
}

/// A corpus is not self-contained: its skills and contract are in the repository around it.
fn keep_documents(source: &Source, stratum: &Stratum, sink: &mut Sink) -> Result<()> {
    sink.keep(
        "compris/PROMPT.md".into(),
        source.text("reviewer/PROMPT.md")?.into(),
    )?;
    let suite = source.above("CONTRACT.md");
    for path in contract_files("".as_ref()).map(|path| path.display().to_string()) {
        match suite.as_ref().filter(|suite| suite.has(&path)) {
            Some(suite) => sink.keep(
                format!("compris/{}", file_name(&path)),
                suite.text(&path)?.into(),
            )?,
            None => sink.omit(
                None,
                format!("review-suite/{path}, which was not found above the source"),
            ),
        }
    }
    for skill in stratum.skill.iter().chain(&stratum.skill_dependencies) {
        let folder = format!("skills/{skill}");
        let Some(root) = source.above(&format!("{folder}/SKILL.md")) else {
            sink.omit(None, format!("the skill `{skill}`, which was not found above the source: runs need --skill-root"));
            continue;
        };
        let documents = root
            .folder(&folder)?
            .files()?
            .into_iter()
            .filter(|path| is_document(path));
        for path in documents.map(|path| format!("{folder}/{path}")) {
            sink.keep(path.clone(), root.bytes(&path)?)?;
        }
    }
    Ok(())
}

fn read_case(
    source: &Source,
    id: &str,
    stratum: &str,
) -> Result<(String, Draft, Vec<String>), InputError> {
    let mut lost = Vec::new();
    let mut packet = source.document(&format!("reviewer/{id}/packet.json"))?;
    let diff = packet
        .rest
        .get_mut("candidate")
        .and_then(|candidate| candidate.get_mut("diff"))
        .and_then(Value::as_object_mut);
    let content = diff
        .and_then(|diff| diff.remove("content"))
        .and_then(|content| content.as_str().map(str::to_owned));
    if content.is_none() {
        lost.push("the diff, which the packet does not hold as `content`".into());
    }
    let mut expectation = source.document(&format!("private/expectations/{id}.json"))?;
    let mut expect = Expectation {
        stratum: stratum.into(),
        verdict: Some(expectation.take("expected_verdict")?),
        root_causes: expectation
            .list("material_root_causes")?
            .into_iter()
            .map(root_cause)
            .collect::<Result<_, _>>()?,
        ..Expectation::default()
    };
    for mut concern in expectation.list("accepted_non_findings")? {
        expect.non_findings.push(NonFinding {
            id: concern.take("id")?,
            formulations: concern.take("equivalent_formulations")?,
            description: concern.maybe("description")?,
        });
        lost.extend(concern.left_out());
    }
    let record = format!("private/provenance/{id}.json");
    if source.has(&record) {
        add_provenance(source.document(&record)?, &mut expect, &mut lost)?;
    }
    let role = if expectation.or_default("calibrated")? {
        Some("calibration")
    } else {
        stratum.starts_with("pilot").then_some("pilot")
    };
    expect
        .provenance
        .get_or_insert_default()
        .extend(role.map(|role| ("role".into(), role.into())));
    // These three follow from the file's name and the verdict.
    expectation.rest.retain(|key, _| {
        !matches!(
            key.as_str(),
            "expectation_version" | "case_id" | "packet_valid"
        )
    });
    lost.extend(expectation.left_out());
    let kept = format!("{:#}\n", Value::from(packet.rest.clone()));
    let mut draft = Draft::new(brief(packet)?, expect);
    draft.change = Some(content.unwrap_or_default().into());
    draft.files.push((PACKET, kept.into()));
    let calibration = format!("calibration/{id}.json");
    if let Some(evals) = source.above(&calibration) {
        let probes = probes(evals.document(&calibration)?, &draft.expect, &mut lost)?;
        draft
            .files
            .push((PROBES, to_toml(&probes).map_err(InputError::new)?.into()));
    }
    Ok((id.to_owned(), draft, lost))
}

fn root_cause(mut cause: Fields) -> Result<RootCause, InputError> {
    let severity: String = cause.take("severity")?;
    let severity = cause.choose("severity", &severity, &SEVERITIES)?;
    let known = RootCause::new(
        cause.take("id")?,
        severity.into(),
        cause.take("equivalent_formulations")?,
    );
    Ok(RootCause {
        surface: cause.maybe("surface")?,
        notes: Some(cause.into_table()),
        ..known
    })
}

fn add_provenance(
    mut record: Fields,
    expect: &mut Expectation,
    lost: &mut Vec<String>,
) -> Result<(), InputError> {
    let mut ruled = record.table("adjudication")?;
    let (first, notes): (Option<String>, Option<String>) =
        (ruled.maybe("first")?, ruled.maybe("notes")?);
    let mut owner = ruled.table("owner_disposition")?;
    let (outcome, reasoning): (Option<String>, Option<String>) =
        (owner.maybe("outcome")?, owner.maybe("reasoning")?);
    let second: Option<String> = ruled.maybe("second")?;
    if second.as_deref() == Some("oracle") {
        lost.push("its oracle, which checks a transcription of the code and not the code".into());
    }
    let adjudication = |by: &str, kind: &str, notes| Adjudication {
        by: by.into(),
        kind: kind.into(),
        notes,
        ..Adjudication::default()
    };
    expect.adjudications.extend(
        first
            .clone()
            .map(|first| adjudication("the source's record", "record", Some(first))),
    );
    if let Some(outcome) = outcome {
        let verdicts = [
            ("confirmed_material", Verdict::ChangesRequired),
            ("confirmed_clean", Verdict::Clean),
        ];
        let verdict = Some(owner.choose("outcome", &outcome, &verdicts)?);
        let notes: Vec<String> = reasoning
            .clone()
            .into_iter()
            .chain(owner.maybe("source")?)
            .collect();
        expect.adjudications.push(Adjudication {
            verdict,
            ..adjudication("the owner", "owner", Some(notes.join("\n")))
        });
    }
    record
        .rest
        .retain(|key, _| !matches!(key.as_str(), "provenance_version" | "case_id"));
    let mut table = record.into_table();
    let text = |key: &str| {
        table
            .get(key)
            .and_then(toml::Value::as_str)
            .unwrap_or_default()
    };
    let truth = match text("origin") {
        "synthetic" => Some(GroundTruth::Synthetic),
        "repository_history" => Some(GroundTruth::RepositoryHistory),
        "connector_outcome" => Some(GroundTruth::ConnectorReview),
        _ => None,
    };
    let added = [
        (
            "source",
            PULL_REQUEST
                .captures(text("retention_authority"))
                .map(|found| format!("{}#{}", &found[1], &found[2])),
        ),
        ("ground_truth", truth.map(|truth| name_of(&truth))),
        (
            "evidence",
            reasoning
                .or(first)
                .filter(|_| expect.verdict == Some(Verdict::Clean)),
        ),
        ("second_adjudication", second),
        ("adjudication_notes", notes),
    ];
    table.extend(
        added
            .into_iter()
            .filter_map(|(key, text)| Some((key.to_owned(), text?.into()))),
    );
    expect.provenance = Some(table);
    lost.extend(ruled.left_out().chain(owner.left_out()));
    Ok(())
}

/// For executors that do not read packets. A packet that must be blocked may lack any part.
fn brief(mut packet: Fields) -> Result<Brief, InputError> {
    let mut contract = packet.table("change_contract")?;
    let goal = contract
        .maybe::<String>("goal")?
        .filter(|goal| !goal.trim().is_empty());
    let mut brief = Brief::new(Kind::Review, goal.unwrap_or("No goal is stated.".into()));
    brief.acceptance_criteria = contract.or_default("acceptance_criteria")?;
    for mut entry in packet.list("validation")? {
        let name = entry
            .maybe::<String>("name")?
            .zip(entry.maybe::<String>("scope")?);
        brief.validation.push(Claim {
            name: name.map(|(name, scope)| format!("{name} ({scope})")),
            command: entry.or_default("command")?,
            status: entry.or_default("status")?,
            result: entry.maybe("result")?.or(entry.maybe("reason")?),
        });
    }
    let mut sections = contract.rest;
    for key in ["sources", "context", "worktree"] {
        sections.extend(packet.table(key)?.rest);
    }
    sections.extend(
        packet
            .rest
            .remove("base_drift")
            .map(|drift| ("base_drift".into(), vec![drift.to_string()].into())),
    );
    let sections = sections.iter().filter_map(|(title, items)| {
        let lines: String = items
            .as_array()?
            .iter()
            .map(|item| format!("\n- {}", prose(item)))
            .collect();
        (!lines.is_empty()).then(|| format!("{}:{lines}", title.replace('_', " ")))
    });
    brief.context = Some(sections.collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty());
    Ok(brief)
}

fn prose(item: &Value) -> String {
    match item {
        Value::String(text) => text.clone(),
        Value::Object(keys) => keys.values().map(prose).collect::<Vec<_>>().join(": "),
        other => other.to_string(),
    }
}

fn probes(
    mut calibration: Fields,
    expect: &Expectation,
    lost: &mut Vec<String>,
) -> Result<Probes, InputError> {
    let mut probes = Vec::new();
    for mut probe in calibration.list("probes")? {
        let (id, kind): (String, String) = (probe.take("id")?, probe.take("kind")?);
        let kind = match kind.as_str() {
            "observed" | "paraphrase" => ProbeKind::Paraphrase,
            "overlapping_symptom" | "surface_token_collision" => ProbeKind::Symptom,
            "partial_claim" => ProbeKind::Partial,
            "duplicate_report" => ProbeKind::Duplicate,
            "plausible_false_positive" | "accepted_non_finding" => ProbeKind::FalsePositive,
            other => {
                lost.push(format!("the probe `{id}`, of the kind `{other}`"));
                continue;
            }
        };
        let matched: Vec<String> = probe
            .table("expect")?
            .or_default("matched_root_cause_ids")?;
        let findings = probe
            .or_default::<Vec<Value>>("findings")?
            .into_iter()
            .map(|finding| {
                let found = crate::executor::adapters::compris_finding(&finding)
                    .map_err(|failure| probe.fault("findings", failure.detail))?;
                Ok(ProbeFinding {
                    title: found.title,
                    detail: found.detail,
                    severity: Some(found.severity),
                    file: found.file,
                    line: found.line,
                })
            });
        let findings = findings.collect::<Result<Vec<_>, InputError>>()?;
        probes.extend(expect.root_causes.iter().map(|cause| {
            let grades = if matched.contains(&cause.id) {
                vec![Grade::Matched]
            } else {
                vec![Grade::Missed, Grade::Referred]
            };
            Probe {
                kind,
                root_cause: cause.id.clone(),
                grade: grades.try_into().expect("neither list is empty"),
                findings: findings.clone(),
            }
        }));
    }
    lost.push("its probes' ids, notes and classes of findings; each probe keeps its findings and whether they must match".into());
    Ok(Probes { probes })
}
