//! Reads words such as `tonight` and `morning`, which say which half of the day an hour is in.

use config::Days;
use jiff::ToSpan;

use super::start::parse_time;

#[derive(Clone, Copy)]
pub enum PartOfDay {
    Morning,
    Afternoon,
    Evening,
}

impl PartOfDay {
    /// Returns the words without the part of the day, and that part if they name one.
    pub fn take_from<'a>(words: &[&'a str]) -> (Vec<&'a str>, Option<Self>) {
        let part_in = |word: &str| match word {
            "morning" => Some(Self::Morning),
            "afternoon" => Some(Self::Afternoon),
            "evening" | "night" | "tonight" => Some(Self::Evening),
            _ => None,
        };
        let Some(index) = words.iter().position(|word| part_in(word).is_some()) else { return (words.into(), None) };
        let (before, after) = (&words[..index], &words[index + 1..]);
        let is_today = words[index] == "tonight" || before.ends_with(&["this"]);
        let before = before.strip_suffix(&["in", "the"]).unwrap_or(before);
        // A number that follows is an hour, as it is after `at`.
        let joint = [is_today.then_some("today"), after.first().filter(|word| **word != "at").map(|_| "at")];
        let rest = before.iter().copied().chain(joint.into_iter().flatten()).chain(after.iter().copied());
        (rest.collect(), part_in(words[index]))
    }

    /// Returns `time` with `am` or `pm`, or `None` if it isn't in this part of the day. The small hours are in no
    /// evening, since `friday night at 1` is on Saturday. Only the morning has a time by default.
    pub fn place(self, time: &str) -> Option<String> {
        let (written, hours) = match self {
            Self::Morning if time.is_empty() => (Days::DEFAULT_TIME, 1..12),
            Self::Morning => (parse_time(time)?, 1..12),
            Self::Afternoon => (parse_time(time)?, 12..19),
            Self::Evening => (parse_time(time)?, 17..24),
        };
        let later = (written.hour() < 12 && !time.contains('m')).then(|| written.wrapping_add(12.hours()));
        let placed = [written].into_iter().chain(later).find(|time| hours.contains(&time.hour()))?;
        Some(placed.strftime("%I:%M%P").to_string())
    }
}
