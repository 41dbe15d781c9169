//! Random sequences of file operations, run in the sandbox and on a simple model of it.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::support::Workspace;

/// Paths from the root. A folder has no content.
type Tree = BTreeMap<String, Option<String>>;

struct Model {
    tree: Tree,
    opened: BTreeSet<String>,
    /// A rename replaced a file that the call never opened, so the whole call must fail.
    has_conflict: bool,
}

fn normalise(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

fn is_readable(path: &str) -> bool {
    let path = path.to_lowercase();
    let parts: Vec<_> = path.split('/').collect();
    !["var", ".env", ".openstation"].contains(&parts[0])
        && !parts.iter().any(|part| [".git", "secrets", "link"].contains(part))
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl Model {
    fn children(&self, folder: &str) -> impl Iterator<Item = &String> {
        self.tree.keys().filter(move |path| !path.is_empty() && parent(path) == folder)
    }

    fn writable(&self, path: &str) -> Option<String> {
        normalise(path)
            .filter(|path| path.starts_with("okf/") && is_readable(path) && self.tree.get(parent(path)) == Some(&None))
    }

    /// `None` is any error.
    fn step(&mut self, step: &[String]) -> Option<String> {
        let path = normalise(&step[1]).filter(|path| is_readable(path))?;
        let content = self.tree.get(&path).cloned();
        match step[0].as_str() {
            "read" => return content?.inspect(|_| _ = self.opened.insert(path)),
            "stat" => return Some(content?.map_or("folder".into(), |text| text.len().to_string())),
            "list" => {
                let names = self
                    .children(&path)
                    .filter(|child| is_readable(child))
                    .filter_map(|child| child.rsplit('/').next());
                return content.map(|_| names.collect::<Vec<_>>().join(","));
            }
            "write" => self.tree.insert(self.writable(&path)?, Some(step[2].clone())),
            "append" => self.tree.insert(self.writable(&path)?, Some(content.flatten().unwrap_or_default() + &step[2])),
            "mkdir" if content.is_none() => self.tree.insert(self.writable(&path)?, None),
            "remove" | "rmdir" if content.is_some() && self.children(&path).count() == 0 => {
                self.tree.remove(&self.writable(&path)?)
            }
            "rename" => {
                let (from, to, text) = (self.writable(&path)?, self.writable(&step[2])?, content??);
                if from == to {
                    return Some(String::new());
                }
                self.has_conflict |= self.tree.contains_key(&to) && self.opened.insert(to.clone());
                self.opened.insert(to.clone());
                self.tree.remove(&from);
                self.tree.insert(to, Some(text))
            }
            _ => return None,
        };
        self.opened.insert(path);
        Some(String::new())
    }
}

fn folder() -> impl Strategy<Value = String> {
    let plain = select(vec!["okf", "okf/a", "okf/b", "okf/a/b"]).prop_map(String::from);
    let part =
        select(vec!["okf", "a", "..", "..", ".", "", "var", "VAR", ".git", "secrets", "Secrets", "link", "docs"]);
    let twisted = (select(vec!["", "/", "okf/", "okf/a/"]), prop::collection::vec(part, 1..4));
    prop_oneof![plain, twisted.prop_map(|(start, parts)| format!("{start}{}/.", parts.join("/")))]
}

fn step() -> impl Strategy<Value = Vec<String>> {
    let file = || (folder(), select(vec!["x.txt", "y.txt"])).prop_map(|(folder, name)| format!("{folder}/{name}"));
    prop_oneof![
        ("read|stat|remove", file()).prop_map(|(name, path)| vec![name, path]),
        ("write|append", file(), "[a-z]{0,4}").prop_map(|(name, path, text)| vec![name, path, text]),
        ("list|stat|mkdir|rmdir", folder()).prop_map(|(name, path)| vec![name, path]),
        (file(), file()).prop_map(|(from, to)| vec!["rename".into(), from, to]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, max_shrink_iters: 200, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_sandbox_agrees_with_a_simple_model(steps in prop::collection::vec(step(), 1..60)) {
        let workspace = Workspace::wide_open();
        workspace.gate(&["Read", "Edit(**)", "mcp__probe"], &["Read(**/secrets/**)"]);
        for folder in ["okf", "okf/a", "okf/a/secrets", "docs", "var", "VAR", ".git", ".."] {
            workspace.write(&format!("{folder}/x.txt"), format!("in {folder}"));
        }
        workspace.symlink("okf/link", "../var").symlink("link", "okf");
        let before = workspace.snapshot();
        let tree = before.iter().filter(|(path, _)| !path.starts_with('/')).map(|(path, content)| (path.clone(), content.clone()));
        let mut model = Model { tree: tree.collect(), opened: BTreeSet::new(), has_conflict: false };

        let expected: Vec<_> = steps.iter().map(|step| model.step(step)).collect();
        let run = workspace.call("mcp__probe__run", json!({"steps": steps}));
        if model.has_conflict {
            run.fails("already exists");
            prop_assert_eq!(workspace.snapshot(), before);
        } else {
            let outcomes = run.succeeds().json();
            for (index, expected) in expected.iter().enumerate() {
                let outcome = outcomes["outcomes"][index].as_str().unwrap();
                prop_assert_eq!(outcome.strip_prefix("ok:"), expected.as_deref(), "{:?} gave {}", steps[index], outcome);
            }
            model.tree.extend(before.into_iter().filter(|(path, _)| path.starts_with('/')));
            prop_assert_eq!(workspace.snapshot(), model.tree);
        }
        prop_assert_eq!([workspace.read("var/x.txt"), workspace.read(".git/x.txt")], ["in var", "in .git"]);
    }
}
