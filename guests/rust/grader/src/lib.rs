//! The built-in grader: how much of a root cause's wording a finding has, in its own words.
//!
//! `docs/built-in-grader.md` describes the method and its limits.

mod caveats;
mod echo;
mod features;
mod fitted;
pub mod fitting;
mod grades;
mod location;
mod overlap;
mod passage;
mod reason;
mod score;
mod stance;
mod target;
mod text;
mod topical;

use evalbox_sdk::grader::{Grader, Grades, Review};

pub struct BuiltIn;

evalbox_sdk::grader!(BuiltIn);

impl Grader for BuiltIn {
    fn grade(review: Review) -> Result<Grades, String> {
        Ok(grades::grades(&review, &fitted::model::WEIGHTS))
    }

    fn normalise(text: String) -> Vec<String> {
        text::terms::normalise(&text)
    }
}
