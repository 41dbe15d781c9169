//! Turns days that are named in words, such as `mon-fri` or `the last day of the month`, into cron lines.

use jiff::civil::{Date, Time};

use super::{Repeat, parse_time_of_day};

const WEEKDAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const ORDINALS: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];
const FILLERS: [&str; 9] = ["every", "each", "on", "the", "of", "a", "from", "month", "monthly"];

/// Some days of the week or of the month.
#[derive(Default)]
pub struct Days {
    /// The items of cron's field for the day of the month.
    of_month: Vec<String>,
    /// The items of cron's field for the day of the week.
    of_week: Vec<String>,
}

impl Days {
    pub const EXAMPLES: &str = "`friday`, `mon, thu`, `weekday`, `1st, 15th`, `last day` or `first monday`";
    /// The time of day for a schedule that names only its days.
    pub const DEFAULT_TIME: Time = Time::constant(9, 0, 0, 0);

    /// Splits text such as `monday at 9:00` or `5pm on fridays` into its days and its time of day.
    pub fn split_time(text: &str) -> Option<(String, String)> {
        let words = Vec::from_iter(text.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("at")));
        let splits = (1..words.len()).map(|count| words.split_at(count));
        splits.flat_map(|(head, tail)| [(head, tail), (tail, head)]).find_map(|(days, time)| {
            // A space may come before `pm`, but `1 1pm` mustn't be read as `11pm`.
            let is_one_number = !time[1..].concat().contains(|c: char| c.is_ascii_digit());
            let [days, time] = [days, time].map(|words| words.join(" ").trim_end_matches(',').to_owned());
            (is_one_number && parse_time_of_day(&time).is_some() && Self::parse(&days).is_some())
                .then_some((days, time))
        })
    }

    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace(['-', '–'], " to ").replace([',', '&'], " and ");
        let mut words = Vec::from_iter(text.split_whitespace().filter(|word| !FILLERS.contains(word)));
        let is_list = words.contains(&"and");
        // `and` matters only before a weekday, where it tells `1st, monday` from `1st monday`.
        let mut following = words.clone().into_iter().skip(1);
        words.retain(|word| following.next().and_then(weekday).is_some() || *word != "and");
        let (mut days, mut rest) = (Self::default(), &words[..]);
        while !rest.is_empty() && !matches!(words[..], ["day" | "daily"]) {
            rest = &rest[if rest[0] == "and" { 1 } else { days.add_first(rest)? }..];
        }
        // `friday the 13th` isn't every Friday and every 13th, and `friday each month` isn't every Friday.
        let is_unclear = (!is_list && !days.of_week.is_empty() && !days.of_month.is_empty())
            || (text.contains("month") && days.of_month.is_empty() && !days.is_monthly());
        (!words.is_empty() && !is_unclear).then_some(days)
    }

    /// Adds the days that `words` starts with, and returns how many words name them.
    fn add_first(&mut self, words: &[&str]) -> Option<usize> {
        let (field, item, length) = match *words {
            ["weekday" | "weekdays" | "workday" | "workdays", ..] => (&mut self.of_week, "1-5".into(), 1),
            ["weekend" | "weekends", ..] => (&mut self.of_week, "0,6".into(), 1),
            [first, "to" | "through", last, ..] => {
                let (first, last) = (weekday(first)?, weekday(last)?);
                let range = (first..=first + (last + 7 - first) % 7).map(|day| (day % 7).to_string());
                (&mut self.of_week, Vec::from_iter(range).join(","), 3)
            }
            ["last", "weekday" | "workday", ..] => (&mut self.of_month, "LW".into(), 2),
            ["first" | "1st", "weekday" | "workday", ..] => (&mut self.of_month, "1W".into(), 2),
            ["last", day, ..] if let Some(day) = weekday(day) => (&mut self.of_week, format!("{day}#L"), 2),
            [nth, day, ..] if let (Some(nth @ 1..=5), Some(day)) = (ordinal(nth), weekday(day)) => {
                (&mut self.of_week, format!("{day}#{nth}"), 2)
            }
            [day, ..] if let Some(day) = weekday(day) => (&mut self.of_week, day.to_string(), 1),
            ["day", number, ..] => (&mut self.of_month, day_of_month(number.parse().ok()?)?, 2),
            // In `first and third monday`, the first word is no day of the month.
            [nth, other, day, ..]
                if ordinal(other).or((other == "last").then_some(0)).is_some()
                    && let Some(day) = weekday(day) =>
            {
                (&mut self.of_week, format!("{day}#{}", ordinal(nth).filter(|nth| (1..=5).contains(nth))?), 1)
            }
            ["end", "day", ..] => return None,
            [day, ref rest @ ..] => {
                let day = if ["last", "end"].contains(&day) { 31 } else { ordinal(day)? };
                (&mut self.of_month, day_of_month(day)?, 1 + usize::from(rest.first() == Some(&"day")))
            }
            [] => return None,
        };
        field.push(item);
        Some(length)
    }

    /// Whether each of the days comes once a month.
    pub fn is_monthly(&self) -> bool {
        self.of_month.len() + self.of_week.len() > 0 && self.of_week.iter().all(|item| item.contains('#'))
    }

    /// Whether it is one weekday of each month, such as the first Monday.
    pub fn is_weekday_of_month(&self) -> bool {
        self.of_month.is_empty() && self.is_monthly() && !self.is_several()
    }

    pub fn is_every_day(&self) -> bool {
        self.of_month.is_empty() && self.of_week.is_empty()
    }

    /// Whether it is more than one day of each week or month.
    pub fn is_several(&self) -> bool {
        self.of_month.len() + self.of_week.len() != 1 || self.of_week.iter().any(|item| item.contains([',', '-']))
    }

    pub fn includes(&self, date: Date) -> bool {
        self.dates_from(date).next() == Some(date)
    }

    /// Returns each of these days, starting at `from`.
    pub fn dates_from(&self, from: Date) -> impl Iterator<Item = Date> {
        let repeat = self.at(Time::constant(12, 0, 0, 0));
        let first_from = move |from: Date| repeat.local_times(from.into()).next().map(|time| time.date());
        std::iter::successors(first_from(from), move |last| first_from(last.tomorrow().ok()?))
    }

    /// Repeats at `time` on each of these days. A month that is too short for one of them gets its last day.
    pub fn at(&self, time: Time) -> Repeat {
        self.at_each(&[time])
    }

    pub fn at_each(&self, times: &[Time]) -> Repeat {
        match times {
            [time] if self.is_every_day() => Repeat::Daily(*time),
            _ => Repeat::Cron(times.iter().flat_map(|time| self.cron_lines(*time)).collect()),
        }
    }

    fn cron_lines(&self, time: Time) -> Vec<String> {
        let line = |day: &str, month: &str, weekday: &str| {
            format!("{} {} {} {day} {month} {weekday}", time.second(), time.minute(), time.hour())
        };
        // Cron takes an item with a letter or a `#` in it to qualify the whole field, so each gets its own line.
        let fields = |items: &[String]| {
            let (mut fields, plain): (Vec<_>, Vec<_>) =
                items.iter().cloned().partition(|it| it.contains(['L', 'W', '#']));
            fields.splice(..0, (!plain.is_empty()).then(|| plain.join(",")));
            fields
        };
        let mut lines = Vec::from_iter(fields(&self.of_week).iter().map(|weekday| line("*", "*", weekday)));
        lines.extend(fields(&self.of_month).iter().map(|day| line(day, "*", "*")));
        lines.extend(self.of_month.iter().any(|day| day == "29" || day == "30").then(|| line("L", "2", "*")));
        lines.extend(self.is_every_day().then(|| line("*", "*", "*")));
        lines
    }
}

/// Returns cron's number for a weekday's name, its plural, or its first three letters or more.
fn weekday(word: &str) -> Option<usize> {
    let word = word.trim_end_matches('.');
    let word = word.strip_suffix('s').unwrap_or(word);
    WEEKDAYS.iter().position(|name| word.len() >= 3 && name.starts_with(word))
}

fn ordinal(word: &str) -> Option<usize> {
    let in_digits = || ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)?.parse().ok());
    ORDINALS.iter().position(|name| *name == word).map(|index| index + 1).or_else(in_digits)
}

fn day_of_month(day: usize) -> Option<String> {
    match day {
        1..=30 => Some(day.to_string()),
        31 => Some("L".into()),
        _ => None,
    }
}
