//! Asks a person to approve a tool call. An approval applies only to that one call.

use gate::Refusal;
use record::state::Event;
use serde_json::Value;

use crate::Turn;

pub struct Question<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// The actions that need approval, each with the rule or hook that requires it.
    pub needs: &'a [Refusal],
    /// A diff of everything that the call wrote, if the call has already run.
    pub diff: Option<String>,
    /// Whether the call has already sent requests or stored state. If approved, it runs again from the start and
    /// repeats them.
    pub repeats_effects: bool,
}

pub enum Answer {
    Yes,
    No,
    /// An answer from a named approver, who may be someone other than the caller.
    From {
        approver: String,
        approves: bool,
    },
    TimedOut,
    NoApprover,
}

impl Turn {
    pub(crate) async fn ask(&self, question: Question<'_>) -> Result<(), Refusal> {
        let executor_call = self.executor_call.lock().upgrade();
        let answer = match executor_call {
            Some(call) => call.with_clock_paused(self.observer.ask(&question)).await,
            None => self.observer.ask(&question).await,
        };
        let actions: Vec<_> = question.needs.iter().map(|need| need.action.clone()).collect();
        let refusal = |why: &str| {
            let askers: indexmap::IndexSet<_> = question.needs.iter().flat_map(|need| &need.reasons).cloned().collect();
            Refusal::new(
                actions.join(", "),
                format!("{} needs an approval, {why}", Vec::from_iter(askers).join(" and ")),
            )
        };
        let (by, approved) = match answer {
            Answer::NoApprover => return Err(refusal("and nobody could be asked")),
            Answer::TimedOut => return Err(refusal("and nobody answered in time")),
            Answer::From { approver, approves } => (approver, approves),
            answer => (self.principal.by.clone(), matches!(answer, Answer::Yes)),
        };
        let logged = self.log(Event::Approval { by, tool: question.tool.into(), actions: actions.clone(), approved });
        if !approved {
            return Err(refusal("which was declined"));
        }
        if logged.is_err() {
            return Err(refusal("which couldn't be logged"));
        }
        if self.has_authority_changed(question.tool).await {
            return Err(refusal("and by then the caller's authority had changed, or the configuration had a mistake"));
        }
        Ok(())
    }

    /// Whether the caller's rules changed, or they lost `tool`, during the wait for an answer. A configuration that no
    /// longer loads counts as a change.
    async fn has_authority_changed(&self, tool: &str) -> bool {
        let Ok(current) = self.principal.refreshed().await else { return true };
        current.fingerprint != self.principal.fingerprint || current.tools.get(tool).is_none()
    }
}
