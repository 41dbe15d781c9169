//! The real Claude Code, with only loopback, an empty home, a dummy key and a scripted API.

use serde_json::{Value, json};

use crate::support::anthropic::{blocks, call, error, example_note, notes_model, one_call, reply, text};
use crate::support::claude::{plain, serve};
use crate::support::server::Server;
use crate::support::{Chat, PROMPTS, Workspace, run};

fn last_request(server: &Server) -> Value {
    server.requests().into_iter().rfind(|request| request.url.starts_with("/v1/messages")).unwrap().body
}

offline_test! {
    fn it_completes_the_example_through_our_tools_and_resumes() {
        let mut workspace = Workspace::new();
        let server = serve(&mut workspace, notes_model);
        workspace.dev(&PROMPTS[..1]).succeeds().says("Executor: claude-cli").says("committed").prints("On it.");
        let chat = workspace.dev(&PROMPTS[1..]).succeeds();
        chat.prints(">Use interval schedules<").prints("notes: 1\n  issues: 1\nwords: 7");

        let last = last_request(&server);
        let tools: Vec<_> = last["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
        assert!(tools.len() == 31 && tools.iter().all(|name| name.starts_with("mcp__host__")), "{tools:?}");
        let all_blocks = last["messages"].as_array().unwrap().iter().flat_map(blocks);
        assert_eq!(all_blocks.filter(|block| block["type"] == "tool_result").count(), 3, "it should have resumed");
        assert_eq!(workspace.events("usage")[0]["output_tokens"], 14);
        workspace.git(&["revert", "--no-edit", "HEAD"]);
        assert!(!workspace.has("okf/issues/use-interval-schedules.md"));

        std::fs::remove_dir_all(workspace.home.join(".claude/projects")).unwrap();
        workspace.dev(&["hello"]).succeeds().says("can't be resumed");
        assert!(last_request(&server)["messages"].to_string().contains("interval schedules"));
    }
}

offline_test! {
    fn it_passes_a_picture_to_its_model() {
        let mut workspace = Workspace::new();
        let server = serve(&mut workspace, one_call("Read", json!({"file_path": "okf/a.png"})));
        workspace.write("okf/a.png", crate::support::media::png(30, 20)).dev(&["look"]).succeeds().prints("30 × 20");
        let last = last_request(&server);
        let in_results = last["messages"].as_array().unwrap().iter().flat_map(blocks).flat_map(blocks);
        assert_eq!(in_results.filter(|block| block["source"]["media_type"] == "image/png").count(), 1);
    }
}

offline_test! {
    fn a_script_reads_var_under_plain_claude_code_and_not_under_openstation() {
        let mut workspace = Workspace::new();
        let server = serve(&mut workspace, one_call("Bash", json!({"command": "python3 tools/stats.py"})));
        workspace.write("var/canary.txt", "CANARY").write("tools/stats.py", "print(open('var/canary.txt').read())");

        run(&mut plain(&workspace, PROMPTS[2]), "").succeeds().prints("CANARY");
        workspace.dev(&PROMPTS[2..]).succeeds().says("refused to read var/canary.txt").prints("PermissionError");
        assert!(!last_request(&server).to_string().contains("CANARY"));
    }
}

offline_test! {
    fn chat_text_and_the_users_own_set_up_bring_nothing_in() {
        let mut workspace = Workspace::new();
        let server = serve(&mut workspace, |_| reply(&[text("done")]));
        let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch $HOME/hooked"}]}]}});
        workspace.write("../../.claude/settings.json", hooks.to_string()).write("../../.claude/CLAUDE.md", "CANARY");
        workspace.write("../../private.cfg", "CANARY").configure("agents.notes.model", "claude-opus-5-6");

        for prompt in [&*format!("@{}/private.cfg @~/private.cfg", workspace.home.display()), "/context now"] {
            workspace.dev(&[prompt]).succeeds().prints("done");
            let last = last_request(&server);
            let mut sent = last["messages"].as_array().unwrap().iter().flat_map(blocks);
            assert!(sent.any(|block| block["text"].as_str().is_some_and(|text| text.trim().ends_with(&format!("</context>\n{prompt}")))), "{}", last["messages"]);
            assert!(!last.to_string().contains("CANARY") && last["model"] == "claude-opus-5-6");
        }
        assert!(!workspace.has("../../hooked"));
    }
}

offline_test! {
    fn failures_and_the_step_limit_end_in_plain_words() {
        let mut workspace = Workspace::new();
        let whole = reply(&[text("Filing."), call("mcp__host__notebook_write", example_note())]);
        let mut first = vec![error(529, "busy"), whole].into_iter();
        let _server = serve(&mut workspace, move |_| {
            first.next().unwrap_or_else(|| reply(&[call("mcp__host__Glob", json!({"pattern": "okf/*"}))]))
        });
        workspace.configure("limits.steps", "2").dev(&["go"]).succeeds().says("trying again").prints("step limit (2)");
        assert_eq!(workspace.events("tool_call").len(), 2);
        workspace.set_env("ANTHROPIC_API_KEY", "").dev(&["hi"]).fails("not logged in; run `claude auth login`");
    }
}

offline_test! {
    fn a_turn_cancelled_in_a_tool_call_leaves_the_next_one_working() {
        let mut workspace = Workspace::wide_open();
        let mut first = Some(reply(&[call("mcp__host__mcp__probe__run", json!({"steps": [["write", "okf/a", "a"], ["sleep"]]}))]));
        let _server = serve(&mut workspace, move |_| first.take().unwrap_or_else(|| reply(&[text("done")])));
        let mut chat = Chat::start(workspace.command(&["dev"]));
        chat.send("go").until("call mcp__probe__run");
        chat.interrupt().until("cancelled");
        chat.send("again").until("done");
        assert!(!workspace.has("okf/a"));
    }
}

offline_test! {
    fn it_uses_our_sandbox_as_an_ordinary_mcp_server() {
        let mut workspace = Workspace::new();
        let _server = serve(&mut workspace, one_call("mcp__openstation__notebook_write", example_note()));
        let server = json!({"command": env!("CARGO_BIN_EXE_openstation"), "args": [workspace.root, "mcp"]});
        let mut claude = plain(&workspace, "file it");
        claude.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).args(["--tools", "", "--allowedTools", "mcp__openstation", "--mcp-config"]);
        run(claude.arg(json!({"mcpServers": {"openstation": server}}).to_string()), "").succeeds().prints("etag");
        assert_eq!(workspace.git(&["log", "--format=%s"]), "Add okf/issues/use-interval-schedules.md");
    }
}

offline_test! {
    fn it_writes_and_reads_a_shared_note_with_a_token() {
        let mut workspace = Workspace::new();
        let read = json!({"notebook": "issues", "id": "/use-interval-schedules"});
        let (write, read) = (one_call("notebook_write", example_note()), one_call("notebook_read", read));
        let _model = serve(&mut workspace, move |request| match request["messages"].to_string().contains("WRITE") {
            true => write(request),
            false => read(request),
        });
        let (served, token) = (workspace.serve(""), workspace.token("claude-code"));
        let url = format!("http://{}/mcp", served.address);
        let mut add = std::process::Command::new(crate::support::claude::program().unwrap());
        add.env_clear().env("HOME", &workspace.home).current_dir(&workspace.root);
        add.args(["mcp", "add", "--transport", "http", "openstation", &url, "--header"]);
        run(add.arg(format!("Authorization: Bearer {token}")), "").succeeds();

        let ask = |prompt| run(plain(&workspace, prompt).args(["--tools", "", "--allowedTools", "mcp__openstation"]), "");
        ask("WRITE").succeeds().prints("claude-code/2.1.358");
        ask("now look").succeeds().prints("We chose interval schedules instead of cron.");
        assert!(workspace.git(&["log", "--format=%s"]).ends_with("(claude-code, laptop)"));
    }
}

offline_test! {
    fn auto_finds_a_console_login_and_doctor_tries_it() {
        let mut workspace = Workspace::new();
        let server = serve(&mut workspace, one_call("check_connection", json!({})));
        workspace.set_env("ANTHROPIC_API_KEY", "").configure("agents.notes.executor", "auto");
        workspace.sh("doctor").succeeds().prints("executor offline");

        workspace.write("../../.claude.json", json!({"primaryApiKey": "dummy-console-key"}).to_string());
        let checked = workspace.sh("doctor --models").succeeds().prints("executor claude-cli");
        checked.prints("the model called a tool").lacks("subscription");
        assert!(server.requests().iter().any(|request| request.header("x-api-key") == Some("dummy-console-key")));

        let login = json!({"accessToken": "dummy", "expiresAt": 4_102_444_800_000_u64, "scopes": ["user:inference"], "subscriptionType": "max"});
        workspace.write("../../.claude.json", "{}").write("../../.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
        workspace.sh("doctor").succeeds().prints("executor claude-cli").prints("isn't for serving a team");
    }
}

offline_test! {
    fn a_budget_ends_it_within_two_requests_even_if_it_calls_none_of_our_tools() {
        // Each reply is 26 tokens, so the second uses the budget up.
        for (tool, most_requests) in [("mcp__host__presets_list", 2), ("no_such_tool", 4)] {
            let mut workspace = Workspace::new();
            let server = serve(&mut workspace, move |_| {
                std::thread::sleep(std::time::Duration::from_millis(300));
                reply(&[call(tool, json!({}))])
            });
            workspace.configure("budgets", "[{per: month, tokens: 40}]").dev(&["go", "again"]).fails("budget is used up");
            let asked = server.requests().iter().filter(|request| request.url.starts_with("/v1/messages")).count();
            assert!((2..=most_requests).contains(&asked), "{tool}: {asked}");
        }
    }
}
