//! The input is a path, which is also tried as a command and a name, then a rule on each line.
//! A rule that starts with `-` denies, one with `?` asks, and any other allows.
#![no_main]

use gate::{
    Access, Clearance, Effect, Gate, Hook, Kind, OKF, RefusalKind, Tool, Verdict, WrittenHook, WsPath, floor, fold,
};
use openstation_fuzz::{context, gate_of};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut lines = input.split('\n');
    let subject = lines.next().unwrap_or_default();
    let mut rules: Vec<_> = lines.take(4).map(rule).collect();
    let Some(&(_, last)) = rules.last() else { return };
    check_hook(last, subject);
    let Ok(path) = WsPath::parse(subject) else { return };
    check_literal(&path);
    check_pattern(last, &path);

    let Some(gate) = gate_of(&rules) else { return };
    check_floor(&gate, &path);
    let before = verdicts(&gate, subject, &path);
    rules.reverse();
    assert_eq!(verdicts(&gate_of(&rules).unwrap(), subject, &path), before, "order matters");
    rules.push((Effect::Deny, last));
    let Some(stricter) = gate_of(&rules) else { return };
    for (before, after) in before.iter().zip(verdicts(&stricter, subject, &path)) {
        assert!(after == *before || after == Some(RefusalKind::Forbidden), "a deny turned {before:?} into {after:?}");
    }
});

fn rule(line: &str) -> (Effect, &str) {
    match line.split_at_checked(1) {
        Some(("-", text)) => (Effect::Deny, text),
        Some(("?", text)) => (Effect::Ask, text),
        _ => (Effect::Allow, line),
    }
}

/// The kind of each refusal, and `None` for what is allowed.
fn verdicts(gate: &Gate, subject: &str, path: &WsPath) -> Vec<Option<RefusalKind>> {
    let mut verdicts = vec![gate.check_tool(&Tool::named(subject)), gate.check_skill(subject), gate.check_redirect()];
    let command = gate::Command::at_root(subject.split(' ').map(String::from).collect());
    verdicts.extend(
        [gate::CommandUse::AsProgram, gate::CommandUse::Writing].map(|usage| gate.check_command(&command, usage)),
    );
    for (tool, access) in [("Read", Access::Read), ("Grep", Access::Read), ("Edit", Access::Write)] {
        verdicts.extend([Kind::File, Kind::Folder].map(|kind| gate.check_path(&Tool::named(tool), access, path, kind)));
    }
    verdicts.push(gate.check_path(&Tool::named("Bash"), Access::Load, path, Kind::File));
    assert!(verdicts.iter().flatten().flatten().all(|cited| cited.effect == Effect::Allow));
    verdicts.into_iter().map(|verdict| verdict.err().map(|refusal| refusal.kind)).collect()
}

fn check_floor(gate: &Gate, path: &WsPath) {
    let is_barred = |verdict: Verdict| {
        let approved = Vec::from_iter(verdict.clone().err());
        Clearance { is_whole_call_allowed: true, approved }.lift(verdict, true).is_err()
    };
    for private in floor::PRIVATE.iter().filter_map(|top| WsPath::parse(&format!("{top}/{path}")).ok()) {
        assert!(is_barred(gate.check_path(&Tool::named("Read"), Access::Read, &private, Kind::File)));
    }
    assert!(
        path.as_str().starts_with("okf/")
            || is_barred(gate.check_path(&Tool::named("Edit"), Access::Write, path, Kind::File))
    );
}

fn reads(gate: &Gate, path: &WsPath) -> bool {
    gate.check_path(&Tool::named("Read"), Access::Read, path, Kind::File).is_ok()
}

fn misses(deny: &str, path: &WsPath) -> bool {
    gate_of(&[(Effect::Allow, "Read"), (Effect::Deny, deny)]).is_some_and(|gate| reads(&gate, path))
}

/// A deny covers a path that it spells out, also with a choice in place of the last character.
fn check_literal(path: &WsPath) {
    let (text, folded) = (path.as_str(), fold(path.as_str()));
    let is_normal = WsPath::parse(&folded).is_ok_and(|it| it.as_str() == folded && !it.is_root());
    if !is_normal || text.contains(['*', '?', '[', '\\']) || text.trim() != text || folded.starts_with('~') {
        return;
    }
    let start = ["", "/", "~/ws/", "../ws/"][text.len() % 4];
    assert!(!misses(&format!("Read({start}{text})"), path), "a deny of {start}{text} misses it");

    let (stem, last) = text.split_at(text.floor_char_boundary(text.len() - 1));
    if last.chars().all(char::is_alphabetic) && fold(last).chars().count() == 1 && fold(stem) + &fold(last) == folded {
        for choice in ["?".into(), format!("[0{last}]"), format!("[{last}-{last}]"), "[!0]".into()] {
            assert!(!misses(&format!("Read(/{stem}{choice})"), path), "a deny of {stem}{choice} misses {text}");
        }
    }
}

/// A rule covers at least as much in a deny as in an allow.
fn check_pattern(rule: &str, path: &WsPath) {
    let keeps_its_bytes = |text: &str| fold(text) == text.to_ascii_lowercase();
    if rule.starts_with("Read(")
        && !path.is_root()
        && [rule, path.as_str()].into_iter().all(keeps_its_bytes)
        && gate_of(&[(Effect::Allow, rule)]).is_some_and(|gate| reads(&gate, path))
    {
        assert!(!misses(rule, path), "{rule} allows {path}, and doesn't deny it");
    }
}

fn check_hook(matcher: &str, command: &str) {
    let written = WrittenHook { matcher: matcher.into(), command: command.into(), timeout: None };
    // A counted repeat takes the regex crate long to build, within a limit of its own.
    if matcher.contains('{') {
        return;
    }
    let Ok(hook) = Hook::parse(&written, &context()) else { return };
    assert!(hook.script.parts().next().is_some_and(|top| fold(top) != OKF), "an agent could rewrite it");
    if matcher.chars().all(|c| c.is_ascii_alphabetic() || "|, ".contains(c)) {
        let names: Vec<_> = matcher.split(['|', ',']).map(str::trim).filter(|name| !name.is_empty()).collect();
        for tool in ["Read", "Edit", "Bash"] {
            assert_eq!(hook.matches_tool(tool), names.is_empty() || names.contains(&tool));
        }
    }
}
