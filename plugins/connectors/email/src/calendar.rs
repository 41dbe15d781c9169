//! Shortens a calendar invitation to the lines that a calendar shows. Models read iCalendar as it is.

/// Parts that only programs use.
const HIDDEN_COMPONENTS: [&str; 2] = ["VTIMEZONE", "VALARM"];
const HIDDEN_PROPERTIES: [&str; 11] = [
    "CALSCALE",
    "CLASS",
    "CREATED",
    "DTSTAMP",
    "END",
    "LAST-MODIFIED",
    "PRODID",
    "SEQUENCE",
    "TRANSP",
    "UID",
    "VERSION",
];

pub fn describe(calendar: &str) -> String {
    let unfolded = calendar.replace("\r\n", "\n").replace("\n ", "").replace("\n\t", "");
    let (mut text, mut hidden_until) = (String::from("A calendar invitation:\n"), None);
    for line in unfolded.lines().map(str::trim_end).filter(|line| !line.is_empty()) {
        let (name, value) = line.split_once([':', ';']).unwrap_or((line, ""));
        let name = name.to_ascii_uppercase();
        match hidden_until {
            Some(component) if name == "END" && value == component => hidden_until = None,
            Some(_) => {}
            None if name == "BEGIN" && HIDDEN_COMPONENTS.contains(&value) => hidden_until = Some(value),
            // Of the vendors' own properties, people see only the address of the call.
            None if name.starts_with("X-") && !value.starts_with("https://") => {}
            None if HIDDEN_PROPERTIES.contains(&&*name) || value == "VCALENDAR" => {}
            None => text += &format!("{}\n", unescape(line)),
        }
    }
    text
}

fn unescape(line: &str) -> String {
    let piece = |piece: &str| piece.replace("\\n", "\n").replace("\\N", "\n").replace("\\,", ",").replace("\\;", ";");
    Vec::from_iter(line.split("\\\\").map(piece)).join("\\")
}
