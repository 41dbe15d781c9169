//! Tests the gate's verdicts with tables of cases and with generated rules.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn gate(rules: &[(Effect, &str)]) -> Result<Gate, Vec<String>> {
    let written = rules.iter().map(|&(effect, text)| WrittenRule {
        effect,
        text: text.into(),
        file: "gate.json".into(),
        origin: None,
    });
    let anchors = Anchors { roots: vec!["/home/sam/ws".into()], home: Some("/home/sam".into()) };
    Gate::new(
        "gate.json",
        &Rules::parse(written.collect(), &RuleContext { anchors: anchors.clone(), note_tools: Vec::new() })?,
        &anchors,
    )
    .map_err(|problem| vec![problem])
}

fn allows(gate: &Gate, access: Access, path: &str) -> bool {
    gate.check_path(&Tool::named("Read"), access, &WsPath::parse(path).unwrap(), Kind::File).is_ok()
}

#[test]
fn a_deny_covers_what_its_pattern_says() {
    for (pattern, path, is_denied) in [
        ("**/secrets/**", "secrets/a", true),
        ("**/secrets/**", "x/secrets/y/a", true),
        ("**/secrets/**", "x/secretsauce/a", false),
        ("docs/a.md", "x/docs/a.md", false),
        ("/docs", "docs/a", true),
        ("/docs", "x/docs/a", false),
        ("~/ws/docs/**", "docs/a", true),
        ("~/**", "docs/a", true),
        ("//home/*/ws/docs", "docs/a", true),
        ("//home/sam/other/**", "docs/a", false),
        ("//**/key", "x/key", true),
        ("caf\u{e9}/**", "CAFE\u{301}/a", true),
        ("secrets", "\u{17f}ecrets/a", true),
        ("?.pem", "\u{e9}.pem", true),
        ("{x}", "{x}", true),
        ("stra\u{df}e", "STRA\u{1e9e}E", true),
        ("caf[\u{e9}\u{e8}]", "caf\u{e8}", true),
        ("caf[\u{e9}\u{e8}]", "caf\u{ea}", false),
        ("[\u{430}-\u{44f}].md", "\u{436}.md", true),
        ("\u{65e5}/?.md", "\u{65e5}/\u{672c}.md", true),
        ("\u{65e5}/?.md", "\u{65e5}/\u{672c}\u{672c}.md", false),
        ("[[:upper:]].md", "A.md", true),
        ("[A-z].md", "_.md", true),
        ("[!a-z].md", "a.md", false),
        ("[!a-z].md", "A.md", true),
        ("Docs/[!A-Z]*", "Docs/a/b.md", true),
        ("Docs/[!A-Z]*", "Docs/A/b.md", false),
        ("~/[!W]s/a", "a", true),
        ("[a-Z].md", "b.md", true),
        ("stra?e.md", "stra\u{df}e.md", true),
    ] {
        let gate = gate(&[(Effect::Allow, "Read"), (Effect::Deny, &format!("Read({pattern})"))]).unwrap();
        assert_eq!(!allows(&gate, Access::Read, path), is_denied, "{pattern} on {path}");
    }
}

/// Whether the gate lets this one command start a program.
fn starts(gate: &Gate, line: &str) -> bool {
    command::split(line).is_ok_and(|words| gate.check_command(&Command::at_root(words), CommandUse::AsProgram).is_ok())
}

#[test]
fn a_command_is_judged_by_its_words_and_its_folder() {
    let allowed = ["Bash(python3 tools/a.py *)", "Bash(mv *)", "Bash(rm okf/old/*)", "Bash(touch a b)"];
    let rules = allowed.map(|rule| (Effect::Allow, rule));
    let gate = gate(&[&rules[..], &[(Effect::Deny, "Bash(cat okf/plan.md)")]].concat()).unwrap();
    for (folder, line, usage, is_allowed) in [
        ("", "ls", CommandUse::InShell, true),
        ("", "ls", CommandUse::Writing, false),
        ("okf", "cat plan.md", CommandUse::InShell, false),
        ("okf", "python3 tools/a.py", CommandUse::AsProgram, false),
        ("okf", "python3 ../tools/a.py", CommandUse::AsProgram, true),
        ("okf", "python3 ../tools/a.py", CommandUse::Writing, false),
        ("", "python3 'tools/a.py x'", CommandUse::AsProgram, false),
        ("okf", "mv a b", CommandUse::Writing, true),
        ("", "rm okf/old/a", CommandUse::Writing, true),
        ("", "rm okf/old/../a", CommandUse::Writing, false),
        ("okf", "rm okf/old/a", CommandUse::Writing, false),
        ("", "touch 'a b'", CommandUse::Writing, false),
    ] {
        let command =
            Command { words: command::split(line).unwrap(), folder: Place::Workspace(WsPath::parse(folder).unwrap()) };
        assert_eq!(gate.check_command(&command, usage).is_ok(), is_allowed, "{line} in {folder:?}, {usage:?}");
    }
    assert!(gate.check_redirect().is_err());
}

#[test]
fn an_absolute_path_leads_to_the_workspace_or_to_scratch_space() {
    for (root, text, place) in [
        ("/srv/ws", "/srv/ws/tmp/a", Some("tmp/a")),
        ("/srv/ws", "/okf/a", Some("okf/a")),
        ("/srv/ws", "/tmp/a", Some("/tmp/a")),
        ("/srv/ws", "/srv", Some("/srv")),
        ("/srv/ws", "/srv/other", None),
        ("/srv/ws", "/srv/ws/../other", None),
        ("/tmp/x/ws", "/tmp/x/ws/okf", Some("okf")),
        ("/tmp/x/ws", "/tmp/x/other", None),
        ("/tmp/x/ws", "/tmp/a", Some("/tmp/a")),
    ] {
        let located = Anchors { roots: vec![root.into()], home: None }.locate(&Place::default(), text);
        assert_eq!(located.ok().map(|place| place.to_string()).as_deref(), place, "{text} under {root}");
    }
}

#[test]
fn a_bash_allow_is_exact_and_a_deny_sees_through_respelling() {
    let exact = gate(&[(Effect::Allow, "Bash(python3 a.py)"), (Effect::Allow, "Bash(python3 b.py:*)")]).unwrap();
    for (line, is_allowed) in [
        ("python3 a.py", true),
        ("python3 a.py -x", false),
        ("python3 b.py", true),
        ("python3 b.py -x", true),
        ("python3 b.pyx", false),
    ] {
        assert_eq!(starts(&exact, line), is_allowed, "{line}");
    }
    let wide = gate(&[(Effect::Allow, "Bash"), (Effect::Deny, "Bash(python3 tools/bad.py *)")]).unwrap();
    for line in [
        "python3  tools/bad.py",
        "python3 './tools/bad.py' x",
        "/bin/python3 x/../tools/BAD.py",
        "python3 -u -W ignore -- /tools/bad.py",
    ] {
        assert!(!starts(&wide, line), "{line}");
    }
    for line in ["a | b", "a; b", "a && b", "a > b", "a $(b)", "a \"$B\"", "a `b`", "a\nb", "a 'b", ""] {
        assert!(command::split(line).is_err(), "{line}");
    }
    assert_eq!(command::split("a 'b | $c' d\\;").unwrap(), ["a", "b | $c", "d;"]);
}

#[test]
fn a_pattern_too_large_to_compile_stops_the_load() {
    assert!(gate(&[(Effect::Deny, &format!("Edit({})", "?".repeat(900_000)))]).is_err());
}

#[test]
fn a_command_is_split_as_a_shell_would() {
    for line in ["a \\\n  b", "a b\r\n", "\u{a0}a b\u{a0}", "a b # it's", "a \"\\\nb\""] {
        assert_eq!(command::split(line).unwrap(), ["a", "b"], "{line:?}");
    }
    assert_eq!(command::split(r#"a#b '' "\c\$""#).unwrap(), ["a#b", "", "\\c$"]);
    for line in ["a #'\nb | c #'", "a # \\\nb", "a \\\0"] {
        assert!(command::split(line).is_err(), "{line:?}");
    }
}

#[test]
fn a_deny_of_an_absolute_script_holds_under_a_root_with_capitals() {
    let anchors = Anchors { roots: vec!["/Users/Sam/ws".into()], home: None };
    let spellings = Command::at_root(command::split("python3 ./bad.py").unwrap()).spellings(&anchors);
    assert!(command_rules::restricts(&fold("python3 /Users/Sam/ws/bad.py"), &spellings, &anchors));
}

#[test]
fn a_comment_doesnt_satisfy_an_allow() {
    let gate =
        gate(&[(Effect::Allow, "Bash(a * --dry-run)"), (Effect::Allow, "Bash(b *)"), (Effect::Allow, "Bash(c # d)")])
            .unwrap();
    for (line, is_allowed) in
        [("a x # --dry-run", false), ("a '#' --dry-run", true), ("b x # y", true), ("b # y", true), ("c # d", true)]
    {
        assert_eq!(starts(&gate, line), is_allowed, "{line}");
    }
}

fn rule() -> impl Strategy<Value = (Effect, String)> {
    let effect = prop::sample::select(vec![Effect::Allow, Effect::Allow, Effect::Ask, Effect::Deny]);
    let pattern = "(okf/|\\*\\*/|/)?(a|b|\\*|okf)(/(a|b|\\*\\*|\\*))?/?";
    (effect, "Read|Edit|Write|Grep", pattern).prop_map(|(effect, tool, pattern)| (effect, format!("{tool}({pattern})")))
}

fn compile(rules: &[(Effect, String)]) -> Gate {
    gate(&rules.iter().map(|(effect, text)| (*effect, text.as_str())).collect::<Vec<_>>()).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn order_never_matters_and_a_deny_never_grants(
        mut rules in prop::collection::vec(rule(), 0..6),
        (_, denied) in rule(),
        path in "(okf/)?(a|b|A)(/(a|b))?",
    ) {
        let before = compile(&rules);
        rules.reverse();
        let reversed = compile(&rules);
        rules.push((Effect::Deny, denied));
        let after = compile(&rules);
        for access in [Access::Read, Access::Write] {
            prop_assert_eq!(allows(&before, access, &path), allows(&reversed, access, &path));
            prop_assert!(allows(&before, access, &path) || !allows(&after, access, &path));
        }
        prop_assert!(allows(&after, Access::Read, &path) || !allows(&after, Access::Write, &path));
    }

    #[test]
    fn no_allow_approval_or_hook_beats_a_deny(
        mut rules in prop::collection::vec(rule(), 0..6),
        (_, denied) in rule(),
        path in "(okf/)?(a|b|A)(/(a|b))?",
    ) {
        let alone = compile(&[(Effect::Allow, "Read".into()), (Effect::Allow, "Edit".into()), (Effect::Deny, denied.clone())]);
        rules.extend([(Effect::Allow, denied.clone()), (Effect::Ask, denied.clone()), (Effect::Deny, denied)]);
        let among_others = compile(&rules);
        for access in [Access::Read, Access::Write].into_iter().filter(|access| !allows(&alone, *access, &path)) {
            let verdict = among_others.check_path(&Tool::named("Read"), access, &WsPath::parse(&path).unwrap(), Kind::File);
            let clearance = Clearance { is_whole_call_allowed: true, approved: Vec::from_iter(verdict.clone().err()) };
            prop_assert!(clearance.lift(verdict, true).is_err());
        }
    }

    #[test]
    fn a_limit_never_grants_whatever_is_approved(
        own in prop::collection::vec(rule(), 0..5),
        mut limit in prop::collection::vec(rule(), 0..5),
        asks_by_name: bool,
        path in "(okf/)?(a|b|A)(/(a|b))?",
    ) {
        limit.extend(asks_by_name.then(|| (Effect::Ask, "Write".into())));
        let (own, limit, path) = (compile(&own), compile(&limit), WsPath::parse(&path).unwrap());
        let limited = own.within(&limit);
        for access in [Access::Read, Access::Write] {
            let verdict = |gate: &Gate| gate.check_path(&Tool::named("Write"), access, &path, Kind::File).map(drop);
            let can_pass = |gate: &Gate| verdict(gate).err().is_none_or(|refusal| refusal.needs_approval());
            let mut clearance = Clearance::default();
            limited.check_tool(&Tool::named("Write")).err().into_iter().for_each(|need| clearance.approve(need));
            prop_assert!(!clearance.is_whole_call_allowed);
            prop_assert_eq!(can_pass(&limited), can_pass(&own) && can_pass(&limit));
            prop_assert_eq!(verdict(&limited).is_ok(), verdict(&own).is_ok() && verdict(&limit).is_ok());
        }
    }

    #[test]
    fn no_rule_or_command_panics(text in "(Read|Edit|Bash|mcp__a)?\\(?[~/*?!.{},\\[\\]\\\\aé'\" ]{0,10}\\)?") {
        match gate(&[(Effect::Deny, &text), (Effect::Allow, &text)]) {
            Ok(gate) => prop_assert!(!allows(&gate, Access::Read, "var/a") && !starts(&gate, &text)),
            Err(problems) => prop_assert!(problems[0].contains("gate.json")),
        }
    }
}

#[test]
fn a_verdict_doesnt_depend_on_the_folder_asked_about_before() {
    let gate = gate(&[(Effect::Allow, "Read(a/**)"), (Effect::Deny, "Read(**/secrets/**)")]).unwrap();
    let asked = ["a/b/c", "a/secrets/c", "a/b/d", "ab/c", "a/secrets/b/c", "a/c", "c"];
    assert_eq!(asked.map(|path| allows(&gate, Access::Read, path)), [true, false, true, false, false, true, false]);
}

#[test]
fn an_allow_judges_the_path_that_is_run() {
    for (rule, line, is_allowed) in [
        ("python3 tools/*", "python3 tools/a.py ../b", true),
        ("python3 tools/*", "python3 tools/sub/../a.py", true),
        ("python3 tools/*", "python3 tools/../okf/x.py", false),
        ("python3 tools/*", "python3 tools/'..'/okf/x.py", false),
        ("python3 tools/*", "python3 tools/.\\./okf/x.py", false),
        ("python3 ./tools/*", "python3 ./tools/a.py", true),
        ("python3 ./tools/*", "python3 ./tools/../okf/x.py", false),
        ("python3 /home/sam/ws/tools/*", "python3 /home/sam/ws/tools/../okf/x.py", false),
        ("python3 */stats.py", "python3 tools/stats.py", true),
        ("python3 */stats.py", "python3 okf/x.py tools/stats.py", false),
        ("python3 tools/*.py", "python3 tools/x.txt a.py", false),
        ("python3 *", "python3 tools/../okf/x.py", true),
        ("python3 a.py b/../c", "python3 a.py b/../c", true),
        ("render docs/*", "render docs/../okf/a.md", false),
    ] {
        let gate = gate(&[(Effect::Allow, &format!("Bash({rule})"))]).unwrap();
        assert_eq!(starts(&gate, line), is_allowed, "{rule} on {line}");
    }
}

#[test]
fn credentials_are_known_by_name_at_any_depth_and_as_copies() {
    let hidden = "id_rsa ID_RSA id_ed25519_work .ssh/config .aws/credentials .npmrc .envrc .env~ #.env# prod.env \
        prod.env.bak .prod.env.swp .env.production a.pem a.key.1 terraform.tfstate.backup .docker/config.json \
        .netrc.old var.old/a var.tar.gz var~/a .kubeconfig.swp var-2026-12-30.tar var_backup.tar .ssh_old/config \
        .aws_backup/credentials .env(1) .envrc.private prod.env.2026-12-01 server.key_old .docker/config.json.bak \
        terraform.tfvars.json deploy_key client_secret_1.json secrets.yml .dev.vars env.bak";
    let open = "id_rsa.pub id_rsa-rotation.md .env.example environment.rs key keys.rs config.json var.rs 1.2 var/a ~ # \
        deploy_key.pub api_key/mod.rs client_secret.py env/a var-2024/a.md kubeconfig.go";
    let gate = gate(&[(Effect::Allow, "Read"), (Effect::Allow, "Edit(okf/**)")]).unwrap();
    for (names, is_open) in [(hidden, false), (open, true)] {
        for path in names.split_whitespace().flat_map(|name| [format!("a/b/{name}"), format!("okf/{name}")]) {
            assert_eq!(allows(&gate, Access::Read, &path), is_open, "{path}");
        }
    }
    assert!(allows(&gate, Access::Read, "okf/kubeconfig/a.md") && !allows(&gate, Access::Read, "kubeconfig/prod"));
}

#[test]
fn only_an_allow_of_the_very_file_opens_a_credential() {
    for (rule, path, access, is_allowed) in [
        ("Read(certs/ca.pem)", "certs/ca.pem", Access::Read, true),
        ("Read(./.npmrc)", ".npmrc", Access::Read, true),
        ("Read(~/ws/.ssh/config)", ".ssh/config", Access::Read, true),
        ("Edit(okf/talk.key)", "okf/talk.key", Access::Write, true),
        ("Read(okf/talk.key)", "okf/talk.key", Access::Write, false),
        ("Read(.npmrc)", "sub/.npmrc", Access::Read, false),
        ("Read(*.pem)", "ca.pem", Access::Read, false),
        ("Read(.ssh)", ".ssh/id_rsa", Access::Read, false),
        ("Read(.ssh/**)", ".ssh/id_rsa", Access::Read, false),
        ("Grep(ca.pem)", "ca.pem", Access::Read, false),
        ("Read(.env)", ".env", Access::Read, false),
    ] {
        let gate = gate(&[(Effect::Allow, "Read"), (Effect::Allow, "Edit"), (Effect::Allow, rule)]).unwrap();
        assert_eq!(allows(&gate, access, path), is_allowed, "{rule} on {path}");
    }
}
