//! What hooks and people have allowed one call beyond the rules. None of it lifts a deny or the floor.

use crate::{Ground, Refusal, Subject};

#[derive(Default, Clone)]
pub struct Clearance {
    /// A hook or a person allowed the call as a whole, so it needs no allow rule.
    pub stands_in_for_allow: bool,
    pub approved: Vec<Refusal>,
}

impl Clearance {
    pub fn approve(&mut self, refusal: Refusal) {
        self.stands_in_for_allow |= refusal.ground == Ground::NeedsApproval(Subject::Call);
        self.approved.push(refusal);
    }

    /// `is_the_call` says whether the call's own arguments name what was judged. What a script goes on
    /// to open is not among them.
    pub fn lift<T>(&self, verdict: Result<T, Refusal>, is_the_call: bool) -> Result<(), Refusal> {
        match verdict {
            Err(Refusal { ground: Ground::Unlisted, .. }) if self.stands_in_for_allow && is_the_call => Ok(()),
            Err(refusal) if self.approved.iter().any(|approved| covers(approved, &refusal, is_the_call)) => Ok(()),
            verdict => verdict.map(drop),
        }
    }
}

fn covers(approved: &Refusal, refusal: &Refusal, is_the_call: bool) -> bool {
    let (Ground::NeedsApproval(given), Ground::NeedsApproval(wanted)) = (&approved.ground, &refusal.ground) else {
        return false;
    };
    match (given, wanted) {
        (Subject::Call | Subject::LimitedCall, _) => is_the_call && approved.reasons == refusal.reasons,
        (Subject::Reading(top), Subject::Reading(path)) => path == top || path.below(top).is_some(),
        (Subject::Action, Subject::Action) => approved.action == refusal.action,
        _ => false,
    }
}
