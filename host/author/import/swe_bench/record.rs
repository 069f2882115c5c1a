//! Reads the records of a SWE-bench data set, in any of its three forms.

use std::collections::BTreeSet;
use std::path::Path;

use parquet::file::reader::SerializedFileReader;
use parquet::record::reader::RowIter;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::json_values::{MAX_FILE_BYTES, values};
use crate::base::toml_file::{as_text, read_limited, read_path};
use crate::corpus::history::Date;
use crate::corpus::oracle_spec::LogFormat;

const CURRENT_REVISION: &str = "get the current revision, which is made for version 5 of the \
    harness: SWE-bench/SWE-bench_Verified or SWE-bench/SWE-bench_Lite on Hugging Face";

/// The names of the harness's rules for logs, by the rule that each stands for.
const LOG_RULES: [(LogFormat, &str); 7] = [
    (LogFormat::Django, "django"),
    (LogFormat::Matplotlib, "matplotlib"),
    (
        LogFormat::Pytest,
        "pytest astroid flask marshmallow pvlib pyvista sqlfluff xarray",
    ),
    (LogFormat::Pytest2, "pytest_v2 astropy scikit sphinx"),
    (
        LogFormat::PytestOptions,
        "pytest_options pydicom pylint requests",
    ),
    (LogFormat::Seaborn, "seaborn"),
    (LogFormat::Sympy, "sympy"),
];

/// One record, which may be bad.
pub struct Record {
    /// It is empty if the record has none.
    pub id: String,
    /// Where it is in its file, such as `line 3`.
    place: String,
    pub instance: Result<Instance, InputError>,
}

#[derive(Deserialize)]
pub struct Instance {
    pub instance_id: String,
    pub repo: String,
    pub base_commit: String,
    pub problem_statement: String,
    pub hints_text: Option<String>,
    pub patch: String,
    pub test_patch: String,
    #[serde(rename = "FAIL_TO_PASS")]
    pub fail_to_pass: Names,
    #[serde(rename = "PASS_TO_PASS")]
    pub pass_to_pass: Names,
    pub version: Option<String>,
    pub created_at: Option<Date>,
    difficulty: Option<String>,
    eval_script: Option<String>,
    log_parser: Option<String>,
    eval_type: Option<String>,
    pub image: Option<String>,
}

/// The names of tests: a list, or a string that holds one in JSON. Each is kept once.
pub struct Names(pub Vec<String>);

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = match Value::deserialize(deserializer)? {
            Value::String(text) => serde_json::from_str(&text),
            list => serde_json::from_value(list),
        };
        let bad = |error| de::Error::custom(format!("a list of tests is malformed: {error}"));
        let mut names: Vec<String> = names.map_err(bad)?;
        let mut seen = BTreeSet::new();
        names.retain(|name| seen.insert(name.clone()));
        Ok(Self(names))
    }
}

/// Returns the file's digest too.
pub fn read_all(path: &Path) -> Result<(Digest, Vec<Record>), InputError> {
    let mut bytes = read_path(path, MAX_FILE_BYTES)?;
    let digest = Digest::of(&bytes);
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "gz" {
        let unpacked = flate2::read::MultiGzDecoder::new(&bytes[..]);
        bytes = read_limited(unpacked, MAX_FILE_BYTES, path)?;
    }
    let records = match extension == "parquet" {
        true => read_parquet(bytes).map_err(|error| InputError::in_file(path, error))?,
        false => read_json(&as_text(bytes, path)?, path),
    };
    let mut instances = records
        .iter()
        .flat_map(|record| &record.instance)
        .peekable();
    if instances.peek().is_some() && instances.all(|it| it.eval_script.is_none()) {
        let message = "its records have no `eval_script`, which says how their tests are run";
        return Err(InputError::in_file(path, message).hint(CURRENT_REVISION));
    }
    Ok((digest, records))
}

fn read_parquet(bytes: Vec<u8>) -> parquet::errors::Result<Vec<Record>> {
    let rows = (1..).zip(RowIter::from_file_into(Box::new(
        SerializedFileReader::new(bytes::Bytes::from(bytes))?,
    )));
    let record = |(number, row): (usize, parquet::errors::Result<parquet::record::Row>)| {
        Ok(Record::new(row?.to_json_value(), format!("row {number}")))
    };
    rows.map(record).collect()
}

fn read_json(text: &str, path: &Path) -> Vec<Record> {
    let mut records = Vec::new();
    for value in values(text, path) {
        match value {
            Ok((_, Value::Array(items))) => {
                let record = |(number, item)| Record::new(item, format!("item {number}"));
                records.extend((1..).zip(items).map(record));
            }
            Ok((line, value)) => records.push(Record::new(value, format!("line {line}"))),
            Err(error) => records.push(Record {
                id: String::new(),
                place: String::new(),
                instance: Err(error),
            }),
        }
    }
    records
}

impl Record {
    fn new(value: Value, place: String) -> Self {
        Self {
            id: value["instance_id"].as_str().unwrap_or_default().into(),
            place,
            instance: serde_json::from_value(value).map_err(InputError::new),
        }
    }

    /// Says which record of the file at `path` an error is about.
    pub fn locate(&self, mut error: InputError, path: &Path) -> InputError {
        if self.place.is_empty() {
            return error;
        }
        let hint = error.hint.take();
        let place = format!("{} {}", self.place, self.id);
        let located = InputError::in_file(path, format!("{}: {error}", place.trim_end()));
        InputError { hint, ..located }
    }
}

impl Instance {
    pub fn script(&self) -> Result<&str, InputError> {
        let lacking = || InputError::new("it has no `eval_script`").hint(CURRENT_REVISION);
        self.eval_script.as_deref().ok_or_else(lacking)
    }

    pub fn log_format(&self) -> Result<LogFormat, InputError> {
        let unknown =
            |key, value| InputError::new(format!("evalbox cannot grade by the {key} `{value}`"));
        if let Some(kind) = self
            .eval_type
            .as_deref()
            .filter(|it| *it != "pass_and_fail")
        {
            return Err(unknown("eval_type", kind));
        }
        let lacking = || InputError::new("it has no `log_parser`").hint(CURRENT_REVISION);
        let parser = self.log_parser.as_deref().ok_or_else(lacking)?;
        let is_named = |name| parser.strip_prefix("parse_log_") == Some(name);
        let rule = LOG_RULES
            .iter()
            .find(|(_, names)| names.split(' ').any(is_named));
        Ok(rule.ok_or_else(|| unknown("log_parser", parser))?.0)
    }

    pub fn provenance(&self) -> toml::Table {
        let source = format!("{} at commit {}", self.repo, self.base_commit);
        let given = [("version", &self.version), ("difficulty", &self.difficulty)];
        let given = given
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.clone()?)));
        let entries = given.chain([("origin", "SWE-bench".into()), ("source", source)]);
        entries
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    }
}
