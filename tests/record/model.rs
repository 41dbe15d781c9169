//! Agents, people and git take seeded turns on two clones. Every write and save is one line with a word of its own,
//! so the model is only which words each clone should have.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{during_a_turn, note_in, proposal};
use crate::support::{Chat, Client, Review, SHARING, Served, Workspace, clones_of};

const SETTINGS: &str = "notebook_creation: {default: proposal}\nlimits: {max_notebooks: 999}";

#[test]
fn a_short_run_loses_nothing() {
    run(1, 250);
}

#[test]
#[ignore = "takes a few minutes"]
fn five_thousand_hand_saves_lose_nothing() {
    run(std::env::var("OPENSTATION_TEST_SEED").map_or(2, |seed| seed.parse().unwrap()), 5000);
}

fn run(seed: u8, saves: usize) {
    let mut model = Model::new(seed);
    while model.saves < saves {
        let clone = model.random.random_range(0..2);
        let step = model.take_a_step(clone);
        *model.steps.entry(step).or_default() += 1;
        model.check(clone, step);
    }
    for clone in [0, 1, 0] {
        model.sync(clone);
        model.check(clone, "the last sync");
    }
    assert_eq!(model.clones[0].workspace.head(), model.clones[1].workspace.head());
    model.check_history();
    println!(
        "seed {seed}: {} hand saves, {} acknowledged writes, none lost. Steps: {:?}",
        model.saves, model.writes, model.steps
    );
}

/// The words that were ever added in one place, and those of them that were taken back on purpose.
#[derive(Default, Clone)]
struct Words {
    added: BTreeSet<String>,
    taken_back: BTreeSet<String>,
}

struct Checkout {
    chat: Chat,
    review: Review,
    /// Another agent, who must see no proposal.
    onlooker: Client,
    _served: Served,
    workspace: Workspace,
    words: Words,
    /// The word that each of the chat's turns added, if it added one.
    turns: Vec<Option<String>>,
}

struct Model {
    random: TestRng,
    clones: [Checkout; 2],
    remote: Words,
    /// The first word of each note. Taking it back deletes the note.
    first_words: BTreeSet<String>,
    /// Each with the commit that proposed it.
    unapproved: BTreeMap<String, String>,
    steps: BTreeMap<&'static str, usize>,
    count: usize,
    saves: usize,
    writes: usize,
}

impl Model {
    fn new(seed: u8) -> Self {
        let first = Workspace::wide_open();
        first.write(SHARING, format!("{SETTINGS}\nserver: {{rate_limit_per_token: 99999/sec}}\n"));
        for name in ["a", "b", "c"] {
            first.note(&format!("okf/issues/{name}.md"), name, &format!("- Of {name}."));
        }
        let clones = clones_of(first).map(|workspace| {
            let served = workspace.serve(SETTINGS);
            let (chat, review, onlooker) =
                (Chat::with_puppet(&workspace), workspace.review(), workspace.connect(&served, "opencode"));
            Checkout { chat, review, onlooker, _served: served, workspace, words: Words::default(), turns: Vec::new() }
        });
        let (remote, first_words, unapproved, steps) = Default::default();
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        Self { random, clones, remote, first_words, unapproved, steps, count: 0, saves: 0, writes: 0 }
    }

    /// Gives the step's name.
    fn take_a_step(&mut self, clone: usize) -> &'static str {
        type Step = (&'static str, u32, fn(&mut Model, usize));
        let steps: [Step; 15] = [
            ("append", 4, |model, clone| _ = model.append(clone)),
            ("new note", 1, Self::file_note),
            ("race", 6, Self::race),
            ("editor's save", 2, Self::save_as_an_editor),
            ("rename", 1, Self::rename),
            ("verify", 1, Self::verify),
            ("undo", 3, Self::undo),
            ("revert", 2, Self::revert),
            ("sync", 5, Self::sync),
            ("git in a turn", 2, Self::run_git_during_a_turn),
            ("aborted rebase", 1, Self::abort_a_rebase),
            ("detached head", 1, Self::write_while_detached),
            ("reset", 1, Self::drop_a_commit),
            ("proposal", 2, Self::propose_or_write_in_a_proposal),
            ("answer to a proposal", 1, Self::answer_a_proposal),
        ];
        let weighted: Vec<_> = steps.iter().flat_map(|step| std::iter::repeat_n(step, step.1 as usize)).collect();
        let (name, _, step) = **self.pick(&weighted).unwrap();
        step(self, clone);
        name
    }

    fn append(&mut self, clone: usize) -> Option<String> {
        let (note, word) = (self.any_note(clone), self.new_word());
        self.call(clone, "notebook_update", append_to(&note, &word), Some(&word)).then_some(word)
    }

    fn file_note(&mut self, clone: usize) {
        let word = self.new_word();
        assert!(self.call(
            clone,
            "notebook_write",
            note_in("issues", &format!("N{}", self.count), &format!("- {word}")),
            Some(&word)
        ));
        self.first_words.insert(word);
    }

    /// A person appends to a note at odd moments while the agent does too.
    fn race(&mut self, clone: usize) {
        let note = self.any_note(clone);
        let saves = Vec::from_iter((0..20).map(|_| (self.new_word(), self.random.random_range(0..40_000))));
        let path = self.clones[clone].workspace.path(&note);
        std::thread::scope(|scope| {
            let person = scope.spawn(|| {
                for (word, pause) in &saves {
                    std::thread::sleep(Duration::from_micros(*pause));
                    File::options()
                        .append(true)
                        .open(&path)
                        .unwrap()
                        .write_all(format!("- {word}\n").as_bytes())
                        .unwrap();
                }
            });
            // These words don't come from the seeded count, since how many there are depends on timing.
            for number in (0..).take_while(|_| !person.is_finished()) {
                let word = format!("{}{number}w", saves[0].0);
                self.call(clone, "notebook_update", append_to(&note, &word), Some(&word));
            }
        });
        self.saves += saves.len();
        self.clones[clone].words.added.extend(saves.into_iter().map(|(word, _)| word));
    }

    fn save_as_an_editor(&mut self, clone: usize) {
        let (note, word) = (self.any_note(clone), self.new_word());
        let Checkout { workspace, words, .. } = &mut self.clones[clone];
        fs::write(workspace.home.join("draft"), format!("{}- {word}\n", workspace.read(&note))).unwrap();
        fs::rename(workspace.home.join("draft"), workspace.path(&note)).unwrap();
        words.added.insert(word);
        self.saves += 1;
    }

    /// On one clone only, since two new names for one note are a true conflict.
    fn rename(&mut self, _: usize) {
        let (note, name) = (self.any_note(0), self.new_word().replace('w', "m"));
        let steps = json!({"steps": [["rename", note, format!("okf/issues/{name}.md")]]});
        assert!(self.call(0, "mcp__probe__run", steps, None));
        self.check(0, "rename");
    }

    fn verify(&mut self, clone: usize) {
        let note = self.any_note(clone);
        self.clones[clone].workspace.run(&["verify", "issues", &note]).succeeds();
    }

    fn undo(&mut self, clone: usize) {
        let Some(word) = self.clones[clone].turns.pop() else { return };
        // Each of these could be a true conflict with what the other clone does next.
        let is_disputed = word.as_ref().is_some_and(|word| {
            let would_delete_a_shared_note = self.first_words.contains(word) && self.remote.added.contains(word);
            would_delete_a_shared_note || self.clones[1 - clone].words.taken_back.contains(word)
        });
        let Checkout { chat, turns, words, .. } = &mut self.clones[clone];
        let answer = match is_disputed {
            true => String::new(),
            false => chat.send("/undo").send("/help").until("Ctrl-C cancels"),
        };
        if answer.contains("undid the changes") {
            words.taken_back.extend(word);
        } else if !answer.contains("already taken back") {
            chat.send("/new").until("new conversation");
            turns.clear();
        }
    }

    /// Takes back one of the agent's recent appends, whatever has been added since.
    fn revert(&mut self, clone: usize) {
        let appends = ["log", "-8", "--format=%H", "--author=notes", "--grep=^Update okf/issues"];
        let log = self.clones[clone].workspace.git(&appends);
        let Some(commit) = self.pick(&Vec::from_iter(log.lines())).copied() else { return };
        let added = words_in(&self.clones[clone].workspace.git(&["show", "-U0", "--format=", commit]));
        if self.clones.iter().any(|it| it.words.taken_back.contains(&added[0])) {
            return;
        }
        let Checkout { workspace, review, words, .. } = &mut self.clones[clone];
        // A revert doesn't follow a note that has been moved since.
        if workspace.has(&workspace.git(&["show", "--name-only", "--format=", commit])) {
            review.revert(commit);
            words.taken_back.extend(added);
        }
    }

    fn sync(&mut self, clone: usize) {
        let Checkout { workspace, words, .. } = &mut self.clones[clone];
        commit(workspace).sh("sync").succeeds();
        self.remote.added.extend(words.added.iter().cloned());
        self.remote.taken_back.extend(words.taken_back.iter().cloned());
        *words = self.remote.clone();
    }

    fn run_git_during_a_turn(&mut self, clone: usize) {
        let (note, word) = (self.any_note(clone), self.new_word());
        let line = *self.pick(&["commit -qam Mine", "stash -q && git stash pop -q", "checkout -q -- okf"]).unwrap();
        let Checkout { workspace, chat, words, turns, .. } = &mut self.clones[clone];
        commit(workspace);
        during_a_turn(chat, "notebook_update", append_to(&note, &word), || assert_eq!(workspace.try_git(line), ""));
        chat.send("/help").until("Ctrl-C cancels");
        turns.push(Some(word.clone()));
        words.added.insert(word.clone());
        self.writes += 1;
        if line.starts_with("checkout") {
            self.expect_set_aside(clone, word);
        }
    }

    fn abort_a_rebase(&mut self, clone: usize) {
        self.clones[clone].workspace.stop_in_a_rebase(&format!("clash-{clone}"));
        assert_eq!(self.append(clone), None);
        self.file_note(clone);
        let workspace = &self.clones[clone].workspace;
        assert_eq!(workspace.try_git("add -A && git rebase --abort"), "");
        workspace.sh("log -n 0").succeeds();
    }

    fn write_while_detached(&mut self, clone: usize) {
        commit(&self.clones[clone].workspace).git(&["switch", "-q", "--detach"]);
        self.append(clone).unwrap();
        let workspace = &self.clones[clone].workspace;
        workspace.git(&["switch", "-q", "-"]);
        workspace.sh("log -n 0").succeeds();
    }

    fn drop_a_commit(&mut self, clone: usize) {
        commit(&self.clones[clone].workspace);
        let word = self.append(clone).unwrap();
        self.clones[clone].workspace.git(&["reset", "-q", "--hard", "HEAD~"]);
        self.expect_set_aside(clone, word);
    }

    fn expect_set_aside(&mut self, clone: usize, word: String) {
        let Checkout { workspace, words, .. } = &mut self.clones[clone];
        let event = workspace.events("discarded").pop().unwrap();
        assert!(workspace.git(&["show", event["commit"].as_str().unwrap()]).contains(&format!("+- {word}")));
        words.taken_back.insert(word);
    }

    /// The first clone proposes, and the same agent writes in the proposal on either.
    fn propose_or_write_in_a_proposal(&mut self, clone: usize) {
        let slug = self.new_word().replace('w', "p");
        if clone == 0 && self.call(0, "notebook_create", proposal(&slug), None) {
            self.unapproved.insert(slug, self.clones[0].workspace.head());
        }
        let (word, slugs) = (self.new_word(), Vec::from_iter(self.unapproved.keys().cloned()));
        let Checkout { workspace, words, .. } = &mut self.clones[clone];
        let write = |slug: &&String| {
            let note = note_in(slug, &format!("Hidden {}", self.count), &format!("canary\n- {word}"));
            workspace.call("notebook_write", note).code == Some(0)
        };
        if slugs.iter().rev().take(3).any(|slug| write(&slug)) {
            words.added.insert(word);
            self.writes += 1;
        }
    }

    fn answer_a_proposal(&mut self, _: usize) {
        let pending = self.clones[0].workspace.sh("notebook pending --json").json();
        let Some(slug) = self.pick(pending.as_array().unwrap()).map(|it| it["notebook"].as_str().unwrap()) else {
            return;
        };
        let (answer, commit_id) = (self.random.random_range(0..3), self.unapproved[slug].clone());
        let Checkout { workspace, review, .. } = &mut self.clones[0];
        match answer {
            0 => _ = review.revert(&commit_id),
            1 => _ = commit(workspace).git(&["revert", "--no-edit", &commit_id]),
            _ => {
                review.act("/notebooks", "approve", &[("notebook", slug)]);
                self.unapproved.remove(slug);
            }
        }
        self.check(0, "answer to a proposal");
        self.clones[0].workspace.sh("log -n 0").succeeds();
    }

    /// One turn of one call. Returns whether it was acknowledged.
    fn call(&mut self, clone: usize, tool: &str, arguments: Value, word: Option<&String>) -> bool {
        let Checkout { chat, words, turns, .. } = &mut self.clones[clone];
        let is_acknowledged = chat.call(tool, arguments).contains("ok:");
        if is_acknowledged {
            words.added.extend(word.cloned());
            turns.push(word.cloned());
            self.writes += 1;
        }
        is_acknowledged
    }

    /// The clone has each word that it should once, and no other. Its notes are valid, and its proposals hidden.
    fn check(&mut self, clone: usize, step: &str) {
        let Checkout { workspace, words, onlooker, .. } = &mut self.clones[clone];
        let mut found = Vec::new();
        for (path, text) in notes(workspace, "okf") {
            assert_valid(&path, &text);
            found.extend(words_in(&text));
        }
        let (expected, distinct) = (&words.added - &words.taken_back, BTreeSet::from_iter(found.iter().cloned()));
        let (lost, extra) = (&expected - &distinct, &distinct - &expected);
        assert!(lost.is_empty() && extra.is_empty(), "after {step}: lost {lost:?}, and has {extra:?} too");
        assert_eq!(found.len(), distinct.len(), "after {step}: a line is there twice");

        let listed = onlooker.call("notebooks_list", json!({}))["notebooks"].take();
        let hits = onlooker.call("notebook_search", json!({"query": "canary", "limit": 50}))["groups"].take();
        for open in [&listed, &hits].into_iter().flat_map(|it| it.as_array().unwrap()) {
            let slug = open["slug"].as_str().or(open["notebook"].as_str()).unwrap();
            assert!(!self.unapproved.contains_key(slug), "after {step}: {slug} is open");
        }
    }

    /// What was taken back is still in git, and no version of a note that was ever committed is invalid.
    fn check_history(&self) {
        let mut remembered = BTreeSet::new();
        for Checkout { workspace, .. } in &self.clones {
            workspace.sh("validate").succeeds();
            workspace.wait_for_packing().git(&["fsck", "--strict"]);
            let repository = git2::Repository::open(&workspace.root).unwrap();
            let objects = workspace.git(&["rev-list", "--all", "--full-history", "--objects", "--", "okf"]);
            for (id, path) in objects.lines().filter_map(|line| line.split_once(' ')).filter(|(_, path)| is_note(path))
            {
                let text =
                    String::from_utf8(repository.find_blob(id.parse().unwrap()).unwrap().content().into()).unwrap();
                assert_valid(path, &text);
                remembered.extend(words_in(&text));
            }
        }
        assert_eq!(&self.remote.added - &remembered, BTreeSet::new());
    }

    fn any_note(&mut self, clone: usize) -> String {
        let paths = Vec::from_iter(notes(&self.clones[clone].workspace, "okf/issues").into_keys());
        self.pick(&paths).unwrap().clone()
    }

    fn new_word(&mut self) -> String {
        self.count += 1;
        format!("w{}w", self.count)
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> Option<&'a T> {
        choices.get(self.random.random_range(0..choices.len().max(1)))
    }
}

/// The person commits what they have saved.
fn commit(workspace: &Workspace) -> &Workspace {
    if !workspace.git(&["status", "--porcelain"]).is_empty() {
        workspace.commit_everything();
    }
    workspace
}

fn append_to(note: &str, word: &str) -> Value {
    json!({"notebook": "issues", "id": note, "append": format!("- {word}")})
}

fn notes(workspace: &Workspace, folder: &str) -> BTreeMap<String, String> {
    let files = walkdir::WalkDir::new(workspace.path(folder)).into_iter().flatten();
    let paths = files.map(|file| file.path().strip_prefix(&workspace.root).unwrap().display().to_string());
    paths.filter(|path| is_note(path)).map(|path| (path.clone(), workspace.read(&path))).collect()
}

fn is_note(path: &str) -> bool {
    path.starts_with("okf/") && path.ends_with(".md") && path != "okf/index.md"
}

/// Of a note's lines, or of the lines that a diff adds.
fn words_in(text: &str) -> Vec<String> {
    let items = text.lines().filter_map(|line| line.trim_start_matches('+').strip_prefix("- "));
    items.filter(|word| word.starts_with('w')).map(Into::into).collect()
}

#[track_caller]
fn assert_valid(path: &str, text: &str) {
    let frontmatter = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    let fields = frontmatter.and_then(|(yaml, _)| serde_yaml::from_str::<serde_yaml::Value>(yaml).ok());
    assert!(fields.is_some_and(|fields| fields["type"] == "Note") && !text.contains("<<<<"), "{path}:\n{text}");
}
