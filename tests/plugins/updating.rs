//! `plugin update` and `plugin configure`, and declared settings.

use serde_json::json;

use super::LOCK;
use crate::support::{MANIFEST, Workspace};

const SETTINGS: &str = "settings:
  repository: {type: string, description: As OWNER/NAME., required: true}
  limit: {type: integer, default: 10}
  url: {type: string, default: 'https://one.example.com'}
  proxy: {type: string}
";

impl Workspace {
    /// Each of `tools` is a function's name and its docstring.
    fn tracker(&self, manifest: &str, tools: &[(&str, &str)]) -> &Self {
        let tool =
            |(name, text): &(&str, &str)| format!("@tool()\ndef {name}():\n    {text:?}\n    return settings()\n");
        self.write(
            "../../tracker/plugin.py",
            format!("from openstation import *\n{}", String::from_iter(tools.iter().map(tool))),
        )
        .write("../../tracker/plugin.yaml", format!("kind: tool\n{manifest}"))
    }
}

#[test]
fn update_shows_what_changed_and_asks_only_when_it_wants_more() {
    let workspace = Workspace::new();
    let first = "version: 1.0.0\nauthor: A team\nlicence: MIT\nrequests: {read: [okf/**, tools/**]}";
    workspace.tracker(first, &[("find", "Finds."), ("old", "Goes.")]);
    workspace
        .sh("plugin add tracker --yes --agent notes")
        .succeeds()
        .says("version: 1.0.0\nauthors: A team\nlicence: MIT");
    workspace.sh("plugin update").succeeds().prints("tracker is up to date, at 1.0.0");

    let lock = workspace.read(LOCK);
    workspace.tracker(
        "version: 1.10\nrequests: {read: [okf/**], hosts: [example.com]}",
        &[("find", "Seeks."), ("new", "Comes.")],
    );
    let shown = [
        "version: 1.0.0 → 1.10",
        "licence: MIT → none",
        "the tool mcp__tracker__old is gone",
        "mcp__tracker__find: Seeks.",
        "offer the new tool mcp__tracker__new",
        "it no longer asks to read tools/**",
        "send anything that it sees to https://example.com",
    ];
    shown.iter().fold(workspace.sh("plugin update tracker --dry-run").succeeds(), |run, text| run.says(text));
    workspace.sh("plugin update").fails("pass --yes");
    workspace.sh("plugin update --yes-unless-more").fails("wants more");
    assert_eq!(workspace.read(LOCK), lock);
    workspace.sh("plugin update tracker --yes").succeeds();
    workspace.sh("plugin list").prints("tracker: tool, version 1.10, from");

    workspace.replace("../../tracker/plugin.yaml", "1.10", "1.11").sh("plugin update").succeeds();
    workspace
        .replace("../../tracker/plugin.yaml", "1.11", "1.9")
        .sh("plugin add tracker")
        .fails("older than the installed");
    workspace.sh("plugin update trakcer").fails("did you mean `tracker`");
    workspace.sh("plugin update files").fails("built in");
}

#[test]
fn one_plugin_that_cant_be_updated_doesnt_stop_the_others() {
    let workspace = Workspace::new();
    workspace.project("gone", "probe", "kind: tool").sh("plugin add gone --yes").succeeds();
    workspace.tracker("version: 1", &[("find", "")]).sh("plugin add tracker --yes").succeeds();
    std::fs::remove_dir_all(workspace.home.join("gone")).unwrap();
    workspace.tracker("version: 2", &[("find", "")]).sh("plugin update").fails("gone: there is no").says("1 → 2");
    workspace.sh("plugin list").prints("version 2");
}

#[test]
fn settings_are_checked_at_add_and_changed_by_name_without_the_source() {
    let workspace = Workspace::new();
    workspace.tracker(&format!("{SETTINGS}requests: {{hosts: [$url, $proxy]}}"), &[("show", "")]);
    let add = |flags: &str| workspace.sh(&format!("plugin add tracker --yes --agent notes {flags}"));
    add("--set limit=5").exits(2).says("it needs the setting `repository` (As OWNER/NAME); pass --set repository=");
    add("--set repository=a --set limit=many").exits(2).says("`limit` must be a whole number");
    add("--set repo=a").fails("has no setting `repo`");
    assert!(workspace.pinned_files().is_empty());
    add("--set repository=007").succeeds();
    std::fs::remove_dir_all(workspace.home.join("tracker")).unwrap();

    let settings = || workspace.call("mcp__tracker__show", json!({}));
    assert_eq!(
        settings().json(),
        json!({"repository": "007", "limit": 10, "url": "https://one.example.com", "proxy": null})
    );
    workspace.sh("plugin configure tracker").succeeds().prints(r#"repository: "007" (text, required) As OWNER/NAME."#);
    workspace.sh("plugin configure tracker --set limit=3").succeeds().says("the setting limit: 10 → 3");
    assert_eq!(settings().json()["limit"], 3);
    workspace.sh("plugin configure tracker --unset limit").succeeds();
    assert_eq!(settings().json()["limit"], 10);
    workspace.sh("plugin configure tracker --unset repository").exits(2).says("it needs the setting `repository`");

    let moved = "plugin configure tracker --set url=https://two.example.com";
    workspace.sh(moved).fails("pass --yes").says("send anything that it sees to https://two.example.com");
    workspace.sh(&format!("{moved} --yes")).succeeds();

    workspace.configure("plugins.tracker.settings.repository", "null");
    settings().fails("left out: it needs the setting `repository`");
    workspace.configure("plugins.tracker.settings.repository", "7");
    settings().exits(2).says("put quotes around 7");
    workspace.sh("plugin configure tracker --set repository=7").succeeds();
    settings().succeeds();
}

#[test]
fn configure_never_widens_a_narrowed_grant_and_sets_a_built_ins_settings() {
    let workspace = Workspace::new();
    workspace.install("probe", "tool", "{read: ['**']}", "{read: [okf/**]}");
    workspace.sh("plugin configure probe --set colour=blue --yes").succeeds();
    assert_eq!(workspace.sh("plugin list --json").json()[0]["grant"], json!({"read": ["okf/**"]}));
    workspace.sh("plugin update probe").fails("probe is linked");

    workspace.sh("plugin configure openai --set model=small").succeeds();
    workspace.sh("plugin configure openai").prints(r#"model: "small""#);
    workspace.sh("plugin configure slack --set apiUrl=https://example.com").fails("pass --yes");
    assert!(
        !workspace.read(MANIFEST).contains("example.com") && workspace.read(MANIFEST).matches("grant").count() == 1
    );
}

#[test]
fn an_upgrade_cant_give_a_blank_address_a_default() {
    let workspace = Workspace::new();
    let manifest =
        "settings: {proxy: {type: string}}\nrequests: {hosts: [$proxy], secrets: [{origin: $proxy, slot: bearer}]}";
    workspace.tracker(manifest, &[("show", "")]).sh("plugin add tracker --yes --agent notes --secret TOKEN").succeeds();
    workspace.replace("../../tracker/plugin.yaml", "string}", "string, default: 'https://example.com'}");
    workspace.sh("plugin update tracker --yes-unless-more").succeeds();
    assert_eq!(workspace.call("mcp__tracker__show", json!({})).json(), json!({"proxy": ""}));
}

#[test]
fn configure_keeps_comments_and_asks_before_it_drops_a_secret() {
    let workspace = Workspace::new();
    let requests = "requests: {hosts: [$url], secrets: [{origin: $url, slot: bearer}]}";
    workspace.tracker(&format!("{SETTINGS}{requests}"), &[("show", "")]);
    workspace.sh("plugin add tracker --link --yes --set repository=a --set limit=1").succeeds();
    workspace.replace(MANIFEST, "    settings:\n", "    # Agreed.\n    settings:\n").replace(
        MANIFEST,
        "limit: 1",
        "limit: 1 # Low.",
    );
    let before = workspace.read(MANIFEST);
    workspace.sh("plugin configure tracker --set limit=2").succeeds();
    assert_eq!(workspace.read(MANIFEST), before.replace("limit: 1", "limit: 2"));

    workspace.tracker(&format!("{SETTINGS}requests: {{hosts: [$url]}}"), &[("show", "")]);
    workspace
        .sh("plugin configure tracker --set limit=3")
        .fails("it loses the right to have the value of")
        .says("pass --yes");
}

#[test]
fn what_cant_be_configured_or_parsed_is_refused_with_the_way_to_do_it() {
    let workspace = Workspace::new();
    workspace.configure("plugins.remote", "{mcp: {url: 'http://127.0.0.1:1/mcp'}}");
    workspace.sh("plugin configure remote --set a=b").fails("plugin add --mcp");
    workspace.sh("plugin update remote").fails("plugin accept remote");
    workspace.sh("plugin configure files --read **").fails("takes only --set and --unset");
    for (manifest, problem) in [
        ("homepage: example.com", "homepage: write a whole address"),
        ("version: latest", "is not a version like 1.2.0"),
        (r#"settings: {"a\nsigner: forged": {required: true}}"#, "keep it on one line"),
    ] {
        workspace.tracker(manifest, &[("show", "")]).sh("plugin add tracker --yes").exits(2).says(problem);
    }
}

#[test]
fn a_tool_is_marked_safe_by_either_of_its_names_and_stays_so_until_it_reaches_more() {
    let workspace = Workspace::new();
    let safe = || workspace.sh("plugin list --json").json()[0]["safe"].take();
    workspace.tracker("requests: {hosts: [example.com]}", &[("one", ""), ("two", "")]);
    workspace.sh("plugin add tracker --yes --agent notes --safe one").succeeds();
    workspace.sh("plugin configure tracker --safe mcp__tracker__two").succeeds();
    workspace.replace("../../tracker/plugin.yaml", "requests", "version: 2\nrequests").sh("plugin update").succeeds();
    assert_eq!(safe(), json!(["one", "two"]));
    workspace.sh("tool list").succeeds().lacks("it has no tool");
    workspace.replace("../../tracker/plugin.yaml", "example.com", "example.net").sh("plugin update --yes").succeeds();
    assert_eq!(safe(), json!([]));
}
