//! What can be wrong within one header line or binary block. The caller adds the line number.

use crate::corpus::path::PathError;

#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("the path `{path}` lacks the prefix `{prefix}`")]
    MissingPrefix { path: String, prefix: &'static str },
    #[error("the path has a bad escape")]
    BadEscape,
    #[error("the path is not UTF-8")]
    PathNotUtf8,
    #[error("a tree cannot hold a submodule")]
    Submodule,
    #[error("unknown file mode `{0}`")]
    UnknownMode(String),
    #[error("expected a size")]
    MissingSize,
    #[error("the binary patch has a damaged line")]
    DamagedLine,
    #[error("the binary patch is damaged, or not of its stated size")]
    WrongSize,
    #[error("the binary patch is larger than the limit on a file")]
    TooLarge,
    #[error("the binary patch was made from other content")]
    OtherContent,
    #[error("the binary delta does not fit the file")]
    DeltaMismatch,
}
