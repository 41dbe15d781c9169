//! Files in `dev`.

use std::fs;

use serde_json::json;

use super::{assert_has, bash, call, stored_bytes};
use crate::support::media::pdf;
use crate::support::{Terminal, Workspace};

fn put(workspace: &Workspace, path: &str, content: impl AsRef<[u8]>) -> String {
    let file = workspace.home.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, content).unwrap();
    file.display().to_string()
}

#[test]
fn a_newcomer_with_no_model_files_a_pdf_by_naming_it() {
    let (workspace, report) = (Workspace::new(), pdf(&["Revenue rose."]));
    put(&workspace, "Downloads/Q3 report.pdf", &report);
    workspace.dev(&["note: the figures are in @~/Downloads/Q3 report.pdf"]).succeeds().says("committed");
    assert_eq!(stored_bytes(&workspace, "okf/issues/Q3-report.pdf"), report);
    assert_has(&workspace.git(&["show", "HEAD"]), "+[Q3-report.pdf](Q3-report.pdf)");
}

#[test]
fn a_path_is_found_however_it_was_typed_or_dropped() {
    let workspace = Workspace::wide_open();
    let path = put(&workspace, "my files/it's 9\u{202f}AM.PNG", "a");
    put(&workspace, "here.csv", "a");
    workspace.write("dropped.pdf", "a");
    let mut terminal = Terminal::start(workspace.command(&["dev", "--executor", "puppet"]));
    for (typed, name) in [
        (path.clone(), "it-s-9-AM.png"),
        (format!("see \"{path}\", please"), "it-s-9-AM.png"),
        (format!("'{}' ", path.replace('\'', r"'\''")), "it-s-9-AM.png"),
        (path.replace(' ', r"\ ").replace('\'', r"\'"), "it-s-9-AM.png"),
        (url::Url::from_file_path(&path).unwrap().into(), "it-s-9-AM.png"),
        ("what is in here.csv?".into(), "here.csv"),
        ("openstation/notes/dropped.pdf".into(), "dropped.pdf"),
    ] {
        terminal.until("you> ");
        terminal.enter(format!("[] {typed}")).until("? [y/N] ");
        terminal.enter("y").until(&format!("Attached as /tmp/attachments/{name}"));
        terminal.until("no answer");
    }
    terminal.until("you> ");
    terminal.enter("[] here.csv").until("? [y/N] ");
    assert!(!terminal.enter("").until("no answer").contains("Attached"));
}

#[test]
fn piped_input_attaches_a_file_only_after_an_at_sign() {
    let workspace = Workspace::wide_open();
    put(&workspace, "pay.csv", "a");
    workspace.dev(&["note: never share ~/pay.csv"]).succeeds().says("pay.csv isn't attached. To attach it, write @");
    assert!(!workspace.has("okf/issues/pay.csv"));
    workspace.dev(&["note: see ~/Pay.pdf"]).succeeds().says("there is no file ~/Pay.pdf to attach");
    workspace.puppet(&[json!("[] (@./pay.csv)")]).succeeds().says("Attached as /tmp/attachments/pay.csv");
}

#[test]
fn a_message_cannot_attach_a_private_file() {
    let workspace = Workspace::wide_open();
    workspace.gate(&["Read"], &["Read(private/**)"]);
    let outside = ["settings.json", ".config/app/tokens.txt", ".ssh/backup.pdf", "id_rsa.txt"];
    let mut paths = outside.map(|path| put(&workspace, path, "private")).to_vec();
    for path in ["private/a.pdf", "var/a.pdf", "okf/a.pdf", "README.md"] {
        paths.push(workspace.write(path, "private").path(path).display().to_string());
    }
    std::os::unix::fs::symlink(&paths[0], workspace.home.join("link.pdf")).unwrap();
    workspace.puppet(&[json!(format!("[] @link.pdf @{}", paths.join(" @")))]).succeeds().lacks("Attached");
}

#[test]
fn attach_sends_any_file_with_the_next_message_only() {
    let workspace = Workspace::wide_open();
    put(&workspace, "my data.json", "{}");
    fs::File::create(workspace.home.join("film.mov")).unwrap().set_len(1 << 30).unwrap();
    let lines = ["/attach 'my data.json'", "/attach film.mov", r#"[["prompt"]]"#, r#"[["prompt"]]"#];
    let chat = workspace.puppet(&lines.map(|line| json!(line))).succeeds();
    let chat = chat.says("film.mov is left out: it is 1024.0 MB, over the limit of 25 MB");
    assert_eq!(chat.stdout.matches("/tmp/attachments/my-data.json (2 bytes)").count(), 1);
    workspace.puppet(&[json!("/attach absent.json")]).fails("/attach: there is no file absent.json");
    workspace.puppet(&[json!("/attach ~/openstation")]).fails("is a folder");
    workspace.puppet(&[json!(r#"/attach my data.json [["say", "at once"]]"#)]).says("my-data.json").prints("at once");
}

#[test]
fn a_replys_file_is_saved_where_the_terminal_says() {
    let workspace = Workspace::wide_open();
    let steps = json!([bash("echo a,b > /tmp/totals.csv"), call("SendFile", json!({"file_path": "/tmp/totals.csv"}))]);
    let chat = workspace.puppet(&[steps]).succeeds();
    let saved = chat.stderr.split_once("saved ").unwrap().1.lines().next().unwrap();
    assert!(saved.starts_with(workspace.path("var/sent").to_str().unwrap()) && saved.ends_with("-totals.csv"));
    assert_eq!(fs::read_to_string(saved).unwrap(), "a,b\n");
}
