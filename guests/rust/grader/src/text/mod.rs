//! From text to words, and from words to the terms that are compared.

pub mod key;
pub mod language;
pub mod roles;
mod stem;
pub mod table;
pub mod terms;
pub mod vocabulary;
pub mod words;
