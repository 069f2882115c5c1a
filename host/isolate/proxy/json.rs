//! Reads a request's JSON strictly, and edits one field of it without touching any other byte.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Refuses JSON in which an object has a key twice, since a provider may read either value.
pub fn check_unique_keys(text: &[u8]) -> serde_json::Result<()> {
    serde_json::from_slice(text).map(|UniqueKeys| ())
}

struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut keys = BTreeSet::new();
        while let Some((key, Self)) = map.next_entry::<String, Self>()? {
            if let Some(key) = keys.replace(key) {
                return Err(A::Error::custom(format!("the key `{key}` appears twice")));
            }
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}

/// Where one field of an object is in its text.
struct Field {
    key: String,
    start: usize,
    value: Range<usize>,
}

/// The fields of `object`, which must be valid JSON.
fn fields(object: &[u8]) -> Vec<Field> {
    let token_at = |from: usize| object.len() - object[from..].trim_ascii_start().len();
    // The field that follows the `{` or `,` which is next after `from`.
    let field_after = |from: usize| {
        let start = token_at(token_at(from) + 1);
        let (key, key_end) = value_at(object, start)?;
        let value_start = token_at(token_at(key_end) + 1);
        let (IgnoredAny, end) = value_at(object, value_start)?;
        Some(Field {
            key,
            start,
            value: value_start..end,
        })
    };
    std::iter::successors(field_after(0), |last| field_after(last.value.end)).collect()
}

/// The value that starts at `start`, and where it ends.
fn value_at<'a, T: Deserialize<'a>>(text: &'a [u8], start: usize) -> Option<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(&text[start..]).into_iter();
    let value = values.next()?.ok()?;
    Some((value, start + values.byte_offset()))
}

/// Replaces the value of a field of a valid object, or adds the field at its end.
pub fn set(object: &mut Vec<u8>, key: &str, value: &Value) {
    let fields = fields(object);
    let added = format!("{}:{value}", Value::from(key));
    let (place, text) = match (fields.iter().find(|field| field.key == key), fields.last()) {
        (Some(field), _) => (field.value.clone(), value.to_string()),
        (None, Some(last)) => (last.value.end..last.value.end, format!(",{added}")),
        (None, None) => (0..object.len(), format!("{{{added}}}")),
    };
    object.splice(place, text.into_bytes());
}

/// Removes a field of a valid object, with one comma beside it.
pub fn remove(object: &mut Vec<u8>, key: &str) {
    let fields = fields(object);
    let Some(index) = fields.iter().position(|field| field.key == key) else {
        return;
    };
    let field = &fields[index];
    object.drain(match (fields[..index].last(), fields.get(index + 1)) {
        (_, Some(next)) => field.start..next.start,
        (Some(previous), None) => previous.value.end..field.value.end,
        (None, None) => field.start..field.value.end,
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_changes_only_its_own_field() {
        // An object, then the same with `k` set to 7, and with `k` removed.
        let table = [
            ("{ }", r#"{"k":7}"#, "{ }"),
            (r#"{"k":null}"#, r#"{"k":7}"#, "{}"),
            (
                r#" {"z" : 1.50 } "#,
                r#" {"z" : 1.50,"k":7 } "#,
                r#" {"z" : 1.50 } "#,
            ),
            (
                r#"{"\u006b": 1, "a": 2}"#,
                r#"{"\u006b": 7, "a": 2}"#,
                r#"{"a": 2}"#,
            ),
            (
                r#"{"z": {"k": "},"}, "k": 1}"#,
                r#"{"z": {"k": "},"}, "k": 7}"#,
                r#"{"z": {"k": "},"}}"#,
            ),
        ];
        for (text, with, without) in table {
            let mut object = text.as_bytes().to_vec();
            set(&mut object, "k", &7.into());
            assert_eq!(String::from_utf8_lossy(&object), with);
            let mut object = text.as_bytes().to_vec();
            remove(&mut object, "k");
            assert_eq!(String::from_utf8_lossy(&object), without);
        }
    }

    #[test]
    fn a_repeated_key_is_found_at_any_depth() {
        assert!(
            check_unique_keys(br#"{"a": [{"a": -1}, {"a": 1.5}], "b": [null, true, ""]}"#).is_ok()
        );
        for text in [r#"{"a": 1, "\u0061": 2}"#, r#"{"b": [{"a": 1, "a": 1}]}"#] {
            let error = check_unique_keys(text.as_bytes()).unwrap_err();
            assert!(error.to_string().contains("`a` appears twice"));
        }
    }
}
