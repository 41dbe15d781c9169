//! Seeded notes whose words follow Zipf's law, so that common words match many notes, as in real text.

use crate::support::Workspace;

pub const NOTE_BYTES: usize = 2000;
/// Its three subject words are in about a tenth of the notes.
pub const QUESTION: &str = "what did we decide about the schedule for billing exports?";

const VOCABULARY: f64 = 30_000.0;
const COMMONEST: [&str; 12] = ["the", "of", "and", "to", "a", "in", "is", "for", "we", "that", "did", "about"];
const RANKED: [(usize, &str); 4] = [(200, "decided"), (500, "billing"), (1000, "schedule"), (2000, "export")];

/// The first ten notes, and no others, mention a zebra.
pub fn body(number: usize, bytes: usize) -> String {
    let mut text = String::from(if number < 10 { "zebra" } else { "horse" });
    let mut state = number as u64;
    for count in 1.. {
        state = (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(count);
        let rank = VOCABULARY.powf((state >> 11) as f64 / (1_u64 << 53) as f64);
        text.push(if count % 14 == 0 { '\n' } else { ' ' });
        push_word(&mut text, if count < 3 { 1 } else { rank as usize });
        if text.len() >= bytes {
            break;
        }
    }
    text
}

fn push_word(text: &mut String, mut rank: usize) {
    let real = COMMONEST.get(rank - 1).or(RANKED.iter().find(|(at, _)| *at == rank).map(|(_, word)| word));
    if let Some(word) = real {
        return text.push_str(word);
    }
    while rank > 0 {
        text.extend([b"bcdfgklmnprt"[rank % 12], b"aiou"[rank / 12 % 4]].map(char::from));
        rank /= 48;
    }
    text.push('k');
}

/// A thousand to a folder, as `notebook_write` would leave them.
pub fn path(number: usize) -> String {
    format!("okf/issues/part{}/note-{number}.md", number / 1000)
}

pub fn filled(count: usize, bytes: usize) -> Workspace {
    let workspace = Workspace::new();
    for number in 0..count {
        workspace.note(&path(number), &format!("Note {number}"), &body(number, bytes));
    }
    workspace
}
