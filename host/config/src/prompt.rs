//! Charters and profiles: the operator's parts of the system prompt.

use formats::{Document, Fields};
use gate::RuleContext;

use crate::{ConfigError, Name, Workspace};

pub struct PromptPart {
    pub text: String,
    pub tool_filter: ToolFilter,
}

/// The frontmatter's `tools` and `disallowedTools`. They can hide tools, but never allow one.
pub struct ToolFilter {
    kept: Option<Vec<String>>,
    dropped: Vec<String>,
}

impl PromptPart {
    pub fn charter_path(agent: &Name) -> String {
        format!(".claude/agents/{agent}.md")
    }

    pub fn profile_path(name: &Name) -> String {
        format!(".openstation/profiles/{name}.md")
    }

    pub fn no_profile(name: &Name) -> String {
        format!(
            "{} is missing: `{name}` can't be used without a profile; write one, or choose another",
            Self::profile_path(name)
        )
    }

    pub fn charter(workspace: &Workspace, agent: &Name) -> Result<Self, ConfigError> {
        let file = Self::charter_path(agent);
        let text =
            workspace.config_text(&file, "it is the agent's charter; write one that says what the agent is for")?;
        match Self::parse(&file, &text, &workspace.rule_context)? {
            part if part.text.is_empty() => {
                Err(ConfigError::in_file(file, "the charter is empty; say what the agent is for"))
            }
            part => Ok(part),
        }
    }

    pub fn profile(workspace: &Workspace, name: &Name) -> Result<Option<Self>, ConfigError> {
        let file = Self::profile_path(name);
        let Some(text) = workspace.optional_config_text(&file)? else { return Ok(None) };
        Self::parse(&file, &text, &workspace.rule_context).map(Some)
    }

    fn parse(file: &str, text: &str, context: &RuleContext) -> Result<Self, ConfigError> {
        let document = Document::split(text);
        if document.frontmatter.as_ref().is_some_and(|block| block.closing.is_empty()) {
            return Err(ConfigError::in_file(file, "the frontmatter has no closing `---` line; add one"));
        }
        let tool_filter =
            ToolFilter::new(&document.loose_fields(), context).map_err(|cause| ConfigError::in_file(file, cause))?;
        Ok(Self { text: document.body.trim().into(), tool_filter })
    }
}

impl ToolFilter {
    /// Fails on a misspelt key or tool name, because ignoring it would offer a tool that was meant to be withheld.
    fn new(fields: &Fields, context: &RuleContext) -> Result<Self, String> {
        const KEYS: [&str; 2] = ["tools", "disallowedTools"];
        for key in fields.0.keys().filter_map(|key| key.as_str()) {
            let distance = |known: &str| strsim::osa_distance(&key.to_lowercase(), &known.to_lowercase());
            if let Some(meant) = KEYS.into_iter().find(|known| (1..=known.len() / 5).contains(&distance(known))) {
                return Err(format!("the key `{key}` would be ignored; did you mean `{meant}`?"));
            }
        }
        let read_names = |key: &str| -> Result<Vec<String>, String> {
            let names = fields.list(key);
            for name in &names {
                context.check_tool_name(name).map_err(|why| format!("{key}: {why}"))?;
            }
            Ok(names)
        };
        let [kept, dropped] = KEYS.map(read_names);
        let (kept, dropped) = (kept?, dropped?);
        let lists_tools = fields.get("tools").is_some_and(|tools| !tools.is_null());
        Ok(Self { kept: lists_tools.then_some(kept), dropped })
    }

    pub fn admits(&self, tool: &str) -> bool {
        let is_kept = self.kept.as_ref().is_none_or(|names| names.iter().any(|name| gate::names_tool(name, tool)));
        is_kept && !self.dropped.iter().any(|name| gate::restricts_tool(name, tool))
    }
}
