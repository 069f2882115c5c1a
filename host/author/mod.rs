//! Making and changing cases.

mod git;
pub mod import;
pub mod new;
pub mod plant;
pub mod scaffold;
pub mod states;

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use crate::base::error::InputError;
use crate::corpus::TreePath;
use crate::corpus::draft::to_toml;
use crate::corpus::private::Adjudication;
use crate::corpus::tree::{Entry, Tree};
use crate::corpus::{Corpus, EXPECT};

fn read_folder(path: &Path, known: &Tree) -> Result<Tree, InputError> {
    let dir = cap_std::fs::Dir::open_ambient_dir(path, cap_std::ambient_authority());
    Tree::read_worked(
        &dir.map_err(|error| InputError::in_file(path, error))?,
        path,
        known,
    )
}

/// `onto`, with the edits that lead from `from` to `to`. Also gives the paths at which they clash, which stay as `onto` has them.
fn carried(from: &Tree, to: &Tree, onto: &Tree) -> Result<(Tree, Vec<TreePath>), InputError> {
    let (plain, edited): (Vec<_>, Vec<_>) = from.differences(to).into_iter().partition(|path| {
        [from, to]
            .iter()
            .any(|tree| tree.get(path) == onto.get(path))
    });
    let (mut tree, mut clashes) = (onto.taking(to, plain).map_err(InputError::new)?, Vec::new());
    for path in edited {
        let merged = || {
            let (old, ours, theirs) = (from.get(path)?, onto.get(path)?, to.get(path)?);
            let mode = if theirs.mode() == old.mode() {
                ours.mode()
            } else {
                theirs.mode()
            };
            Some(Entry::new(
                mode,
                diffy::merge_bytes(old.bytes(), ours.bytes(), theirs.bytes()).ok()?,
            ))
        };
        match merged() {
            Some(entry) => tree
                .insert(path.to_owned(), entry)
                .map_err(InputError::new)?,
            None => clashes.push(path.to_owned()),
        }
    }
    Ok((tree, clashes))
}

/// Adds a ruling to a case, tied to the case as it now is.
pub fn rule(case: &Path, mut ruling: Adjudication) -> Result<Adjudication> {
    #[derive(Serialize)]
    struct Added<'a> {
        adjudications: [&'a Adjudication; 1],
    }
    let (corpus, id) = Corpus::of_case(case)?;
    ruling.digest = Some(corpus.load(&id)?.digest()?.to_string());
    let (name, added) = (
        format!("cases/{id}/{EXPECT}"),
        format!(
            "\n{}",
            to_toml(&Added {
                adjudications: [&ruling]
            })?
        ),
    );
    if toml::from_slice::<toml::Table>(&[corpus.read(&name)?, added.clone().into()].concat())
        .is_err()
    {
        return Err(InputError::in_file(
            case.join(EXPECT),
            "its `adjudications` is an inline list",
        )
        .hint("write each as an `[[adjudications]]` table")
        .into());
    }
    corpus.append_to(&name)?.write_all(added.as_bytes())?;
    Ok(ruling)
}
