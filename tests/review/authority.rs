//! Compares the Authority page with `gates explain`, over generated configurations.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{PEOPLE, ROLES, Workspace};

const TOOLS: [&str; 6] = ["Read", "Write", "Bash", "Skill", "notebook_write", "notebook_search"];
const RULES: [&str; 9] = [
    "Read",
    "Read(okf/**)",
    "Read(okf/hr/**)",
    "Edit(okf/**)",
    "Edit(okf/hr/**)",
    "Edit(okf/issues/**)",
    "Bash",
    "Bash(python3 tools/*)",
    "Skill",
];

fn some_of(random: &mut TestRng, choices: &[&'static str], chance: f64) -> Vec<&'static str> {
    choices.iter().copied().filter(|_| random.random_bool(chance)).collect()
}

/// A charter or a profile, which may take tools away.
fn prompt(random: &mut TestRng) -> String {
    let mut keys = json!({"description": "Generated.", "disallowedTools": some_of(random, &TOOLS, 0.12)});
    if random.random_bool(0.25) {
        keys["tools"] = json!([some_of(random, &TOOLS, 0.7), vec!["Glob"]].concat());
    }
    format!("---\n{}---\nHelp.\n", serde_yaml::to_string(&keys).unwrap())
}

fn configure(workspace: &Workspace, random: &mut TestRng) {
    for file in [".claude/agents/notes.md", ".openstation/profiles/member.md", ".openstation/profiles/guest.md"] {
        workspace.write(file, prompt(random));
    }
    for label in ["notes", "other"] {
        let [allow, ask, deny] = [0.7, 0.12, 0.06].map(|chance| some_of(random, &RULES, chance));
        let gate = json!({"permissions": {"allow": allow, "ask": ask, "deny": deny}});
        workspace.write(&format!(".claude/settings.{label}.json"), gate.to_string());
    }
    let guest = json!({"scope": "person", "deny": some_of(random, &RULES, 0.15)});
    workspace.write(ROLES, json!({"roles": {"member": {"scope": "person"}, "guest": guest}}).to_string());
    let mut kim = json!({"id": "kim", "role": "guest"});
    let mut channel = json!({"connector": "slack", "type": "dm"});
    for entry in [&mut kim, &mut channel] {
        for (key, value) in [("profile", "guest"), ("claudeSettings", "other")] {
            if random.random_bool(0.4) {
                entry[key] = value.into();
            }
        }
    }
    if random.random_bool(0.3) {
        channel["roles"] = json!(["member"]);
    }
    workspace.write(PEOPLE, json!({"members": [{"id": "lee", "role": "member"}, kim]}).to_string());
    workspace.configure("agents.notes.channels", &json!([channel]).to_string());
}

fn captures(pattern: &str, html: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(html).map(|found| found[1].into()).collect()
}

/// What a reader would conclude from the rules that are listed, about writing a file in `folder`.
fn verdict_on_writing(audience: &str, folder: &str) -> &'static str {
    let covers = |row: &str, rules: &[String]| {
        let listed = captures("<code>(.*?)</code>", &captures(&format!("<dt>{row}</dt>(.*?)</dd>"), audience).concat());
        listed.iter().any(|rule| rules.contains(rule))
    };
    let paths = ["okf/**".into(), format!("{folder}/**")];
    let on_path = ["Edit", "Read"].into_iter().flat_map(|tool| paths.each_ref().map(|path| format!("{tool}({path})")));
    // A rule that restricts reading restricts writing too.
    let restrictions = Vec::from_iter(on_path.chain(["Read".into()]));
    if covers("Never", &restrictions) {
        "deny"
    } else if covers("Asks first", &restrictions) {
        "ask"
    } else if covers("Writes", &paths) {
        "allow"
    } else {
        "deny"
    }
}

#[test]
fn the_page_gives_each_caller_the_verdicts_that_gates_explain_does() {
    let workspace = Workspace::new();
    let (mut review, mut seen) = (workspace.review(), BTreeSet::new());
    for seed in 0..12 {
        configure(&workspace, &mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        let page = review.page("/authority");
        for (person, space, place) in
            [("lee", "cli", "where no"), ("kim", "cli", "where no"), ("kim", "slack:dm", "in")]
        {
            let explain = |call: &str| -> Value {
                workspace
                    .sh(&format!("gates explain {call} --person {person} --space {space} --json"))
                    .succeeds()
                    .json()
            };
            let caller = Regex::new(&format!(r#""names">[^<]*{person}[^<]*</span> {place} "#)).unwrap();
            let Some(audience) = page.split(r#"<details class="audience""#).find(|part| caller.is_match(part)) else {
                assert!(explain("Read")["gate"].is_null(), "{seed}: {person} is admitted to {space}: {page}");
                seen.insert("turned away".to_owned());
                continue;
            };
            let audience = audience.split("</article>").next().unwrap();
            for tool in TOOLS {
                let (shown, explained) =
                    (captures(&format!(r#"<code class="(\w+)">{tool}<"#), audience), explain(tool));
                assert_eq!(json!(shown), json!([explained["verdict"]]), "{seed}: {tool}: {explained}: {audience}");
                assert!(audience.contains(&format!("the profile {} ", explained["profile"]["name"].as_str().unwrap())));
                seen.extend(shown);
            }
            if !audience.contains(r#"<code class="deny">Write<"#) {
                for folder in ["okf/hr", "okf/issues"] {
                    let explained = explain(&format!("Write {folder}/a.md"));
                    assert_eq!(
                        verdict_on_writing(audience, folder),
                        explained["verdict"],
                        "{seed}: {explained}: {audience}"
                    );
                    seen.insert(format!("{} a path", verdict_on_writing(audience, folder)));
                }
            }
        }
    }
    assert_eq!(seen.len(), 7, "the configurations must reach every outcome, and reached only {seen:?}");
}
