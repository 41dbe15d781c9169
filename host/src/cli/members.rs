use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::terminal;
use crate::workspace::yaml::Step::{End, Key};
use crate::workspace::{Amendment, Config, Contact, Name, PEOPLE, PromptPart, Scope, Workspace, check_person_id};

const USUAL_ROLE: &str = "member";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a person, creating the roster and their role's profile if need be
    Add {
        #[arg(value_parser = |id: &str| check_person_id(id).map(|()| id.to_owned()))]
        id: String,
        /// What channels admit them by
        #[arg(long, default_value = USUAL_ROLE)]
        role: Name,
        /// A handle, such as slack:U01234567. Repeat it for more.
        #[arg(long = "contact", value_name = "CONNECTOR:HANDLE")]
        contacts: Vec<Contact>,
    },
    /// List the roster
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run(path: &Path, command: Command) -> Result<ExitCode> {
    let workspace = Workspace::open(path)?;
    match command {
        Command::Add { id, role, contacts } => add(&workspace, &id, &role, &contacts)?,
        Command::List { json } => list(&Config::load(&workspace)?, json)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn add(workspace: &Workspace, id: &str, role: &Name, contacts: &[Contact]) -> Result<()> {
    let mut amendment = Amendment::begin(workspace)?;
    create_profile(&mut amendment, role)?;
    let config = Config::load(workspace)?;
    let is_listed = config.people.as_ref().is_some_and(|people| people.with_id(id).is_some());
    ensure!(!is_listed, "{id} is listed already; edit their entry in {PEOPLE}");

    let can_default = config.roles.as_ref().is_none_or(|roles| roles.check_use(USUAL_ROLE, Scope::Person).is_ok());
    let sets_default = config.people.is_none() && can_default;
    if sets_default {
        let comment = "# Anyone who isn't listed gets this role. Remove the line to refuse them.";
        amendment.write(PEOPLE, &format!("{comment}\ndefaultRole: {USUAL_ROLE}\n"))?;
        create_profile(&mut amendment, &USUAL_ROLE.parse().map_err(anyhow::Error::msg)?)?;
    }
    let mut handles: IndexMap<&str, Vec<&str>> = IndexMap::new();
    contacts.iter().for_each(|contact| handles.entry(&contact.connector).or_default().push(&contact.handle));
    let mut person = json!({"id": id, "role": role});
    for (connector, handles) in handles {
        person["contacts"][connector] = if let [only] = handles[..] { json!(only) } else { json!(handles) };
    }
    amendment.insert(PEOPLE, &[Key("members"), End], person)?;

    Config::load(workspace).map_err(|error| error.after(&format!("{id} wasn't added, as it would mean this")))?;
    terminal::print_changes(amendment.keep())?;
    if sets_default {
        terminal::warn(format!(
            "the new roster has `defaultRole: {USUAL_ROLE}`, which admits anyone who can reach the agent; \
             remove that line from {PEOPLE} to admit only the people listed"
        ));
    } else if config.people.is_none() {
        terminal::warn("the new roster has no defaultRole, so anyone who isn't listed is now refused");
    }
    for contact in contacts.iter().filter(|it| it.connector == "slack" && !it.handle.starts_with(['U', 'W'])) {
        terminal::warn(format!("{contact} isn't like a member id, such as U01234567, so it may never match"));
    }
    if contacts.is_empty() {
        terminal::inform(format!("No connector knows {id} yet: add their handles under `contacts` in {PEOPLE}."));
    } else {
        terminal::inform("A running `serve` takes this up on SIGHUP.");
    }
    Ok(())
}

fn create_profile(amendment: &mut Amendment, role: &Name) -> Result<bool> {
    amendment.create(&PromptPart::profile_path(role), &format!("You are talking with someone whose role is {role}.\n"))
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
    terminal::inform(match config.people.as_ref().map(|people| &people.default_role) {
        None => format!("There is no {PEOPLE}, so every caller has the startup role."),
        Some(None) => "Anyone else is refused.".into(),
        Some(Some(role)) => format!("Anyone else has the role {role} (defaultRole)."),
    });
    Ok(())
}
