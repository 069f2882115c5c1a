//! The flags that choose a model as a judge, and limit what it may spend.

use std::time::Duration;

use clap::Args;

use super::MachineFlags;
use crate::base::money::Usd;
use crate::executor::judge::JudgeSettings;

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct JudgeFlags {
    /// The executor of evalbox.toml that judges
    #[arg(long, value_name = "EXECUTOR", requires_all = ["max_cost", "max_attempt_cost"])]
    judge: Option<String>,
    /// The ceiling of all its calls
    #[arg(long, value_name = "USD", requires = "judge")]
    max_cost: Option<Usd>,
    /// What is reserved before each call
    #[arg(long, value_name = "USD", requires = "judge")]
    max_attempt_cost: Option<Usd>,
    /// The longest that one call may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    #[command(flatten)]
    pub machine: MachineFlags,
}

impl JudgeFlags {
    /// The judge's settings, or `None` if no judge was named.
    pub fn settings(&self) -> Option<JudgeSettings> {
        Some(JudgeSettings {
            executor: self.judge.clone()?,
            max_cost: self.max_cost?,
            max_call_cost: self.max_attempt_cost?,
            timeout: Duration::from_secs(self.timeout),
            enforcer: self.machine.sandbox,
        })
    }
}
