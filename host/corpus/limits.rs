//! What one run of an oracle may use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::MIB;

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    pub fuel: u64,
    pub memory_mib: u64,
    pub scratch_mib: u64,
    pub output_mib: u64,
    pub seconds: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fuel: 50_000_000_000,
            memory_mib: 512,
            scratch_mib: 64,
            output_mib: 8,
            seconds: 300,
        }
    }
}

/// One of the [`Limits`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
#[error("reached the limit `{}`", self.key())]
pub enum Limit {
    Fuel,
    Memory,
    Scratch,
    Output,
    Time,
}

impl Limit {
    /// Its key in `[oracle.limits]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Fuel => "fuel",
            Self::Memory => "memory_mib",
            Self::Scratch => "scratch_mib",
            Self::Output => "output_mib",
            Self::Time => "seconds",
        }
    }
}

impl Limits {
    pub fn output_bytes(&self) -> usize {
        (self.output_mib * MIB) as usize
    }

    /// Says which limit was reached, in words that follow "it", such as "ran out of fuel".
    pub fn describe(&self, limit: Limit) -> String {
        let (what, value) = match limit {
            Limit::Fuel => ("ran out of fuel", self.fuel),
            Limit::Memory => ("ran out of memory", self.memory_mib),
            Limit::Scratch => ("filled its scratch quota", self.scratch_mib),
            Limit::Output => ("passed the output limit", self.output_mib),
            Limit::Time => ("timed out", self.seconds),
        };
        format!("{what} ({} = {value})", limit.key())
    }
}
