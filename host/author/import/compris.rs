//! Imports compris's review suite. Its cases are packet-only. Its oracles are not imported,
//! because they check copies of the code.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use super::fields::Fields;
use super::source::Source;
use super::writer::{ConvertedCase, CorpusWriter};
use super::{Format, Options, SourceCorpus, single_corpus};
use crate::base::error::InputError;
use crate::base::text::name_of;
use crate::corpus::draft::{Draft, to_toml};
use crate::corpus::path::file_name;
use crate::corpus::private::{Adjudication, Expectation, NonFinding, RootCause};
use crate::corpus::probes::{PROBES, Probe, ProbeFinding, ProbeKind, Probes};
use crate::corpus::public::{Brief, Claim, Kind};
use crate::corpus::review::{Grade, Severity, Verdict};
use crate::corpus::skill::is_document;
use crate::corpus::{CaseId, GroundTruth, PACKET, Stratum, StratumId};
use crate::executor::adapters::compris::{contract_files, read_finding};

pub(super) const IMPORTER: Format = Format {
    name: "compris",
    help: "A directory with a corpus.json, or a repository of such directories",
    flags: &[],
    takes_file: false,
    find_corpora,
    convert,
};

const INDEX: &str = "corpus.json";
const SEVERITIES: [(&str, Severity); 3] = [
    ("blocking", Severity::Blocking),
    ("strong_recommendation", Severity::Major),
    ("defer", Severity::Minor),
];

/// Finds the pull request that a case came from, which compris gives only in prose.
static PULL_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"repository ([\w.-]+/[\w.-]+), pull request (\d+)").unwrap());

/// Finds the corpus at `source`, or else each one beneath it, named after its folder.
fn find_corpora(source: Source) -> Result<Vec<SourceCorpus>, InputError> {
    if source.contains(INDEX) {
        return single_corpus(source.folder("")?);
    }
    let mut corpora: Vec<SourceCorpus> = Vec::new();
    for path in source.files()? {
        let Some(folder) = path.strip_suffix("/corpus.json") else {
            continue;
        };
        if !source.contains(&format!("{folder}/reviewer")) {
            continue;
        }
        let is_taken = corpora.iter().any(|other| other.name == file_name(folder));
        let name = if is_taken {
            folder.replace('/', "-")
        } else {
            file_name(folder).into()
        };
        corpora.push(SourceCorpus {
            name,
            source: source.folder(folder)?,
        });
    }
    if corpora.is_empty() {
        let message = format!("no {INDEX} of a review suite is in or beneath it");
        return Err(InputError::in_file(&source.path, message));
    }
    Ok(corpora)
}

fn convert(source: &Source, _: &Options, writer: &mut CorpusWriter) -> Result<()> {
    let mut index = source.document(INDEX)?;
    let protocol: String = index.required("protocol_version")?;
    index.choose("protocol_version", &protocol, &[("1.0", ())])?;
    writer.manifest.version = index.required("corpus_version")?;

    let mut declared = index.table("stratum")?;
    let stratum_id: StratumId = declared.optional("id")?.unwrap_or("default".into());
    let stratum = Stratum {
        purpose: declared.optional("purpose")?,
        skill: Some(index.required("target_skill")?),
        skill_dependencies: index.or_default("target_skill_dependencies")?,
        ..Stratum::new(
            declared
                .optional("ground_truth")?
                .unwrap_or(GroundTruth::Synthetic),
        )
    };
    if declared.or_default("scored")? {
        writer.omit("`scored`: a stratum arrives unscored; `evalbox status` shows what it lacks");
    }
    copy_prompt_and_contract(source, writer)?;
    for skill in stratum.skill.iter().chain(&stratum.skill_dependencies) {
        copy_skill(source, skill, writer)?;
    }
    writer.manifest.strata.insert(stratum_id.clone(), stratum);

    let cases: Vec<CaseId> = index.required("cases")?;
    for id in &cases {
        writer.add_case(&source.path.join(INDEX), read_case(source, id, &stratum_id))?;
    }
    for key in index.unused_keys().chain(declared.unused_keys()) {
        writer.omit(key);
    }
    for path in source.files()? {
        if !is_imported_file(&path, &cases) {
            writer.omit(format!("the file {path}"));
        }
    }
    Ok(())
}

/// Whether a file is the index, the prompt, or a document of one of the listed cases.
fn is_imported_file(path: &str, cases: &[CaseId]) -> bool {
    let names_case = |part: &str| cases.iter().any(|id| id == part.trim_end_matches(".json"));
    matches!(path, INDEX | "reviewer/PROMPT.md")
        || (path.ends_with(".json") && path.split('/').any(names_case))
}

/// A compris corpus is not self-contained: its contract is in the repository around it.
fn copy_prompt_and_contract(source: &Source, writer: &mut CorpusWriter) -> Result<()> {
    writer.add_file("compris/PROMPT.md", source.text("reviewer/PROMPT.md")?)?;
    let suite = source.nearest_with("CONTRACT.md");
    for path in contract_files("".as_ref()) {
        let path = path.display().to_string();
        match &suite {
            Some(suite) if suite.contains(&path) => {
                writer.add_file(&format!("compris/{}", file_name(&path)), suite.text(&path)?)?;
            }
            _ => writer.omit(format!(
                "review-suite/{path}, which was not found above the source"
            )),
        }
    }
    Ok(())
}

/// Copies a skill's documents from the repository around the corpus.
fn copy_skill(source: &Source, skill: &str, writer: &mut CorpusWriter) -> Result<()> {
    let folder = format!("skills/{skill}");
    let Some(root) = source.nearest_with(&format!("{folder}/SKILL.md")) else {
        writer.omit(format!(
            "the skill `{skill}`, which was not found above the source: runs need --skill-root"
        ));
        return Ok(());
    };
    for name in root.folder(&folder)?.files()? {
        if is_document(&name) {
            let path = format!("{folder}/{name}");
            writer.add_file(&path, root.bytes(&path)?)?;
        }
    }
    Ok(())
}

fn read_case(
    source: &Source,
    id: &CaseId,
    stratum: &StratumId,
) -> Result<ConvertedCase, InputError> {
    let mut not_carried = Vec::new();
    let mut packet = source.document(&format!("reviewer/{id}/packet.json"))?;
    let diff = remove_diff(&mut packet);
    if diff.is_none() {
        not_carried.push("the diff, which the packet does not hold as `content`".into());
    }
    let expect = read_expectation(source, id, stratum, &mut not_carried)?;

    let packet_text = format!("{:#}\n", Value::from(packet.rest.clone()));
    let mut draft = Draft::new(read_brief(packet)?, expect);
    draft.change = Some(diff.unwrap_or_default().into());
    draft.files.push((PACKET, packet_text.into()));

    let calibration = format!("calibration/{id}.json");
    if let Some(evals) = source.nearest_with(&calibration) {
        let probes = read_probes(
            evals.document(&calibration)?,
            &draft.expect,
            &mut not_carried,
        )?;
        let text = to_toml(&probes).map_err(InputError::new)?;
        draft.files.push((PROBES, text.into()));
    }
    Ok(ConvertedCase {
        id: id.clone(),
        draft,
        not_carried,
    })
}

/// Takes the diff's text out of a packet, so that the case holds it only once.
fn remove_diff(packet: &mut Fields) -> Option<String> {
    let diff = packet.rest.get_mut("candidate")?.get_mut("diff")?;
    let content = diff.as_object_mut()?.remove("content")?;
    content.as_str().map(str::to_owned)
}

fn read_expectation(
    source: &Source,
    id: &CaseId,
    stratum: &StratumId,
    not_carried: &mut Vec<String>,
) -> Result<Expectation, InputError> {
    let mut fields = source.document(&format!("private/expectations/{id}.json"))?;
    let mut expect = Expectation {
        stratum: stratum.clone(),
        verdict: Some(fields.required("expected_verdict")?),
        ..Expectation::default()
    };
    for cause in fields.list("material_root_causes")? {
        expect.root_causes.push(read_root_cause(cause)?);
    }
    for mut concern in fields.list("accepted_non_findings")? {
        expect.non_findings.push(NonFinding {
            id: concern.required("id")?,
            formulations: concern.required("equivalent_formulations")?,
            description: concern.optional("description")?,
        });
        not_carried.extend(concern.unused_keys());
    }
    let record = format!("private/provenance/{id}.json");
    if source.contains(&record) {
        add_provenance(source.document(&record)?, &mut expect, not_carried)?;
    }
    let provenance = expect.provenance.get_or_insert_default();
    if fields.or_default("calibrated")? {
        provenance.insert("role".into(), "calibration".into());
    } else if stratum.starts_with("pilot") {
        provenance.insert("role".into(), "pilot".into());
    }
    // These follow from the file's name and the verdict, so nothing is lost with them.
    for key in ["expectation_version", "case_id", "packet_valid"] {
        fields.rest.remove(key);
    }
    not_carried.extend(fields.unused_keys());
    Ok(expect)
}

fn read_root_cause(mut fields: Fields) -> Result<RootCause, InputError> {
    let severity: String = fields.required("severity")?;
    let severity = fields.choose("severity", &severity, &SEVERITIES)?;
    let mut cause = RootCause::new(
        fields.required("id")?,
        severity.into(),
        fields.required("equivalent_formulations")?,
    );
    cause.surface = fields.optional("surface")?;
    cause.notes = Some(fields.into_table());
    Ok(cause)
}

/// Converts a provenance record into the case's adjudications and its `provenance` table.
fn add_provenance(
    mut record: Fields,
    expect: &mut Expectation,
    not_carried: &mut Vec<String>,
) -> Result<(), InputError> {
    let mut adjudication = record.table("adjudication")?;
    let first: Option<String> = adjudication.optional("first")?;
    let notes: Option<String> = adjudication.optional("notes")?;
    let mut owner = adjudication.table("owner_disposition")?;
    let outcome: Option<String> = owner.optional("outcome")?;
    let reasoning: Option<String> = owner.optional("reasoning")?;
    let second: Option<String> = adjudication.optional("second")?;

    if second.as_deref() == Some("oracle") {
        not_carried
            .push("its oracle, which checks a transcription of the code and not the code".into());
    }
    if first.is_some() {
        expect.adjudications.push(Adjudication {
            by: "the source's record".into(),
            kind: "record".into(),
            notes: first.clone(),
            ..Adjudication::default()
        });
    }
    if let Some(outcome) = outcome {
        let ruling = owner_ruling(&mut owner, &outcome, reasoning.clone())?;
        expect.adjudications.push(ruling);
    }

    record.rest.remove("provenance_version");
    record.rest.remove("case_id");
    let mut provenance = record.into_table();
    let text = |key: &str| {
        provenance
            .get(key)
            .and_then(toml::Value::as_str)
            .unwrap_or_default()
    };
    let pull_request = PULL_REQUEST
        .captures(text("retention_authority"))
        .map(|found| format!("{}#{}", &found[1], &found[2]));
    let ground_truth = ground_truth(text("origin")).map(|truth| name_of(&truth));
    let is_clean = expect.verdict == Some(Verdict::Clean);
    for (key, value) in [
        ("source", pull_request),
        ("ground_truth", ground_truth),
        ("evidence", reasoning.or(first).filter(|_| is_clean)),
        ("second_adjudication", second),
        ("adjudication_notes", notes),
    ] {
        if let Some(value) = value {
            provenance.insert(key.into(), value.into());
        }
    }
    expect.provenance = Some(provenance);
    not_carried.extend(adjudication.unused_keys().chain(owner.unused_keys()));
    Ok(())
}

fn owner_ruling(
    owner: &mut Fields,
    outcome: &str,
    reasoning: Option<String>,
) -> Result<Adjudication, InputError> {
    let verdicts = [
        ("confirmed_material", Verdict::ChangesRequired),
        ("confirmed_clean", Verdict::Clean),
    ];
    let verdict = owner.choose("outcome", outcome, &verdicts)?;
    let notes: Vec<String> = reasoning
        .into_iter()
        .chain(owner.optional("source")?)
        .collect();
    Ok(Adjudication {
        by: "the owner".into(),
        kind: "owner".into(),
        verdict: Some(verdict),
        notes: Some(notes.join("\n")),
        ..Adjudication::default()
    })
}

fn ground_truth(origin: &str) -> Option<GroundTruth> {
    match origin {
        "synthetic" => Some(GroundTruth::Synthetic),
        "repository_history" => Some(GroundTruth::RepositoryHistory),
        "connector_outcome" => Some(GroundTruth::ConnectorReview),
        _ => None,
    }
}

/// Restates a packet for executors that do not read packets. Every part is optional, because a
/// case that expects `blocked` may lack any of them.
fn read_brief(mut packet: Fields) -> Result<Brief, InputError> {
    let mut contract = packet.table("change_contract")?;
    let goal = contract
        .optional::<String>("goal")?
        .filter(|goal| !goal.trim().is_empty());
    let mut brief = Brief::new(Kind::Review, goal.unwrap_or("No goal is stated.".into()));
    brief.acceptance_criteria = contract.or_default("acceptance_criteria")?;
    for mut entry in packet.list("validation")? {
        let name: Option<String> = entry.optional("name")?;
        let scope: Option<String> = entry.optional("scope")?;
        brief.validation.push(Claim {
            name: name
                .zip(scope)
                .map(|(name, scope)| format!("{name} ({scope})")),
            command: entry.or_default("command")?,
            status: entry.or_default("status")?,
            result: entry.optional("result")?.or(entry.optional("reason")?),
        });
    }

    let mut sections = contract.rest;
    for key in ["sources", "context", "worktree"] {
        sections.extend(packet.table(key)?.rest);
    }
    if let Some(drift) = packet.rest.remove("base_drift") {
        sections.insert("base_drift".into(), vec![drift.to_string()].into());
    }
    let paragraphs: Vec<_> = sections
        .iter()
        .filter_map(|(title, items)| titled_list(title, items))
        .collect();
    if !paragraphs.is_empty() {
        brief.context = Some(paragraphs.join("\n\n"));
    }
    Ok(brief)
}

/// Writes a section of a packet as text. Returns `None` unless it is a list that has items.
fn titled_list(title: &str, items: &Value) -> Option<String> {
    let items = items.as_array().filter(|items| !items.is_empty())?;
    let lines: String = items
        .iter()
        .map(|item| format!("\n- {}", plain_text(item)))
        .collect();
    Some(format!("{}:{lines}", title.replace('_', " ")))
}

fn plain_text(item: &Value) -> String {
    match item {
        Value::String(text) => text.clone(),
        Value::Object(keys) => keys.values().map(plain_text).collect::<Vec<_>>().join(": "),
        other => other.to_string(),
    }
}

/// Converts a calibration file. Each of its probes becomes one probe for each root cause.
fn read_probes(
    mut calibration: Fields,
    expect: &Expectation,
    not_carried: &mut Vec<String>,
) -> Result<Probes, InputError> {
    let mut probes = Vec::new();
    for mut probe in calibration.list("probes")? {
        let id: String = probe.required("id")?;
        let kind = match probe.required::<String>("kind")?.as_str() {
            "observed" | "paraphrase" => ProbeKind::Paraphrase,
            "overlapping_symptom" | "surface_token_collision" => ProbeKind::Symptom,
            "partial_claim" => ProbeKind::Partial,
            "duplicate_report" => ProbeKind::Duplicate,
            "plausible_false_positive" | "accepted_non_finding" => ProbeKind::FalsePositive,
            other => {
                not_carried.push(format!("the probe `{id}`, of the kind `{other}`"));
                continue;
            }
        };
        let matched: Vec<String> = probe
            .table("expect")?
            .or_default("matched_root_cause_ids")?;
        let findings = read_probe_findings(&mut probe)?;
        for cause in &expect.root_causes {
            let grades = if matched.contains(&cause.id) {
                vec![Grade::Matched]
            } else {
                vec![Grade::Missed, Grade::Referred]
            };
            probes.push(Probe {
                kind,
                root_cause: cause.id.clone(),
                grade: grades.try_into().expect("neither list is empty"),
                findings: findings.clone(),
            });
        }
    }
    not_carried.push(
        "its probes' ids, notes and classes of findings; \
         each probe keeps its findings and whether they must match"
            .into(),
    );
    Ok(Probes { probes })
}

fn read_probe_findings(probe: &mut Fields) -> Result<Vec<ProbeFinding>, InputError> {
    let mut findings = Vec::new();
    for value in probe.or_default::<Vec<Value>>("findings")? {
        let finding =
            read_finding(&value).map_err(|failure| probe.error("findings", failure.detail))?;
        findings.push(ProbeFinding {
            title: finding.title,
            detail: finding.detail,
            severity: Some(finding.severity),
            file: finding.file,
            line: finding.line,
        });
    }
    Ok(findings)
}
