//! One attempt at a task: the agent's turns in one writable tree, and the developer's between them.

mod developer;
mod repository;
mod secrets;
mod spend;
mod stamps;
mod worktree;

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result};

pub use self::developer::Developer;
pub use self::secrets::{RestoreError, Secrets};
use self::spend::AttemptSpend;
use self::stamps::Stamps;
use self::worktree::{Layout, Worktree};
use super::call::{CallLimits, CallOutput, CallResult, call_in};
use super::protocol::answer::Reply;
use super::protocol::payload::{Message, Payload, Request, Speaker, TREE};
use super::protocol::text::{self, ErrorReport};
use super::setup::Executor;
use crate::base::text::{name_of, tail};
use crate::corpus::TreePath;
use crate::corpus::private::{Conversation, ScriptedKind};
use crate::corpus::tree::Tree;
use crate::isolate::sandbox::{Policy, Sandbox, WORK, Workspace};
use crate::ledger::{AttemptStatus, ExecutorFailure, FailureKind, LeftOut, Turn, TurnKind};
use crate::runner::environment::Installation;

const DEFAULT_MAX_QUESTIONS: u32 = 5;
/// Only this much of the end of a turn's text is kept.
const MAX_TURN_BYTES: usize = 32 << 10;
/// A turn lists at most this many of the paths that it changed.
const MAX_CHANGED_PATHS: usize = 1000;

/// The tree that an agent left, and the conversation that led to it. Its files and paths are exact,
/// and so may hold secrets.
pub struct AgentOutput {
    /// The seed with the changes that are within `editable` and that a tree can hold.
    pub tree: Tree,
    /// The other changes.
    pub left_out: BTreeMap<TreePath, LeftOut>,
    pub transcript: Vec<Turn>,
}

/// All that is needed for one attempt at a task.
pub struct Task<'a> {
    pub sandbox: &'a Sandbox,
    pub agent: &'a Executor,
    pub developer: Option<&'a Developer>,
    pub payload: &'a Payload,
    /// The solved tree, which shows which new folders hold source. The agent never sees it.
    pub reference: Option<&'a Tree>,
    /// The case's environment, with the payload's tree installed in it.
    pub installation: Option<&'a Installation>,
    pub conversation: Option<&'a Conversation>,
    /// The limits on all the turns together. The developer's time does not count against the agent.
    pub allowance: CallLimits,
}

impl Task<'_> {
    /// Runs the conversation to its end, and returns all its calls as one. `stdout` and `stderr` are
    /// those of the agent's last turn. An `Err` is a failure of the harness.
    pub fn attempt(&self) -> Result<CallResult<AgentOutput>> {
        let workspace = Workspace::new()?;
        self.payload.write(&workspace.work())?;
        let stamps = repository::init(&workspace.work().join(TREE), &self.payload.tree)?;
        let mut policy = Policy {
            work_is_writable: true,
            ..self.agent.policy.clone()
        };
        let mut installed = BTreeSet::new();
        if let Some(installation) = self.installation {
            installed =
                installation.enter(&workspace, self.sandbox.view(&workspace), &mut policy)?;
            repository::exclude(&workspace.work().join(TREE), &installed)?;
        }
        let mut attempt = Attempt {
            task: self,
            policy,
            installed,
            workspace,
            stamps,
            request: self.payload.request.clone(),
            work: Worktree::untouched(&self.payload.tree),
            transcript: Vec::new(),
            spend: AttemptSpend::new(self.allowance.reservation),
            stdout: Vec::new(),
            stderr: Vec::new(),
            agent_time: Duration::ZERO,
            refused_hosts: Vec::new(),
        };
        let mut unfinished_transcript = Vec::new();
        let result = match attempt.converse() {
            Ok(()) => Ok(AgentOutput {
                left_out: attempt.work.left_out(),
                tree: attempt.work.tree,
                transcript: attempt.transcript,
            }),
            Err(TurnError::Executor(failure)) => {
                // The paths are dropped, because they may hold secrets.
                let without_paths = |turn| Turn {
                    changed: Vec::new(),
                    ..turn
                };
                unfinished_transcript.extend(attempt.transcript.into_iter().map(without_paths));
                Err(failure)
            }
            Err(TurnError::Harness(error)) => return Err(error),
        };
        Ok(CallResult {
            result,
            spend: attempt.spend.finish(),
            stdout: attempt.stdout,
            stderr: attempt.stderr,
            duration: attempt.agent_time,
            refused_hosts: attempt.refused_hosts,
            unfinished_transcript,
        })
    }

    /// The developer and the brief, if the run has the one and the case the other.
    fn briefed_developer(&self) -> Option<(&Developer, &str)> {
        Some((self.developer?, self.conversation?.brief.as_deref()?))
    }

    /// How many questions the agent may ask.
    fn max_questions(&self) -> u32 {
        match (self.conversation, self.briefed_developer()) {
            (Some(conversation), Some(_)) => {
                conversation.max_questions.unwrap_or(DEFAULT_MAX_QUESTIONS)
            }
            _ => 0,
        }
    }
}

/// Why a conversation ended early.
enum TurnError {
    Executor(ExecutorFailure),
    Harness(anyhow::Error),
}

impl From<ExecutorFailure> for TurnError {
    fn from(failure: ExecutorFailure) -> Self {
        Self::Executor(failure)
    }
}

impl From<anyhow::Error> for TurnError {
    fn from(error: anyhow::Error) -> Self {
        Self::Harness(error)
    }
}

/// An attempt that is under way.
struct Attempt<'a> {
    task: &'a Task<'a>,
    workspace: Workspace,
    policy: Policy,
    /// The paths that the environment added to the tree.
    installed: BTreeSet<String>,
    stamps: Stamps,
    /// The request of the agent's latest turn.
    request: Request,
    /// The tree after the agent's latest turn.
    work: Worktree,
    transcript: Vec<Turn>,
    spend: AttemptSpend,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    agent_time: Duration,
    refused_hosts: Vec<String>,
}

impl Attempt<'_> {
    /// After each of the agent's turns, the developer answers its question, or else the case's next
    /// scripted turn follows. The conversation ends when there is neither.
    fn converse(&mut self) -> Result<(), TurnError> {
        let task = self.task;
        let mut script = task.conversation.iter().flat_map(|all| &all.script);
        self.request.questions_left = task.max_questions();
        loop {
            let agent_text = self.agent_turn()?;
            let (kind, text) = if let Some(question) = find_question(&agent_text)
                && let Some((developer, brief)) = task.briefed_developer()
                && self.request.questions_left > 0
            {
                (
                    TurnKind::Answer,
                    self.ask_developer(developer, brief, question)?,
                )
            } else if let Some(scripted) = script.next() {
                let kind = match scripted.kind {
                    ScriptedKind::Amendment => TurnKind::Amendment,
                    ScriptedKind::Agreement => TurnKind::Agreement,
                    ScriptedKind::Approval => TurnKind::Approval,
                };
                (kind, scripted.text.clone())
            } else {
                return Ok(());
            };
            tracing::debug!(?kind, "the developer took a turn");
            self.transcript.push(Turn {
                kind,
                text,
                changed: Vec::new(),
            });
        }
    }

    /// Lets the agent take a turn, adds that to the transcript, and returns the agent's text.
    fn agent_turn(&mut self) -> Result<String, TurnError> {
        self.write_request()?;
        let reply = self.call_agent()?;
        let text = tail(&reply.text, MAX_TURN_BYTES);
        let work = self.read_work()?;
        if let Some(failure) = reply.doubtful_failure
            && work.tree == self.task.payload.tree
            && find_question(&text).is_none()
        {
            return Err(failure.into());
        }
        let changed = work.changed_since(&self.work).into_iter();
        let turn = Turn {
            kind: match find_question(&text) {
                Some(_) => TurnKind::Question,
                None => TurnKind::Reply,
            },
            text: text.clone(),
            changed: changed.take(MAX_CHANGED_PATHS).cloned().collect(),
        };
        tracing::debug!(kind = ?turn.kind, changed = turn.changed.len(), "the agent took a turn");
        self.transcript.push(turn);
        self.work = work;
        Ok(text)
    }

    fn write_request(&mut self) -> Result<(), TurnError> {
        self.request.conversation = self.transcript.iter().map(to_message).collect();
        let Err(error) = self.request.write(&self.workspace.work()) else {
            return Ok(());
        };
        // Once the agent has had a turn, it may be what made the path unwritable.
        if self.transcript.is_empty() || error.kind() == ErrorKind::StorageFull {
            return Err(TurnError::Harness(error.into()));
        }
        let message = format!("it left its next request no place: {error}");
        Err(ExecutorFailure::new(AttemptStatus::Protocol, message).into())
    }

    fn call_agent(&mut self) -> Result<AgentReply, TurnError> {
        self.check_billing()?;
        if self.spend.is_over_reservation() {
            let message = "the conversation used up its reservation";
            return Err(TurnError::Executor(ExecutorFailure {
                kind: Some(FailureKind::Budget),
                ..ExecutorFailure::new(AttemptStatus::Crashed, message)
            }));
        }
        let Task { sandbox, agent, .. } = self.task;
        let limits = CallLimits {
            timeout: self.task.allowance.timeout.saturating_sub(self.agent_time),
            reservation: self.spend.remaining(),
        };
        let policy = self.policy.clone();
        let called = call_in::<AgentReply>(&self.workspace, policy, sandbox, agent, limits)?;
        self.spend.add(called.spend, agent.upstream.is_some());
        self.stdout = called.stdout;
        self.stderr = called.stderr;
        self.agent_time += called.duration;
        self.refused_hosts.extend(called.refused_hosts);
        Ok(called.result?)
    }

    /// Allows no further call once the provider has billed past a request's limit.
    fn check_billing(&self) -> Result<(), ExecutorFailure> {
        if !self.spend.passed_bound() {
            return Ok(());
        }
        let message = "the provider billed past a request's limit";
        Err(ExecutorFailure {
            kind: Some(FailureKind::Overbilled),
            ..ExecutorFailure::new(AttemptStatus::Crashed, message)
        })
    }

    fn ask_developer(
        &mut self,
        developer: &Developer,
        brief: &str,
        question: &str,
    ) -> Result<String, TurnError> {
        self.check_billing()?;
        self.request.questions_left -= 1;
        let limits = CallLimits {
            reservation: self.spend.remaining(),
            ..self.task.allowance
        };
        let mut called = developer.answer(brief, &self.request, question, limits)?;
        // A report names the models that answered the agent.
        called.spend.answered_models.clear();
        self.spend
            .add(called.spend, developer.executor.upstream.is_some());
        let answer = called.result.map_err(developer_failure)?;
        Ok(tail(&answer, MAX_TURN_BYTES))
    }

    fn read_work(&self) -> Result<Worktree, TurnError> {
        let layout = Layout {
            seed: &self.task.payload.tree,
            stamps: &self.stamps,
            installed: &self.installed,
            reference: self.task.reference,
            editable: &self.request.editable,
        };
        let root = self.workspace.open();
        let read = root
            .and_then(|root| root.open_dir(WORK)?.open_dir(TREE))
            .and_then(|dir| Worktree::read(&dir, &layout));
        match read {
            Err(error) if !is_machines_fault(&error) => {
                let message = format!("the tree that it left cannot be read: {error}");
                Err(ExecutorFailure::new(AttemptStatus::Malformed, message).into())
            }
            read => Ok(read.context("cannot read an agent's tree")?),
        }
    }
}

/// Whether no agent could have caused the error by removing or replacing its tree.
fn is_machines_fault(error: &std::io::Error) -> bool {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    error.raw_os_error().is_some_and(|code| code != libc::ELOOP)
        && !matches!(error.kind(), NotFound | NotADirectory | PermissionDenied)
}

/// What an agent printed in a turn that it ended with exit status 0.
struct AgentReply {
    text: String,
    /// An `error` that is not in the documented form. It counts only if the agent did no work,
    /// since it may be the output of a program that the agent ran.
    doubtful_failure: Option<ExecutorFailure>,
}

impl CallOutput for AgentReply {
    fn envelope(stdout: &[u8]) -> &[u8] {
        text::envelope(stdout)
    }

    fn is_failure(stdout: &[u8]) -> bool {
        text::error_report(stdout) == ErrorReport::Documented
    }

    fn read(reply: Reply, stdout: &[u8]) -> Result<Self, ExecutorFailure> {
        let is_doubtful = text::error_report(stdout) == ErrorReport::Doubtful;
        Ok(Self {
            text: text::read(stdout),
            doubtful_failure: reply.error.filter(|_| is_doubtful),
        })
    }
}

fn to_message(turn: &Turn) -> Message {
    Message {
        from: if turn.kind.is_from_agent() {
            Speaker::Agent
        } else {
            Speaker::Developer
        },
        text: turn.text.clone(),
    }
}

/// All the text after the first `QUESTION:` that starts a line, which may be bold or a heading.
fn find_question(text: &str) -> Option<&str> {
    let later_lines = text.match_indices('\n').map(|(end, _)| end + 1);
    let rest = std::iter::once(0).chain(later_lines).find_map(|start| {
        text[start..]
            .trim_start_matches([' ', '*', '#'])
            .strip_prefix("QUESTION:")
    })?;
    let question = rest.trim_start_matches('*').trim();
    (!question.is_empty()).then_some(question)
}

/// The developer is part of the harness, so its failure counts as an interruption and not as the
/// agent's result. The exception is a used-up reservation, which the agent caused.
fn developer_failure(failure: ExecutorFailure) -> ExecutorFailure {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_starts_a_line_and_runs_to_the_end() {
        let table = [
            ("QUESTION: Why?", Some("Why?")),
            (
                "Done.\n**QUESTION:** Why?\nAnd how?",
                Some("Why?\nAnd how?"),
            ),
            ("## QUESTION:\nWhy?", Some("Why?")),
            ("I have no QUESTION: it is done.", None),
            ("QUESTION: ", None),
        ];
        for (text, question) in table {
            assert_eq!(find_question(text), question, "{text}");
        }
    }
}
