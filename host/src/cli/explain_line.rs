//! Explains a shell's command line, one command or redirect at a time.

use std::sync::Arc;

use agent::{Agent, LiveConfig, Observer, call_outside_turn};
use anyhow::{Context, Result};
use config::{ConfigError, Workspace};
use gate::{Access, Command, CommandUse, Effect, Gate, Kind, Place, Refusal, Tool, Verdict};
use sandbox::Step;

/// Stands for a word that only running the line would tell.
const UNKNOWN: &str = "…";

pub struct ExplainedStep {
    pub text: String,
    pub effect: Effect,
    pub reasons: Vec<String>,
}

pub async fn explain_line(
    live_config: &LiveConfig,
    agent: &Agent,
    tool: &Tool,
    line: &str,
    observer: &Arc<dyn Observer>,
) -> Result<Vec<ExplainedStep>> {
    let (setup, backend) = (live_config.setup(), &live_config.backend);
    let shell = setup.shell().context("no tool runs commands")?;
    let call = call_outside_turn(shell, setup.config.manifest.limits, observer);
    let steps = backend.sandbox.outline(shell, &call, line).await?;
    let steps = steps.map_err(|cause| ConfigError::new(format!("the command line can't be read: {cause}")))?;
    let judge = Judge {
        workspace: &backend.workspace,
        gate: &agent.principal.gate,
        programs: setup.programs.names().collect(),
        shell_commands: setup.shell_commands().collect(),
        tool,
    };
    Ok(steps.iter().map(|step| judge.explain(step)).collect())
}

struct Judge<'a> {
    workspace: &'a Workspace,
    gate: &'a Gate,
    tool: &'a Tool,
    programs: Vec<&'a str>,
    shell_commands: Vec<&'a str>,
}

impl Judge<'_> {
    fn explain(&self, step: &Step) -> ExplainedStep {
        let known = |word: &Option<String>| word.clone().unwrap_or(UNKNOWN.into());
        let folder = self.workspace.locate(&Place::default(), &step.folder).unwrap_or_default();
        let command = Command { words: step.words.iter().map(known).collect(), folder };
        let (text, mut verdicts) = match (&step.words[..], &step.read[..], &step.written[..]) {
            ([], [file], _) => (format!("< {}", known(file)), Vec::new()),
            ([], _, [file]) => (format!("> {}", known(file)), Vec::new()),
            _ => (command.to_string().replace(&format!("'{UNKNOWN}'"), UNKNOWN), vec![self.check_start(&command)]),
        };
        verdicts.extend(step.read.iter().flatten().map(|path| self.check_file(&command, Access::Read, path)));
        for path in &step.written {
            let place = path.as_ref().map(|path| self.workspace.locate(&command.folder, path));
            if !matches!(place, Some(Ok(Place::Scratch(_)))) {
                let is_redirect = command.words.is_empty();
                let may_write = self.gate.check_command(&command, CommandUse::Writing);
                verdicts.push(if is_redirect { self.gate.check_redirect() } else { may_write });
            }
            verdicts.extend(path.iter().map(|path| self.check_file(&command, Access::Write, path)));
        }

        let effect_of = |verdict: &Verdict| match verdict {
            Ok(_) => Effect::Allow,
            Err(refusal) if refusal.needs_approval() => Effect::Ask,
            Err(_) => Effect::Deny,
        };
        let effect = strictest(verdicts.iter().map(effect_of));
        let reasons = verdicts.into_iter().filter(|verdict| effect_of(verdict) == effect).flat_map(|verdict| {
            verdict.map_or_else(|refusal| refusal.reasons, |rule| Vec::from_iter(rule.map(ToString::to_string)))
        });
        let mut reasons = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(reasons));
        if effect == Effect::Allow && text.contains(UNKNOWN) {
            reasons.push(format!("what {UNKNOWN} stands for is judged when the line runs"));
        } else if reasons.is_empty() {
            reasons.push(format!("`{text}` needs no rule"));
        }
        ExplainedStep { text, effect, reasons }
    }

    fn check_start(&self, command: &Command) -> Verdict<'_> {
        match command.program() {
            UNKNOWN => Ok(None),
            name if self.programs.contains(&name) => self.gate.check_command(command, CommandUse::AsProgram),
            name if self.shell_commands.contains(&name) => self.gate.check_command(command, CommandUse::InShell),
            // A script that is run by its path is read as more commands.
            name if name.contains('/') => match self.workspace.locate(&command.folder, name) {
                Ok(script) if self.gate.may_restrict_running(&script) => {
                    Err(Refusal::new(format!("run {name}"), "a deny or an ask rule names it, so it isn't executable"))
                }
                _ => Ok(None),
            },
            name => Err(Refusal::new(format!("run {name}"), format!("{name} isn't in the sandbox"))),
        }
    }

    fn check_file(&self, command: &Command, access: Access, path: &str) -> Verdict<'_> {
        match self.workspace.locate(&command.folder, path) {
            Ok(Place::Workspace(path)) => {
                let is_folder = self.workspace.root().join(path.as_str()).is_dir();
                // Copying or moving into a folder writes a file there.
                let as_file = path.join("file").ok().filter(|_| is_folder && access == Access::Write);
                let kind = if is_folder && as_file.is_none() { Kind::Folder } else { Kind::File };
                self.gate.check_path(self.tool, access, as_file.as_ref().unwrap_or(&path), kind)
            }
            Ok(Place::Scratch(_) | Place::AboveRoot(_)) => Ok(None),
            Err(bad) => Err(Refusal::new(format!("open {path}"), bad)),
        }
    }
}

pub fn strictest(effects: impl Iterator<Item = Effect>) -> Effect {
    let effects = Vec::from_iter(effects);
    [Effect::Deny, Effect::Ask].into_iter().find(|effect| effects.contains(effect)).unwrap_or(Effect::Allow)
}
