//! Reads SWE-bench's predictions.

use serde_json::Value;

use crate::base::error::InputError;
use crate::corpus::CaseId;

pub struct Prediction {
    pub instance: CaseId,
    pub model: Option<String>,
    /// It is empty if the model gave none.
    pub patch: String,
}

fn is_prediction(value: &Value) -> bool {
    value.get("model_patch").is_some() || value.get("model_name_or_path").is_some()
}

/// The records of an object that holds a prediction under each instance's id.
pub fn by_instance(value: &Value) -> Option<Vec<&Value>> {
    let records = Vec::from_iter(value.as_object()?.values());
    records
        .iter()
        .copied()
        .any(is_prediction)
        .then_some(records)
}

/// Returns `None` for a value that is in another form.
pub fn read(value: &Value) -> Result<Option<Prediction>, InputError> {
    if !is_prediction(value) {
        return Ok(None);
    }
    let instance = value["instance_id"].as_str();
    let instance = instance.ok_or_else(|| InputError::new("it has no `instance_id`"))?;
    let patch = match value.get("model_patch") {
        Some(Value::Null) => "",
        Some(Value::String(patch)) => patch,
        Some(_) => return Err(InputError::new("its `model_patch` is not a string")),
        None => return Err(InputError::new("it has no `model_patch`")),
    };
    Ok(Some(Prediction {
        instance: instance.trim().into(),
        model: value["model_name_or_path"].as_str().map(String::from),
        patch: patch.into(),
    }))
}
