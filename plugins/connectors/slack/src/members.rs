//! Tells a Slack workspace's full members from guests, and from people of other organisations in a shared channel.

use openstation_sdk::{Result, progress};
use serde::Deserialize;

use crate::api::{self, Bot};

#[derive(Deserialize, Default)]
#[serde(default)]
struct User {
    team_id: Option<String>,
    enterprise_user: Option<EnterpriseUser>,
    deleted: bool,
    is_restricted: bool,
    is_ultra_restricted: bool,
    is_stranger: bool,
}

/// On Enterprise Grid, a person can belong to several workspaces.
#[derive(Deserialize, Default)]
#[serde(default)]
struct EnterpriseUser {
    teams: Vec<String>,
}

pub fn is_full_member(id: &str) -> Result<bool> {
    let user = match api::query("users.info", &[("user", id)]) {
        Ok(reply) => User::deserialize(&reply["user"])?,
        Err(error) if error.code == "rejected" => {
            progress(&format!("can't tell whether {id} is a member: {error}"));
            return Ok(false);
        }
        Err(error) => return Err(error),
    };
    let own_team = Bot::identify()?.team_id;
    let mut teams = user.team_id.iter().chain(user.enterprise_user.iter().flat_map(|grid| &grid.teams));
    let is_limited = user.deleted || user.is_restricted || user.is_ultra_restricted || user.is_stranger;
    Ok(!is_limited && !own_team.is_empty() && teams.any(|team| *team == own_team))
}
