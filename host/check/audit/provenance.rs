//! Where a case came from, and whether that allows its use.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Code, Finding};
use crate::base::digest::Digest;
use crate::base::text::{head, name_of, some_of};
use crate::corpus::CaseId;
use crate::corpus::StratumId;
use crate::corpus::review::Verdict;
use crate::corpus::tree::Tree;
use crate::corpus::{Case, EXPECT, GroundTruth, Stratum};

static SILENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"(?i)\b(no(body| ?one|ne)( \w+){0,3} (comment|object|complain|flag|rais|report)\w*",
        r"|(no|zero|without( any)?|absence of)( \w+){0,2} (comments?|objections?|complaints?|feedback)|uncommented)\b",
    ))
    .unwrap()
});
static POSITIVE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(test|oracle|prov(e|en|ed|es)\b|verif|confirm|because|declin|adjudicat|rul(ed|ing)\b)").unwrap()
});

pub(super) fn check(case: &Case, stratum: &Stratum, is_scored: bool) -> Vec<Finding> {
    let (expect, mut found) = (&case.expect, Vec::new());
    let mut add = |code: Code, needle: &str, message: String| {
        found.push(code.at(EXPECT, case.line_of(needle), message))
    };
    if expect
        .provenance("origin")
        .or(expect.provenance("source"))
        .is_none()
    {
        add(
            Code::MissingProvenance,
            "[provenance",
            "nothing says where the case came from: give `provenance.origin` or `source`".into(),
        );
    }
    let is_made_up = expect
        .provenance("origin")
        .is_some_and(|origin| origin.eq_ignore_ascii_case("synthetic"))
        && expect.provenance("source").is_none();
    if expect
        .provenance("retention_authority")
        .or(expect.provenance("license"))
        .is_none()
        && !is_made_up
    {
        add(Code::MissingRetention, "[provenance", "nothing says by what right it is kept: give `provenance.retention_authority` or `license`".into());
    }
    let stated = ["ground_truth", "origin"].into_iter().find_map(|key| {
        let word = toml::Value::from(expect.provenance(key)?.to_lowercase().replace('_', "-"));
        Some((key, word.try_into::<GroundTruth>().ok()?))
    });
    if let Some((key, truth)) = stated.filter(|(_, truth)| *truth != stratum.ground_truth) {
        let (own, declared) = (name_of(&truth), name_of(&stratum.ground_truth));
        add(
            Code::MixedGroundTruth,
            key,
            format!("its ground truth is {own}, in a stratum of {declared}"),
        );
    }
    let role = expect.provenance("role").map(str::to_lowercase);
    if let Some(role) =
        role.filter(|role| is_scored && ["pilot", "calibration"].contains(&role.as_str()))
    {
        add(
            Code::PilotInScored,
            "role",
            format!("a {role} case has shaped the grader or the prompt, so it cannot be scored"),
        );
    }
    let is_ruled = expect.adjudications.iter().any(|ruling| {
        !["model", "oracle"].contains(&ruling.kind.to_lowercase().as_str())
            && !ruling.notes.as_deref().is_some_and(is_only_silence)
    });
    if expect.verdict == Some(Verdict::Clean)
        && expect.oracle.as_ref().and(case.base.as_ref()).is_none()
        && !is_ruled
    {
        match expect.provenance("evidence") {
            None => add(
                Code::NoEvidence,
                "clean",
                "nothing shows that it is clean: it has no oracle, ruling or `provenance.evidence`"
                    .into(),
            ),
            Some(text) if is_only_silence(text) => add(
                Code::NoEvidence,
                "evidence",
                "that nobody commented is no evidence that it is clean".into(),
            ),
            Some(_) => {}
        }
    }
    found
}

fn is_only_silence(text: &str) -> bool {
    SILENCE.is_match(text) && !POSITIVE.is_match(text)
}

pub(super) struct Lineage {
    id: CaseId,
    pub stratum: StratumId,
    family: Option<String>,
    /// What it could have in common with another case, each as it is to be described.
    marks: Vec<(Digest, String)>,
}

impl Lineage {
    pub fn of(id: &CaseId, case: &Case) -> Self {
        let source = case.expect.provenance("source").map(|source| {
            (
                Digest::of(source.to_lowercase().trim_end_matches('/')),
                format!("the source `{}`", head(source, 100)),
            )
        });
        let base = case
            .base
            .as_ref()
            .filter(|base| **base != Tree::default())
            .map(|base| (base.digest(), "the same base/".into()));
        let change = Some(case.change())
            .filter(|diff| !diff.is_empty())
            .map(|diff| (Digest::of(diff), "the same change".into()));
        Self {
            id: id.to_owned(),
            stratum: case.expect.stratum.clone(),
            family: case.expect.family.clone(),
            marks: [source, change, base].into_iter().flatten().collect(),
        }
    }
}

/// Cases of one source are not independent evidence, which only a shared family tells the statistics.
pub(super) fn shared_sources(cases: &[&Lineage], corpus: &Path) -> Vec<Finding> {
    let mut sharers: BTreeMap<_, Vec<&Lineage>> = BTreeMap::new();
    for case in cases {
        case.marks
            .iter()
            .for_each(|(mark, _)| sharers.entry(mark).or_default().push(case));
    }
    sharers.retain(|_, all| {
        all.len() > 1
            && all
                .iter()
                .any(|case| case.family.is_none() || case.family != all[0].family)
    });
    let found = cases.iter().filter_map(|case| {
        let (all, what) = case
            .marks
            .iter()
            .find_map(|(mark, what)| Some((sharers.get(mark)?, what)))?;
        let others = some_of(
            all.iter()
                .filter(|other| other.id != case.id)
                .map(|other| &other.id),
        );
        let message = format!("it shares {what} with {others}, but they do not share a `family`");
        let finding = Code::SharedSource.at(
            corpus.join("cases").join(&case.id).join(EXPECT),
            None,
            message,
        );
        Some(Finding {
            case: Some(case.id.clone()),
            stratum: Some(case.stratum.clone()),
            ..finding
        })
    });
    found.collect()
}
