//! Reads a JSON or YAML mapping key by key, so that the keys left over can be kept or listed.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::base::error::InputError;

/// A mapping in a source file. Reading a key removes it.
#[derive(Clone)]
pub struct Fields {
    file: PathBuf,
    /// The keys that lead to this mapping, each followed by a dot, for error messages.
    prefix: String,
    /// The keys that have not been read.
    pub rest: Map<String, Value>,
}

impl Fields {
    pub fn new(value: Value, file: &Path) -> Result<Self, InputError> {
        let Value::Object(rest) = value else {
            return Err(InputError::in_file(file, "not a mapping of keys to values"));
        };
        Ok(Self {
            file: file.to_owned(),
            prefix: String::new(),
            rest,
        })
    }

    /// An error about the value of `key`.
    pub fn error(&self, key: &str, message: impl std::fmt::Display) -> InputError {
        InputError::in_file(&self.file, format!("`{}{key}`: {message}", self.prefix))
    }

    /// Reads a key that may be absent or null.
    pub fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, InputError> {
        let value = self.rest.remove(key).filter(|value| !value.is_null());
        value
            .map(serde_json::from_value)
            .transpose()
            .map_err(|error| self.error(key, error))
    }

    pub fn required<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, InputError> {
        self.optional(key)?
            .ok_or_else(|| self.error(key, "missing"))
    }

    pub fn or_default<T: DeserializeOwned + Default>(
        &mut self,
        key: &str,
    ) -> Result<T, InputError> {
        Ok(self.optional(key)?.unwrap_or_default())
    }

    /// Looks `word` up in `choices`, ignoring case. `key` is where the word was read.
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
            .ok_or_else(|| self.error(key, format!("`{word}` is none of {}", names.join(", "))))
    }

    fn nested(&self, key: &str, rest: Map<String, Value>) -> Self {
        Self {
            file: self.file.clone(),
            prefix: format!("{}{key}.", self.prefix),
            rest,
        }
    }

    /// Reads a nested mapping. An absent one is empty.
    pub fn table(&mut self, key: &str) -> Result<Self, InputError> {
        let rest = self.or_default(key)?;
        Ok(self.nested(key, rest))
    }

    /// Reads a list of mappings. An absent one is empty.
    pub fn list(&mut self, key: &str) -> Result<Vec<Self>, InputError> {
        let items: Vec<Map<String, Value>> = self.or_default(key)?;
        Ok(items
            .into_iter()
            .enumerate()
            .map(|(index, rest)| self.nested(&format!("{key}[{index}]"), rest))
            .collect())
    }

    /// Reads a mapping of names to mappings.
    pub fn named_tables(&mut self, key: &str) -> Result<Vec<(String, Self)>, InputError> {
        let mut all = self.table(key)?;
        let names: Vec<_> = all.rest.keys().cloned().collect();
        names
            .into_iter()
            .map(|name| Ok((name.clone(), all.table(&name)?)))
            .collect()
    }

    /// Describes each key that was not read.
    pub fn unused_keys(self) -> impl Iterator<Item = String> {
        self.rest
            .into_iter()
            .map(move |(key, _)| format!("the key `{}{key}`", self.prefix))
    }

    /// Converts the keys that were not read to TOML, dropping nulls, which TOML cannot hold.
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
