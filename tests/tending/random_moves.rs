//! Random moves in a random vault. The links are checked by a small resolver that shares no code with the host's.

use std::cell::Cell;
use std::path::{Component, Path};

use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use regex::Regex;
use serde_json::json;

use crate::support::{Chat, Workspace};

const FOLDERS: [&str; 7] = ["a", "a/x", "a/x/deep", "a/My files", "a/é", "b", "b/x"];
const NAMES: [&str; 6] = ["Plan", "Why not?", "Q&A (2)", "v1.2", "Réunion", "Ana's"];
/// The text on each side of a link's target, and whether it is a wikilink.
const FORMS: [(&str, &str, bool); 7] = [
    ("[[", "]]", true),
    ("![[", "#Part|label]]", true),
    ("| h |\n|---|\n| [[", "\\|label]] |", true),
    ("[label](", ")", false),
    ("> ![label](<", "#part> \"Title\")", false),
    ("<a href=\"", "\">label</a>", false),
    ("* `[[Plan]]` *[`a.md`](", "#part)*", false),
];

struct File {
    /// From `okf/`.
    path: String,
    /// Each link's form, and the file that it leads to.
    links: Vec<(usize, usize)>,
    newline: &'static str,
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn joined(folder: &str, rest: &str) -> String {
    let mut parts = Vec::new();
    for part in Path::new(folder).join(rest).components() {
        match part {
            Component::ParentDir => _ = parts.pop(),
            Component::Normal(name) => parts.push(name.to_str().unwrap().to_owned()),
            _ => {}
        }
    }
    parts.join("/")
}

/// A URL is resolved as GitHub does it, and a wikilink as Obsidian does.
fn resolve(files: &[File], from: &str, written: &str, is_wiki: bool) -> Option<usize> {
    let at = |path: String| files.iter().position(|file| [path.clone(), path.clone() + ".md"].contains(&file.path));
    if !is_wiki || written.starts_with('.') {
        return at(joined(parent(from), &percent_decode_str(written).decode_utf8().unwrap()));
    }
    let vault = &from[..2];
    let ends_so = |path: &str| [format!("/{written}"), format!("/{written}.md")].iter().any(|end| path.ends_with(end));
    let named = files.iter().enumerate().filter(|(_, file)| file.path.starts_with(vault) && ends_so(&file.path));
    let rank = |path: &str| (!path.starts_with(&format!("{}/", parent(from))), path.chars().count(), path.to_owned());
    let nearest = named.min_by_key(|(_, file)| rank(&file.path)).map(|(number, _)| number);
    at(joined(vault, written)).or(nearest).or_else(|| at(written.into()))
}

/// One of the right ways to write a link.
fn spell(files: &[File], from: &str, to: usize, is_wiki: bool, choice: &Index) -> String {
    let (path, up) = (&files[to].path, "../".repeat(from.matches('/').count()));
    let mut spellings = vec![format!("{up}{path}")];
    spellings.extend(path.strip_prefix(&format!("{}/", parent(from))).map(|rest| format!("./{rest}")));
    if is_wiki {
        spellings.extend([path.rsplit('/').next().unwrap(), &path[2..], path].map(String::from));
    } else {
        spellings.push(format!("/{path}"));
    }
    spellings.extend(spellings.clone().iter().filter_map(|it| it.strip_suffix(".md")).map(String::from));
    spellings.retain(|written| resolve(files, from, written, is_wiki) == Some(to));
    let written = choice.get(&spellings);
    if is_wiki { written.clone() } else { written.replace(' ', "%20") }
}

fn text_of(
    number: usize,
    file: &File,
    fixed: impl Fn(&str) -> String,
    mut target: impl FnMut(usize) -> String,
) -> String {
    let fixed = |text: &str| fixed(&text.replace('\n', file.newline));
    let mut text = fixed(&format!("File {number}  \n\n```\n[[Plan]] [a](Plan.md)\n```\n\n"));
    for (position, (form, _)) in file.links.iter().enumerate() {
        text += &[fixed(FORMS[*form].0), target(position), fixed(FORMS[*form].1), fixed("\n\n")].concat();
    }
    text
}

/// Returns each link's target as it is written now.
#[track_caller]
fn check(workspace: &Workspace, files: &[File]) -> Vec<String> {
    let mut targets = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let text = workspace.read(&format!("okf/{}", file.path));
        let pattern =
            Regex::new(&format!(r"\A{}\z", text_of(number, file, regex::escape, |_| "(.+?)".into()))).unwrap();
        let found =
            pattern.captures(&text).unwrap_or_else(|| panic!("more than links changed in {}: {text}", file.path));
        for ((form, to), written) in file.links.iter().zip(found.iter().skip(1).flatten()) {
            let reached = resolve(files, &file.path, written.as_str(), FORMS[*form].2);
            assert_eq!(reached, Some(*to), "{written:?} in {} should lead to {}", file.path, files[*to].path);
            targets.push(written.as_str().to_owned());
        }
    }
    targets
}

#[test]
fn after_random_moves_each_link_leads_where_it_did_and_undo_restores_everything() {
    let place = || (select(&FOLDERS[..]), select(&NAMES[..]));
    let links = prop::collection::vec((0..FORMS.len(), any::<Index>(), any::<Index>()), 0..7);
    let vault = prop::collection::vec((place(), prop::bool::weighted(0.2), any::<bool>(), links), 14);
    let moves = prop::collection::vec((any::<Index>(), prop::bool::weighted(0.3), place()), 12);
    let config = ProptestConfig {
        cases: std::env::var("PROPTEST_CASES").map_or(6, |count| count.parse().unwrap()),
        rng_seed: RngSeed::Fixed(18),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Default::default()
    };
    let rewritten = Cell::new(0);
    let outcome = TestRunner::new(config).run(&(vault, moves), |(vault, moves)| {
        let (workspace, mut files, mut drafts) = (Workspace::wide_open(), Vec::<File>::new(), Vec::new());
        for ((folder, name), is_picture, is_crlf, links) in vault {
            let path = format!("{folder}/{name}.{}", if is_picture { "png" } else { "md" });
            if files.iter().all(|file| file.path != path) {
                files.push(File { path, links: Vec::new(), newline: if is_crlf { "\r\n" } else { "\n" } });
                drafts.push(if is_picture { Vec::new() } else { links });
            }
        }
        for (number, links) in drafts.iter().enumerate() {
            files[number].links = links.iter().map(|(form, to, _)| (*form, to.index(files.len()))).collect();
            let file = &files[number];
            let target = |at: usize| spell(&files, &file.path, file.links[at].1, FORMS[links[at].0].2, &links[at].2);
            workspace.write(&format!("okf/{}", file.path), text_of(number, file, str::to_owned, target));
        }
        workspace.write("okf/a/.notebook.yaml", "").write("okf/b/.notebook.yaml", "").commit_everything();
        let mut chat = Chat::with_puppet(&workspace);
        let (before, mut targets, mut turns) = (workspace.snapshot(), check(&workspace, &files), 0);

        for (file, takes_folder, (folder, name)) in moves {
            let file = file.get(&files).path.clone();
            let (from, to) = match takes_folder && parent(&file).contains('/') {
                true => (format!("{}/", parent(&file)), format!("{folder}/{name} {turns}/")),
                false => (file.clone(), format!("{folder}/{name}.{}", file.rsplit('.').next().unwrap())),
            };
            if to.starts_with(&from) || workspace.has(&format!("okf/{to}")) {
                continue;
            }
            let to_id = to[1..].trim_end_matches('/');
            chat.call(
                "notebook_move",
                json!({"notebook": from[..1], "id": from[1..], "to_notebook": to[..1], "to_id": to_id}),
            );
            for file in &mut files {
                if let Some(rest) = file.path.strip_prefix(&from) {
                    file.path = format!("{to}{rest}");
                }
            }
            let now = check(&workspace, &files);
            rewritten.set(rewritten.get() + now.iter().zip(&targets).filter(|(now, was)| now != was).count());
            (targets, turns) = (now, turns + 1);
        }
        for _ in 0..turns {
            chat.send("/undo").until("committed");
        }
        // Like git, undo doesn't keep track of empty folders.
        let [before, after] =
            [before, workspace.snapshot()].map(|all| Vec::from_iter(all.into_iter().filter(|it| it.1.is_some())));
        assert_eq!(after, before);
        assert_eq!(workspace.git(&["status", "--porcelain"]), "");
        Ok(())
    });
    outcome.unwrap();
    assert!(rewritten.get() > 100, "only {} links were rewritten", rewritten.get());
}
