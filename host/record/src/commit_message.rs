//! Writes our commits' messages, and reads them back. A message holds paths and names, but never any text from a
//! conversation.

use base::text::count;
use formats::okf::is_markdown;
use gate::WsPath;

use crate::Author;
use crate::git::Git;
use crate::outside::is_mark_file;

/// The domains of the email addresses in commits by agents and by actors.
const AGENTS_DOMAIN: &str = "agents.openstation.invalid";
const ACTORS_DOMAIN: &str = "actors.openstation.invalid";

const HAND_EDITS_REASON: &str = "OpenStation was about to change them.";

/// What a commit does to one file. Git stores neither moves nor why a file changed, so the message does.
pub enum Line {
    Add(WsPath),
    Remove(WsPath),
    Update(WsPath),
    Move(WsPath, WsPath),
    /// Only the file's links were rewritten.
    Relink(WsPath),
}

impl Line {
    fn is_mark(&self) -> bool {
        matches!(self, Self::Add(path) | Self::Remove(path) if is_mark_file(path))
    }

    fn is_note(&self) -> bool {
        matches!(self, Self::Add(path) | Self::Update(path) if is_markdown(path))
    }

    fn verb_and_object(&self) -> (&'static str, String) {
        let (verb, object) = match self {
            Self::Add(path) => ("Add", path.to_string()),
            Self::Remove(path) => ("Remove", path.to_string()),
            Self::Update(path) => ("Update", path.to_string()),
            Self::Move(from, to) => ("Move", format!("{from} to {to}")),
            Self::Relink(path) => ("Relink", path.to_string()),
        };
        (verb, one_line(&object))
    }
}

/// Returns a commit's author, or `None` for git's configured user, and its message. With no `author`, the changes are
/// a person's own edits.
pub fn compose(git: &Git, author: Option<Author>, lines: &[Line]) -> (Option<(String, String)>, String) {
    let main = Vec::from_iter(lines.iter().filter(|line| !line.is_mark() && !matches!(line, Line::Relink(_))));
    let notes = Vec::from_iter(main.iter().filter(|line| line.is_note()));
    let (action, what) = match (&main[..], lines) {
        ([], [Line::Remove(_), ..]) => ("Verify", "a file with text from outside".into()),
        (&[line], _) | (_, [line]) => line.verb_and_object(),
        ([_, ..], _) if main.iter().all(|line| matches!(line, Line::Move(..))) => {
            ("Move", format!("{} files in okf/", main.len()))
        }
        _ if let [note] = notes[..]
            && main.iter().all(|line| line.is_note() || matches!(line, Line::Add(_))) =>
        {
            let (verb, note) = note.verb_and_object();
            (verb, format!("{note} with {}", count(main.len() - 1, "file")))
        }
        _ => ("Change", format!("{} files in okf/", lines.iter().filter(|line| !line.is_mark()).count())),
    };
    // A move is listed even if it is alone, since the subject's wording depends on the author.
    let list = match lines {
        [Line::Add(_) | Line::Remove(_) | Line::Update(_)] => String::new(),
        _ => {
            String::from_iter(lines.iter().map(Line::verb_and_object).map(|(verb, it)| format!("{verb} {it}\n"))) + "\n"
        }
    };
    match author {
        None | Some(Author::Remote) => {
            (None, format!("Keep edits made by hand to {what}\n\n{list}{HAND_EDITS_REASON}\n"))
        }
        Some(Author::Host { action }) => (None, format!("{action} {what}\n\n{list}By: OpenStation\n")),
        Some(Author::Undo { asked_by }) => {
            let what = match lines {
                [Line::Move(_, to)] => one_line(to.as_str()),
                _ => what,
            };
            (None, format!("Undo changes to {what}\n\n{list}Asked-by: {}\n", one_line(&asked_by)))
        }
        Some(Author::Person { action, name }) => {
            (git.fallback_author(&name), format!("{action} {what}\n\n{list}By: {}\n", one_line(&name)))
        }
        Some(Author::Actor { name, label, token }) => {
            let label = one_line(&label);
            let message =
                format!("{action} {what} ({name}, {label})\n\n{list}Actor: {name}\nLabel: {label}\nToken: {token}\n");
            (Some((name.clone(), format!("{name}@{ACTORS_DOMAIN}"))), message)
        }
        Some(Author::Agent { name, identity, asked_by, turn }) => {
            let trailers = format!("Agent: {}\nAsked-by: {}\nTurn: {turn}\n", one_line(&identity), one_line(&asked_by));
            let email = format!("{name}@{AGENTS_DOMAIN}");
            (Some((name, email)), format!("{action} {what}\n\n{list}{trailers}"))
        }
    }
}

/// Each way to read a "Move" line as an old and a new path. A name can hold " to ", so the caller must pick the pairs
/// that match the commit.
pub fn possible_moves(message: &str) -> impl Iterator<Item = (WsPath, WsPath)> {
    objects_of("Move ", message).flat_map(|paths| {
        let split = |(at, _)| WsPath::parse(&paths[..at]).ok().zip(WsPath::parse(&paths[at + " to ".len()..]).ok());
        paths.match_indices(" to okf/").filter_map(split)
    })
}

pub fn relinked_paths(message: &str) -> impl Iterator<Item = &str> {
    objects_of("Relink ", message)
}

/// Who asked for the change: the person in a conversation, the label of an actor's token, or the person at a command.
pub fn asker(message: &str) -> Option<&str> {
    let asker = ["Asked-by: ", "Label: ", "By: "].into_iter().find_map(|key| objects_of(key, message).next());
    asker.filter(|name| !["", "OpenStation"].contains(name))
}

/// The first word of the subject, such as "Verify", if a person made the commit with one of our commands or pages.
pub fn action(message: &str) -> Option<&str> {
    let is_undo = message.starts_with("Undo ") && objects_of("Asked-by: ", message).next().is_some();
    message.split(' ').next().filter(|_| is_undo || objects_of("By: ", message).next().is_some())
}

/// The notebook that the commit adopts, if it is an adoption.
pub fn adopted_notebook(message: &str) -> Option<WsPath> {
    action(message)?;
    WsPath::parse(message.lines().next()?.strip_prefix("Adopt ")?).ok()
}

fn objects_of<'a>(start: &'static str, message: &'a str) -> impl Iterator<Item = &'a str> {
    message.lines().skip(1).filter_map(move |line| line.strip_prefix(start))
}

/// Whether this is the email address of an agent or an actor.
pub fn is_agents_address(email: &str) -> bool {
    [AGENTS_DOMAIN, ACTORS_DOMAIN].iter().any(|domain| email.ends_with(domain))
}

/// Replaces control characters, so that a name can't add a line to a commit message.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Whether OpenStation wrote this commit message. Such a commit holds changes that someone was told were saved.
pub fn is_our_message(message: &str) -> bool {
    message
        .lines()
        .any(|line| ["Asked-by: ", "Actor: ", "By: ", HAND_EDITS_REASON].iter().any(|start| line.starts_with(start)))
}
