//! Builds the system prompt and the context that an executor is given. They include only what the gate lets the agent
//! see.

use access::available_skills;
use anyhow::Result;
use config::notebook::{NotebookSettings, NotebookStatus, notebook_folders};
use files::Files;
use gate::{Access, Kind, SCRATCH, ToolKind, WsPath};
use record::outside;
use serde::Serialize;
use serde_json::json;

use crate::turn::header;
use crate::{Agent, Backend, Prompt};

pub struct Briefing {
    pub system: String,
    /// The JSON that `wit/executor.wit` describes.
    pub context: String,
}

#[derive(Serialize)]
struct NotebookBrief {
    slug: String,
    description: String,
    types: Vec<String>,
    writable: bool,
    #[serde(skip)]
    settings: Option<NotebookSettings>,
}

impl Briefing {
    pub fn new(backend: &Backend, agent: &Agent, prompt: &Prompt) -> Result<Self> {
        let files = backend.workspace.files()?;
        let (tools, gate) = (&agent.principal.tools, &agent.principal.gate);
        let offered = |kind| tools.offered(gate).find(|tool| tool.for_gate.kind == kind).map(|tool| tool.name());
        let skill_section = offered(ToolKind::LoadsSkills).map(|tool| {
            let skills = available_skills(&files, gate, false);
            let lines = skills.iter().map(|skill| format!("{}: {}", skill.name, skill.description));
            list_section(&format!("# Skills for the {tool} tool"), lines)
        });
        let command_tool = offered(ToolKind::RunsCommands);
        let mut commands = if command_tool.is_some() { gate.allowed_commands() } else { Vec::new() };
        commands.retain(|rule| agent.principal.setup.has_program_for(rule));
        let command_section = command_tool.filter(|_| !commands.contains(&"*")).map(|tool| {
            let heading = format!(
                "# Commands that {tool} allows\n\nThe shell's own commands may read, and write to {SCRATCH}. To run a \
                 program or change okf/, use one of these, with no redirect into okf/."
            );
            list_section(&heading, commands.iter().map(|command| format!("`{command}`")))
        });
        let notebooks = notebook_briefs(&files, agent);

        let sections = [
            agent.charter().text.clone(),
            agent.profile().text.clone(),
            skill_section.unwrap_or_default(),
            list_section("# Notebooks", notebooks.iter().map(NotebookBrief::line)),
            command_section.unwrap_or_default(),
            // This gives the date without the time, so that the prompt stays cacheable.
            format!("{} {}", agent.manifest().now().strftime("Today is %A %Y-%m-%d (%:Q)."), header::EXPLANATION),
        ];
        Ok(Self {
            system: sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n"),
            context: json!({
                "agent": &*agent.name,
                "notebooks": notebooks,
                "commands": commands,
                "header": header::header(agent),
                "attachments": prompt.file_paths,
            })
            .to_string(),
        })
    }
}

/// Formats a heading and a bulleted list, or returns an empty string if there are no items.
fn list_section(heading: &str, items: impl Iterator<Item = String>) -> String {
    let lines: String = items.map(|item| format!("\n- {}", item.replace('\n', " "))).collect();
    if lines.is_empty() { lines } else { format!("{heading}\n{lines}") }
}

fn notebook_briefs(files: &Files, agent: &Agent) -> Vec<NotebookBrief> {
    let tool = notes::tools::WRITE.for_gate();
    let is_allowed = |access, path: &WsPath, kind| {
        let refusal = agent.principal.gate.check_path(&tool, access, path, kind).err();
        refusal.is_none_or(|refusal| access == Access::Write && refusal.needs_approval())
    };
    let brief = |folder: WsPath| {
        let slug = folder.name();
        let is_readable = NotebookSettings::path(slug).is_ok_and(|file| is_allowed(Access::Read, &file, Kind::File));
        let settings = NotebookSettings::load(files, slug).ok().flatten().filter(|_| is_readable);
        let is_closed = settings
            .as_ref()
            .is_some_and(|settings| matches!(settings.status, NotebookStatus::Archived | NotebookStatus::Rejected));
        // Text from outside in the prompt would expose every conversation. A tool can still show it.
        let is_marked = |file| !outside::origins_of_stored(files, &file).is_empty();
        let settings = settings.filter(|_| !NotebookSettings::path(slug).is_ok_and(is_marked));
        NotebookBrief {
            slug: slug.into(),
            description: settings.as_ref().map(|settings| settings.description.clone()).unwrap_or_default(),
            types: settings.iter().flat_map(|settings| &settings.types).map(|kind| kind.name.clone()).collect(),
            writable: !is_closed && is_allowed(Access::Write, &folder, Kind::Folder),
            settings,
        }
    };
    let is_visible = |folder: &WsPath| {
        is_allowed(Access::Read, folder, Kind::Folder)
            && !agent.principal.user.cannot_see(files, folder.name())
            && !outside::names::is_long_and_marked(files, folder)
    };
    let mut briefs: Vec<_> = notebook_folders(files).into_iter().filter(is_visible).map(brief).collect();
    briefs.sort_by_key(|brief| brief.settings.is_none());
    briefs
}

impl NotebookBrief {
    fn line(&self) -> String {
        let mut line = format!("`{}`{}", self.slug, if self.writable { "" } else { " (read-only)" });
        let Some(settings) = &self.settings else { return line };
        line += &format!(": {}. {} {}", settings.name, settings.description, settings.scope);
        for kind in &settings.types {
            line += &format!(" Type `{}`: {}", kind.name, kind.description);
            if let Some(required) = kind.required.as_ref().filter(|required| !required.is_empty()) {
                line += &format!(" It needs the fields {}.", required.join(", "));
            }
        }
        line
    }
}
