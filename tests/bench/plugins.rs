//! A warm start with many plugins, beside one with none.

use crate::measure::{compare, times};
use crate::support::{Workspace, fixture};

const COUNT: usize = 100;

pub fn run() {
    let (bare, full) = (Workspace::new(), Workspace::new());
    for number in 0..COUNT {
        // The name goes into the component, so each has other bytes, and its own compiled code.
        let manifest = format!("name: p{number}\nkind: tool\nrequests: {{read: [okf/**], hosts: [example.com]}}");
        full.write("../../project/plugin.wasm", fixture("v1/probe")).write("../../project/plugin.yaml", manifest);
        full.sh("plugin add project --yes --agent notes").succeeds();
    }
    full.sh("tool list").prints("mcp__p99__run");
    let starts = |workspace: &Workspace| times(11, || _ = workspace.get("okf/index.md").succeeds()).split_off(1);
    compare(&format!("Start and one Read with {COUNT} plugins, against none"), 2.0, || starts(&full), || starts(&bare));
}
