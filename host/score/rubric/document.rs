//! Reads a rubric from Markdown: a preamble, and then dimensions that each have criteria.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::Documents;
use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::read_text;

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^## +([\w-]+) *(?:: *(.*))?$").unwrap());
static CRITERION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-*] +\*\*([\w-]+):?\*\*:? *(.*)$").unwrap());
/// A list item that was probably meant as a criterion. It is refused, and not taken for prose.
static MALFORMED_CRITERION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-*] |^ *([-*+]|\d+[.)]) +\*\*").unwrap());

/// What a judge scores documents by.
pub struct Rubric {
    /// A digest of the text, which ignores blank lines and spaces at the ends of lines.
    pub digest: Digest,
    /// The text before the first dimension. Every call starts with it.
    pub preamble: String,
    pub dimensions: Vec<Dimension>,
}

/// A group of criteria that are scored in one call.
pub struct Dimension {
    pub id: String,
    /// Its title, and any prose under it.
    pub about: String,
    /// The names of the documents that the judge is given.
    pub reads: Vec<String>,
    pub criteria: Vec<Criterion>,
    /// The line of its heading.
    line: usize,
}

/// One thing to score. It is serialised as the judge is shown it.
#[derive(Serialize)]
pub struct Criterion {
    #[serde(rename = "criterion")]
    pub id: String,
    pub asks: String,
}

impl Rubric {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        Self::parse(&read_text(path)?).map_err(|error| error.file(path))
    }

    pub(super) fn parse(text: &str) -> Result<Self, InputError> {
        let lines: Vec<(usize, &str)> = (1..)
            .zip(text.lines().map(str::trim_end))
            .filter(|(_, line)| !line.is_empty())
            .collect();
        let mut rubric = Self {
            digest: Digest::of_parts(lines.iter().map(|(_, line)| *line)),
            preamble: String::new(),
            dimensions: Vec::new(),
        };
        for (number, line) in lines {
            rubric
                .add_line(number, &line.replace(char::is_whitespace, " "))
                .map_err(|error| error.line(number))?;
        }
        for dimension in &rubric.dimensions {
            if dimension.reads.is_empty() || dimension.criteria.is_empty() {
                let message = format!(
                    "`{}` needs a line such as Reads: `diff`, and criteria such as - **clear**: ...",
                    dimension.id
                );
                return Err(InputError::new(message).line(dimension.line));
            }
        }
        if rubric.dimensions.is_empty() {
            let message = "no dimension: each starts with a heading such as `## plan: The plan`";
            return Err(InputError::new(message));
        }
        Ok(rubric)
    }

    /// Every criterion in order, each with its dimension.
    pub fn criteria(&self) -> impl Iterator<Item = (&Dimension, &Criterion)> {
        self.dimensions.iter().flat_map(|dimension| {
            let criteria = dimension.criteria.iter();
            criteria.map(move |criterion| (dimension, criterion))
        })
    }

    fn add_line(&mut self, number: usize, line: &str) -> Result<(), InputError> {
        if line.starts_with("## ") {
            self.add_dimension(number, line)
        } else if let Some(dimension) = self.dimensions.last_mut() {
            dimension.add_line(line)
        } else {
            self.preamble += &format!("{line}\n");
            Ok(())
        }
    }

    fn add_dimension(&mut self, number: usize, heading: &str) -> Result<(), InputError> {
        let Some(parts) = HEADING.captures(heading) else {
            return Err(InputError::new("a dimension's heading is `## id: title`"));
        };
        let id = &parts[1];
        if self.dimensions.iter().any(|other| other.id == id) {
            return Err(InputError::new(format!(
                "the dimension `{id}` is there twice"
            )));
        }
        self.dimensions.push(Dimension {
            id: id.to_owned(),
            about: parts.get(2).map_or("", |title| title.as_str()).to_owned(),
            reads: Vec::new(),
            criteria: Vec::new(),
            line: number,
        });
        Ok(())
    }
}

impl Dimension {
    pub fn has_criterion(&self, id: &str) -> bool {
        self.criteria.iter().any(|criterion| criterion.id == id)
    }

    /// Picks the documents that this dimension reads. Each must be there.
    pub fn select_documents<'a>(
        &self,
        documents: &'a Documents,
    ) -> Result<BTreeMap<&'a String, &'a String>, InputError> {
        let missing = |name: &str| {
            let message = format!(
                "`{}` reads the document `{name}`, which is not given",
                self.id
            );
            let known: Vec<_> = documents.keys().map(String::as_str).collect();
            InputError::new(message).hint(format!("there are: {}", known.join(", ")))
        };
        self.reads
            .iter()
            .map(|name| documents.get_key_value(name).ok_or_else(|| missing(name)))
            .collect()
    }

    fn add_line(&mut self, line: &str) -> Result<(), InputError> {
        if line.to_lowercase().starts_with("reads:") {
            let names_in_backticks = line.split('`').skip(1).step_by(2);
            self.reads.extend(names_in_backticks.map(str::to_owned));
        } else if let Some(parts) = CRITERION.captures(line) {
            let id = &parts[1];
            if self.has_criterion(id) {
                return Err(InputError::new(format!(
                    "the criterion `{id}` is there twice"
                )));
            }
            self.criteria.push(Criterion {
                id: id.to_owned(),
                asks: parts[2].to_owned(),
            });
        } else if MALFORMED_CRITERION.is_match(line) {
            return Err(InputError::new("a criterion is `- **id**: what it asks`"));
        } else {
            // Prose continues whatever came before it.
            let text = match self.criteria.last_mut() {
                Some(criterion) => &mut criterion.asks,
                None => &mut self.about,
            };
            *text += &format!(" {}", line.trim());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_continues_the_title_or_criterion_before_it() {
        let text = "Be fair.\n\n## a: The\n plan\nReads: `x`, `y`\n- **c**: Is it\n  clear?";
        let rubric = Rubric::parse(text).unwrap();
        let (dimension, criterion) = rubric.criteria().next().unwrap();
        assert_eq!(rubric.preamble, "Be fair.\n");
        assert_eq!(dimension.about, "The plan");
        assert_eq!(dimension.reads, ["x", "y"]);
        assert_eq!(criterion.asks, "Is it clear?");
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        let table = [
            ("Only prose.", None, "no dimension"),
            ("\n## two words", Some(2), "heading is"),
            ("## a\n## a", Some(2), "dimension `a` is there twice"),
            (
                "## a\n- **c**: x\n- **c**: y",
                Some(3),
                "criterion `c` is there twice",
            ),
            ("## a\n1. **c**: x", Some(2), "a criterion is"),
            ("## a\n- **c**: x", Some(1), "needs a line such as Reads"),
        ];
        for (text, line, cause) in table {
            let error = Rubric::parse(text).err().unwrap();
            assert_eq!(error.line, line, "{error}");
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
