//! What an executor is sent, and what it sends back.

pub mod answer;
pub mod payload;
pub mod text;
