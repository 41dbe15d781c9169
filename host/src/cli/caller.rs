//! The flags that say who is calling, and from where.

use agent::{Caller, Sender};
use config::{CLI, Name, Space};

#[derive(clap::Args)]
pub struct RoleArg {
    /// The startup role: the profile unless one is named, and the role of a caller that no roster places
    #[arg(long = "as", value_name = "ROLE", default_value = "member")]
    pub role: Name,
}

#[derive(clap::Args, Clone)]
pub struct CallerArgs {
    /// Act as this person: an id from people.yaml, or CONNECTOR:HANDLE
    #[arg(long, value_name = "ID")]
    pub person: Option<Sender>,

    /// Act as if in this space: CONNECTOR[:TYPE][:ID], or a channel's id [default: cli]
    #[arg(long, value_name = "SPACE")]
    pub space: Option<Space>,
}

impl CallerArgs {
    /// The log and commits name the operator, whoever they are trying out.
    pub fn caller(&self, via: &str, agent: Option<String>) -> Caller {
        let user = user_name();
        Caller {
            by: self.person.as_ref().map_or(format!("{via}:{user}"), |person| format!("{via}:{user} as {person}")),
            sender: self.person.clone().unwrap_or(Sender::Operator(user)),
            space: self.space.clone().unwrap_or(Space::of(CLI)),
            space_name: None,
            space_title: None,
            agent,
        }
    }
}

pub fn user_name() -> String {
    let named = |variable| std::env::var(variable).ok().filter(|name| !name.is_empty());
    named("USER").or(named("LOGNAME")).unwrap_or("operator".into()).replace(char::is_control, " ")
}
