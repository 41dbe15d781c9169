//! The examples under each command's `--help`.

use clap::Command;

const FIRST_STEPS: &str = r#"notes dev --init
notes tool call notebook_search '{"query": "schedules"}'
./my-workspace log --follow"#;

/// Each line is shown under the command that it runs, and under that command's group.
const ALL: &str = r#"notes init
. init --tools-only
notes doctor
notes doctor --models
notes dev --init
notes dev --executor offline --as admin
notes tool list
notes tool call Read '{"file_path": "okf/index.md"}'
/path/to/my-project mcp
notes serve --listen 127.0.0.1:8765
notes review
notes schedules list
notes schedules cancel 12
notes token create --actor claude-code --label laptop
notes token list
notes token revoke t-1a2b3c4d
notes notebook list
notes notebook create ops --preset core --scope "Running the service"
notes notebook pending
notes notebook approve runbooks
notes notebook reject runbooks --reason "Use issues"
notes notebook archive ops
notes notebook restore ops
notes notebook rename ops operations
notes notebook delete ops
notes notebook adopt ~/vault --slug wiki
notes notebook index ops
notes type approve ops Incident
notes type reject ops Incident --reason "Use Playbook"
notes search "what did we decide about retries?" --notebook issues
notes embed
notes embed multilingual
notes embed ~/models/all-MiniLM-L6-v2
notes verify issues /retry-policy
notes mark issues /retry-policy deprecated --successor /backoff-policy
notes move issues /retry-policy /decisions/retries
notes move issues /decisions --to-notebook ops
notes delete issues /retry-policy
notes update issues --rename-tag db=database
notes update issues --tag database --add-tag backend --set owner=ops
notes comment add issues /retry-policy "Is this still true?"
notes comment list
notes comment reply 12 "It changed in May."
notes comment resolve 12
notes comment delete 12
notes validate issues
notes validate wiki --fix
print-agent-guide >> AGENTS.md
notes sync
notes sync accept
notes agents add reviewer --channel review
notes agents list
notes members invite kim --role admin
notes members add sam --contact slack:U01234567
notes members set-role kim member
notes members remove kim
notes members list
notes gates write
notes gates check
notes gates explain Write okf/issues/plan.md
notes gates explain Bash 'ls okf | sort > okf/list.txt'
plugin new tracker --lang python
plugin build tracker
plugin call count '{"path": "okf/index.md"}'
plugin call tracker get_issue '{"number": 7}' --set repository=team/app --secret GITHUB_TOKEN
plugin test tracker
plugin test tracker 'no such issue'
plugin inspect tracker
plugin sign tracker --key ~/.ssh/id_ed25519
plugin push tracker ghcr.io/team/tracker:1.0
notes plugin add ./tracker --agent notes
notes plugin add --mcp https://tracker.example.com/mcp --name tracker --agent notes
notes plugin update
notes plugin update tracker --dry-run
notes plugin configure tracker
notes plugin configure tracker --set repository=team/app
notes plugin accept tracker
notes plugin login email
notes plugin login tracker
notes plugin install
notes plugin list
notes plugin remove tracker
notes python add tabulate 'jinja2>=3'
notes python list
notes python remove tabulate
notes python install
notes log --follow
notes log --since 2h
notes usage --since 7d --by person
completions bash"#;

pub fn add_to(root: Command) -> Command {
    let lines = Vec::from_iter(ALL.lines().map(|line| (line, without_workspace(line))));
    append_examples(root, FIRST_STEPS.lines()).mut_subcommands(|command| add_matching(command, &lines))
}

/// Adds examples to a command and its subcommands. Each pair is a whole example and its words not yet matched.
fn add_matching(command: Command, lines: &[(&str, &str)]) -> Command {
    let own = lines.iter().filter_map(|&(line, rest)| {
        let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        (name == command.get_name()).then_some((line, rest))
    });
    let own = Vec::from_iter(own);
    append_examples(command, own.iter().map(|(line, _)| *line)).mut_subcommands(|command| add_matching(command, &own))
}

fn append_examples<'a>(command: Command, lines: impl Iterator<Item = &'a str>) -> Command {
    let remark = command.get_after_help().map(|text| format!("{text}\n\n")).unwrap_or_default();
    let examples: String = lines.map(|line| format!("\n  openstation {line}")).collect();
    command.after_help(format!("{remark}Examples:{examples}"))
}

fn without_workspace(line: &str) -> &str {
    match line.split_once(' ') {
        Some((first, rest)) if first == "notes" || first.starts_with(['.', '/']) => rest,
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_example_parses_and_every_command_has_one() {
        for line in ALL.lines().chain(FIRST_STEPS.lines()) {
            let words = shlex::split(&format!("openstation {line}")).unwrap();
            let parsed = Cli::try_parse_from(words.iter().take_while(|word| !word.starts_with('>')));
            assert_eq!(parsed.err().map(|error| error.to_string()), None, "{line}");
        }
        let mut commands = vec![add_to(Cli::command())];
        while let Some(command) = commands.pop() {
            assert!(command.get_after_help().unwrap().to_string().contains("  openstation "), "{command}");
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
