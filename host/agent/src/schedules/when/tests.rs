use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::*;

/// A Saturday.
const NOW: &str = "2027-01-02T10:15[Europe/Paris]";

/// Gives the first two runs in local time, or the error.
fn runs_from(now: &str, at: &str, every: &str) -> String {
    let now: ZonedDateTime = now.parse().unwrap();
    let [at, every] = [at, every].map(|text| Some(text).filter(|text| !text.is_empty()));
    let When { first, repeat } = match When::parse(at, every, &now) {
        Ok(when) => when,
        Err(problem) => return problem,
    };
    let second = repeat.map(|repeat| Timing { repeat, zone: now.time_zone().clone() }.next_after(first));
    let show = |run: Timestamp| run.to_zoned_datetime(now.time_zone().clone()).strftime("%F %R%:z").to_string();
    Vec::from_iter([first].into_iter().chain(second).map(show)).join(", ").replace("+01:00", "")
}

#[test]
fn a_time_is_read_as_people_write_it() {
    for (at, expected) in [
        ("Friday at nine", "2027-01-08 09:00"),
        ("friday", "2027-01-08 09:00"),
        ("5:30 PM on Fri", "2027-01-08 17:30"),
        ("friday at 05", "2027-01-08 05:00"),
        ("friday the 22nd", "2027-01-22 09:00"),
        ("5 march at 17", "2027-03-05 17:00"),
        ("tomorrow at 9.30", "2027-01-03 09:30"),
        ("tonight at 8", "2027-01-02 20:00"),
        ("8:30 tonight", "2027-01-02 20:30"),
        ("this afternoon at 3", "2027-01-02 15:00"),
        ("tomorrow morning", "2027-01-03 09:00"),
        ("friday at five in the morning", "2027-01-08 05:00"),
        ("friday evening 7", "2027-01-08 19:00"),
        ("midnight", "2027-01-03 00:00"),
        ("next friday", "2027-01-08 09:00"),
        ("next weekday", "2027-01-04 09:00"),
        ("end of the month", "2027-01-31 09:00"),
        ("2027-03-05T14:00-05:00", "2027-03-05 20:00"),
        ("2027-03-05 14:00:00-05:00", "2027-03-05 20:00"),
        ("2027-03-05T14:00[America/New_York]", "2027-03-05 20:00"),
        ("saturday 11:00", "2027-01-02 11:00"),
        ("saturday 9:00", "2027-01-09 09:00"),
        ("next saturday 11:00", "2027-01-09 11:00"),
        ("in 20 minutes", "2027-01-02 10:35"),
        ("1h30m", "2027-01-02 11:45"),
        ("In an hour", "2027-01-02 11:15"),
        ("in 3 days at noon", "2027-01-05 12:00"),
        ("next week", "2027-01-09 10:15"),
        ("17:00", "2027-01-02 17:00"),
        ("09:00:00", "2027-01-03 09:00"),
        ("Tomorrow, 8 a.m.", "2027-01-03 08:00"),
        ("the last day of the month", "2027-01-31 09:00"),
        ("2027-03-05", "2027-03-05 09:00"),
        ("2027/3/5 14:00", "2027-03-05 14:00"),
        ("2027-03-05T14:00", "2027-03-05 14:00"),
        ("2027-03-05T14:00:00Z", "2027-03-05 15:00"),
        ("March 5th at 2pm", "2027-03-05 14:00"),
        ("Friday 8 January 2027 at 10:00", "2027-01-08 10:00"),
        ("1 January", "2028-01-01 09:00"),
        ("29 feb", "2028-02-29 09:00"),
    ] {
        assert_eq!(runs_from(NOW, at, ""), expected, "{at}");
    }
}

#[test]
fn a_repeat_starts_no_sooner_than_its_first_time() {
    for (at, every, expected) in [
        ("", "Monday", "2027-01-04 09:00, 2027-01-11 09:00"),
        ("", "monday 9:30", "2027-01-04 09:30, 2027-01-11 09:30"),
        ("", "5 pm on mon, thu", "2027-01-04 17:00, 2027-01-07 17:00"),
        ("", "every day at 8:00", "2027-01-03 08:00, 2027-01-04 08:00"),
        ("17:00", "every day", "2027-01-02 17:00, 2027-01-03 17:00"),
        ("4pm", "the last day of the month", "2027-01-31 16:00, 2027-02-28 16:00"),
        ("2027-02-01 8:00", "monday", "2027-02-01 08:00, 2027-02-08 08:00"),
        ("today 8:00", "weekend", "2027-01-03 08:00, 2027-01-09 08:00"),
        ("friday 9:00", "other week", "2027-01-08 09:00, 2027-01-22 09:00"),
        ("first monday at 8am", "month", "2027-01-04 08:00, 2027-02-01 08:00"),
        ("2027-01-30", "monthly", "2027-01-30 09:00, 2027-02-28 09:00"),
        ("1990-03-05", "1y", "2027-03-05 09:00, 2028-03-05 09:00"),
        ("5 march", "year", "2027-03-05 09:00, 2028-03-05 09:00"),
        ("mon, thu 9:00", "week", "2027-01-04 09:00, 2027-01-07 09:00"),
        ("weekdays 8:00", "mon-fri", "2027-01-04 08:00, 2027-01-05 08:00"),
        ("daily 8:00", "day", "2027-01-03 08:00, 2027-01-04 08:00"),
        ("15th", "quarter", "2027-01-15 09:00, 2027-04-15 09:00+02:00"),
        ("today 8:00", "2h", "2027-01-02 12:00, 2027-01-02 14:00"),
        ("in 2 weeks", "friday", "2027-01-22 09:00, 2027-01-29 09:00"),
        ("2027-02-01", "0 8 * * *", "2027-02-01 08:00, 2027-02-02 08:00"),
        ("2027-02-01T08:00+01:00", "0 8 * * *", "2027-02-01 08:00, 2027-02-02 08:00"),
        ("", "second monday of the month", "2027-01-11 09:00, 2027-02-08 09:00"),
        ("", "0 9 L 3,6,9,12 *", "2027-03-31 09:00+02:00, 2027-06-30 09:00+02:00"),
        ("", "weekly", "2027-01-09 10:15, 2027-01-16 10:15"),
        ("", "hour", "2027-01-02 11:15, 2027-01-02 12:15"),
        ("11:00", "15m", "2027-01-02 11:00, 2027-01-02 11:15"),
        ("", "0 9-17 * * MON-FRI", "2027-01-04 09:00, 2027-01-04 10:00"),
    ] {
        assert_eq!(runs_from(NOW, at, every), expected, "{at} {every}");
    }
}

#[test]
fn a_skipped_time_comes_late_and_a_repeated_one_comes_once() {
    for (now, at, every, expected) in [
        (NOW, "2027-03-28 02:30", "", "2027-03-28 03:30+02:00"),
        (NOW, "2027-10-31 02:30", "", "2027-10-31 02:30+02:00"),
        (NOW, "2027-07-01 09:00", "", "2027-07-01 09:00+02:00"),
        (NOW, "2027-03-28 02:30", "1w", "2027-03-28 03:30+02:00, 2027-04-04 02:30+02:00"),
        (NOW, "2027-03-28 02:30", "sunday", "2027-03-28 03:30+02:00, 2027-04-04 02:30+02:00"),
        (NOW, "2027-10-31 02:30", "day", "2027-10-31 02:30+02:00, 2027-11-01 02:30"),
        ("2027-03-27T12:00[Europe/Paris]", "sunday 02:30", "", "2027-03-28 03:30+02:00"),
        ("2027-03-28T01:50[Europe/Paris]", "in 20m", "", "2027-03-28 03:10+02:00"),
        ("2027-10-31T02:50+02:00[Europe/Paris]", "in 20m", "", "2027-10-31 02:10"),
    ] {
        assert_eq!(runs_from(now, at, every), expected, "{at} {every}");
    }
}

#[test]
fn whatever_is_accepted_runs_in_the_future() {
    let words =
        "* */0 0 9 31 99999999999 L 5#9 1W - , last first friday to in next 1d -1w 9999-12-31 23:59 29 feb é 0th";
    let (words, now) = (Vec::from_iter(words.split(' ')), NOW.parse().unwrap());
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut accepted = 0;
    for _ in 0..2000 {
        let mut pick = |count| Vec::from_iter((0..count).map(|_| words[random.random_range(0..words.len())])).join(" ");
        let (short, long, cron) = (pick(1), pick(2), format!("0 9 {} *", pick(2)));
        for (at, every) in
            [(Some(&long), None), (Some(&short), Some(&long)), (Some(&long), Some(&short)), (None, Some(&cron))]
        {
            let Ok(when) = When::parse(at.map(|it| &**it), every.map(|it| &**it), &now) else { continue };
            assert!(when.first > now.timestamp(), "{at:?} {every:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 100, "{accepted}");
}

#[test]
fn a_mistake_names_its_argument_and_the_fix() {
    for (at, every, expected) in [
        ("", "", "at: give a time"),
        ("today 9:00", "", "at: Saturday 2 January 2027 at 09:00 (Europe/Paris) has passed, as it is now"),
        ("2026-12-31", "", "has passed"),
        ("2027-02-30", "", "is no date or time that exists; write it like"),
        ("2027-02-29T09:00", "", "is no date"),
        ("30 february", "", "is no date"),
        ("friday 25:00", "", "is no date"),
        ("monday 8 January 2027", "", "is no date"),
        ("01/02/2027", "", "is no date"),
        ("-5m", "", "is no date"),
        ("in 19998 years", "", "is no date"),
        ("at", "", "is no date"),
        ("🕘", "", "is no date"),
        ("", "blue moon", "every: \"blue moon\" can't be read; give days"),
        ("", "0d", "can't be read"),
        ("", "14m", "every: runs must be at least 15 minutes apart"),
        ("", "0,5 9 * * 1", "15 minutes apart"),
        ("", "0 9 30 2 *", "no date ever matches"),
        ("", "* * * * * *", "is not a cron line"),
        ("", "19998 years", "would never run"),
    ] {
        let problem = runs_from(NOW, at, every);
        assert!(problem.contains(expected), "{at} {every}: {problem}");
    }
}

#[test]
fn words_with_two_meanings_are_refused_and_no_word_is_ignored() {
    for (at, every, expected) in [
        ("friday at five", "", "can mean `05:00` or `17:00`"),
        ("friday 5:30", "", "can mean `05:30` or `17:30`"),
        ("", "monday 5:30", "every: \"5:30\" can mean `05:30` or `17:30`"),
        ("17:00", "monday 9:00", "go in `at`"),
        ("tonight", "", "write the day and the hour"),
        ("tonight at 1", "", "write the day and the hour"),
        ("tonight at 12", "", "write the day and the hour"),
        ("tomorrow evening at 8am", "", "write the day and the hour"),
        ("at 8", "", "can mean `08:00` or `20:00`"),
        ("friday midnight", "", "can mean `2027-01-08 00:00` or `2027-01-09 00:00`"),
        ("next sunday", "", "can mean `2027-01-03 09:00` or `2027-01-10 09:00`"),
        ("5 march 27", "", "is no date"),
        ("friday 15", "", "is no date"),
        ("15.03", "", "is no date"),
        ("friday the 13th", "", "is no date"),
        ("end of day", "", "is no date"),
        ("2027-03-05 09:00-10:00", "", "is no date"),
        ("2027-03-05 14:00 EST", "", "give any time zone as `zone`"),
        ("every monday 9:00", "", "put how it repeats in `every`"),
        ("mondays", "", "is more than one time"),
        ("mon, thu 9:00", "", "is more than one time"),
        ("weekly", "", "is more than one time"),
        ("weekday 9:00", "day", "wouldn't keep to its days"),
        ("mon, thu", "2w", "wouldn't keep to its days"),
        ("first monday", "quarter", "wouldn't keep to its days"),
        ("17:00", "0 9 * * *", "its time of day isn't in `every`"),
        ("2027-03-05T09:00-05:00", "day", "give the local time, and the zone as `zone`"),
        ("", "every second monday", "can mean two things"),
        ("", "friday of each month", "can't be read"),
        ("", "1d 1h", "mixes days with hours"),
    ] {
        let problem = runs_from(NOW, at, every);
        assert!(problem.contains(expected), "{at} {every}: {problem}");
    }
}
