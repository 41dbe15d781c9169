//! Limits the brackets in YAML text before it is parsed.
//!
//! For each token, the YAML scanner does work for every bracket that is still open, so deep nesting makes it very slow.

use super::MAX_NESTING;

const MAX_BRACKETS: usize = 10_000;
/// `worst_case_cost` overestimates, so every text gets the allowance of a text that is this much longer.
const SLACK_BYTES: usize = 1 << 20;

pub fn check_brackets(text: &str) -> Result<(), String> {
    let refusal = || Err(format!("it has brackets nested over {MAX_NESTING} deep, or over {MAX_BRACKETS} of them"));
    let (mut depth, mut total) = (0_usize, 0);
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' => (depth, total) = (depth + 1, total + 1),
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING || total > MAX_BRACKETS {
            return refusal();
        }
    }
    if total > MAX_NESTING && worst_case_cost(text) > MAX_NESTING * (text.len() + SLACK_BYTES) {
        refusal()
    } else {
        Ok(())
    }
}

/// Returns an upper bound on the nesting depth, summed over every byte.
///
/// A bracket in quotes, a comment or a tag closes nothing, as in `["]", ["]", …`. Only the scanner knows where those
/// are, so this tracks every possible interpretation and takes the deepest at each byte.
fn worst_case_cost(text: &str) -> usize {
    // For each scanner state, the greatest depth of any interpretation in that state, or 0 if there is none.
    let (mut bare, mut single, mut double, mut escaped, mut comment) = (0_usize, 0, 0, 0, 0);
    let (mut cost, mut previous) = (0, b' ');
    for byte in text.bytes() {
        let may_start_token = !previous.is_ascii_graphic() || b"[]{},:?'\"".contains(&previous);
        let opens = |marks: &[u8]| if may_start_token && marks.contains(&byte) { bare } else { 0 };
        let until = |end, depth| if byte == end { (0, depth) } else { (depth, 0) };
        let (in_single, after_single) = until(b'\'', single);
        let (in_double, after_double) = until(b'"', double);
        let (in_double, after_backslash) = until(b'\\', in_double);

        single = in_single.max(opens(b"'"));
        double = in_double.max(escaped).max(opens(b"\""));
        escaped = after_backslash;
        // A tag counts as a comment that may end anywhere on its line.
        comment = until(b'\n', comment).0.max(opens(b"#!"));
        bare = match byte {
            b'[' | b'{' => bare + 1,
            b']' | b'}' => bare.saturating_sub(1),
            _ => bare,
        };
        bare = bare.max(after_single).max(after_double).max(comment);
        cost += bare;
        previous = byte;
    }
    cost
}

#[cfg(test)]
mod tests {
    use super::check_brackets;

    #[test]
    fn a_bracket_that_closes_nothing_doesnt_hide_nesting() {
        for level in ["[\"]\",", "[\"\\\"]\",", "['x'']',", "[ #]\n", "[!<]> a,"] {
            assert!(check_brackets(&format!("a: {}", level.repeat(9000))).is_err(), "{level}");
        }
    }

    #[test]
    fn many_brackets_side_by_side_pass() {
        for (line, count) in [("- { id: \"a\", tags: ['b', \"it's\"] } # c\n", 4900), ("- see [#1](a)\n", 1000)] {
            assert_eq!(check_brackets(&line.repeat(count)), Ok(()), "{line}");
        }
    }
}
