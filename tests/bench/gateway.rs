//! Starting `serve`, beside starting OpenClaw's gateway. Neither has a chat service or a model.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::measure::{NO_TARGET, peer, report, resident_mb};
use crate::support::{Chat, Workspace};

const REST: Duration = Duration::from_secs(10);

pub fn run() {
    let Some(modules) = peer("OPENSTATION_BENCH_MODULES") else { return };
    let workspace = Workspace::new();
    let mut gateway = Command::new(modules.join(".bin/node"));
    gateway.env_clear().env("HOME", &workspace.home).current_dir(&workspace.home);
    // Or it would go on in a second process.
    gateway.env("OPENCLAW_NO_RESPAWN", "1");
    gateway.arg(modules.join("openclaw/openclaw.mjs"));
    gateway.args(["gateway", "--allow-unconfigured", "--bind", "loopback", "--auth", "none", "--port", "18791"]);

    workspace.sh("doctor").succeeds();
    let serve = workspace.command(&["serve", "--listen", "127.0.0.1:0"]);
    let [(time, size), (their_time, their_size)] =
        [(serve, "listening on"), (gateway, " ready")].map(|(command, sign)| {
            let (start, mut process) = (Instant::now(), Chat::start(command));
            process.until(sign);
            let time = start.elapsed();
            std::thread::sleep(REST);
            (time, resident_mb(&process))
        });
    report(
        &format!("Ready, against OpenClaw: {time:.2?} against {their_time:.2?}"),
        time.div_duration_f64(their_time),
        NO_TARGET,
    );
    report(
        &format!("At rest, against OpenClaw: {size:.0} MB against {their_size:.0} MB"),
        size / their_size,
        NO_TARGET,
    );
}
