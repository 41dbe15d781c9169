//! Describes in words what a plugin can do, for a person deciding whether to trust it.

use config::{
    Capabilities, Interface, Origin, PluginKind, SecretEntry, Settings, Slot, WEBHOOK, WebhookMethod, address,
};
use gate::{BASH, OKF};
use indexmap::IndexSet;
use sandbox::ToolSource;

use super::{Artifact, Scratch};

/// Describes what any plugin of this kind can do, whatever it is granted.
pub fn kind_of_plugin(kind: PluginKind) -> String {
    match kind {
        PluginKind::Tool => "It sees the arguments of its calls, and what it returns is read by the model.".into(),
        PluginKind::Executor => {
            "It sees an agent's whole conversation, and can call every tool that the agent may.".into()
        }
        PluginKind::Connector => {
            "It sees the replies to its messages, and can speak as anyone with a handle on it.".into()
        }
        PluginKind::Command => {
            format!("`{BASH}` runs it by name, with no network, for any agent whose rules allow that.")
        }
    }
}

/// Describes each capability in a phrase that completes "It may".
pub fn capabilities(capabilities: &Capabilities, settings: &Settings) -> Vec<String> {
    let Capabilities { read, write, uses, hosts, secrets } = capabilities;
    let place = |text: &str| {
        let address = address(text, settings).unwrap_or_default();
        match Origin::parse(&address) {
            _ if address.is_empty() => {
                format!("the address that you put in its setting {}", text.trim_start_matches('$'))
            }
            Ok(origin) if origin.host == "*" => format!("any public server, over {}", origin.scheme),
            // Show the parsed origin, because a URL can be spelled to look like another server's.
            Ok(origin) if text.starts_with('$') => {
                format!("{origin} (its setting {})", text[1..].trim_end_matches(":*"))
            }
            Ok(origin) => origin.to_string(),
            Err(_) => "an address that isn't valid".into(),
        }
    };
    let secret = |SecretEntry { env, origin, slot, method, hmac, .. }: &SecretEntry| {
        let slot = match slot {
            Slot::Bearer => "a bearer token".into(),
            Slot::Basic => "a user and password".into(),
            Slot::Header(name) => format!("the header {name}"),
            Slot::Query(key) => format!("the query parameter {key}"),
            Slot::Segment(_) => "part of the path".into(),
            Slot::Login => "a mail password".into(),
        };
        let value = env.as_ref().map_or("a secret".into(), |variable| format!("the value of {variable}"));
        if origin == WEBHOOK {
            let method = if *method == Some(WebhookMethod::Get) { "GET" } else { "POST" };
            let proof =
                if hmac.is_some() { format!("are signed with {value}, in") } else { format!("carry {value} as") };
            return format!(
                "be sent {method} requests through `serve`, if they {proof} {slot}; it never sees the secret"
            );
        }
        format!("have {value} sent to {}, as {slot}, without seeing it", place(origin))
    };
    let interface = |interface: &Interface| match interface {
        Interface::Notebooks => "use the notebook tools, on the notes that it may read or write",
        Interface::Reply => "send the files that it may read with the agent's reply",
        Interface::Skills => "load skills",
        Interface::Commands => "run the sandboxed commands that the agent may",
        Interface::ClaudeCode => "run Claude Code, with your login",
        Interface::Membership => "say which of its senders are admitted, for as long as there is no roster",
        Interface::Web => "put anything that it sees in the address of a web page that the agent may fetch",
        Interface::Websocket => "keep WebSockets open to its servers",
    };
    let files =
        |pattern: &String| if pattern == "**" { "every file that the agent may".into() } else { pattern.clone() };
    let mut lines: Vec<String> = read.iter().map(|pattern| format!("read {}", files(pattern))).collect();
    for pattern in write {
        let limit = if pattern.starts_with(OKF) { "" } else { ", though it can change only what is under okf/" };
        lines.push(format!("read, change and delete {}{limit}", files(pattern)));
    }
    lines.extend(uses.iter().map(|used| interface(used).to_owned()));
    lines.extend(hosts.iter().map(|host| format!("send anything that it sees to {}", place(host))));
    lines.extend(secrets.iter().map(secret));
    lines
}

/// Says that a plugin is granted nothing, and which flags could change that.
pub fn no_access(artifact: &Artifact) -> String {
    let hint = match artifact.summary.kind {
        _ if artifact.summary.manifest.is_some() => "",
        PluginKind::Tool => " --read, --write, --host and --secret give it some.",
        PluginKind::Command => " --read and --write give it files.",
        PluginKind::Executor | PluginKind::Connector => " --host and --secret give it servers and secrets.",
    };
    format!("It gets no files, network or secrets.{hint}")
}

/// Ends a message which says that a plugin has no tools.
pub fn why_no_tools(artifact: &Artifact, scratch: &Scratch) -> String {
    match scratch.tool_warnings().join("\n") {
        none if none.is_empty() && artifact.summary.tools == ToolSource::Python => {
            "; put `@tool()` above a function in plugin.py".into()
        }
        warnings => format!("\n{warnings}"),
    }
}

/// Describes the tools that are marked safe, in a phrase that completes "It may".
pub fn safe_tools(safe: &[String]) -> Option<String> {
    (!safe.is_empty()).then(|| format!("send with {} and no approval, even after text from outside", safe.join(", ")))
}

/// Names the interfaces that the component imports. Importing an interface doesn't grant access to it.
pub fn imports<'a>(imports: &'a [String]) -> IndexSet<&'a str> {
    let word =
        |import: &'a String| match import.split_once('/').map(|(package, rest)| (package, rest.split('@').next())) {
            Some(("openstation:plugin", Some("types" | "chat")) | ("wasi:io", _)) => None,
            Some(("openstation:plugin", interface)) => interface,
            Some(("wasi:filesystem", _)) => Some("files"),
            Some(("wasi:http", _)) => Some("HTTP"),
            Some(("wasi:sockets", _)) => Some("sockets (never granted)"),
            Some(("wasi:clocks", _)) => Some("clocks"),
            Some(("wasi:random", _)) => Some("random numbers"),
            Some(("wasi:cli", _)) => Some("standard streams"),
            _ => Some(&**import),
        };
    imports.iter().filter_map(word).collect()
}
