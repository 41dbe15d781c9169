//! `kill -9` among three writers: `serve`, `mcp` and `tool call`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::{Connection, OpenFlags};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{assert_settled, files_in};
use crate::support::{Chat, SHARING, StdioClient, Workspace};

const SHARED: &str = "okf/issues/shared.md";

#[test]
fn a_few_kills_among_writers_lose_and_tear_nothing() {
    kill_writers(25);
}

#[test]
#[ignore = "takes a few minutes"]
fn five_hundred_kills_among_writers_lose_and_tear_nothing() {
    kill_writers(500);
}

fn kill_writers(kills: usize) {
    let workspace = Workspace::wide_open();
    workspace.write(SHARING, "server: {rate_limit_per_token: 99999/sec}").note(SHARED, "Shared", "Entries:");
    workspace.write("okf/a/first", "").write("okf/z/first", "");
    let token = workspace.commit_everything().token("claude-code");
    // So that the kills don't fall in compiling.
    workspace.probe(json!([["search", "entries"]]));

    let writers = std::thread::scope(|scope| {
        let threads = [0, 1, 2].map(|seed| {
            let (mut writer, token) = (Writer::new(&workspace, seed), &token);
            scope.spawn(move || {
                for _ in (usize::from(seed)..kills).step_by(3) {
                    match seed {
                        0 => writer.kill_serve(token),
                        1 => writer.kill_mcp(),
                        _ => writer.kill_tool_call(),
                    }
                }
                writer
            })
        });
        threads.map(|thread| thread.join().unwrap())
    });

    workspace.dev(&[]).succeeds().lacks("not committed");
    assert_settled(workspace.wait_for_packing());
    let mut files = files_in(&workspace.path("okf"));
    let changes = Vec::from_iter(writers.iter().flat_map(|writer| &writer.changes));
    let (shared, mut appended) = (workspace.read(SHARED), Vec::new());
    for Change { kind, mark, is_acknowledged } in &changes {
        let mut take = |path: String| files.remove(Path::new(&path)).map(String::from_utf8);
        let mut is_there = |path| take(path).inspect(|text| assert!(is_whole(text.as_ref().unwrap(), mark))).is_some();
        let appends = shared.matches(mark).count();
        let parts = match kind {
            Kind::Note => vec![is_there(format!("issues/{mark}.md"))],
            Kind::Append => vec![appends > 0],
            Kind::Set => vec![is_there(format!("a/{mark}")), appends > 0, is_there(format!("z/{mark}"))],
        };
        assert!(appends <= 1, "{mark} was appended {appends} times");
        assert!(!parts.contains(&false) || !(parts.contains(&true) || *is_acknowledged), "{mark}: {parts:?}");
        appended.extend((appends > 0).then_some(mark.as_str()));
    }
    let mut entries = Vec::from_iter(shared.split_once("Entries:").unwrap().1.split_whitespace());
    entries.sort();
    appended.sort();
    assert_eq!(entries, appended);
    // A note that was filed twice would be left over.
    let others =
        Vec::from_iter(files.keys().map(|path| path.to_str().unwrap()).filter(|path| !path.starts_with(".outside/")));
    assert_eq!(others, ["a/first", "index.md", "issues/.notebook.yaml", "issues/shared.md", "z/first"]);

    let sum = |count: fn(&Writer<'_>) -> usize| writers.iter().map(count).sum::<usize>();
    println!(
        "{kills} kills: {} in start-up, {} before a write's answer, at least {} left journal work to recover. \
         {} of {} writes acknowledged, {} with a warning.",
        sum(|writer| writer.cut_starts),
        changes.iter().filter(|change| !change.is_acknowledged).count(),
        sum(|writer| writer.left_work),
        changes.iter().filter(|change| change.is_acknowledged).count(),
        changes.len(),
        sum(|writer| writer.warned),
    );
}

#[derive(Clone, Copy)]
enum Kind {
    Note,
    Append,
    /// Two new files and an append, in one call.
    Set,
}

struct Change {
    kind: Kind,
    mark: String,
    is_acknowledged: bool,
}

/// Longer than a page, so that it could be torn.
fn text(mark: &str) -> String {
    format!("{mark} and so on.\n").repeat(400)
}

fn is_whole(file: &str, mark: &str) -> bool {
    file.ends_with(&text(mark))
}

/// Each round times a whole start and a whole write, and then cuts the next one at a random share of that time.
struct Writer<'a> {
    workspace: &'a Workspace,
    seed: u8,
    random: TestRng,
    start_time: Option<Duration>,
    changes: Vec<Change>,
    cut_starts: usize,
    left_work: usize,
    warned: usize,
}

impl<'a> Writer<'a> {
    fn new(workspace: &'a Workspace, seed: u8) -> Self {
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        Self { workspace, seed, random, start_time: None, changes: Vec::new(), cut_starts: 0, left_work: 0, warned: 0 }
    }

    fn kill_serve(&mut self, token: &str) {
        let Some((mut serve, address)) = self.start(&["serve", "--listen", "127.0.0.1:0"], |command| {
            let mut serve = Chat::start(command);
            let address = serve.until("listening on").rsplit("http://").next().unwrap().trim().to_owned();
            (serve, address)
        }) else {
            return;
        };
        // Not `Client`, which takes a cut connection for a failure.
        let post = |call: Value| {
            let (body, mut stream) = (request(call), TcpStream::connect(&address).unwrap());
            let head = format!(
                "POST /mcp HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\
                 accept: application/json, text/event-stream\r\ncontent-type: application/json\r\ncontent-length"
            );
            stream.write_all(format!("{head}: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
            move || {
                let mut answer = Vec::new();
                let _ = stream.read_to_end(&mut answer);
                String::from_utf8(answer).unwrap()
            }
        };
        let kinds = [Kind::Note, Kind::Append];
        let time = self.write_whole(&kinds, |call| post(call)());
        let mut answer = post(self.plan(&kinds));
        self.cut_write(&mut serve, time);
        self.hear(&answer());
    }

    fn kill_mcp(&mut self) {
        let Some(mut client) = self.start(&["mcp"], StdioClient::start) else { return };
        let kinds = [Kind::Note, Kind::Append, Kind::Set, Kind::Set];
        let time = self.write_whole(&kinds, |call| client.request("tools/call", call).to_string());
        client.chat.send(request(self.plan(&kinds)));
        self.cut_write(&mut client.chat, time);
        self.hear(&client.chat.rest());
    }

    fn kill_tool_call(&mut self) {
        let workspace = self.workspace;
        let start = |call: Value| {
            let (name, arguments) = (call["name"].as_str().unwrap(), call["arguments"].to_string());
            Chat::start(workspace.command(&["tool", "call", "--json", name, &arguments]))
        };
        let kinds = [Kind::Note, Kind::Append, Kind::Set, Kind::Set];
        let time = self.write_whole(&kinds, |call| start(call).rest());
        let mut process = start(self.plan(&kinds));
        self.cut_write(&mut process, time);
        self.hear(&process.rest());
    }

    /// One start in five is cut instead, late, where it recovers from the kill before.
    fn start<T>(&mut self, arguments: &[&str], until_ready: impl Fn(Command) -> T) -> Option<T> {
        let (command, began) = (self.workspace.command(arguments), Instant::now());
        if let Some(time) = self.start_time.filter(|_| self.random.random_ratio(1, 5)) {
            let _killed_on_drop = Chat::start(command);
            sleep(time.mul_f64(self.random.random_range(0.3..1.0)));
            self.cut_starts += 1;
            return None;
        }
        let ready = until_ready(command);
        self.start_time = Some(began.elapsed());
        Some(ready)
    }

    /// Gives the time that it took.
    fn write_whole(&mut self, kinds: &[Kind], call: impl FnOnce(Value) -> String) -> Duration {
        let (planned, began) = (self.plan(kinds), Instant::now());
        let (answer, time) = (call(planned), began.elapsed());
        assert!(self.hear(&answer), "no answer: {answer}");
        time
    }

    fn plan(&mut self, kinds: &[Kind]) -> Value {
        let kind = kinds[self.random.random_range(0..kinds.len())];
        let mark = format!("w{}n{}x", self.seed, self.changes.len());
        let (name, arguments) = match kind {
            Kind::Note => (
                "notebook_write",
                json!({"notebook": "issues", "type": "Note", "title": mark, "description": "A test.", "body": text(&mark)}),
            ),
            Kind::Append => ("notebook_update", json!({"notebook": "issues", "id": "/shared", "append": mark})),
            Kind::Set => {
                let write = |folder| json!(["write", format!("okf/{folder}/{mark}"), text(&mark)]);
                (
                    "mcp__probe__run",
                    json!({"steps": [write("a"), ["append", SHARED, format!("\n{mark}\n")], write("z")]}),
                )
            }
        };
        self.changes.push(Change { kind, mark, is_acknowledged: false });
        json!({"name": name, "arguments": arguments})
    }

    /// The journal's part of a write is short, so three kills in four wait for it to begin.
    fn cut_write(&mut self, process: &mut Chat, time: Duration) {
        let (share, began) = (self.random.random_range(0.0..1.0_f64), Instant::now());
        if self.random.random_ratio(3, 4) {
            while self.stage().is_none() && began.elapsed() < time * 10 {
                sleep(time / 200);
            }
            sleep(time.mul_f64(share.powi(3) / 2.0));
        } else {
            sleep(time.mul_f64(share));
        }
        process.signal(Signal::KILL).close();
        // Another writer may have got there first, so this counts too few.
        self.left_work += usize::from(self.stage().is_some_and(|stage| stage != "settled"));
    }

    /// Of the last write, in the journal.
    fn stage(&self) -> Option<String> {
        let journal =
            Connection::open_with_flags(self.workspace.path("var/state.db"), OpenFlags::SQLITE_OPEN_READ_ONLY);
        let query = "SELECT stage FROM (SELECT * FROM changes ORDER BY id DESC LIMIT 20)
                     WHERE instr(CAST(after AS TEXT), ?) ORDER BY id";
        journal.ok()?.query_row(query, [&self.changes.last()?.mark], |row| row.get(0)).ok()
    }

    /// Whether the last write was acknowledged. A write may go unanswered, but another's kill mustn't make it fail.
    fn hear(&mut self, output: &str) -> bool {
        let mut messages =
            output.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok());
        let Some(answer): Option<Value> = messages.rfind(Value::is_object) else { return false };
        assert!(answer["result"].is_object() && answer["result"]["isError"] != true, "{output}");
        let change = self.changes.last_mut().unwrap();
        change.is_acknowledged = true;
        if ["not committed", "couldn't commit"].iter().any(|warning| output.contains(warning)) {
            self.warned += 1;
        } else {
            self.workspace.git(&["grep", "-q", &change.mark, "HEAD", "--", "okf"]);
        }
        true
    }
}

fn request(call: Value) -> String {
    json!({"jsonrpc": "2.0", "id": "last", "method": "tools/call", "params": call}).to_string()
}
