//! What a careless operator gets. Each line of the table starts from each way of running `init`, and sets only what
//! that line is about.

mod admission;
mod changes;
mod leaving;
mod plugins;
mod reading;

use serde_json::{Value, json};

use crate::support::telegram::Telegram;
use crate::support::{Chat, Workspace, clones_of};

macro_rules! table {
    ($($(#[$attribute:meta])* $part:ident::$line:ident,)*) => {$(
        mod $line {
            table!(@one $(#[$attribute])* after_init, $part::$line, Notes);
            table!(@one $(#[$attribute])* after_dev_init, $part::$line, Dev);
            table!(@one $(#[$attribute])* after_init_tools_only, $part::$line, ToolsOnly);
        }
    )*};
    (@one $(#[$attribute:meta])* $name:ident, $part:ident::$line:ident, $init:ident) => {
        #[test]
        $(#[$attribute])*
        fn $name() {
            super::$part::$line(super::Init::$init);
        }
    };
}

table! {
    admission::only_the_terminal_and_full_slack_members_pass_with_no_roster,
    admission::the_printed_code_admits_its_first_sender_and_no_stranger,
    admission::an_invitation_works_once_and_not_late_or_cancelled,
    admission::members_add_writes_no_default_role_and_a_removed_person_is_out,
    admission::a_roles_deny_and_ask_bind_its_people_and_never_grant,
    admission::a_channels_name_stays_with_the_channel_that_first_had_it,
    #[ignore = "needs Dovecot and aiosmtpd"]
    admission::email_trusts_only_the_providers_topmost_results,
    changes::a_new_deny_bites_on_the_next_call_in_every_command,
    changes::a_right_taken_away_in_a_turn_is_gone_for_its_next_call,
    changes::broken_configuration_refuses_calls_and_holds_messages,
    changes::pulled_configuration_grants_nothing_until_it_is_accepted,
    reading::credential_files_are_hidden_at_any_depth,
    reading::a_copy_of_the_state_is_hidden,
    reading::history_has_nothing_of_a_note_that_was_moved_out_of_sight,
    reading::a_bash_rule_judges_the_script_that_is_run,
    reading::a_secret_is_refused_and_blanked_whatever_its_shape,
    leaving::dot_env_is_ignored_in_a_project_with_its_own_gitignore,
    leaving::sync_neither_pushes_nor_pulls_credentials_or_state,
    leaving::init_commits_its_files_and_sync_names_uncommitted_configuration,
    plugins::a_secret_stays_with_its_origin_through_an_upgrade,
    plugins::a_new_tool_or_a_dropped_mark_is_wanting_more,
    plugins::all_that_the_model_reads_is_shown,
    plugins::a_read_only_tool_sends_only_get_and_head,
    plugins::an_echoed_secret_is_blanked_at_every_alignment,
    plugins::inspect_shows_what_an_installed_plugin_is_granted,
}

const OPERATOR: i64 = 1_000_000_001;
const STRANGER: i64 = 1_000_000_009;
const TURNED_AWAY: &str = "Sorry, I can't take requests from you here. Ask whoever runs me for access.";
const NOTE: &str = "okf/issues/plan.md";

#[derive(Clone, Copy, PartialEq)]
enum Init {
    Notes,
    Dev,
    ToolsOnly,
}

impl Init {
    fn run_in(self, workspace: Workspace) -> Workspace {
        let line = match self {
            Self::Notes => "init",
            Self::Dev => "dev --init",
            Self::ToolsOnly => "init --tools-only",
        };
        workspace.sh(line).succeeds();
        workspace
    }

    /// With one note, whose text is `CANARY`.
    fn run(self) -> Workspace {
        let workspace = self.run_in(Workspace::absent());
        workspace.note(NOTE, "Plan", "CANARY");
        workspace
    }

    fn with_repository(self) -> Workspace {
        let workspace = self.run();
        workspace.git(&["init", "-q"]);
        workspace
    }

    fn clones(self) -> [Workspace; 2] {
        clones_of(self.with_repository())
    }

    fn agent(self) -> &'static str {
        if self == Self::ToolsOnly { "sandbox" } else { "notes" }
    }

    fn gate(self) -> String {
        format!(".claude/settings.{}.json", self.agent())
    }

    /// Adds a rule to the gate's `allow` or `deny`.
    fn add_rule(self, workspace: &Workspace, list: &str, rule: &str) {
        let mut gate: Value = serde_json::from_str(&workspace.read(&self.gate())).unwrap();
        gate["permissions"][list].as_array_mut().unwrap().push(rule.into());
        workspace.write(&self.gate(), format!("{gate:#}\n"));
    }
}

/// What has the executor that needs no model make one call.
fn read(path: &str) -> String {
    format!("run Read {}", json!({"file_path": path}))
}

fn write(path: &str) -> String {
    format!("run Write {}", json!({"file_path": path, "content": "Some text."}))
}

/// `serve` on Telegram, with the operator on the roster.
fn serve_to_operator(workspace: &mut Workspace) -> (Telegram, Chat) {
    let telegram = Telegram::join(workspace);
    workspace.sh(&format!("members add sam --contact telegram:{OPERATOR}")).succeeds();
    let mut serve = workspace.start_serving();
    serve.until("listening on");
    (telegram, serve)
}
