//! The page that shows the event log, grouped by turn.

mod charts;
mod turn;

use std::ops::Range;

use anyhow::Result;
use errors::Failure;
use gate::WsPath;
use jiff::civil::Date;
use maud::html;
use record::state::TURN_OUTCOMES;

use crate::review::forms::{filter, filter_buttons};
use crate::review::layout::Page;
use crate::review::parts::{empty, heading, next_page_link, truncate_page};
use crate::review::request::PageRequest;

const TURNS_PER_PAGE: u32 = 20;

pub fn page(request: &PageRequest<'_>) -> Result<Page> {
    let log = request.site.backend.state.turns()?;
    let mut wanted = Vec::from(["agent", "person", "notebook", "outcome"].map(|key| (key, request.field(key))));
    wanted.retain(|(_, value)| !value.is_empty());
    let is_narrowed = !wanted.is_empty() || !request.field("day").is_empty();
    let day = events_of_day(request)?;
    let range = day.start..day.end.min(request.cursor("before"));
    let mut turns = log.find(&wanted, range, TURNS_PER_PAGE + 1, turn::MAX_EVENTS)?;
    let older = truncate_page(&mut turns, TURNS_PER_PAGE)
        .and_then(|turn| turn.first())
        .map(|first| request.url_with("before", first.seq));
    let content = html! {
        (heading("Activity", "Each turn: who asked, what was called and refused, what it cost, and what was committed."))
        form.filters action="activity" {
            @for key in ["agent", "person"] { (filter(request, key, log.values_of(key)?)) }
            (filter(request, "notebook", request.curator.notebook_folders().iter().map(WsPath::name)))
            (filter(request, "outcome", TURN_OUTCOMES))
            label { "Day" input type="date" name="day" value=(request.field("day")); }
            (filter_buttons(request, is_narrowed))
        }
        @if !is_narrowed && request.field("before").is_empty() {
            (charts::writes_and_refusals(&log)?)
            (charts::spending(request)?)
        }
        @if turns.is_empty() && is_narrowed {
            (empty("No turn matches", "Try fewer filters."))
        } @else if turns.is_empty() {
            (empty("Nothing has happened yet", "Turns from the terminal, chats, schedules and MCP clients will appear here."))
        }
        @for events in &turns { (turn::render(request, events)) }
        (next_page_link(older, "Earlier turns"))
    };
    Ok(Page { section: "activity", title: "Activity".into(), content })
}

/// The numbers of the events on the chosen day, in the workspace's time zone, or of all events if none is chosen.
fn events_of_day(request: &PageRequest<'_>) -> Result<Range<i64>> {
    let typed = request.field("day");
    if typed.is_empty() {
        return Ok(0..i64::MAX);
    }
    let day: Date = typed.parse().map_err(|_| Failure::invalid("day: write it as 2027-01-31"))?;
    let zone = request.curator.config.manifest.now().time_zone().clone();
    let first_event_from = |day: Date| {
        let start = day.to_zoned_datetime(zone.clone()).map_err(Failure::invalid)?;
        anyhow::Ok(request.site.backend.state.events().seq_before(start.timestamp())? + 1)
    };
    Ok(first_event_from(day)?..first_event_from(day.tomorrow().map_err(Failure::invalid)?)?)
}
