//! One attempt at a task: an agent's turns in one writable tree, and the developer's between them.

mod developer;
mod repository;

use std::time::Duration;

use anyhow::Result;

pub use self::developer::Developer;
use super::call::{CallLimits, CallResult, call_in};
use super::protocol::payload::{Message, Payload, Speaker, TREE};
use super::setup::Executor;
use crate::base::money::{Usd, add_known};
use crate::base::text::{name_of, redact, tail};
use crate::corpus::private::{Conversation, ScriptedKind};
use crate::corpus::tree::{Entry, Tree};
use crate::isolate::sandbox::{Policy, Sandbox, WORK, Workspace};
use crate::ledger::{AttemptStatus, ExecutorFailure, FailureKind, Spend, Turn, TurnKind};

const QUESTIONS: u32 = 5;
/// Of what is said in one turn, the end is kept.
const MAX_TURN_BYTES: usize = 32 << 10;
const MAX_CHANGED_PATHS: usize = 1000;

/// What an agent left.
pub struct AgentOutput {
    pub tree: Tree,
    pub transcript: Vec<Turn>,
}

pub struct Task<'a> {
    pub sandbox: &'a Sandbox,
    pub agent: &'a Executor,
    pub developer: Option<&'a Developer>,
    pub payload: &'a Payload,
    pub conversation: Option<&'a Conversation>,
    /// Shared by all the turns. The time is the agent's alone.
    pub allowance: CallLimits,
}

/// All the calls of one attempt, as one.
struct AttemptSpend {
    called: CallResult<AgentOutput>,
    calls: usize,
    /// Some call's cost is unknown, and no proxy bounded it.
    is_open: bool,
}

impl AttemptSpend {
    fn left_of(&self, reservation: Option<Usd>) -> Option<Usd> {
        reservation.map(|reserved| reserved.saturating_sub(self.called.spend.charged_usd))
    }

    fn charge(&mut self, executor: &Executor, spend: Spend) {
        let is_unknown = spend.cost_usd.is_none() && executor.upstream.is_none();
        let (sum, is_first) = (&mut self.called.spend, self.calls == 0);
        let total =
            |sum: Option<Usd>, more: Option<Usd>| if is_first { more } else { Some(sum? + more?) };
        (sum.cost_usd, sum.cold_cost_usd) = (
            total(sum.cost_usd, spend.cost_usd),
            total(sum.cold_cost_usd, spend.cold_cost_usd),
        );
        sum.charged_usd += if is_unknown {
            Usd::ZERO
        } else {
            spend.charged_usd
        };
        sum.tokens = sum.tokens.plus(spend.tokens);
        sum.largest_bound_usd = add_known(sum.largest_bound_usd, spend.largest_bound_usd, Usd::max);
        sum.models.extend(spend.models);
        sum.models.sort();
        sum.models.dedup();
        (self.calls, self.is_open) = (self.calls + 1, self.is_open || is_unknown);
    }
}

impl Task<'_> {
    /// An error is the harness's own. `stdout` and `stderr` are those of the agent's last turn.
    pub fn attempt(&self) -> Result<CallResult<AgentOutput>> {
        let mut tab = AttemptSpend {
            called: CallResult {
                result: Err(ExecutorFailure::new(AttemptStatus::Interrupted, "")),
                spend: Spend::default(),
                stdout: Vec::new(),
                stderr: Vec::new(),
                duration: Duration::ZERO,
                refused_hosts: Vec::new(),
            },
            calls: 0,
            is_open: false,
        };
        let mut transcript = Vec::new();
        let tree = self.converse(&mut tab, &mut transcript)?;
        if tab.is_open {
            tab.called.spend.charged_usd = tab
                .called
                .spend
                .charged_usd
                .max(self.allowance.reservation.unwrap_or_default());
        }
        Ok(CallResult {
            result: tree.map(|tree| AgentOutput { tree, transcript }),
            ..tab.called
        })
    }

    fn converse(
        &self,
        tab: &mut AttemptSpend,
        transcript: &mut Vec<Turn>,
    ) -> Result<Result<Tree, ExecutorFailure>> {
        let workspace = Workspace::new()?;
        self.payload.write(&workspace.work())?;
        repository::make(&workspace.work().join(TREE))?;
        let brief = self
            .conversation
            .and_then(|talk| talk.brief.as_deref())
            .zip(self.developer);
        let mut script = self.conversation.iter().flat_map(|talk| &talk.script);
        let (mut request, mut tree) = (self.payload.request.clone(), self.payload.tree.clone());
        request.questions_left = brief.map_or(0, |_| {
            self.conversation
                .and_then(|talk| talk.max_questions)
                .unwrap_or(QUESTIONS)
        });
        loop {
            request.conversation = transcript.iter().map(message).collect();
            match request.write(&workspace.work()) {
                Err(error)
                    if !transcript.is_empty()
                        && error.kind() != std::io::ErrorKind::StorageFull =>
                {
                    return Ok(Err(ExecutorFailure::new(
                        AttemptStatus::Protocol,
                        format!("it left its next request no place: {error}"),
                    )));
                }
                written => written?,
            }
            let (text, now) = match self
                .turn(&workspace, tab)?
                .and_then(|text| Ok((text, self.tree_in(&workspace)?)))
            {
                Ok(turn) => turn,
                Err(failure) => return Ok(Err(failure)),
            };
            let asked = question(&text)
                .zip(brief)
                .filter(|_| request.questions_left > 0);
            let changed = tree
                .differences(&now)
                .into_iter()
                .take(MAX_CHANGED_PATHS)
                .cloned()
                .collect();
            transcript.push(Turn {
                kind: if question(&text).is_some() {
                    TurnKind::Question
                } else {
                    TurnKind::Reply
                },
                text: text.clone(),
                changed,
            });
            tree = now;
            let (kind, text) = if let Some((question, (brief, developer))) = asked {
                request.questions_left -= 1;
                let allowance = CallLimits {
                    reservation: tab.left_of(self.allowance.reservation),
                    ..self.allowance
                };
                let called = developer.answer(brief, &request, question, allowance)?;
                tab.charge(&developer.executor, called.spend);
                match called.result {
                    Ok(answer) => (TurnKind::Answer, tail(&answer, MAX_TURN_BYTES)),
                    Err(failure) => return Ok(Err(developers_failure(failure))),
                }
            } else if let Some(scripted) = script.next() {
                let kind = match scripted.kind {
                    ScriptedKind::Amendment => TurnKind::Amendment,
                    ScriptedKind::Agreement => TurnKind::Agreement,
                    ScriptedKind::Approval => TurnKind::Approval,
                };
                (kind, scripted.text.clone())
            } else {
                return Ok(Ok(tree));
            };
            transcript.push(Turn {
                kind,
                text,
                changed: Vec::new(),
            });
        }
    }

    fn turn(
        &self,
        workspace: &Workspace,
        tab: &mut AttemptSpend,
    ) -> Result<Result<String, ExecutorFailure>> {
        if self
            .allowance
            .reservation
            .is_some_and(|reserved| tab.called.spend.charged_usd > reserved)
        {
            return Ok(Err(ExecutorFailure {
                kind: Some(FailureKind::Budget),
                ..ExecutorFailure::new(
                    AttemptStatus::Crashed,
                    "the conversation used up its reservation",
                )
            }));
        }
        let allowance = CallLimits {
            timeout: self.allowance.timeout.saturating_sub(tab.called.duration),
            reservation: tab.left_of(self.allowance.reservation),
        };
        let policy = Policy {
            work_is_writable: true,
            ..self.agent.policy.clone()
        };
        let called = call_in::<String>(workspace, policy, self.sandbox, self.agent, allowance)?;
        tab.charge(self.agent, called.spend);
        (tab.called.stdout, tab.called.stderr) = (called.stdout, called.stderr);
        tab.called.duration += called.duration;
        tab.called.refused_hosts.extend(called.refused_hosts);
        Ok(called.result.map(|text| tail(&text, MAX_TURN_BYTES)))
    }

    /// With every secret taken out of what the agent wrote.
    fn tree_in(&self, workspace: &Workspace) -> Result<Tree, ExecutorFailure> {
        let unusable = |why: &dyn std::fmt::Display| {
            ExecutorFailure::new(
                AttemptStatus::Malformed,
                format!("the tree that it left cannot be read: {why}"),
            )
        };
        let dir = workspace
            .open()
            .and_then(|root| root.open_dir(WORK)?.open_dir(TREE))
            .map_err(|error| unusable(&error))?;
        let read = Tree::read_worked(&dir, TREE.as_ref(), &self.payload.tree)
            .map_err(|problem| unusable(&problem))?;
        let mut tree = read.clone();
        for (path, entry) in read.iter().filter(|(path, entry)| {
            !self.agent.secrets.is_empty() && self.payload.tree.get(path) != Some(entry)
        }) {
            tree.insert(
                path.to_owned(),
                Entry::new(entry.mode(), redact(entry.bytes(), &self.agent.secrets)),
            )
            .map_err(|why| unusable(&why))?;
        }
        Ok(tree)
    }
}

fn message(turn: &Turn) -> Message {
    Message {
        from: if turn.kind.is_agents() {
            Speaker::Agent
        } else {
            Speaker::Developer
        },
        text: turn.text.clone(),
    }
}

/// From the first line that starts with `QUESTION:`, in bold or not, to the end.
fn question(text: &str) -> Option<&str> {
    let starts = [0]
        .into_iter()
        .chain(text.match_indices('\n').map(|(at, _)| at + 1));
    let mut rests = starts.filter_map(|at| {
        text[at..]
            .trim_start_matches([' ', '*', '#'])
            .strip_prefix("QUESTION:")
    });
    rests
        .next()
        .map(|rest| rest.trim_start_matches('*').trim())
        .filter(|question| !question.is_empty())
}

/// The developer is part of the harness, so its failure is no result. Only an empty purse is the agent's doing.
fn developers_failure(failure: ExecutorFailure) -> ExecutorFailure {
    ExecutorFailure {
        status: if failure.kind == Some(FailureKind::Budget) {
            AttemptStatus::Crashed
        } else {
            AttemptStatus::Interrupted
        },
        detail: format!(
            "the simulated developer failed ({}): {}",
            name_of(&failure.status),
            failure.detail
        ),
        ..failure
    }
}
