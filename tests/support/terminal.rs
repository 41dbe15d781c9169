use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, sync_channel};

use nix::pty::{Winsize, openpty};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{LocalModes, tcgetattr};

use super::chat::PATIENCE;

/// A command on a pseudo-terminal, as a person would have it. Dropping it kills it.
pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<u8>,
}

impl Terminal {
    pub fn start(mut command: Command) -> Self {
        let pty = openpty(&Winsize { ws_row: 50, ws_col: 500, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        command.env("TERM", "xterm").env("NO_COLOR", "1").stdin(side()).stdout(side()).stderr(side());
        // Bounded, so that a command with much to print waits for the test to read it.
        let (keyboard, (sender, output)) = (File::from(pty.master), sync_channel(1 << 16));
        let screen = std::io::BufReader::new(keyboard.try_clone().unwrap());
        std::thread::spawn(move || screen.bytes().map_while(Result::ok).try_for_each(|byte| sender.send(byte)));
        Self { child: command.spawn().unwrap(), keyboard, output }
    }

    pub fn enter(&mut self, line: impl std::fmt::Display) -> &mut Self {
        self.keyboard.write_all(format!("{line}\r").as_bytes()).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn wait(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ECHO)
    }

    /// What appears up to and including `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        self.until_any(&[text])
    }

    /// What appears up to and including the first of `texts` to come.
    #[track_caller]
    pub fn until_any(&mut self, texts: &[&str]) -> String {
        let mut seen = Vec::new();
        while !texts.iter().any(|text| seen.ends_with(text.as_bytes())) {
            let byte = self.output.recv_timeout(PATIENCE);
            seen.push(byte.unwrap_or_else(|_| panic!("no {texts:?} after:\n{}", String::from_utf8_lossy(&seen))));
        }
        String::from_utf8_lossy(&seen).into()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
