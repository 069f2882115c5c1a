//! The checks of `evalbox.toml` that depend on what each adapter can do.

use std::path::Path;

use super::adapters::Adapter;
use crate::base::error::InputError;
use crate::isolate::config::Config;
use crate::isolate::config::executor::ExecutorSpec;

/// [`Config::load`], refusing a file that names an unknown adapter.
pub fn load(chosen: Option<&Path>, corpus: Option<&Path>) -> Result<Config, InputError> {
    Config::load::<&Adapter>(chosen, corpus)
}

/// Looks up an executor that must be able to answer a question in text.
pub fn text_executor<'a>(config: &'a Config, name: &str) -> Result<&'a ExecutorSpec, InputError> {
    let spec = config.executor(name)?;
    let adapter = Adapter::find(&spec.adapter)?;
    if !adapter.answers_questions {
        return Err(InputError::new(format!(
            "the adapter `{}` only reviews, and cannot be asked",
            adapter.name
        )));
    }
    Ok(spec)
}

/// Refuses a model that is behind the proxy and has no price, since no ceiling could limit it.
pub fn require_price(config: &Config, spec: &ExecutorSpec) -> Result<(), InputError> {
    let uses_proxy = Adapter::find(&spec.adapter)?.api_for(spec).is_some();
    match &spec.model {
        Some(model) if uses_proxy && !config.prices.contains_key(model) => {
            let message =
                format!("the model `{model}` has no price, so it is refused under a ceiling");
            let hint = format!("add `[prices.\"{model}\"]` to evalbox.toml");
            Err(InputError::new(message).hint(hint))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_text(text: &str) -> Result<Config, InputError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        load(Some(file.path()), None)
    }

    #[test]
    fn an_unknown_adapter_is_refused_with_its_line_and_a_suggestion() {
        let text = "[executors.it]\nmodel = 'claud'\nadapter = 'claud'\n# claud";
        let error = load_text(text).unwrap_err();
        assert!(error.file.is_some());
        assert_eq!(error.line, Some(3));
        let start = "unknown value `claud`; expected one of: command, claude, codex, anthropic,";
        assert!(error.message.starts_with(start), "{error}");
        assert_eq!(error.hint.unwrap(), "did you mean `claude`?");
    }

    #[test]
    fn only_an_adapter_that_replies_in_text_can_be_asked() {
        let table = [
            ("", true),
            ("adapter = 'codex'", true),
            ("adapter = 'openai'", true),
            ("adapter = 'sarif'", false),
            ("adapter = 'compris'", false),
            ("adapter = 'silent'", false),
        ];
        for (keys, is_accepted) in table {
            let config = load_text(&format!("[executors.it]\n{keys}")).unwrap();
            assert_eq!(text_executor(&config, "it").is_ok(), is_accepted, "{keys}");
        }
    }

    #[test]
    fn only_a_model_behind_the_proxy_needs_a_price() {
        let table = [
            ("model = 'm'", true),
            ("model = 'm'\napi = 'openai'", false),
            ("model = 'm'\nadapter = 'claude'", false),
        ];
        for (keys, is_accepted) in table {
            let config = load_text(&format!("[executors.it]\n{keys}")).unwrap();
            let checked = require_price(&config, config.executor("it").unwrap());
            assert_eq!(checked.is_ok(), is_accepted, "{keys}");
        }
    }
}
