//! Mistakes in roles, people and channels.

use crate::support::{MANIFEST, PEOPLE, ROLES, Workspace};

#[test]
fn each_names_its_file_key_and_fix() {
    let channel = "- id: review";
    for (file, old, new, message) in [
        (ROLES, "    scope: person\n", "", ":3: roles.member.scope: it is required"),
        (ROLES, "scope: person", "scope: persno", "did you mean `person`?"),
        (ROLES, "scope: person", "scope: person\n    allow: [Read]", "roles.member.allow: it would do nothing"),
        (ROLES, "scope: person", "scope: person\n    required: true", "roles.member.required: it would do nothing"),
        (ROLES, "- Read\n", "- Read([a)\n", "roles.reader.allow[0]: Read([a): unclosed character class"),
        (ROLES, "allow:\n      - Read\n", "allow: Read\n", "write a list"),
        (ROLES, "PreToolUse", "PostToolUse", "unknown field `PostToolUse`"),
        (ROLES, "Write|Edit", "Wirte|Edit", "did you mean `Write`?"),
        (ROLES, "Write|Edit|notebook_write|notebook_update", "Write(okf/**)", "is a rule"),
        (ROLES, "Write|Edit|notebook_write|notebook_update", "Write, notebook_.*", "with `|` and no spaces"),
        (MANIFEST, "profile: admin", "claudeSettings:", "give it a value"),
        (PEOPLE, "1000000002", "+15551234567", "give the numeric user id"),
        (ROLES, "python3 .claude", "bash .claude", "write it as `python3 SCRIPT.py"),
        (ROLES, "no_phone_numbers.py", "gone.py", "gone.py is missing"),
        (ROLES, ".claude/hooks/no_phone_numbers.py", "okf/hook.py", "no hook runs from there"),
        (MANIFEST, "reader, scheduler]", "admin, scheduler]", "roles[1]: `admin` has `scope: person`"),
        (MANIFEST, "roles: [admin]", "roles: [reader]", "channels[0].roles[0]: `reader` has `scope: agent`"),
        (MANIFEST, "roles: [admin]", "roles:", "channels[0].roles: it is empty"),
        (MANIFEST, "type: dm", "type:", "channels[0].type"),
        (MANIFEST, "connector: slack", "connector: slakc", "did you mean `slack`?"),
        (MANIFEST, "profile: admin", "claudeSettings: gone", "settings.gone.json, is missing"),
        (
            MANIFEST,
            "profile: admin",
            "claudeSettings: lax",
            r#"required role private-state; add ["Read(.env.*)","Read(**/secrets/**)"]"#,
        ),
        (MANIFEST, channel, "- {connector: Slack, type: dm}", "ambiguous, as agents.notes.channels[0]"),
        (MANIFEST, channel, "- {type: dm}", "a `type` needs it"),
        (MANIFEST, channel, "- {profile: admin}", "give it or an `id`"),
        (MANIFEST, channel, "- review", "expected a channel's keys"),
        (MANIFEST, "identity: agent:reviewer", "default: true", "notes has `default: true` too"),
        (MANIFEST, "identity: agent:reviewer", "claudeSettings: notes", "give each its own label"),
        (MANIFEST, "identity: agent:reviewer", "executor: claude", "there is no executor `claude`"),
        (MANIFEST, "identity: agent:reviewer", "exempt: {private-state: why}", "also holds this role"),
        (PEOPLE, "role: admin", "role: reader", "members[0].role: `reader` has `scope: agent`"),
        (PEOPLE, "    role: admin\n", "", "members[0].role: it is required"),
        (PEOPLE, "role: admin", "role: admin\n    claudeSettings: lax", "lacks denies of the required role"),
        (PEOPLE, "members:", "defaultRole: membre\nmembers:", "did you mean `member`?"),
        (PEOPLE, "telegram: 1000000002", "email: Admin@Example.com", "belongs to both an-admin and a-member"),
        (PEOPLE, "telegram: 1000000002", "telegram: '@someone'", "give the numeric user id"),
        (PEOPLE, "id: a-member", "id: An-Admin", "is listed twice"),
        (PEOPLE, "id: a-member", "id: ../x", "is not a name"),
    ] {
        let workspace = Workspace::team();
        workspace.write(".claude/settings.lax.json", r#"{"permissions": {"deny": ["Read(.env)"]}}"#);
        let run = workspace.replace(file, old, new).sh("dev").exits(2).says(file).says(message);
        assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    }
}

#[test]
fn all_are_reported_at_once_with_their_lines() {
    let workspace = Workspace::team();
    workspace.write(
        ROLES,
        "roles:\n  a: {scope: agent, alow: [Raed], deny: ['Read([)']}\n  a: {}\n  ../x: {}\n  b: {scope: person}\n",
    );
    workspace.write(MANIFEST, "agents:\n  notes:\n    roles: [a, c]\n    profil: gone\n    channels:\n      - 3\n      - {id: x, roles: [b]}\n");
    workspace.write(PEOPLE, "members:\n  - role: b\n  - id: p\n    role: z\n");
    let run = workspace.sh("dev").exits(2);
    let expected = [
        "roles.yaml:2: roles.a.alow: unknown field `alow`",
        "roles.yaml:2: roles.a.allow[0]: Raed: there is no tool",
        "roles.yaml:2: roles.a.deny[0]: Read([): unclosed",
        "roles.yaml:3: roles.a: duplicate entry",
        "roles.yaml:4: roles.../x: \"../x\" is not a name",
        "openstation.yaml:3: agents.notes.roles[1]: the role `c` isn't declared",
        "openstation.yaml:4: agents.notes.profil: unknown field",
        "openstation.yaml:4: agents.notes.profile: .openstation/profiles/gone.md is missing",
        "agents.notes.channels[0]: invalid type",
        "openstation.yaml:7: agents.notes.channels[1].roles[0]: .openstation/profiles/b.md is missing",
        "people.yaml:2: members[0]: missing field `id`",
        "people.yaml:4: members[1].role: the role `z` isn't declared",
    ];
    let run = expected.iter().fold(run, |run, line| run.says(line));
    assert_eq!(run.stderr.lines().count(), expected.len(), "{}", run.stderr);
}

#[test]
fn a_roster_under_a_wrong_name_does_not_let_everyone_in() {
    for name in ["people.yml", "People.yaml"] {
        let workspace = Workspace::new();
        workspace.write(&format!(".openstation/{name}"), "members: []").sh("dev").exits(2).says("rename it to");
    }
}

#[test]
fn a_bomb_a_huge_file_and_endless_mistakes_are_cut_short() {
    let levels = (1..30).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{},", level - 1).repeat(9)));
    let bomb = format!("k0: &k0 [x]\n{}", String::from_iter(levels));
    let endless = String::from_iter((0..2000).map(|number| format!("k{number}: 1\n")));
    for file in [MANIFEST, ROLES, PEOPLE] {
        let workspace = Workspace::team();
        workspace.write(file, &bomb).sh("dev").exits(2).says(file).says("aliases expand too far");
        workspace.write(file, &endless).sh("dev").exits(2).says("there may be more");
        std::fs::File::create(workspace.path(file)).unwrap().set_len(100 << 20).unwrap();
        workspace.sh("dev").exits(2).says(file).says("larger than the limit");
    }
}

#[test]
fn anchors_merges_and_windows_files_read_like_plain_ones() {
    let workspace = Workspace::team();
    let before = workspace.sh("members list --json").succeeds().stdout;
    workspace.replace(ROLES, "  member:\n", "  member: &person\n").replace(
        ROLES,
        "  admin:\n    scope: person",
        "  admin:\n    <<: *person",
    );
    for file in [MANIFEST, ROLES, PEOPLE] {
        workspace.write(file, format!("\u{feff}---\n\n{}", workspace.read(file)).replace('\n', "\r\n"));
    }
    workspace.sh("gates check").succeeds();
    assert_eq!(workspace.sh("members list --json").stdout, before);
}
