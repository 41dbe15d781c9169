//! bashkit's `date` takes a month for 30 days, and can't add to a given date.

use std::time::SystemTime;

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;

use super::{Replacement, Run};

#[derive(clap::Parser)]
pub struct Date {
    #[arg(short, long, allow_hyphen_values = true)]
    date: Option<String>,
    /// Use this file's time of change
    #[arg(short, long)]
    reference: Option<String>,
    #[arg(short, long, alias = "universal")]
    utc: bool,
    #[arg(short = 'I', long = "iso-8601", num_args = 0..=1, default_missing_value = "date")]
    iso: Option<String>,
    #[arg(long = "rfc-3339")]
    rfc_3339: Option<String>,
    #[arg(short = 'R', long)]
    rfc_email: bool,
    /// +FORMAT
    format: Option<String>,
}

impl Replacement for Date {
    async fn run(self, run: &mut Run<'_>) -> Result<(), String> {
        let time = match &self.reference {
            Some(file) => run.stat(file).await?.modified,
            None => SystemTime::now(),
        };
        let zone = if self.utc { TimeZone::UTC } else { run.zone() };
        let mut time = run.local_time(time).with_time_zone(zone.clone());
        if let Some(text) = &self.date {
            let parsed = parse_datetime::parse_datetime_at_date(time, text).ok().and_then(|it| it.into_zoned());
            time = parsed.ok_or_else(|| format!("invalid date '{text}'"))?.with_time_zone(zone);
        }
        let with_precision = |precision: &str, separator: char| match precision.chars().next() {
            Some('d') => Ok("%F".into()),
            Some('h') => Ok(format!("%F{separator}%H%:z")),
            Some('m') => Ok(format!("%F{separator}%R%:z")),
            Some('s') => Ok(format!("%F{separator}%T%:z")),
            _ => Err(format!("invalid precision '{precision}'")),
        };
        let format = match (&self.format, &self.iso, &self.rfc_3339) {
            (Some(format), ..) => format.strip_prefix('+').ok_or_else(|| format!("invalid date '{format}'"))?.into(),
            (_, Some(precision), _) => with_precision(precision, 'T')?,
            (.., Some(precision)) => with_precision(precision, ' ')?,
            _ if self.rfc_email => "%a, %d %b %Y %T %z".into(),
            _ => "%a %b %e %T %Z %Y".into(),
        };
        let style = Config::new().custom(PosixCustom::new()).lenient(true);
        run.print_line(BrokenDownTime::from(&time).to_string_with_config(&style, format).map_err(|it| it.to_string())?);
        Ok(())
    }
}
