//! Adds a stratum to a corpus's manifest.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::base::scratch::write_durably;
use crate::corpus::draft::to_toml;
use crate::corpus::{Corpus, GroundTruth, MANIFEST, Manifest, Stratum, StratumId};

/// Declares the stratum unless it is declared already. Makes the corpus if there is none.
pub(super) fn declare_stratum(
    root: &Path,
    id: &StratumId,
    ground_truth: GroundTruth,
) -> Result<()> {
    fs::create_dir_all(root.join("cases"))?;
    let mut manifest = Manifest::new("1.0".into());
    manifest
        .strata
        .insert(id.clone(), Stratum::new(ground_truth));
    let text = to_toml(&manifest)?;
    let path = root.join(MANIFEST);
    if !path.exists() {
        tracing::info!(corpus = ?root, "making a corpus");
        // If git converted line ends, the diffs would no longer apply.
        fs::write(root.join(".gitattributes"), "* -text\n")?;
        write_durably(&path, text.as_bytes())?;
    } else if !Corpus::open(root)?.manifest.strata.contains_key(id) {
        tracing::info!(stratum = ?id, "declaring a new stratum");
        // Appending keeps the author's comments and layout.
        let table = &text[text.find("\n[").expect("it has a stratum")..];
        let text = fs::read_to_string(&path)? + table;
        write_durably(&path.canonicalize()?, text.as_bytes())?;
    }
    Ok(())
}
