use crate::{Span, Style};

/// Splits spans into messages that each cost at most `limit`. Each character costs its `width`, and each span in a
/// message costs its `overhead`. A message ends at a line break or a space, if its second half has one.
pub fn split(
    spans: &[Span],
    limit: usize,
    width: impl Fn(char) -> usize,
    overhead: impl Fn(&Style) -> usize,
) -> Vec<Vec<Span>> {
    let characters: Vec<(usize, char)> =
        spans.iter().enumerate().flat_map(|(index, span)| span.text.chars().map(move |c| (index, c))).collect();
    let mut messages = Vec::new();
    let mut rest = &characters[..];
    while !rest.is_empty() {
        let (mut cost, mut current) = (0, None);
        let fitting = rest.iter().take_while(|(index, character)| {
            let is_new_span = current.replace(*index) != Some(*index);
            cost += width(*character) + if is_new_span { overhead(&spans[*index].style) } else { 0 };
            cost <= limit
        });
        let room = fitting.count().max(1);
        let after_last = |mark| (room / 2..room).rfind(|at| rest[*at].1 == mark).map(|at| at + 1);
        let end = if room == rest.len() { room } else { after_last('\n').or(after_last(' ')).unwrap_or(room) };
        let (message, after) = rest.split_at(end);
        rest = after;

        // Services refuse a blank message.
        let Some(last) = message.iter().rposition(|(_, character)| !character.is_whitespace()) else { continue };
        let first = message.iter().position(|(_, character)| *character != '\n').unwrap_or(0);
        let runs = message[first..=last].chunk_by(|left, right| left.0 == right.0);
        let span = |run: &[(usize, char)]| Span {
            text: run.iter().map(|(_, character)| character).collect(),
            style: spans[run[0].0].style.clone(),
        };
        messages.push(runs.map(span).collect());
    }
    messages
}
