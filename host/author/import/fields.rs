//! A mapping from which keys are taken one by one, so that whatever is left can be kept or listed.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::base::error::InputError;

#[derive(Clone)]
pub struct Fields {
    file: PathBuf,
    /// The keys that lead here, each with a dot after it.
    place: String,
    pub rest: Map<String, Value>,
}

impl Fields {
    pub fn of(value: Value, file: &Path) -> Result<Self, InputError> {
        let Value::Object(rest) = value else {
            return Err(InputError::in_file(file, "not a mapping of keys to values"));
        };
        Ok(Self {
            file: file.to_owned(),
            place: String::new(),
            rest,
        })
    }

    pub fn fault(&self, key: &str, message: impl std::fmt::Display) -> InputError {
        InputError::in_file(&self.file, format!("`{}{key}`: {message}", self.place))
    }

    pub fn maybe<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, InputError> {
        let value = self.rest.remove(key).filter(|value| !value.is_null());
        value
            .map(serde_json::from_value)
            .transpose()
            .map_err(|error| self.fault(key, error))
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, InputError> {
        self.maybe(key)?.ok_or_else(|| self.fault(key, "missing"))
    }

    pub fn or_default<T: DeserializeOwned + Default>(
        &mut self,
        key: &str,
    ) -> Result<T, InputError> {
        Ok(self.maybe(key)?.unwrap_or_default())
    }

    /// The value that `choices` gives for the word under `key`, in any letter case.
    pub fn choose<T: Copy>(
        &self,
        key: &str,
        word: &str,
        choices: &[(&str, T)],
    ) -> Result<T, InputError> {
        let found = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word.trim()));
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        found
            .map(|(_, value)| *value)
            .ok_or_else(|| self.fault(key, format!("`{word}` is none of {}", names.join(", "))))
    }

    fn within(&self, key: &str, rest: Map<String, Value>) -> Self {
        Self {
            file: self.file.clone(),
            place: format!("{}{key}.", self.place),
            rest,
        }
    }

    /// An absent one is empty.
    pub fn table(&mut self, key: &str) -> Result<Self, InputError> {
        let rest = self.or_default(key)?;
        Ok(self.within(key, rest))
    }

    pub fn list(&mut self, key: &str) -> Result<Vec<Self>, InputError> {
        let items: Vec<Map<String, Value>> = self.or_default(key)?;
        Ok(items
            .into_iter()
            .enumerate()
            .map(|(index, rest)| self.within(&format!("{key}[{index}]"), rest))
            .collect())
    }

    /// The tables of a table, by name.
    pub fn named(&mut self, key: &str) -> Result<Vec<(String, Self)>, InputError> {
        let mut all = self.table(key)?;
        let names: Vec<_> = all.rest.keys().cloned().collect();
        names
            .into_iter()
            .map(|name| Ok((name.clone(), all.table(&name)?)))
            .collect()
    }

    /// A line for each key that was not taken.
    pub fn left_out(self) -> impl Iterator<Item = String> {
        self.rest
            .into_iter()
            .map(move |(key, _)| format!("the key `{}{key}`", self.place))
    }

    /// The keys that were not taken. TOML has no null, which says nothing anyway.
    pub fn into_table(self) -> toml::Table {
        self.rest
            .into_iter()
            .filter_map(|(key, value)| Some((key, to_toml(value)?)))
            .collect()
    }
}

fn to_toml(value: Value) -> Option<toml::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Array(items) => items
            .into_iter()
            .filter_map(to_toml)
            .collect::<Vec<_>>()
            .into(),
        Value::Object(keys) => toml::Value::Table(
            keys.into_iter()
                .filter_map(|(key, value)| Some((key, to_toml(value)?)))
                .collect(),
        ),
        plain => toml::Value::try_from(&plain).unwrap_or_else(|_| plain.to_string().into()),
    })
}
