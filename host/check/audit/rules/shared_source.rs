//! Cases that share a source, a change or a base must share a `family`. They are not independent
//! evidence, and only a family tells that to the statistics.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;

use super::{Check, Checker, Code, Context, Finding, Location, Rule, RuleLevel, Subject};
use crate::base::digest::Digest;
use crate::base::text::{head, list_first_few};
use crate::corpus::tree::Tree;
use crate::corpus::{Case, CaseId, EXPECT, StratumId};

pub const RULE: Rule = Rule {
    code: Code("shared-source"),
    level: RuleLevel::ErrorIfScored,
    hint: "give the cases the same `family`",
    check: Check::Stateful(|| Box::<SharedSources>::default()),
};

/// The lineage of each case seen so far.
#[derive(Default)]
struct SharedSources(Mutex<BTreeMap<CaseId, Lineage>>);

struct Lineage {
    stratum: StratumId,
    family: Option<String>,
    /// What the case could have in common with another: a digest, and words for a message.
    origins: Vec<(Digest, String)>,
}

impl Lineage {
    fn new(case: &Case) -> Self {
        let mut origins = Vec::new();
        if let Some(source) = case.expect.provenance("source") {
            let digest = Digest::of(source.to_lowercase().trim_end_matches('/'));
            origins.push((digest, format!("the source `{}`", head(source, 100))));
        }
        let change = case.change();
        if !change.is_empty() {
            origins.push((Digest::of(change), "the same change".into()));
        }
        if let Some(base) = &case.base
            && *base != Tree::default()
        {
            origins.push((base.digest(), "the same base/".into()));
        }
        Self {
            stratum: case.expect.stratum.clone(),
            family: case.expect.family.clone(),
            origins,
        }
    }
}

impl Checker for SharedSources {
    fn check_case(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let lineage = Lineage::new(subject.case);
        self.0.lock().unwrap().insert(subject.id.clone(), lineage);
        Ok(Vec::new())
    }

    fn finish(self: Box<Self>, context: &Context) -> Vec<Finding> {
        let cases = self.0.into_inner().unwrap();
        let groups = groups_without_family(&cases);
        let mut findings = Vec::new();
        for (id, lineage) in &cases {
            let mut origins = lineage.origins.iter();
            let Some((digest, what)) = origins.find(|(digest, _)| groups.contains_key(digest))
            else {
                continue;
            };
            let others = list_first_few(groups[digest].iter().filter(|other| **other != id));
            let message =
                format!("it shares {what} with {others}, but they do not share a `family`");
            let file = context.corpus.path.join("cases").join(id).join(EXPECT);
            findings.push(Finding {
                case: Some(id.clone()),
                stratum: Some(lineage.stratum.clone()),
                ..RULE.at(Location::whole_file(file), message)
            });
        }
        findings
    }
}

/// The groups of cases that have an origin in common but are not all of one family, by that origin.
fn groups_without_family(cases: &BTreeMap<CaseId, Lineage>) -> BTreeMap<Digest, Vec<&CaseId>> {
    let mut groups: BTreeMap<Digest, Vec<&CaseId>> = BTreeMap::new();
    for (id, lineage) in cases {
        for (digest, _) in &lineage.origins {
            groups.entry(*digest).or_default().push(id);
        }
    }
    groups.retain(|_, ids| {
        let family = &cases[ids[0]].family;
        let is_one_family = family.is_some() && ids.iter().all(|id| cases[*id].family == *family);
        ids.len() > 1 && !is_one_family
    });
    groups
}
