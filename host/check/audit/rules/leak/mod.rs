//! No answer may be in the exact payload that an executor is given.

mod files;
mod fix_lines;
mod formulations;
mod names;
mod texts;

use anyhow::Result;

use self::formulations::FormulationSearch;
use self::texts::payload_texts;
use super::{Check, Checker, Code, Finding, Location, Rule, RuleLevel, Subject, invalid_case};

pub const RULE: Rule = Rule {
    code: Code("leak"),
    level: RuleLevel::Error,
    hint: "reword or remove it; if the case has been run, first run `evalbox audit --record`",
    check: Check::Stateful(|| Box::<Leaks>::default()),
};

#[derive(Default)]
struct Leaks {
    formulations: FormulationSearch,
}

impl Checker for Leaks {
    fn check_case(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let mut findings = match self.payload_leaks(subject) {
            Ok(mut leaks) => {
                for leak in &mut leaks {
                    leak.payload = Some(subject.payload_digest);
                }
                leaks
            }
            // The case's grader cannot be loaded. Any other error is evalbox's own.
            Err(error) => vec![invalid_case::RULE.for_error(error.downcast()?)],
        };
        // These folders never reach a payload, so their findings name none.
        for path in &subject.case.skipped_vcs_paths {
            findings.push(files::history_leak(subject, path));
        }
        Ok(findings)
    }
}

impl Leaks {
    fn payload_leaks(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let mut leaks = files::packed_history(subject);
        leaks.extend(files::copied_tests(subject));
        leaks.extend(names::file_names(subject));

        let expect = &subject.case.expect;
        let has_brief = expect.conversation.iter().any(|talk| talk.brief.is_some());
        let has_private_wording = has_brief || !expect.root_causes.is_empty();
        let is_task = expect.expected().is_task();
        if is_task && !has_private_wording && subject.states.fixed.is_none() {
            return Ok(leaks);
        }
        let request = subject.payload.request.texts();
        let texts = payload_texts(subject, &request);
        leaks.extend(names::ids(subject, &texts));
        leaks.extend(fix_lines::search(subject, &texts));
        // Only this search loads the grader.
        if has_private_wording {
            leaks.extend(self.formulations.search(subject, &texts)?);
        }
        Ok(leaks)
    }
}
