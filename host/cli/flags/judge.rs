//! The flags that choose a model as a judge, and limit what it may spend.

use std::time::Duration;

use clap::{Args, ValueEnum};

use super::MachineFlags;
use crate::base::money::Usd;
use crate::executor::judge::JudgeSettings;
use crate::ledger::Scope;
use crate::run::{JudgeRequest, RunRequest};

#[derive(Clone, Copy, ValueEnum)]
pub enum ScopeFlag {
    /// The findings that the grader could not decide
    Referred,
    /// The 30% that the grader is least sure of, and a random sample; in a small run, all
    Unsure,
    /// Every match and referral
    NotMissed,
    /// Every root cause in every review
    All,
}

impl From<ScopeFlag> for Scope {
    fn from(flag: ScopeFlag) -> Self {
        match flag {
            ScopeFlag::Referred => Self::Referred,
            ScopeFlag::Unsure => Self::Unsure,
            ScopeFlag::NotMissed => Self::NotMissed,
            ScopeFlag::All => Self::All,
        }
    }
}

/// The flags of `run` and `freeze` that put a judge in the lock.
#[derive(Args)]
#[command(next_help_heading = "Judge")]
pub struct RunJudgeFlags {
    /// The executor of evalbox.toml that checks the grader's rulings; its cost counts toward --max-cost
    #[arg(long, value_name = "EXECUTOR")]
    judge: Option<String>,
    /// Which of the grader's rulings it checks [default: unsure]
    #[arg(long, value_enum, requires = "judge")]
    scope: Option<ScopeFlag>,
}

impl RunJudgeFlags {
    /// Returns `request`, with the judge that the flags name, if they name one.
    pub fn apply_to(&self, mut request: RunRequest) -> RunRequest {
        if let Some(executor) = self.judge.clone() {
            let locked = request.judge.map(|judge| judge.scope);
            let scope = self
                .scope
                .map(Scope::from)
                .or(locked)
                .unwrap_or(Scope::Unsure);
            request.judge = Some(JudgeRequest { executor, scope });
        }
        request
    }
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct JudgeFlags {
    /// The executor of evalbox.toml that acts as the judge
    #[arg(long, value_name = "EXECUTOR", requires_all = ["max_cost", "max_attempt_cost"])]
    judge: Option<String>,
    /// The most that all the model's calls may cost together
    #[arg(long, value_name = "USD", requires = "judge")]
    max_cost: Option<Usd>,
    /// The most that one call may cost; this much is reserved before it starts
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
