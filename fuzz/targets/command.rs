//! The input is a command line.
#![no_main]

use gate::{Command, CommandUse, Effect, command};
use openstation_fuzz::{ROOT, anchors, gate_of};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let (pattern, text) = line.split_once('\n').unwrap_or((line, line));
    if pattern.len() < 100 {
        let fits = fits(pattern, text) || pattern.strip_suffix(" *").is_some_and(|bare| fits(bare, text));
        assert_eq!(command::wildcard_match(pattern, text), fits);
    }

    let split = command::split(line);
    assert_eq!(split.as_ref().ok(), command::split(line.trim()).as_ref().ok(), "what is judged isn't what runs");
    let Ok(words) = split else { return };
    assert!(!words.is_empty() && !words.concat().contains('\0'));
    assert_eq!(command::split(&quote(&words)).as_ref(), Ok(&words));
    if !line.contains("\\\n") {
        assert_eq!(shlex::split(line.trim()).as_ref(), Some(&words));
    }
    // A line that is continued has the same words.
    assert_eq!(command::split(&format!("x \\\n {}", line.trim())).unwrap()[1..], words);
    // Only a comment can swallow what follows, and it ends with its line.
    assert!(command::split(&format!("{}\nx", line.trim())).is_err(), "two commands passed as one");
    if let Ok(piped) = command::split(&format!("{} | x", line.trim())) {
        assert_eq!(piped, words);
    }
    check_deny(line, &words);
});

/// A deny of this command holds however it is respelt.
fn check_deny(line: &str, words: &[String]) {
    let mut spellings = vec![line.to_owned(), quote(words), format!("  {}  # x", quote(words))];
    if let [program, script, rest @ ..] = words
        && let Ok(script) = anchors().resolve(script)
    {
        for script in [format!("./{script}"), format!("{ROOT}/{script}")] {
            spellings.push(quote(&[&[program.clone(), script], rest].concat()));
        }
    }
    // A rule's `*` isn't the command's, and folding outside ASCII has a fuzzer of its own.
    for denied in spellings.iter().filter(|text| !text.contains('*') && text.is_ascii() && text.len() < 1000) {
        let gate = gate_of(&[(Effect::Allow, "Bash"), (Effect::Deny, &format!("Bash({denied})"))]).unwrap();
        for line in &spellings {
            let command = Command::at_root(command::split(line).unwrap());
            assert!(gate.check_command(&command, CommandUse::InShell).is_err(), "{line:?} passes a deny of {denied:?}");
        }
    }
}

fn quote(words: &[String]) -> String {
    words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect::<Vec<_>>().join(" ")
}

/// The textbook table, in which `row[n]` says whether the pattern so far fits `n` bytes.
fn fits(pattern: &str, text: &str) -> bool {
    let mut row: Vec<_> = (0..=text.len()).map(|length| length == 0).collect();
    for wanted in pattern.bytes() {
        let mut next = vec![wanted == b'*' && row[0]];
        for (at, byte) in text.bytes().enumerate() {
            next.push(if wanted == b'*' { next[at] || row[at + 1] } else { row[at] && byte == wanted });
        }
        row = next;
    }
    row[text.len()]
}
