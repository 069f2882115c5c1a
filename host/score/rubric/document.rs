//! A rubric, as Markdown: a preamble, and then dimensions that each have criteria.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::digest::Digest;
use crate::base::error::InputError;
use crate::base::toml_file::read_text;

static HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^## +([\w-]+) *(?:: *(.*))?$").unwrap());
/// An item that was meant for a criterion, and must not pass for prose.
static STRAY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-*] |^ *([-*+]|\d+[.)]) +\*\*").unwrap());
static CRITERION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-*] +\*\*([\w-]+):?\*\*:? *(.*)$").unwrap());

pub struct Rubric {
    pub digest: Digest,
    pub preamble: String,
    pub dimensions: Vec<Dimension>,
}

pub struct Dimension {
    pub id: String,
    /// Its title, and any prose under it.
    pub about: String,
    /// The documents that its judge is given.
    pub reads: Vec<String>,
    /// Each with what it asks.
    pub criteria: Vec<(String, String)>,
    line: usize,
}

impl Rubric {
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let text = read_text(path)?;
        let content: Vec<_> = text
            .lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty())
            .collect();
        let mut rubric = Self {
            digest: Digest::of_parts(content),
            preamble: String::new(),
            dimensions: Vec::new(),
        };
        for (number, line) in (1..)
            .zip(text.lines().map(str::trim_end))
            .filter(|(_, line)| !line.is_empty())
        {
            rubric
                .add(number, &line.replace(char::is_whitespace, " "))
                .map_err(|message| InputError::in_file(path, message).line(number))?;
        }
        if let Some(bare) = rubric
            .dimensions
            .iter()
            .find(|dimension| dimension.reads.is_empty() || dimension.criteria.is_empty())
        {
            let message = format!(
                "`{}` needs a line such as Reads: `diff`, and criteria such as - **clear**: ...",
                bare.id
            );
            return Err(InputError::in_file(path, message).line(bare.line));
        }
        match rubric.dimensions.is_empty() {
            true => Err(InputError::in_file(
                path,
                "no dimension: each starts with a heading such as `## plan: The plan`",
            )),
            false => Ok(rubric),
        }
    }

    fn add(&mut self, number: usize, line: &str) -> Result<(), String> {
        if line.starts_with("## ") {
            let found = HEADING
                .captures(line)
                .ok_or("a dimension's heading is `## id: title`")?;
            if self.dimensions.iter().any(|other| other.id == found[1]) {
                return Err(format!("the dimension `{}` is there twice", &found[1]));
            }
            let about = found.get(2).map_or("", |title| title.as_str()).to_owned();
            self.dimensions.push(Dimension {
                id: found[1].into(),
                about,
                reads: Vec::new(),
                criteria: Vec::new(),
                line: number,
            });
            return Ok(());
        }
        let Some(dimension) = self.dimensions.last_mut() else {
            self.preamble += &format!("{line}\n");
            return Ok(());
        };
        if line.to_lowercase().starts_with("reads:") {
            dimension
                .reads
                .extend(line.split('`').skip(1).step_by(2).map(str::to_owned));
        } else if let Some(found) = CRITERION.captures(line) {
            if dimension.criteria.iter().any(|(id, _)| *id == found[1]) {
                return Err(format!("the criterion `{}` is there twice", &found[1]));
            }
            dimension.criteria.push((found[1].into(), found[2].into()));
        } else if STRAY.is_match(line) {
            return Err("a criterion is `- **id**: what it asks`".into());
        } else {
            *dimension
                .criteria
                .last_mut()
                .map_or(&mut dimension.about, |(_, text)| text) += &format!(" {}", line.trim());
        }
        Ok(())
    }
}
