//! Reads an answer's findings. One that is not graded is counted, so none is lost in silence.

use serde_json::{Map, Value};

use super::words::{self, Fields, is_among};
use crate::base::text::head;
use crate::corpus::review::{Finding, Severity, Verdict};
use crate::ledger::{Repair, Repairs};

/// A title that is made from a finding's detail is cut to this length.
const MAX_TITLE_BYTES: usize = 120;
/// Under a key that is not known, text of this many words is taken for the finding's detail.
const MIN_DETAIL_WORDS: usize = 4;

/// Reads the findings among `fields`, which are the keys of an answer other than its verdict.
pub fn read(fields: &Fields, verdict: Option<Verdict>, repairs: &mut Repairs) -> Vec<Finding> {
    let mut reader = Reader {
        // A finding with no severity is as serious as the verdict.
        usual_severity: match verdict {
            Some(Verdict::ChangesRequired) => Severity::Major,
            _ => Severity::Minor,
        },
        findings: Vec::new(),
        repairs,
    };
    let (documented, others): (Vec<_>, Vec<_>) =
        fields.iter().partition(|(key, _)| *key == "findings");
    for (_, value) in &documented {
        reader.add_all(value, None);
    }
    let is_clean = verdict == Some(Verdict::Clean);
    let is_complete = !reader.findings.is_empty() || (is_clean && !documented.is_empty());
    let (likely, unlikely): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|(key, _)| is_among(key, words::FINDINGS));
    for (key, value) in likely {
        // Beside a clean verdict, plain text under a key such as `comments` is praise.
        let objects = count_findings(value, has_text);
        let is_text = value.is_string() || value[0].is_string();
        if is_complete {
            reader.repairs.note_times(Repair::UnreadFinding, objects);
        } else if objects > 0 || (is_text && !is_clean) {
            reader.add_renamed(key, value);
        }
    }
    let needs_findings = reader.findings.is_empty() && verdict == Some(Verdict::ChangesRequired);
    for (key, value) in unlikely {
        let rated = count_findings(value, |it| has_text(it) && has_key(it, words::SEVERITY));
        let is_list = value.is_array() && count_findings(value, has_text) > 0;
        if needs_findings && (rated > 0 || is_list) {
            reader.add_renamed(key, value);
        } else {
            reader.repairs.note_times(Repair::UnreadFinding, rated);
        }
    }
    // The answer may be its own only finding.
    let is_finding = fields.iter().any(|(key, _)| is_among(key, words::SEVERITY));
    if needs_findings && reader.findings.is_empty() && is_finding {
        let object = fields.iter().map(|(key, it)| (key.to_owned(), it.clone()));
        reader.add_all(&Value::Object(object.collect()), None);
    }
    reader.findings
}

fn has_key(object: &Map<String, Value>, names: &str) -> bool {
    object.keys().any(|key| is_among(key, names))
}

fn has_text(object: &Map<String, Value>) -> bool {
    has_key(object, words::TITLE) || has_key(object, words::DETAIL)
}

/// Counts the objects in `value`, at any depth, that `is_finding` accepts.
fn count_findings(value: &Value, is_finding: fn(&Map<String, Value>) -> bool) -> u64 {
    let count = |value| count_findings(value, is_finding);
    match value {
        Value::Object(object) if is_finding(object) => 1,
        Value::Object(object) => object.values().map(count).sum(),
        Value::Array(items) => items.iter().map(count).sum(),
        _ => 0,
    }
}

struct Reader<'a> {
    usual_severity: Severity,
    findings: Vec<Finding>,
    repairs: &'a mut Repairs,
}

impl Reader<'_> {
    fn add_renamed(&mut self, key: &str, value: &Value) {
        self.repairs.note(Repair::KeyName);
        self.add_all(value, severity_in(key));
    }

    /// `severity` is the one that the list's key names, as in `{"blocking": [...]}`.
    fn add_all(&mut self, value: &Value, severity: Option<Severity>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add(item, severity)),
            Value::Object(groups) if !has_text(groups) => {
                self.repairs.note(Repair::Shape);
                for (key, group) in groups {
                    self.add_all(group, severity_in(key).or(severity));
                }
            }
            single => {
                self.repairs
                    .note_times(Repair::Shape, single.is_object().into());
                self.add(single, severity);
            }
        }
    }

    fn add(&mut self, item: &Value, severity: Option<Severity>) {
        match item {
            Value::Object(object) => {
                let finding = self.read_object(Fields::new(object), severity);
                self.findings.push(finding);
            }
            Value::Array(_) => {
                self.repairs.note(Repair::Shape);
                self.add_all(item, severity);
            }
            Value::String(text)
                if !is_among(text, " none na noissues noissuesfound nofindings") =>
            {
                self.repairs.note(Repair::Shape);
                let severity = self.or_usual(severity);
                self.findings.push(Finding::new(text, "", severity));
            }
            _ => self.repairs.note(Repair::Shape),
        }
    }

    fn or_usual(&mut self, severity: Option<Severity>) -> Severity {
        severity.unwrap_or_else(|| {
            self.repairs.note(Repair::MissingSeverity);
            self.usual_severity
        })
    }

    fn read_object(&mut self, mut fields: Fields, listed_as: Option<Severity>) -> Finding {
        let repairs = &mut *self.repairs;
        let severity = fields.take(words::SEVERITY, repairs, |it| words::severity(it.as_str()?));
        if let Some((_, false)) = severity {
            repairs.note(Repair::SeverityWord);
        }
        let title = fields.take(words::TITLE, repairs, text_of);
        let detail = fields.take(words::DETAIL, repairs, text_of);
        let string = |value: &Value| value.as_str().map(str::to_owned);
        let mut finding = Finding {
            symbol: fields.take(words::SYMBOL, repairs, string),
            quote: fields.take(words::QUOTE, repairs, string),
            ..Finding::new("", "", Severity::Minor)
        };
        read_place(&mut fields, &mut finding, repairs);
        finding.detail = detail.unwrap_or_else(|| other_sentences(&fields, repairs));
        finding.title = title.unwrap_or_else(|| {
            repairs.note(Repair::MissingTitle);
            let first_line = finding.detail.trim().lines().next().unwrap_or_default();
            head(first_line, MAX_TITLE_BYTES)
        });
        finding.severity = self.or_usual(severity.map(|(it, _)| it).or(listed_as));
        finding
    }
}

fn severity_in(key: &str) -> Option<Severity> {
    words::severity(key).map(|(severity, _)| severity)
}

/// A string, or the strings in a list or an object, one on each line.
fn text_of(value: &Value) -> Option<String> {
    let parts: Vec<_> = match value {
        Value::String(text) => return Some(text.clone()),
        Value::Array(items) => items.iter().filter_map(text_of).collect(),
        Value::Object(object) => object.values().filter_map(text_of).collect(),
        _ => return None,
    };
    Some(parts.join("\n"))
}

/// What a finding with no detail says under the keys that are left.
fn other_sentences(fields: &Fields, repairs: &mut Repairs) -> String {
    let sentences: Vec<_> = fields
        .iter()
        .filter(|(key, _)| !is_among(key, words::REMEDY))
        .filter_map(|(_, value)| value.as_str())
        .filter(|text| text.split_whitespace().count() >= MIN_DETAIL_WORDS)
        .collect();
    repairs.note_times(Repair::KeyName, sentences.len() as u64);
    sentences.join("\n")
}

/// Fills in the file and lines that `finding` lacks. A path is kept as it was written, because a
/// ruling on the finding is stored under it.
fn read_place(fields: &mut Fields, finding: &mut Finding, repairs: &mut Repairs) {
    let file = fields.take(words::FILE, repairs, |it| first(it).as_str());
    finding.file = finding.file.take().or(file.map(str::to_owned));
    let lines = fields.take(words::LINE, repairs, |it| Some((lines_in(it)?, it)));
    if let Some(((start, end), written)) = lines
        && finding.line.is_none()
    {
        let is_plain = written.to_string().trim_matches('"') == start.to_string();
        repairs.note_times(Repair::Location, (!is_plain).into());
        let given_end = fields.take(words::END_LINE, repairs, lines_in);
        finding.line = Some(start);
        finding.end_line = end
            .or(given_end.map(|(end, _)| end))
            .filter(|it| *it > start);
    }
    if finding.file.is_some() && finding.line.is_some() {
        return;
    }
    let location = fields.take(words::LOCATION, &mut Repairs::default(), |it| {
        Some(first(it))
    });
    match location {
        Some(Value::Object(location)) => {
            read_place(&mut Fields::new(location), finding, &mut Repairs::default());
        }
        Some(Value::String(text)) if names_only_lines(text) => {
            finding.line = finding.line.or(numbers_in(text).next());
        }
        Some(Value::String(text)) if finding.file.is_none() && text.contains(['.', '/']) => {
            finding.file = Some(text.clone());
        }
        _ => return,
    }
    repairs.note(Repair::Location);
}

/// The first item of a list, and any other value as it is.
fn first(value: &Value) -> &Value {
    value.get(0).unwrap_or(value)
}

/// Whether the text is such as `12`, `L12-L14` or `lines 12 to 14`.
fn names_only_lines(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphabetic());
    words.all(|word| is_among(word, " l line lines to and at near around"))
}

fn numbers_in(text: &str) -> impl Iterator<Item = u32> {
    let numbers = text.split(|c: char| !c.is_ascii_digit());
    numbers
        .filter_map(|it| it.parse().ok())
        .filter(|it| *it > 0)
}

/// The first line that a value names, and the last if it names several.
fn lines_in(value: &Value) -> Option<(u32, Option<u32>)> {
    match value {
        Value::Number(number) => {
            let line = number.as_f64().filter(|it| it.fract() == 0.0)?;
            (1.0..=u32::MAX.into())
                .contains(&line)
                .then_some((line as u32, None))
        }
        Value::String(text) if names_only_lines(text) && !text.starts_with('-') => {
            // What follows a colon is a column.
            let mut numbers = numbers_in(text.split(':').next()?);
            Some((numbers.next()?, numbers.max()))
        }
        Value::Array(items) => {
            let mut lines = items.iter().filter_map(lines_in).map(|(line, _)| line);
            Some((lines.next()?, lines.max()))
        }
        Value::Object(object) => {
            let mut fields = Fields::new(object);
            let (start, end) = fields.take(words::LINE, &mut Repairs::default(), lines_in)?;
            let given_end = fields.take(words::END_LINE, &mut Repairs::default(), lines_in);
            Some((start, given_end.map(|(end, _)| end).or(end)))
        }
        _ => None,
    }
}
