//! The flags that have a model word the root causes of new cases.

use std::time::Duration;

use clap::Args;

use super::MachineFlags;
use crate::base::money::Usd;
use crate::executor::judge::JudgeSettings;

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct DescribeFlags {
    /// The executor of evalbox.toml that words each root cause [default: a draft from the fix]
    #[arg(long, value_name = "EXECUTOR", requires_all = ["max_cost", "max_attempt_cost"])]
    describe: Option<String>,
    /// The most that all the model's calls may cost together
    #[arg(long, value_name = "USD", requires = "describe")]
    max_cost: Option<Usd>,
    /// The most that one call may cost; this much is reserved before it starts
    #[arg(long, value_name = "USD", requires = "describe")]
    max_attempt_cost: Option<Usd>,
    /// The longest that one call may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

impl DescribeFlags {
    /// The model's settings, or `None` if none was named.
    pub fn settings(&self, machine: &MachineFlags) -> Option<JudgeSettings> {
        Some(JudgeSettings {
            executor: self.describe.clone()?,
            max_cost: self.max_cost?,
            max_call_cost: self.max_attempt_cost?,
            timeout: Duration::from_secs(self.timeout),
            enforcer: machine.sandbox,
        })
    }
}
