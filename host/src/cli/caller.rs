//! The flags that say who is calling, and from where.

use agent::{Caller, Occasion, Sender};
use config::{CLI, Name, Space};

#[derive(clap::Args)]
pub struct RoleArg {
    /// The role for schedules, for you unless people.yaml gives you one, and for everyone admitted while there is no
    /// people.yaml. The profile of this name is used when the configuration names no other
    #[arg(long = "as", value_name = "ROLE", default_value = "member")]
    pub role: Name,
}

#[derive(clap::Args, Clone)]
pub struct CallerArgs {
    /// Act as this person: an id from people.yaml, or CONNECTOR:HANDLE, such as slack:U01234567
    #[arg(long, value_name = "ID")]
    pub person: Option<Sender>,

    /// Act as if in this space: CONNECTOR[:TYPE][:ID], such as slack:review, or a channel's id [default: cli]
    #[arg(long, value_name = "SPACE")]
    pub space: Option<Space>,
}

impl CallerArgs {
    /// Builds the caller that the flags describe. The log and commits name the operator, even with `--person`.
    pub fn caller(&self, via: &str, agent: Option<String>) -> Caller {
        let user = user_name();
        Caller {
            by: self.person.as_ref().map_or(format!("{via}:{user}"), |person| format!("{via}:{user} as {person}")),
            sender: self.person.clone().unwrap_or(Sender::Operator(user)),
            space: self.space.clone().unwrap_or(Space::of(CLI)),
            space_name: None,
            space_title: None,
            agent,
            occasion: Occasion::Command,
        }
    }
}

pub fn user_name() -> String {
    let named = |variable| std::env::var(variable).ok().filter(|name| !name.is_empty());
    named("USER").or(named("LOGNAME")).unwrap_or("operator".into()).replace(char::is_control, " ")
}
