use jiff::ToSpan;
use jiff::civil::{Weekday, time};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

fn runs(timing: &Timing, from: Timestamp) -> impl Iterator<Item = Timestamp> {
    std::iter::successors(Some(from), |last| Some(timing.next_after(*last))).skip(1)
}

#[test]
fn a_time_of_day_comes_once_a_day_when_the_clocks_change() {
    let next_two = |at: &str, from: &str| {
        let (repeat, zone) = (Repeat::Daily(at.parse().unwrap()), TimeZone::get("America/Los_Angeles").unwrap());
        Vec::from_iter(runs(&Timing { repeat, zone }, from.parse().unwrap()).take(2).map(|run| run.to_string()))
    };
    assert_eq!(next_two("02:30", "2026-03-08T00:00Z"), ["2026-03-08T10:30:00Z", "2026-03-09T09:30:00Z"]);
    assert_eq!(next_two("01:30", "2026-11-01T00:00Z"), ["2026-11-01T08:30:00Z", "2026-11-02T09:30:00Z"]);
}

#[test]
fn every_kind_of_repeat_runs_once_for_each_of_its_days_around_any_change_of_the_clocks() {
    // Nuuk's clocks change just before midnight, Santiago's at midnight, and Lord Howe's by half an hour.
    let zones = ["America/Los_Angeles", "Europe/Paris", "America/Nuuk", "America/Santiago", "Australia/Lord_Howe"];
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let (mut skipped, mut repeated) = (0, 0);
    for _ in 0..600 {
        let zone = TimeZone::get(zones[random.random_range(0..zones.len())]).unwrap();
        let change = zone.following("2026-01-01T00:00Z".parse().unwrap()).nth(random.random_range(0..8)).unwrap();
        let local = zone.to_datetime(change.timestamp()) + random.random_range(-90..90).minutes();
        let on = |days: String| Days::parse(&days).unwrap().at(local.time());
        let (repeat, step) = match random.random_range(0..4) {
            0 => (on("day".into()), 1.day()),
            1 => (on(local.strftime("%A").to_string()), 1.week()),
            2 => (Repeat::from_cron_line(&local.strftime("%M %H * * *").to_string()).unwrap().unwrap(), 1.day()),
            _ => (Repeat::Steps { from: local - 4.weeks(), step: 2.weeks() }, 2.weeks()),
        };
        let timing = Timing { repeat, zone: zone.clone() };
        let expected = [local - step, local, local + step].map(|time| zone.to_timestamp(time).unwrap());
        assert_eq!(Vec::from_iter(runs(&timing, expected[0] - 1.second()).take(3)), expected, "{timing} at {local}");
        // A restart at any moment near the change neither repeats the run nor loses it.
        let restart = expected[1] + random.random_range(-7200..7200).seconds();
        assert_eq!(timing.next_after(restart), expected[if restart < expected[1] { 1 } else { 2 }], "{timing}");

        let is_shown = zone.to_datetime(expected[1]) == local;
        skipped += usize::from(!is_shown);
        repeated += usize::from(is_shown && zone.to_ambiguous_timestamp(local).is_ambiguous());
    }
    assert!(skipped > 50 && repeated > 50, "{skipped} {repeated}");
}

#[test]
fn days_are_read_as_people_write_them() {
    // This is a Saturday.
    let from = "2027-01-02T12:00Z".parse().unwrap();
    for (words, expected) in [
        ("Fridays", "01-08 01-15 01-22 01-29"),
        ("every Tues and thurs", "01-05 01-07 01-12 01-14"),
        ("weekday", "01-04 01-05 01-06 01-07"),
        ("weekends", "01-03 01-09 01-10 01-16"),
        ("fri-sun", "01-03 01-08 01-09 01-10"),
        ("Monday to Wednesday", "01-04 01-05 01-06 01-11"),
        ("daily", "01-03 01-04 01-05 01-06"),
        ("1st, 15th", "01-15 02-01 02-15 03-01"),
        ("day 15 of each month", "01-15 02-15 03-15 04-15"),
        ("the first day of the month", "02-01 03-01 04-01 05-01"),
        ("the last day of the month", "01-31 02-28 03-31 04-30"),
        ("15th and last day", "01-15 01-31 02-15 02-28"),
        ("30th", "01-30 02-28 03-30 04-30"),
        ("31st", "01-31 02-28 03-31 04-30"),
        ("first monday", "01-04 02-01 03-01 04-05"),
        ("last friday, 2nd tuesday", "01-12 01-29 02-09 02-26"),
        ("first and third monday", "01-04 01-18 02-01 02-15"),
        ("last weekday", "01-29 02-26 03-31 04-30"),
        ("first weekday", "02-01 03-01 04-01 05-03"),
        ("1st, 15th, monday", "01-04 01-11 01-15 01-18"),
        ("5th and friday", "01-05 01-08 01-15 01-22"),
        ("monday, 15th", "01-04 01-11 01-15 01-18"),
    ] {
        let timing = Timing { repeat: Days::parse(words).unwrap().at(time(9, 0, 0, 0)), zone: TimeZone::UTC };
        let days = Vec::from_iter(runs(&timing, from).take(4).map(|run| run.strftime("%m-%d").to_string()));
        assert_eq!(days.join(" "), expected, "{words}");
    }
    for words in [
        "",
        "month",
        "30",
        "32nd",
        "0th",
        "fryday",
        "mon to",
        "other friday",
        "friday the 13th",
        "monthly on friday",
        "end of day",
        "é",
    ] {
        assert!(Days::parse(words).is_none(), "{words}");
    }
}

#[test]
fn a_monthly_step_returns_to_its_day_after_a_short_month() {
    let repeat = Repeat::Steps { from: "2027-01-31T09:00".parse().unwrap(), step: 1.month() };
    let timing = Timing { repeat, zone: TimeZone::UTC };
    let days = runs(&timing, Timestamp::UNIX_EPOCH).take(3).map(|run| TimeZone::UTC.to_datetime(run).day());
    assert_eq!(Vec::from_iter(days), [31, 28, 31]);
}

#[test]
fn what_is_stored_keeps_its_form() {
    let zone = TimeZone::get("Europe/Paris").unwrap();
    let text = |repeat| Timing { repeat, zone: zone.clone() }.to_string();
    assert_eq!(text(Repeat::Interval(Duration::from_secs(5400))), "every 1h 30m");
    assert_eq!(text(Repeat::Daily(time(17, 0, 0, 0))), "at 17:00:00 Europe/Paris");
    for json in [
        r#"{"interval":{"secs":604800,"nanos":0}}"#,
        r#"{"daily":"09:00:00"}"#,
        r#"{"cron":["0 0 9 * * 5"]}"#,
        r#"{"steps":{"from":"2027-01-01T09:00:00","step":"P1W"}}"#,
    ] {
        let timing = Timing { repeat: serde_json::from_str(json).unwrap(), zone: zone.clone() };
        let next = timing.next_after("2027-01-08T07:00Z".parse().unwrap());
        assert_eq!(zone.to_datetime(next).weekday(), Weekday::Friday, "{json}");
    }
}

#[test]
fn a_repeat_is_described_with_its_day() {
    let from = "2027-01-08T10:00".parse().unwrap();
    for (step, expected) in [
        (2.weeks(), "every 2w on Friday at 10:00"),
        (3.days(), "every 3d at 10:00"),
        (3.months(), "every 3mo on day 8 at 10:00"),
        (1.year(), "every 1y on 8 January at 10:00"),
    ] {
        assert_eq!(Repeat::Steps { from, step }.describe(), expected);
    }
    let weekly = Timing { repeat: Repeat::Interval(Duration::from_secs(7 * DAY_SECONDS)), zone: TimeZone::UTC };
    // The second is stored, so a change to it would start the schedule afresh.
    assert_eq!([weekly.repeat.describe(), weekly.to_string()], ["every 1w", "every 168h"]);
}
