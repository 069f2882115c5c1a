//! Utilities that know nothing of cases or runs: digests, money, the cache and errors.

pub mod budget;
pub mod cache;
pub mod command;
pub mod digest;
pub mod error;
pub mod json;
pub mod json_values;
pub mod money;
pub mod one_or_more;
pub mod parallel;
pub mod scratch;
pub mod stopwatch;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod toml_file;

/// The `format` number of every document and stored record.
pub const FORMAT: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const MIB: u64 = 1 << 20;

/// The message for a document whose `format` is not ours.
pub fn unknown_format(found: impl std::fmt::Display) -> String {
    format!("this evalbox reads format {FORMAT}, not {found}")
}

/// The mean of the values, or `None` if there are none.
pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}
