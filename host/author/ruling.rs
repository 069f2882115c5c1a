//! Records a ruling on whether a case's answers are right.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use crate::base::error::InputError;
use crate::corpus::draft::to_toml;
use crate::corpus::private::Adjudication;
use crate::corpus::{Corpus, EXPECT};

/// The text that is appended to `expect.toml`.
#[derive(Serialize)]
struct Appendix<'a> {
    adjudications: [&'a Adjudication; 1],
}

/// Appends a ruling to a case, with the case's current digest. Returns the ruling as it was stored.
pub fn add_adjudication(case: &Path, mut ruling: Adjudication) -> Result<Adjudication> {
    let (corpus, id) = Corpus::of_case(case)?;
    ruling.digest = Some(corpus.load(&id)?.digest()?.to_string());
    let appendix = format!(
        "\n{}",
        to_toml(&Appendix {
            adjudications: [&ruling]
        })?
    );

    let name = format!("cases/{id}/{EXPECT}");
    let mut appended = corpus.read(&name)?;
    appended.extend(appendix.as_bytes());
    if toml::from_slice::<toml::Table>(&appended).is_err() {
        let error = InputError::in_file(case.join(EXPECT), "its `adjudications` is an inline list");
        return Err(error
            .hint("write each as an `[[adjudications]]` table")
            .into());
    }
    corpus.append_to(&name)?.write_all(appendix.as_bytes())?;
    Ok(ruling)
}
