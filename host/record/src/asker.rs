//! Reads the names that the log and commit messages give to whoever asked for something.

/// The name by which a conversation knows the person who asked. `asker` is spelt as in `cli:sam`, `cli:sam as kim` or
/// `kim (slack:U123)`.
pub fn person_in(asker: &str) -> &str {
    let operator = ["cli:", "mcp:", "human:"].into_iter().find_map(|prefix| asker.strip_prefix(prefix));
    match operator {
        Some(name) => name.rsplit(" as ").next().unwrap_or(name),
        None => asker.split(" (").next().unwrap_or(asker),
    }
}
