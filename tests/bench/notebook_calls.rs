//! The notebook calls that several parts time, over HTTP.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::corpus::{NOTE_BYTES, body};
use crate::support::Client;

/// A tool, its arguments, and text that its result must hold.
pub type Call = (&'static str, Value, &'static str);

/// From sending each call to having parsed its reply. Each gets a number of its own.
pub fn timed(client: &mut Client, count: usize, call: impl Fn(usize) -> Call) -> Vec<Duration> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let once = |_| {
        let (tool, arguments, holds) = call(NEXT.fetch_add(1, Ordering::Relaxed));
        let start = Instant::now();
        let result = client.call(tool, arguments);
        let (time, text) = (start.elapsed(), result.to_string());
        assert!(text.contains(holds) && !text.contains("not-committed"), "{result}");
        time
    };
    (0..count).map(once).collect()
}

pub fn read(number: usize) -> Call {
    ("notebook_read", json!({"notebook": "issues", "id": format!("/part0/note-{}", number % 100 + 10)}), "horse")
}

pub fn search(_: usize) -> Call {
    ("notebook_search", json!({"query": "zebra"}), r#""count":10"#)
}

pub fn write(number: usize) -> Call {
    let (title, body) = (format!("New {number}"), body(number + 10, NOTE_BYTES));
    let note = json!({"notebook": "issues", "type": "Note", "title": title, "description": "D", "body": body});
    ("notebook_write", note, "etag")
}
