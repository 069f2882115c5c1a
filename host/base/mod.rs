//! Small things that every other module uses.

pub mod cache;
pub mod config;
pub mod digest;
pub mod executor;
pub mod json;
pub mod limits;
pub mod money;
pub mod one_or_more;
pub mod parallel;
pub mod problem;
pub mod review;
pub mod shard;
pub mod text;
pub mod toml_file;
pub mod tree;

/// The `format` number of every document and stored record.
pub const FORMAT: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const MIB: u64 = 1 << 20;

/// What to say of a document whose `format` is another.
pub fn unknown_format(found: impl std::fmt::Display) -> String {
    format!("this evalbox reads format {FORMAT}, not {found}")
}
