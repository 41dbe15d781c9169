//! The approvals that hooks and people have given to one call. An approval never overrides a deny rule or the floor.

use crate::{Refusal, RefusalKind, Subject};

#[derive(Default, Clone)]
pub struct Clearance {
    /// A hook or a person allowed the call as a whole, so it needs no allow rule.
    pub is_whole_call_allowed: bool,
    /// The refusals that have been approved during this call.
    pub approved: Vec<Refusal>,
}

impl Clearance {
    pub fn approve(&mut self, refusal: Refusal) {
        self.is_whole_call_allowed |= refusal.kind == RefusalKind::NeedsApproval(Subject::Call);
        self.approved.push(refusal);
    }

    /// Turns a refusal into a success if an approval covers it.
    ///
    /// `is_named_by_call` is true if the call's own arguments name the thing that was judged. It is false, for example,
    /// for a file that a script opens later.
    pub fn lift<T>(&self, verdict: Result<T, Refusal>, is_named_by_call: bool) -> Result<(), Refusal> {
        match verdict {
            Err(Refusal { kind: RefusalKind::NoMatchingRule, .. })
                if self.is_whole_call_allowed && is_named_by_call =>
            {
                Ok(())
            }
            Err(refusal) if self.approved.iter().any(|approved| covers(approved, &refusal, is_named_by_call)) => Ok(()),
            verdict => verdict.map(drop),
        }
    }
}

fn covers(approved: &Refusal, refusal: &Refusal, is_named_by_call: bool) -> bool {
    let (RefusalKind::NeedsApproval(given), RefusalKind::NeedsApproval(wanted)) = (&approved.kind, &refusal.kind)
    else {
        return false;
    };
    match (given, wanted) {
        (Subject::Call | Subject::LimitedCall, _) => is_named_by_call && approved.reasons == refusal.reasons,
        (Subject::Reading(top), Subject::Reading(path)) => path == top || path.below(top).is_some(),
        (Subject::Action, Subject::Action) | (Subject::Sending, Subject::Sending) => approved.action == refusal.action,
        _ => false,
    }
}
