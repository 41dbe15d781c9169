//! The `members` commands, which edit and list the roster.

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use agent::schedules::Owner;
use anyhow::{Context, Result, bail, ensure};
use base::suggest::did_you_mean;
use config::{Config, ConfigEdit, Contact, Name, PEOPLE, People, ROLES, Workspace, check_person_id, parse_span};
use record::state::{Invitation, State};
use serde_json::{Value, json};

use super::terminal;

const DEFAULT_ROLE: &str = "member";
/// Anyone who finds an unused code can join, so codes must not stay valid for long.
const LONGEST_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print an invitation code. The first person to send it to the bot joins the roster
    Invite {
        /// The person's id in the roster, such as kim. If the id is already listed, the chat account that sends the
        /// code is added to that person
        #[arg(value_parser = parse_id)]
        id: String,
        /// The person's role [default: member]
        #[arg(long)]
        role: Option<Name>,
        /// How long the code stays valid, such as 30m or 7d. The limit is 30d
        #[arg(long, value_name = "SPAN", default_value = "24h", value_parser = parse_lifetime)]
        expires: Duration,
    },
    /// Add a person to the roster. This creates the roster and the role's profile if they don't exist
    Add {
        /// The person's id in the roster, such as kim
        #[arg(value_parser = parse_id)]
        id: String,
        /// The person's role
        #[arg(long, default_value = DEFAULT_ROLE)]
        role: Name,
        /// The person's account on a chat service, such as slack:U01234567. Can be repeated
        #[arg(long = "contact", value_name = "CONNECTOR:HANDLE")]
        contacts: Vec<Contact>,
    },
    /// Change a person's role
    SetRole {
        /// The person's id, from `members list`
        id: String,
        /// The new role
        role: Name,
    },
    /// Remove a person from the roster, and cancel their invitation and their schedules
    Remove {
        /// The person's id in the roster or in their invitation
        id: String,
    },
    /// List the people on the roster
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

fn parse_id(text: &str) -> Result<String, String> {
    check_person_id(text).map(|()| text.into())
}

fn parse_lifetime(text: &str) -> Result<Duration, &'static str> {
    parse_span(text)
        .filter(|span| span.as_secs() > 0 && *span <= LONGEST_LIFETIME)
        .ok_or("write it like 30m or 7d, up to 30d")
}

pub fn run(path: &Path, command: Command) -> Result<ExitCode> {
    let workspace = agent::open_workspace(path)?;
    match command {
        Command::Invite { id, role, expires } => invite(&workspace, &id, role, expires)?,
        Command::Add { id, role, contacts } => add(&workspace, &id, &role, &contacts)?,
        Command::SetRole { id, role } => set_role(&workspace, &id, &role)?,
        Command::Remove { id } => remove(&workspace, &id)?,
        Command::List { json } => list(&Config::load(&workspace)?, json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn invite(workspace: &Workspace, id: &str, role: Option<Name>, lifetime: Duration) -> Result<()> {
    let config = Config::load(workspace)?;
    let role = match config.people.as_ref().and_then(|people| people.with_id(id)) {
        Some(listed) if role.is_none() || role == listed.role => None,
        Some(_) => bail!("{id} is listed with another role; leave out --role, or first run `members set-role`"),
        None => {
            let role = role.map_or(DEFAULT_ROLE.into(), |role| role.to_string());
            config.check_person_role(&role).map_err(|problem| anyhow::anyhow!("--role: {problem}"))?;
            Some(role)
        }
    };
    let outcome =
        role.as_ref().map_or(format!("is known as {id} too"), |role| format!("joins as {id}, with the role {role}"));
    let code = State::open(workspace)?
        .invitations()
        .create(&Invitation { person: id.into(), role: role.clone(), starts_roster: false }, lifetime)?;
    terminal::print(code)?;
    let expiry = (jiff::Timestamp::now() + lifetime).strftime("%Y-%m-%d %H:%M UTC");
    terminal::inform(format!("Whoever first sends this to the bot {outcome}. It works until {expiry}."));
    if let Some(role) = &role {
        warn_if_unrestricted(&config, role);
    }
    if config.people.is_none() {
        terminal::inform("That starts the roster, and from then on only the people in it are admitted.");
    }
    Ok(())
}

fn add(workspace: &Workspace, id: &str, role: &Name, contacts: &[Contact]) -> Result<()> {
    let mut config_edit = ConfigEdit::begin(workspace)?;
    config_edit.provide_profile(role)?;
    let config = Config::load(workspace)?;
    let is_listed = config.people.as_ref().is_some_and(|people| people.with_id(id).is_some());
    ensure!(
        !is_listed,
        "{id} is listed already; `members set-role` changes their role, and `members invite` adds a handle"
    );
    config_edit.add_person(id, role, contacts)?;
    keep_if_valid(workspace, config_edit, &format!("{id} wasn't added"))?;

    warn_if_unrestricted(&config, role);
    if config.people.is_none() {
        terminal::inform("From now on only the people in the roster are admitted, besides you at the terminal.");
    }
    for contact in contacts.iter().filter(|it| it.connector == "slack" && !it.handle.starts_with(['U', 'W'])) {
        terminal::warn(format!("{contact} isn't like a member id, such as U01234567, so it may never match"));
    }
    if contacts.is_empty() {
        terminal::inform(format!("No connector knows {id} yet: have them send the code from `members invite {id}`."));
    }
    Ok(())
}

fn set_role(workspace: &Workspace, id: &str, role: &Name) -> Result<()> {
    let mut config_edit = ConfigEdit::begin(workspace)?;
    let (config, empty_roster) = (Config::load(workspace)?, People::default());
    config_edit.set_role(find(config.people.as_ref().unwrap_or(&empty_roster), id)?, role)?;
    keep_if_valid(workspace, config_edit, &format!("{id}'s role wasn't changed"))?;
    warn_if_unrestricted(&config, role);
    Ok(())
}

/// Warns that a role has no rules, since a name such as `viewer` suggests a restriction that doesn't exist.
fn warn_if_unrestricted(config: &Config, role: &str) {
    if config.roles.is_none() && ![DEFAULT_ROLE, "admin"].contains(&role) {
        terminal::warn(format!(
            "the role {role} can do all that a member can, writing included, until you give it a `deny` in {ROLES}"
        ));
    }
}

fn remove(workspace: &Workspace, id: &str) -> Result<()> {
    let mut config_edit = ConfigEdit::begin(workspace)?;
    let was_invited = State::open(workspace)?.invitations().cancel(id)?;
    // Removal must work despite a mistake in another file. Otherwise the person's waiting messages would be answered as
    // soon as that mistake was fixed.
    let config = match Config::load_with_errors(workspace) {
        (config, Some(_)) if config.people.as_ref().is_some_and(|people| people.default_role.is_none()) => config,
        (_, Some(mistake)) => return Err(mistake.into()),
        (config, None) => config,
    };
    let empty_roster = People::default();
    let people = config.people.as_ref().unwrap_or(&empty_roster);
    if was_invited {
        terminal::print(format!("cancelled the invitation for {id}"))?;
        if people.with_id(id).is_none() {
            return Ok(());
        }
    }
    let index = find(people, id)?;
    if let Some(default) = &people.default_role {
        let person = &people.members[index];
        let is_restricted = person.claude_settings.is_some()
            || person.profile.is_some()
            || person.role.as_ref().is_some_and(|role| config.may_be_more_restricted(role, default));
        ensure!(
            !is_restricted,
            "{id} wasn't removed, as `defaultRole: {default}` would then admit them without their restrictions; \
             first delete that line from {PEOPLE}"
        );
    }
    config_edit.remove_person(index)?;
    terminal::print_changes(config_edit.commit())?;
    let state = State::open(workspace)?;
    for schedule in Owner::listed(&people.members[index]).schedules(&state)? {
        state.personal_schedules().cancel(schedule.id)?;
        terminal::print(format!("cancelled their schedule {}", schedule.id))?;
    }
    if let Some(default) = &people.default_role {
        terminal::warn(format!(
            "`defaultRole: {default}` admits anyone, {id} too; delete that line from {PEOPLE} to stop it"
        ));
    }
    Ok(())
}

fn find(people: &People, id: &str) -> Result<usize> {
    let ids = people.members.iter().map(|person| person.id.0.as_str());
    people.index_of(id).with_context(|| format!("{id} isn't in {PEOPLE}{}", did_you_mean(id, ids)))
}

/// Keeps the config_edit if the configuration still loads, and otherwise rolls it back.
fn keep_if_valid(workspace: &Workspace, config_edit: ConfigEdit, refusal: &str) -> Result<()> {
    Config::load(workspace).map_err(|error| error.with_heading(&format!("{refusal}, as it would mean this")))?;
    Ok(terminal::print_changes(config_edit.commit())?)
}

fn list(config: &Config, as_json: bool) -> Result<()> {
    let members = config.people.iter().flat_map(|people| &people.members).map(|person| {
        let contacts: Vec<_> = person.handles().map(|(connector, handle)| format!("{connector}:{handle}")).collect();
        json!({
            "id": person.id, "role": person.role, "profile": person.profile,
            "claudeSettings": person.claude_settings, "contacts": contacts,
        })
    });
    let columns =
        [("ID", "id"), ("ROLE", "role"), ("PROFILE", "profile"), ("GATE", "claudeSettings"), ("CONTACTS", "contacts")];
    terminal::print_list(&Value::from_iter(members), as_json, columns)?;
    terminal::inform(config.describe_admission());
    Ok(())
}
