use std::sync::mpsc::channel;

use serde_json::json;

use super::{Team, write};
use crate::support::anthropic::{self, parrot};
use crate::support::telegram::GROUP;
use crate::support::{Workspace, eventually};

#[test]
fn a_schedule_posts_to_its_space_under_that_spaces_agent_and_can_ask_nobody() {
    let Team { workspace, slack, telegram } = Team::with_puppet();
    let entry = |space: &str, prompt| json!({"every": "1s", "space": space, "prompt": format!("{prompt}")}).to_string();
    workspace.configure("schedules.digest", &entry("slack:review", write("okf/reviews/digest.md")));
    workspace.configure("schedules.policy", &entry(&format!("telegram:{GROUP}"), write("okf/policies/new.md")));
    let _serve = workspace.start_serving();

    assert!(slack.text(1).starts_with("ok:") && slack.posts(1)[0]["channel"] == "review");
    let commit = workspace.git(&["log", "--", "okf/reviews"]);
    assert!(commit.contains("agent:reviewer") && commit.contains("schedule:digest"), "{commit}");
    assert!(telegram.text(1).contains("nobody could be asked") && !workspace.has("okf/policies/new.md"));
}

#[test]
fn a_slow_run_is_never_overlapped_or_run_again_after_a_restart() {
    let Team { mut workspace, telegram, .. } = Team::new();
    let (release, held) = channel::<()>();
    let model = anthropic::serve(&mut workspace, move |request| (held.recv(), parrot(request)).1);
    let long = "x".repeat(4097);
    workspace.configure("schedules.slow", &format!("{{every: 1s, space: 'telegram:{GROUP}', prompt: {long}}}"));
    let mut serve = workspace.start_serving();
    eventually("the first run", || model.requests().pop());
    serve.until("skipped a run");
    serve.until("skipped a run");
    drop(serve);

    workspace.configure("schedules.slow.every", "1h");
    let mut serve = workspace.start_serving();
    assert!(telegram.text(1).contains("interrupted"));
    assert_eq!((serve.terminate(), model.requests().len()), (Some(0), 1));

    drop(release);
    workspace.configure("schedules.slow.every", "1s");
    let _serve = workspace.start_serving();
    assert_eq!(telegram.text(2) + &telegram.text(3), long);
}

#[test]
fn many_missed_slots_make_one_run_and_a_restart_makes_none() {
    let Team { workspace, .. } = Team::with_puppet();
    workspace.configure("schedules.daily", "{at: '17:00', zone: UTC, prompt: '[]'}");
    let run_briefly = || {
        let mut serve = workspace.start_serving();
        serve.until("scheduled");
        serve
    };
    drop(run_briefly());
    let database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    database.execute("UPDATE schedules SET last = last - 5 * 86400", []).unwrap();
    let mut serve = run_briefly();
    eventually("the run", || workspace.events("replied").pop());
    serve.terminate();
    run_briefly().terminate();
    assert_eq!(database.query_row("SELECT count(*) FROM messages", [], |row| row.get(0)), Ok(1));
}

#[test]
fn a_run_made_while_the_clock_was_ahead_stops_no_later_one() {
    let Team { workspace, .. } = Team::with_puppet();
    workspace.configure("schedules.often", "{every: 1s, prompt: '[]'}");
    let mut serve = workspace.start_serving();
    serve.until("scheduled");
    serve.terminate();
    let database = rusqlite::Connection::open(workspace.path("var/state.db")).unwrap();
    database.execute_batch("UPDATE schedules SET last = last + 30 * 86400; DELETE FROM events").unwrap();
    let _serve = workspace.start_serving();
    eventually("a run", || workspace.events("replied").pop());
}

#[test]
fn the_next_run_is_shown_in_the_schedules_own_zone() {
    let workspace = Workspace::new();
    for at in ["17:00", "5pm", "'5:00 PM'"] {
        workspace.configure("schedules.wrap-up", &format!("{{at: {at}, zone: america/los_angeles, prompt: Sum up.}}"));
        workspace.sh("doctor").succeeds().prints("17:00:00 America/Los_Angeles");
    }
    workspace.start_serving().until("17:00:00 America/Los_Angeles");
}

#[test]
fn a_schedule_can_keep_to_weekdays_or_days_of_the_month() {
    let Team { workspace, telegram, .. } = Team::with_puppet();
    workspace.configure("timezone", "Asia/Tokyo");
    for (name, timing, repeats) in [
        ("monthly", "every: [1st, 15th], at: '09:00'", "on day 1 and 15"),
        ("cron", "every: '0 9 * * 1-5'", "Monday"),
        ("weekly", "every: Fridays, at: 9am", "at 09:00, on Friday"),
    ] {
        workspace.configure(
            "schedules",
            &format!("{{{name}: {{{timing}, space: 'telegram:{GROUP}', prompt: '[[\"say\", \"hi\"]]'}}}}"),
        );
        workspace.sh("schedules list").succeeds().prints(repeats).prints("09:00 Asia/Tokyo");
    }
    workspace.sh("schedules cancel weekly").fails("delete it there");
    let mut serve = workspace.start_serving();
    assert!(serve.until("09:00:00 Asia/Tokyo").lines().last().unwrap().contains("Fri "));
    serve.terminate();
    let _serve = workspace.sql("UPDATE schedules SET last = last - 7 * 86400").start_serving();
    assert_eq!(telegram.text(1), "ok:hi");
}

#[test]
fn a_mistake_in_a_schedule_names_its_key_and_the_fix() {
    let workspace = Workspace::new();
    for (entry, problem) in [
        ("{at: '17:00', prompt: a}", "schedules.job.zone: `at` needs it"),
        ("{at: '17:00', zone: Mars/Base, prompt: a}", "knows no zone"),
        ("{at: '25:00', zone: UTC, prompt: a}", "not a time of day"),
        ("{every: 30, prompt: a}", "write it like 30m"),
        ("{every: 1h, at: '17:00', prompt: a}", "give either"),
        ("{every: friday, prompt: a}", "schedules.job.zone: a schedule on set days needs it"),
        ("{every: [1, 5], zone: UTC, prompt: a}", "schedules.job.every: write days of the month like [1st, 5th]"),
        ("{every: other friday, zone: UTC, prompt: a}", "ask the agent in a chat"),
        ("{every: second friday, zone: UTC, prompt: a}", "can mean two things"),
        ("{every: 2w, at: 'friday 9:00', zone: UTC, prompt: a}", "ask the agent in a chat"),
        ("{every: monday, at: 'friday 9:00', zone: UTC, prompt: a}", "schedules.job.at: with `every`, give only"),
        ("{at: [], zone: UTC, prompt: a}", "schedules.job.at: the list is empty"),
        ("{at: {hour: 9}, zone: UTC, prompt: a}", "schedules.job.at: give a time of day"),
        ("{every: fryday, at: 9am, zone: UTC, prompt: a}", "`at` with days such as `friday`"),
        ("{every: '0 9 * * 1', prompt: a}", "schedules.job.zone: a cron line needs it"),
        ("{every: '0 9 31 4 *', zone: UTC, prompt: a}", "no date ever matches"),
        ("{every: 1h}", "schedules.job.prompt"),
        ("{every: 1h, prompt: a, agent: note}", "did you mean `notes`"),
        ("{every: 1h, prompt: a, space: review}", "write CONNECTOR:ID"),
        ("{every: 1h, prompt: a, space: 'slak:review'}", "did you mean `slack`"),
    ] {
        workspace.configure("schedules.job", entry).sh("serve").exits(2).says(problem);
        let listed = workspace.sh("schedules list --json").exits(2).says(problem);
        assert_eq!(listed.stderr.matches("schedules.job").count(), 1, "{}", listed.stderr);
    }
}

#[test]
fn a_schedule_is_read_as_people_write_it() {
    let workspace = Workspace::new();
    workspace.configure("timezone", "Asia/Tokyo");
    for (timing, repeats) in [
        ("every: friday", "at 09:00, on Friday"),
        ("at: 'friday 9:30'", "at 09:30, on Friday"),
        ("every: friday at 5pm", "at 17:00, on Friday"),
        ("every: [1, 15]", "at 09:00, on day 1 and 15"),
        ("every: 1d, at: '08:00'", "every day at 08:00"),
        ("every: day, at: '08:00'", "every day at 08:00"),
        ("at: ['09:00', '17:30']", "at 09:00; and at 17:30"),
        ("every: 1w", "every 1w"),
    ] {
        workspace.configure("schedules.job", &format!("{{{timing}, prompt: a}}"));
        let listed = &workspace.sh("schedules list --json").succeeds().json()[0];
        assert_eq!(listed["repeats"], repeats);
        assert!(listed["next_local"].as_str().unwrap().ends_with("Asia/Tokyo"), "{listed}");
    }
}
