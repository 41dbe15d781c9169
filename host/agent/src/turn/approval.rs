//! Asks a person to approve a tool call. An approval applies only to that one call.

use std::convert::identity;

use base::{invisible, secrets};
use gate::Refusal;
use record::state::Event;
use serde_json::Value;

use crate::Turn;

const WITHOUT_APPROVAL: &str = "None is needed in a new conversation, for an address that the person types, or for a \
    tool that the operator lists under its plugin's `safe`";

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

impl Question<'_> {
    /// The call, with anything invisible in its arguments spelled out.
    pub fn arguments_shown(&self, is_indented: bool) -> String {
        let json = if is_indented { format!("{:#}", self.arguments) } else { self.arguments.to_string() };
        invisible::spelled_out(&json, identity).into()
    }

    /// The whole question as plain text, for a place that shows it in one piece.
    pub fn text(&self) -> String {
        let describe = |need: &Refusal| {
            let why =
                if need.is_about_sending() { format!(", which is {}", need.reasons.join("; ")) } else { String::new() };
            format!("to {}{why}", need.action).replace(char::is_control, " ")
        };
        let needs = Vec::from_iter(self.needs.iter().map(describe)).join("\n");
        let call = self.diff.clone().unwrap_or_else(|| self.arguments_shown(true));
        let mut text = format!("{} wants\n{needs}\n\n{call}", self.tool);
        // A model could dress up what it sends as a key, so that the person wouldn't be shown it.
        if self.needs.iter().any(Refusal::is_about_sending) {
            secrets::redact_held(&mut text);
            return text;
        }
        secrets::redact(&text).into()
    }

    /// What to ask once the call has been shown.
    pub fn closing_words(&self) -> String {
        let again = "It has already sent requests or stored state, and will run again from the start. ";
        format!("{}Allow it, this once?", if self.repeats_effects { again } else { "" })
    }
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
            Answer::NoApprover if question.needs.iter().any(Refusal::is_about_sending) => {
                return Err(refusal(&format!("and nobody could be asked. {WITHOUT_APPROVAL}")));
            }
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
