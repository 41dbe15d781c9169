//! OpenStation beside its peers, in one run. `.ci/bench` installs them; see `docs/reference/performance.md`.

#[path = "../support/mod.rs"]
mod support;

mod basic_memory;
mod commits;
mod contention;
mod corpus;
mod cranfield;
mod earlier_build;

mod gateway;
mod growth;
mod measure;
mod moves;
mod notebook_calls;
mod plugins;
mod python_tool;
mod ranking;
mod review;
mod serving;
mod shell;
mod stdio;
mod teams;
mod tools;
mod turn;
mod uploads;
mod vectors;

use support::claude::reran_offline;

/// These start another product, which gets only loopback. Dovecot, in `serve`, can't change user in that namespace.
const OFFLINE: [&str; 6] = ["stdio", "turn", "basic-memory", "ranking", "vectors", "gateway"];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, part) in [
        ("stdio", stdio::run as fn()),
        ("tools", tools::run),
        ("shell", shell::run),
        ("turn", turn::run),
        ("commits", commits::run),
        ("moves", moves::run),
        ("contention", contention::run),
        ("basic-memory", basic_memory::run),
        ("ranking", ranking::run),
        ("vectors", vectors::run),
        ("earlier-build", earlier_build::run),
        ("growth", growth::run),
        ("teams", teams::run),
        ("serve", serving::run),
        ("uploads", uploads::run),
        ("gateway", gateway::run),
        ("plugins", plugins::run),
        ("python-tool", python_tool::run),
        ("review", review::run),
    ] {
        let is_wanted = wanted.is_empty() || wanted.iter().any(|it| it == name);
        if is_wanted && !(cfg!(target_os = "linux") && OFFLINE.contains(&name) && reran_offline(&[name])) {
            part();
        }
    }
}
