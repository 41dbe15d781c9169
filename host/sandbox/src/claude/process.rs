//! A child process that is killed when it is dropped, together with every process that it started. If the host itself
//! is killed, only the child dies with it, and only on Linux.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc;

use futures_util::StreamExt;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

const MAX_LINE_BYTES: usize = 32 << 20;
const KEPT_STDERR_BYTES: u64 = 2000;

pub struct Process {
    child: Child,
    group: Option<Pid>,
    lines: FramedRead<ChildStdout, LinesCodec>,
    stderr: JoinHandle<Vec<u8>>,
    /// Keeps alive the thread that the kernel regards as the parent.
    _parent: mpsc::Sender<()>,
}

impl Process {
    /// Starts `command`, with `input` as the whole of its standard input.
    pub async fn spawn(mut command: Command, input: String) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
        die_with_parent(&mut command);
        // The death signal is sent when the spawning thread ends, so that thread waits until `_parent` is dropped.
        let (_parent, released) = mpsc::channel();
        let (sender, spawned) = oneshot::channel();
        let runtime = Handle::current();
        std::thread::Builder::new().spawn(move || {
            let _context = runtime.enter();
            let _ = sender.send(command.spawn());
            let _ = released.recv();
        })?;
        let mut child = spawned.await.map_err(io::Error::other)??;

        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        let stderr = tokio::spawn(async move {
            let mut kept = Vec::new();
            let _ = (&mut stderr).take(KEPT_STDERR_BYTES).read_to_end(&mut kept).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            kept
        });
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
        Ok(Self { child, group, lines, stderr, _parent })
    }

    /// Reads a line of standard output. This is safe to cancel.
    pub async fn next_line(&mut self) -> Result<Option<String>, LinesCodecError> {
        self.lines.next().await.transpose()
    }

    /// Waits for the process to exit, and returns its status and the start of its standard error.
    pub async fn wait(&mut self) -> io::Result<(ExitStatus, String)> {
        let status = self.child.wait().await?;
        self.kill_group();
        let stderr = (&mut self.stderr).await?;
        Ok((status, String::from_utf8_lossy(&stderr).trim().into()))
    }

    fn kill_group(&mut self) {
        if let Some(group) = self.group.take() {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill_group();
    }
}

/// Makes the kernel kill the child if the host is killed, in which case no destructor runs.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "it must be set between fork and exec")]
fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}
