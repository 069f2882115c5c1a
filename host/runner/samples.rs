//! A small working oracle in each language that can run in WebAssembly.

use super::runtimes::embedded;
use crate::corpus::oracle_spec::OracleSpec;
use crate::corpus::tree::Tree;

/// A language for which evalbox has a sample.
#[derive(Debug, Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
    Javascript,
    Rust,
    Go,
    C,
}

/// The path and text of each file.
pub type Files = &'static [(&'static str, &'static str)];

/// The parts from which a new case is made.
pub struct Template {
    /// The code under test, as it is before the change and after the fix.
    pub source: Files,
    /// The tests.
    pub oracle: Files,
    /// The `[oracle]` table, as TOML.
    pub table: &'static str,
    /// The lines that the change removes from the first source file, which makes the defect.
    pub guard: &'static str,
}

impl Language {
    pub const ALL: [Self; 5] = [
        Self::Python,
        Self::Javascript,
        Self::Rust,
        Self::Go,
        Self::C,
    ];

    /// The sample's oracle, and a tree on which it holds.
    pub fn sample(self) -> (OracleSpec, Tree) {
        let template = self.template();
        let spec = toml::from_str(&template.table.replace("[oracle]", ""));
        (
            spec.expect("our own tables are valid"),
            Tree::of(&[template.source, template.oracle].concat()),
        )
    }

    pub fn template(self) -> Template {
        let (source, oracle, table, guard): (Files, Files, _, _) = match self {
            Self::Python => (
                embedded! { "clamp.py" => "guests/starts/python/clamp.py", },
                embedded! { "test_clamp.py" => "guests/starts/python/test_clamp.py", },
                include_str!("../../guests/starts/python/oracle.toml"),
                "    if value > high:\n        return high\n",
            ),
            Self::Javascript => (
                embedded! { "clamp.mjs" => "guests/starts/javascript/clamp.mjs", },
                embedded! { "clamp.test.mjs" => "guests/starts/javascript/clamp.test.mjs", },
                include_str!("../../guests/starts/javascript/oracle.toml"),
                "  if (value > high) return high;\n",
            ),
            Self::Rust => (
                embedded! { "clamp.rs" => "guests/starts/rust/clamp.rs", },
                embedded! { "clamp_test.rs" => "guests/starts/rust/clamp_test.rs", },
                include_str!("../../guests/starts/rust/oracle.toml"),
                "    if value > high {\n        return high;\n    }\n",
            ),
            Self::Go => (
                embedded! {
                    "clamp.go" => "guests/starts/go/clamp.go",
                    "go.mod" => "guests/starts/go/go.mod",
                },
                embedded! { "clamp_test.go" => "guests/starts/go/clamp_test.go", },
                include_str!("../../guests/starts/go/oracle.toml"),
                "\tif value > high {\n\t\treturn high\n\t}\n",
            ),
            Self::C => (
                embedded! { "clamp.c" => "guests/starts/c/clamp.c", },
                embedded! { "clamp_test.c" => "guests/starts/c/clamp_test.c", },
                include_str!("../../guests/starts/c/oracle.toml"),
                "  if (value > high) return high;\n",
            ),
        };
        Template {
            source,
            oracle,
            table,
            guard,
        }
    }
}
