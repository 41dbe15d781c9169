//! The memory of `serve` while many large files arrive at once. It reads Linux's `/proc`.

use std::time::Instant;

use serde_json::{Value, json};

use crate::measure::{report, resident_mb};
use crate::support::anthropic::{self, call, prompt, reply, text};
use crate::support::media::pdf;
use crate::support::server::Response;
use crate::support::telegram::{self, Telegram};
use crate::support::{Chat, PEOPLE, Workspace, eventually};

const UPLOADS: i64 = 20;
const BYTES: usize = 20_000_000;

pub fn run() {
    let mut workspace = Workspace::new();
    let _model = anthropic::serve_many(&mut workspace, model);
    let telegram = Telegram::join(&mut workspace);
    workspace.write(PEOPLE, "defaultRole: member").commit_everything();
    let mut met = telegram::BOT;
    // One PDF from each of this many new people, until all are answered.
    let mut round = |people: i64, task: &str, bytes: usize| {
        telegram.made.lock().clear();
        for _ in 0..people {
            met += 1;
            let mut file = pdf(&[&format!("From {met}.")]);
            file.resize(bytes, b'\n');
            telegram.send_document(met, format!("{task} {met}"), "a.pdf", file);
        }
        let replies = || Vec::from_iter(telegram.made.lock().iter().filter_map(|(_, it)| it.get("text").cloned()));
        let replies = eventually("the replies", || Some(replies()).filter(|all| all.len() == people as usize));
        assert!(replies.iter().all(|reply| reply == "done"), "{replies:?}");
    };

    let serve = workspace.start_serving();
    round(1, "keep", 1000);
    drop(serve);
    for (task, what) in [("take", "taken in"), ("keep", "taken in, read and committed")] {
        let mut serve = workspace.start_serving();
        serve.until("connected as");
        let (before, start) = (resident_mb(&serve), Instant::now());
        round(UPLOADS, task, BYTES);
        let (added, after) = (peak_mb(&serve) - before, resident_mb(&serve));
        let figures = format!("{before:.0} MB before, {added:.0} MB more at the peak, {after:.0} MB after");
        report(&format!("{UPLOADS} uploads of 20 MB {what} in {:.1?}: {figures}", start.elapsed()), added / 200.0, 1.0);
        serve.terminate();
    }
    assert_eq!(workspace.git(&["ls-files", "*.pdf"]).lines().count(), 1 + UPLOADS as usize);
    workspace.wait_for_packing();
}

/// For `keep`, it reads the file and files a note with it. It says "done" only if the file came and each call worked.
fn model(request: &Value) -> Response {
    let (said, path) = (prompt(request), "/tmp/attachments/a.pdf");
    let title = said.lines().next().unwrap();
    let note = json!({"notebook": "issues", "type": "Note", "title": title, "description": "A PDF.", "body": "A PDF.", "files": [path]});
    let messages = request["messages"].as_array().unwrap();
    reply(&[match messages.len() {
        _ if !said.contains(path) || request.to_string().contains(r#""is_error":true"#) => {
            text(&json!(messages).to_string())
        }
        1 if said.starts_with("keep") => call("Read", json!({"file_path": path})),
        3 => call("notebook_write", note),
        _ => text("done"),
    }])
}

fn peak_mb(process: &Chat) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let kib = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    kib.parse::<f64>().unwrap() * 1024.0 / 1e6
}
