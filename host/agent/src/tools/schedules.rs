//! The tools with which a person makes, lists and cancels their own reminders and routines.

use std::sync::Arc;

use access::Authority;
use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use config::{Behaviour, Capabilities, Environment, MANIFEST, Repeat, SCHEDULE, Settings, SpaceType, Zone};
use errors::Failure;
use gate::SCRATCH;
use gate::rule_text::{CANCEL_SCHEDULE_TOOL, CREATE_SCHEDULE_TOOL, LIST_SCHEDULES_TOOL};
use jiff::Timestamp;
use mcp::{Annotations, ToolInfo, ToolOutput};
use record::state::{AskingTurn, PersonalSchedule, ScheduleEntry, State, Via};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{CallContext, Declaration, Provider};
use crate::principal::PrincipalKind;
use crate::schedules::{Owner, When, due_in_words};
use crate::{Caller, Occasion, Principal, Sender};

/// Under a `defaultRole`, there is no end to the people who can ask.
const MAX_IN_ALL: u32 = 20_000;
const MAX_TEXT_BYTES: usize = 8 << 10;

pub struct ScheduleProvider {
    /// This grants nothing, as the tools open no file and reach no server.
    authority: Arc<Authority>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Create {
    at: Option<String>,
    every: Option<String>,
    zone: Option<String>,
    text: Option<String>,
    task: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cancel {
    id: i64,
}

/// One call, and the person who is asking.
struct ScheduleCall<'a> {
    context: &'a CallContext,
    principal: &'a Principal,
    caller: &'a Caller,
    owner: Owner,
    state: &'a State,
}

impl ScheduleProvider {
    pub fn new() -> Result<Self, String> {
        let nothing = Capabilities::default();
        Ok(Self { authority: Authority::new(&nothing, &nothing, &Settings::new(), &Environment::default())?.into() })
    }
}

#[async_trait]
impl Provider for ScheduleProvider {
    fn name(&self) -> &str {
        SCHEDULE
    }

    fn authority(&self) -> &Arc<Authority> {
        &self.authority
    }

    async fn list(&self, _: &mut Vec<String>) -> Result<Vec<Declaration>> {
        let create = json!({"type": "object", "properties": {
            "at": {"type": "string", "description": "`friday 9:00`, `in 20m` or a date."},
            "every": {"type": "string", "description": "`mon,fri`, `last day`, `2w` or cron."},
            "task": {"type": "string", "description": "Must stand alone: a new chat gets only this."},
            "text": {"type": "string"},
            "zone": {"type": "string"},
        }});
        let cancel = json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]});
        Ok(vec![
            declare(CREATE_SCHEDULE_TOOL, "Later, sends the asker `text` as it is, or has you do `task`.", create),
            declare(LIST_SCHEDULES_TOOL, "Lists the asker's reminders and tasks.", json!({"type": "object"})),
            declare(CANCEL_SCHEDULE_TOOL, "Cancels a reminder or task of the asker's.", cancel),
        ])
    }

    async fn call(&self, tool: &str, arguments: &Value, context: &CallContext) -> Result<ToolOutput, Failure> {
        let principal = &*context.principal;
        let caller = match &principal.kind {
            PrincipalKind::Agent { caller, .. } if !matches!(caller.sender, Sender::Schedule(_)) => caller,
            _ => return Err(Failure::forbidden("only a person can have, make or cancel schedules")),
        };
        let (owner, state) = (Owner::of(&principal.setup.config, &caller.sender), &principal.live_config.backend.state);
        let call = ScheduleCall { context, principal, caller, owner, state };
        let result = tokio::task::block_in_place(|| match tool {
            CREATE_SCHEDULE_TOOL => call.create(parse(tool, arguments)?),
            CANCEL_SCHEDULE_TOOL => call.cancel(parse(tool, arguments)?),
            _ => call.list(),
        });
        Ok(ToolOutput::from_json(result?))
    }
}

impl ScheduleCall<'_> {
    fn create(&self, arguments: Create) -> Result<Value> {
        let Self { caller, principal, owner, .. } = self;
        let (space, space_name, via) = match caller.occasion.clone() {
            Occasion::Run { .. } => {
                bail!(Failure::forbidden(
                    "a scheduled run can't make a schedule; the person must ask for it themselves"
                ))
            }
            Occasion::Chat { space, space_name, thread, address } => (space, space_name, Via::Chat { thread, address }),
            Occasion::Command => {
                let (is_operator, role) =
                    (matches!(caller.sender, Sender::Operator(_)), &principal.live_config.startup_role);
                (
                    caller.space.clone(),
                    None,
                    Via::Command { is_operator, agent: caller.agent.clone(), role: role.to_string() },
                )
            }
        };
        // Some models fill in every argument, with nothing in those that they don't mean.
        let Create { at, every, zone, text, task } = arguments;
        let [at, every, zone, text, task] =
            [at, every, zone, text, task].map(|it| it.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()));
        let (is_task, name, text) = match (text, task) {
            (Some(text), None) => (false, "text", text),
            (None, Some(task)) => (true, "task", task),
            _ => bail!(Failure::invalid(
                "give either `text`, which is sent as it is, or `task`, which you will be asked to do"
            )),
        };
        let too_long = format!("{name}: it is over {MAX_TEXT_BYTES} bytes; put the details in a note, and name that");
        ensure!(text.len() <= MAX_TEXT_BYTES, Failure::limit_exceeded(too_long));
        if is_task {
            self.check_needs_no_scratch(&text)?;
        }

        let named =
            zone.map(parse_zone).transpose().map_err(|cause| Failure::invalid(format!("zone: {cause:.300}")))?;
        let zone = Zone::or_system(named.as_ref().or(principal.manifest().timezone.as_ref()));
        let now = Timestamp::from_second(Timestamp::now().as_second())?.to_zoned_datetime(zone.clone());
        let When { first, repeat } = When::parse(at.as_deref(), every.as_deref(), &now).map_err(Failure::invalid)?;
        let entry = ScheduleEntry {
            sender: owner
                .person
                .clone()
                .filter(|_| matches!(caller.sender, Sender::Person(_)))
                .unwrap_or(caller.sender.to_string()),
            person: owner.person.clone(),
            outside: self.context.guard.exposure.origins(),
            gate: principal.gate_label.clone(),
            zone: zone.iana_name().map(Into::into),
            space,
            space_name,
            via,
            is_task,
            text,
            repeat,
            first,
        };
        let schedule = PersonalSchedule { id: self.store(&entry)?, due: first, entry };
        let mut result = summary(&schedule);
        if let Via::Command { .. } = schedule.entry.via {
            result["tell_them"] = self.how_it_arrives(is_task).into();
        }
        Ok(result)
    }

    /// A run has scratch space of its own, so it can't open the files of this conversation.
    fn check_needs_no_scratch(&self, task: &str) -> Result<()> {
        let files = self.context.scratch.entries()?.into_iter().filter(|entry| entry.size.is_some());
        match files.map(|file| format!("{SCRATCH}/{}", file.path)).find(|path| names_path(task, path)) {
            Some(path) => bail!(Failure::invalid(format!(
                "task: its run is a new conversation, which can't see {path}; keep the file beside a note, with `files` \
                 in notebook_write or notebook_update, and name its path under okf/ instead"
            ))),
            None => Ok(()),
        }
    }

    fn turn(&self) -> AskingTurn<'_> {
        AskingTurn { conversation: self.context.conversation, id: &self.context.turn_id }
    }

    fn store(&self, entry: &ScheduleEntry) -> Result<i64> {
        let schedules = self.state.personal_schedules();
        let full = format!("this workspace has its {MAX_IN_ALL} schedules; whoever runs it can use `schedules cancel`");
        ensure!(schedules.count()? < MAX_IN_ALL, Failure::limit_exceeded(full));
        let quota = self.owner.quota();
        let (most, kind) = if entry.is_task { (quota.tasks, "tasks") } else { (quota.reminders, "reminders") };
        let too_many = || {
            Failure::limit_exceeded(format!("a person may have {most} {kind}; cancel one with {CANCEL_SCHEDULE_TOOL}"))
        };
        Ok(schedules.add(entry, &quota, &self.turn())?.ok_or_else(too_many)?)
    }

    /// Says what will become of a schedule that a command has made, since no chat is there to report to.
    fn how_it_arrives(&self, is_task: bool) -> String {
        if !is_task {
            return "This isn't a chat, so nothing can be sent to you. `openstation dev` shows the reminder if it is open \
                    then, or else when it next starts. To be sent one, ask on Slack, Telegram or email."
                .into();
        }
        let is_served = self.state.lock_file("serve.lock").is_ok_and(|lock| lock.try_lock_shared().is_err());
        format!(
            "The task runs only under `openstation serve --as {}`, and `serve` is {}running now. This isn't a chat, so its reply \
             goes to `openstation log`. To be sent it, ask on Slack, Telegram or email, or add it to {MANIFEST}.",
            self.principal.live_config.startup_role,
            if is_served { "" } else { "not " }
        )
    }

    fn list(&self) -> Result<Value> {
        let describe = |schedule: &PersonalSchedule| {
            let (mut described, entry) = (summary(schedule), &schedule.entry);
            described["where"] = json!(entry.space.connector);
            if self.may_show(entry) {
                self.context.guard.exposure.add_held(format!("schedule {}", schedule.id), &entry.outside);
                described[if entry.is_task { "task" } else { "text" }] = entry.text.clone().into();
            } else {
                described["hidden"] = "It was made elsewhere or under other rules, so its text isn't shown.".into();
            }
            described
        };
        Ok(json!({"schedules": Vec::from_iter(self.owner.schedules(self.state)?.iter().map(describe))}))
    }

    /// What was said in one place mustn't be repeated in front of others, or to a model that has other rules.
    fn may_show(&self, entry: &ScheduleEntry) -> bool {
        let here = &self.caller.space;
        let is_same_space = (&here.connector, &here.id) == (&entry.space.connector, &entry.space.id);
        let is_private = here.kind == Some(SpaceType::Dm) || matches!(self.caller.occasion, Occasion::Command);
        (is_same_space || is_private) && entry.gate == self.principal.gate_label
    }

    fn cancel(&self, Cancel { id }: Cancel) -> Result<Value> {
        let is_own = self.owner.schedules(self.state)?.iter().any(|schedule| schedule.id == id);
        let unknown = format!("id: the asker has no schedule {id}; {LIST_SCHEDULES_TOOL} gives the ids");
        ensure!(is_own && self.state.personal_schedules().cancel_in(id, &self.turn())?, Failure::not_found(unknown));
        Ok(json!({"cancelled": id}))
    }
}

/// Whether `text` has the whole of `path`, and not as part of a longer one.
fn names_path(text: &str, path: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '/';
    text.match_indices(path).any(|(start, _)| {
        let after = text[start + path.len()..].trim_start_matches(['.', '-', '_']);
        !text[..start].ends_with(is_in_name) && !after.starts_with(is_in_name)
    })
}

/// Describes a schedule without any of the text that a model wrote.
fn summary(schedule: &PersonalSchedule) -> Value {
    let repeats = schedule.entry.repeat.as_ref().map_or("no".into(), Repeat::describe);
    json!({"id": schedule.id, "next": due_in_words(schedule), "repeats": repeats})
}

/// The database has some abbreviations, but its `EST` has no summer time, and its `Etc/GMT+5` is five hours behind.
fn parse_zone(name: String) -> Result<Zone, String> {
    match name.to_uppercase() {
        upper if ["EST", "MST", "GMT"].contains(&&*upper) || upper.starts_with("ETC/GMT") => {
            Err(format!("{name:?} ignores summer time; name a place like America/New_York, or UTC"))
        }
        _ => name.try_into(),
    }
}

fn parse<T: DeserializeOwned>(tool: &str, arguments: &Value) -> Result<T, Failure> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|cause| Failure::invalid(format!("bad arguments for {tool}: {cause}")))
}

fn declare(name: &str, description: &str, input_schema: Value) -> Declaration {
    let annotations = Annotations {
        read_only_hint: name == LIST_SCHEDULES_TOOL,
        destructive_hint: name == CANCEL_SCHEDULE_TOOL,
        idempotent_hint: false,
        open_world_hint: false,
    };
    Declaration {
        info: ToolInfo {
            name: name.into(),
            description: description.into(),
            input_schema,
            output_schema: None,
            annotations,
        },
        for_gate: gate::Tool::named(name),
        need: None,
        behaviours: vec![Behaviour::ChecksArguments],
        bad_schema: None,
    }
}
