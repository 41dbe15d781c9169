//! Putting an `ask` to a person. An approval lives as long as the one call that it is for.

use gate::Refusal;
use record::state::Event;
use serde_json::Value;

use crate::Turn;

pub struct Question<'a> {
    pub tool: &'a str,
    pub arguments: &'a Value,
    /// What the call wants to do, each with the rule or hook that asks.
    pub needs: &'a [Refusal],
    /// Of all that the call wrote, if it has run.
    pub diff: Option<String>,
    /// It has sent requests or stored state, and will run again from the start.
    pub repeats_effects: bool,
}

pub enum Answer {
    Yes,
    No,
    /// From someone who may not be the caller.
    From {
        approver: String,
        approves: bool,
    },
    TimedOut,
    NobodyThere,
}

impl Turn {
    pub(crate) async fn ask(&self, question: Question<'_>) -> Result<(), Refusal> {
        let executor_call = self.executor_call.lock().upgrade();
        let answer = match executor_call {
            Some(call) => call.off_the_clock(self.observer.ask(&question)).await,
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
            Answer::NobodyThere => return Err(refusal("and nobody could be asked")),
            Answer::TimedOut => return Err(refusal("and nobody answered in time")),
            Answer::From { approver, approves } => (approver, approves),
            answer => (self.principal.by.clone(), matches!(answer, Answer::Yes)),
        };
        let logged = self.log(Event::Approval { by, tool: question.tool.into(), actions: actions.clone(), approved });
        match approved {
            false => Err(refusal("which was declined")),
            true if logged.is_err() => Err(refusal("which couldn't be logged")),
            true if self.has_lost_authority(question.tool).await => {
                Err(refusal("and by then the caller's authority had changed, or the configuration had a mistake"))
            }
            true => Ok(()),
        }
    }

    /// A wait can be long, and the operator may have changed the rules in it.
    async fn has_lost_authority(&self, tool: &str) -> bool {
        let then = &self.principal;
        !then.renewed().await.is_ok_and(|now| now.fingerprint == then.fingerprint && now.tools.get(tool).is_some())
    }
}
