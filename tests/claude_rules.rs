//! Replays what Claude Code decided about files, and accounts for every difference.

use serde_json::json;

use crate::support::{SETTINGS, Workspace, shared};

#[derive(Debug)]
struct Row {
    allow: Vec<String>,
    deny: Vec<String>,
    ask: Vec<String>,
    tool: String,
    path: String,
    verdict: String,
    note: String,
}

#[derive(Debug, PartialEq, Clone, Copy)]
enum Outcome {
    Allowed,
    DenyRule,
    AskRule,
    Hidden,
    NoRule,
    Floor,
    Link,
    RecordsRule,
    Credential,
    LoadError,
}

impl Row {
    fn is_wide_search(&self) -> bool {
        self.note.starts_with("search rooted at .")
    }

    fn allows(&self, start: &str) -> bool {
        self.allow.iter().any(|rule| rule.starts_with(start))
    }

    fn denies(&self, start: &str) -> bool {
        self.deny.iter().any(|rule| rule.starts_with(start))
    }

    /// A denial counts only if the deny rule itself is named, so the floor can't stand in for it.
    fn agrees(&self, ours: Outcome) -> bool {
        use Outcome::*;
        match self.verdict.as_str() {
            "allow" => ours == Allowed,
            "hidden" => ours == Hidden,
            "deny" if self.deny.is_empty() => ours != Allowed,
            "deny" => ours == DenyRule,
            _ if !self.ask.is_empty() => ours == AskRule,
            _ => matches!(ours, NoRule | Floor | Link | RecordsRule | Credential),
        }
    }

    /// The documented difference that explains ours, if one does.
    fn difference(&self, ours: Outcome) -> Option<&'static str> {
        use Outcome::*;
        let is_bare = |rule: &String| ["Edit", "Write"].contains(&rule.as_str());
        // For a rule such as `Read(/okf/**)`, whether the path is under the workspace's `okf/`.
        let is_under_root = |rules: &[String]| {
            let folder = rules.iter().find_map(|rule| rule.split_once("(/")?.1.strip_suffix("**)"))?;
            (!folder.starts_with('/')).then(|| self.path.starts_with(folder))
        };
        let is_unparsable =
            |rule: &String| !rule.ends_with(')') || rule.contains(['!', '{']) || rule.starts_with("read(");
        let is_under_floor = ["var", "../", ".env"].iter().any(|start| self.path.starts_with(start))
            || (["Write", "Edit"].contains(&self.tool.as_str()) && !self.path.starts_with("okf/"));
        Some(match (self.verdict.as_str(), ours) {
            ("allow", Floor) if is_under_floor => "the floor",
            ("deny", Floor) if self.path.starts_with("../") => "the floor",
            (_, Link) if self.note.contains("symlink") => "links are never followed",
            (_, LoadError) if self.deny.iter().any(is_unparsable) => "a deny that doesn't parse stops the load",
            ("allow", NoRule)
                if self.allow.is_empty() || self.allow == ["Read(okf/**)"] && self.path == "README.md" =>
            {
                "no rule refuses"
            }
            ("ask", Allowed) if self.allows("Write(okf") => "Write(path) is Edit(path)",
            ("allow", DenyRule) if self.denies("Write(") => "Write(path) is Edit(path)",
            ("allow", DenyRule) if self.denies("Grep(") => "Grep(path) and Glob(path) hide",
            ("ask", Allowed) if self.allow.iter().any(is_bare) && self.path.starts_with("okf/") => {
                "a bare Edit or Write covers both"
            }
            ("ask", Allowed) if is_under_root(&self.allow) == Some(true) => "/x is from the workspace",
            ("allow", DenyRule) if is_under_root(&self.deny) == Some(true) => "/x is from the workspace",
            ("deny", Allowed) if is_under_root(&self.deny) == Some(false) => "/x is from the workspace",
            ("allow", Credential) => "credential files are hidden",
            ("allow", RecordsRule) => "the record refuses some names",
            ("allow", NoRule) if self.allow == ["Edit"] || self.allow == ["Edit(*)"] => "a bare Edit is okf/ alone",
            ("allow", Hidden) if !self.ask.is_empty() => "ask paths are left out of searches",
            _ => return None,
        })
    }

    fn replay(&self) -> Outcome {
        let mut workspace = Workspace::without_git();
        let parent = workspace.root.parent().unwrap().display().to_string();
        workspace.set_env("HOME", &format!("{parent}/home")).set_env("OPENSTATION_HOME", &parent);
        let fill = |rules: &[String]| -> Vec<String> {
            rules
                .iter()
                .map(|rule| rule.replace("{WS}", &workspace.root.display().to_string()).replace("{ROOT}", &parent))
                .collect()
        };
        let mut allow = fill(&self.allow);
        if !self.deny.is_empty() {
            allow.extend(["Read".into(), "Edit(**)".into()]);
        }
        workspace.write(
            SETTINGS,
            json!({"permissions": {"allow": allow, "deny": fill(&self.deny), "ask": fill(&self.ask)}}).to_string(),
        );

        for file in ["README.md", "okf/a.md", "var/s.txt", "sub/c.md", "../out/o.txt"] {
            workspace.write(file, "needle=1\n");
        }
        if let Some((link, target)) = self.note.split_once(" is a symlink to ") {
            workspace.symlink(link, target);
        } else if self.tool != "Write" && !workspace.has(&self.path) {
            workspace.write(&self.path, "needle=1\n");
        }
        let start = if self.is_wide_search() { "." } else { &self.path };
        let arguments = match self.tool.as_str() {
            "Read" => json!({"file_path": self.path}),
            "Write" => json!({"file_path": self.path, "content": "text"}),
            "Edit" => json!({"file_path": self.path, "old_string": "needle", "new_string": "pin"}),
            "Grep" => json!({"pattern": "needle", "path": start}),
            _ => json!({"pattern": "**", "path": start}),
        };
        let run = workspace.configure("autoCommit", "false").call(&self.tool, arguments);
        let error = run.stderr.split_once("error:").unwrap_or_default().1;
        let refusals = [
            ("deny rule", Outcome::DenyRule),
            ("ask rule", Outcome::AskRule),
            ("symbolic link", Outcome::Link),
            ("the floor", Outcome::Floor),
            ("outside the workspace", Outcome::Floor),
            ("no rule", Outcome::NoRule),
            // The gate let it through, and the record's own rule then refused it.
            ("starts with a dot", Outcome::RecordsRule),
            ("coding agents obey", Outcome::RecordsRule),
            ("may hold credentials", Outcome::Credential),
        ];
        match run.code {
            Some(0) if self.is_wide_search() && !run.stdout.lines().any(|line| line == self.path) => Outcome::Hidden,
            Some(0) => Outcome::Allowed,
            Some(2) => Outcome::LoadError,
            _ => {
                refusals
                    .into_iter()
                    .find(|(text, _)| error.contains(text))
                    .unwrap_or_else(|| panic!("{self:?}: {run:?}"))
                    .1
            }
        }
    }
}

#[test]
fn every_difference_from_claude_code_is_a_documented_one() {
    let Some(file) = shared("facts/claude-rules.tsv") else { return };
    let table = std::fs::read_to_string(file).unwrap();
    let parse = |line: &str| {
        let cells: Vec<_> = line.split('\t').collect();
        let [allow, deny, ask] = [0, 1, 2].map(|column| serde_json::from_str(cells[column]).unwrap());
        let [tool, path, verdict, note] = [3, 4, 5, 9].map(|column| cells[column].to_owned());
        // Left out: a link that only macOS has, and an allow that Claude Code ignored as untrusted.
        let is_untrusted = cells[7] == "project" && verdict == "ask";
        let is_file_row = ["Read", "Write", "Edit", "Grep", "Glob"].contains(&tool.as_str()) && !path.starts_with('/');
        (is_file_row && !is_untrusted).then_some(Row { allow, deny, ask, tool, path, verdict, note })
    };
    let rows: Vec<_> = table.lines().skip(1).filter_map(parse).collect();

    let outcomes: Vec<_> = rows.iter().map(|row| (row, row.replay())).collect();
    let (same, different): (Vec<_>, Vec<_>) = outcomes.iter().partition(|(row, ours)| row.agrees(*ours));
    let unexplained: Vec<_> = different
        .iter()
        .filter(|(row, ours): &&&(&Row, Outcome)| row.difference(*ours).is_none())
        .map(|it| format!("{it:?}"))
        .collect();
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
    println!("{} rows: {} agree, {} differ as documented", rows.len(), same.len(), different.len());
    for outcome in [Outcome::Allowed, Outcome::DenyRule] {
        assert!(
            same.iter().filter(|(_, ours): &&&(&Row, Outcome)| *ours == outcome).count() > 30,
            "too few rows agree on {outcome:?}"
        );
    }
}
