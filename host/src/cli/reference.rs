//! Generates the command reference from the same definitions as `--help`, and checks that the committed page is current.

use std::path::Path;

use clap::{Arg, Command, CommandFactory};

use super::{Cli, examples};

const INTRODUCTION: &str = "\
<!-- Generated from the program's help. To change it, edit host/src/cli/ and run the tests with UPDATE_GENERATED=1. -->

# Commands

Look up a command's arguments and flags here, or run it with `--help`. In the examples, `notes` is the name of a
workspace. You can leave it out when the current folder is inside one.
";

#[test]
fn the_committed_command_reference_is_current() {
    let mut root = examples::add_to(Cli::command()).disable_help_subcommand(true);
    root.build();
    let page = INTRODUCTION.to_owned() + &section(&root, 0);

    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/reference/commands.md");
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::write(&file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(&file).is_ok_and(|old| old == page), "run the tests with UPDATE_GENERATED=1");
}

/// Describes a command and everything under it. The program itself is at depth 0.
fn section(command: &Command, depth: usize) -> String {
    let name = command.get_bin_name().unwrap_or(command.get_name());
    let about = command.get_long_about().or(command.get_about()).unwrap_or_default().to_string();
    let mut blocks = vec![format!("{} `{}`", "#".repeat(depth.max(1) + 1), title(name)), sentence(&about)];

    // A group's examples are those of its subcommands, so they are shown there.
    if depth == 0 || !command.has_subcommands() {
        let after_help = command.get_after_help().unwrap_or_default().to_string();
        let (remark, examples) = after_help.split_once("Examples:\n").unwrap_or_default();
        let examples = Vec::from_iter(examples.lines().map(str::trim)).join("\n");
        blocks.extend([format!("```sh\n{examples}\n```"), remark.trim().into()]);
    }

    let is_listed = |arg: &&Arg| !arg.is_hide_set() && (depth == 0 || !(arg.is_global_set() || arg.get_id() == "help"));
    let rows = Vec::from_iter(command.get_arguments().filter(is_listed).map(row));
    if !rows.is_empty() {
        blocks.push(format!("| Argument | Meaning |\n|---|---|\n{}", rows.join("\n")));
    }

    blocks.retain(|block| !block.is_empty());
    let below: String = command.get_subcommands().map(|command| section(command, depth + 1)).collect();
    format!("\n{}\n{below}", blocks.join("\n\n"))
}

fn title(full_name: &str) -> &str {
    full_name.strip_prefix("openstation ").unwrap_or(full_name)
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("`-{short}`, ")).unwrap_or_default();
    let mut meaning = vec![sentence(&arg.get_help().unwrap_or_default().to_string())];
    if arg.get_action().takes_values() {
        let choices = Vec::from_iter(arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())));
        if !choices.is_empty() {
            meaning.push(format!("It is one of {}.", choices.join(", ")));
        }
        let default = arg.get_default_values().first().filter(|_| !arg.is_hide_default_value_set());
        meaning.extend(default.map(|default| format!("The default is `{}`.", default.display())));
    }
    if arg.is_required_set() && !arg.is_positional() {
        meaning.push("It is required.".into());
    }
    format!("| {short}`{arg}` | {} |", meaning.join(" ").trim().replace('|', "\\|"))
}

/// Adds the final full stop, which clap leaves out of help text.
fn sentence(text: &str) -> String {
    if text.is_empty() || text.ends_with('.') { text.into() } else { format!("{text}.") }
}
