use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::Workspace;

/// Only so that a broken test ends.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// A command that stays open while the test acts around it. Dropping it kills it.
pub struct Chat {
    child: Child,
    lines: Receiver<String>,
}

impl Chat {
    pub fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command.stdin(Stdio::piped()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    pub fn with_puppet(workspace: &Workspace) -> Self {
        Self::start(workspace.command(&["dev", "--executor", "puppet"]))
    }

    pub fn send(&mut self, line: impl std::fmt::Display) -> &mut Self {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self
    }

    /// Both streams, up to the next line that holds `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        let mut seen = String::new();
        while !seen.contains(text) {
            seen += &self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no {text:?} after:\n{seen}"));
            seen.push('\n');
        }
        seen
    }

    /// Has the puppet make one call, and waits until that turn is over, commit included.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.send(json!([["call", tool, arguments]])).send("/help").until("Ctrl-C cancels")
    }

    /// All that it has yet to say, once it has exited.
    pub fn rest(&mut self) -> String {
        self.lines.iter().map(|line| line + "\n").collect()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Ends its input, and waits for it to exit.
    pub fn close(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    pub fn terminate(&mut self) -> Option<i32> {
        self.signal(Signal::TERM);
        let _still_open = self.child.stdin.take();
        self.child.wait().unwrap().code()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn interrupt(&mut self) -> &mut Self {
        self.signal(Signal::INT)
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Waits for `probe` to give something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Some(found) => return found,
            None => assert!(start.elapsed() < PATIENCE, "waited in vain for {what}"),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
