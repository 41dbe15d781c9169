//! `serve` under many conversations, over many turns, and at rest. It reads Linux's `/proc`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::measure::{proc_field, report, resident_mb};
use crate::support::anthropic::{self, parrot, prompt};
use crate::support::mail::MailServers;
use crate::support::slack::Slack;
use crate::support::telegram::{self, Telegram};
use crate::support::{Chat, PEOPLE, Workspace, eventually};

const CONVERSATIONS: i64 = 200;
const REST: Duration = Duration::from_secs(60);

pub fn run() {
    let mut workspace = Workspace::new();
    let _model = anthropic::serve_many(&mut workspace, |request| {
        std::thread::sleep(Duration::from_secs(if prompt(request) == "slow" { 10 } else { 0 }));
        parrot(request)
    });
    let (_slack, telegram) = (Slack::join(&mut workspace), Telegram::join(&mut workspace));
    workspace.configure("serve.ratePerSender", "9999/sec").write(PEOPLE, "defaultRole: member");
    // One message from each of this many people, until all are answered. They are new, or histories would grow.
    let met = Cell::new(telegram::BOT);
    let round = |people: i64, text: &str| {
        telegram.made.lock().clear();
        let start = Instant::now();
        let first = met.replace(met.get() + people);
        (1..=people).for_each(|person| telegram.dm(first + person, text));
        let replies = || telegram.made.lock().iter().filter(|(_, body)| body["text"] == text).count();
        eventually("the replies", || (replies() == people as usize).then_some(start.elapsed()))
    };

    let mut serve = workspace.start_serving();
    round(1, "compile");
    serve.terminate();
    let mut serve = workspace.start_serving();
    round(1, "connect");
    let (one, many) = (round(1, "slow"), round(CONVERSATIONS, "slow"));
    report(
        &format!("{CONVERSATIONS} conversations at once: {many:.2?} against {one:.2?} for one"),
        many.div_duration_f64(one),
        2.0,
    );

    let thousand_turns = |_| {
        (0..1000 / CONVERSATIONS).for_each(|_| _ = round(CONVERSATIONS, "quick"));
        resident_mb(&serve)
    };
    let start = Instant::now();
    let sizes: Vec<_> = (0..10).map(thousand_turns).collect();
    let figures = format!(
        "MB after each 1,000 of 10,000 turns ({:.0?} in all): {sizes:.0?}; the last against the second",
        start.elapsed()
    );
    report(&figures, sizes[9] / sizes[1], 1.1);
    serve.terminate();

    if !["/usr/sbin/dovecot", "/usr/local/sbin/dovecot"].iter().any(|path| std::path::Path::new(path).exists()) {
        return println!("SKIPPED an idle `serve`: it needs Dovecot and aiosmtpd");
    }
    let _mail = MailServers::join(&mut workspace);
    workspace.sh("doctor").succeeds();
    let mut serve = workspace.start_serving();
    (0..3).for_each(|_| _ = serve.until("connected as"));
    let before = busy_seconds(&serve);
    std::thread::sleep(REST);
    let (size, share) = (resident_mb(&serve), 100.0 * (busy_seconds(&serve) - before) / REST.as_secs_f64());
    report(&format!("Idle with three connectors: {size:.1} MB against 50"), size / 50.0, 1.0);
    report(&format!("Idle with three connectors: {share:.2}% of a core against 1%"), share, 1.0);
}

fn busy_seconds(process: &Chat) -> f64 {
    (proc_field(process, "stat", 13) + proc_field(process, "stat", 14)) / rustix::param::clock_ticks_per_second() as f64
}
