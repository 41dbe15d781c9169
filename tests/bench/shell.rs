//! The shell, beside real bash with the GNU tools, and beside just-bash.

use std::time::Duration;

use serde_json::json;

use crate::corpus::filled;
use crate::measure::{NO_TARGET, bare, compare, median, medians, output, peer, report, times};
use crate::support::{StdioClient, Workspace};

const PIPELINE: &str = "grep -rh '^title:' okf | sort | uniq -c | sort -rn";
const GREP: &str = "grep -rl zebra okf";
/// This pattern has no literal text by which files could be ruled out.
const UNFILTERED_GREP: &str = "grep -rl '[z]ebra' okf";
const FIND: &str = "find okf -name '*.md' | wc -l";

/// Times a line inside one warm Node process, on the real folder, and prints each time in nanoseconds.
const JUST_BASH: &str = "
const { Bash, OverlayFs } = await import('just-bash');
const [root, line] = process.argv.slice(1), samples = [];
for (let round = 0; round < 100; round++) {
    const start = process.hrtime.bigint(), fs = new OverlayFs({ root });
    const { stdout } = await new Bash({ fs, cwd: fs.getMountPoint() }).exec(line);
    if (stdout.split('\\n').length !== 21) throw new Error(stdout);
    samples.push(Number(process.hrtime.bigint() - start));
}
console.log(JSON.stringify(samples.slice(50)));";

pub fn run() {
    let small = filled(20, 2000);
    let mut client = StdioClient::connect(&small);
    let expected = in_bash(&small, PIPELINE);
    let mut ours = || in_sandbox(&mut client, PIPELINE, &expected, 50);
    let work = "A four-stage pipeline on 20 notes";
    compare(&format!("{work}, against bash -c"), 1.0, &mut ours, || times(50, || _ = in_bash(&small, PIPELINE)));
    if let Some(modules) = peer("OPENSTATION_BENCH_MODULES") {
        let mut node = bare("node");
        node.current_dir(modules).args(["--input-type=module", "-e", JUST_BASH]).arg(&small.root).arg(PIPELINE);
        let just_bash = || {
            serde_json::from_str::<Vec<u64>>(&output(&mut node))
                .unwrap()
                .into_iter()
                .map(Duration::from_nanos)
                .collect()
        };
        compare(&format!("{work}, against just-bash"), 1.0, ours, just_bash);
    }

    let (large, huge) = (filled(5000, 7000), filled(50_000, 7000));
    let (mut client, mut huge_client) = (StdioClient::connect(&large), StdioClient::connect(&huge));
    for (line, target) in [(GREP, 3.0), (UNFILTERED_GREP, NO_TARGET), (FIND, 8.0)] {
        let expected = in_bash(&large, line);
        let [ours, theirs] =
            medians(|| in_sandbox(&mut client, line, &expected, 5), || times(5, || _ = in_bash(&large, line)));
        let figures = format!("`{line}` over 5,000 notes of 7 KB, against GNU's: {ours:.2?} against {theirs:.2?}");
        report(&figures, ours.div_duration_f64(theirs), target);
        let tenfold = median(in_sandbox(&mut huge_client, line, &in_bash(&huge, line), 5));
        report(
            &format!("`{line}` over 50,000, against 5,000: {tenfold:.2?}"),
            tenfold.div_duration_f64(ours),
            NO_TARGET,
        );
    }
}

/// Each sample is a whole MCP call. The lines are compared in any order, since GNU's tools don't sort a folder.
fn in_sandbox(client: &mut StdioClient, line: &str, expected: &str, count: usize) -> Vec<Duration> {
    let sorted = |text: &str| std::collections::BTreeSet::from_iter(text.lines().map(String::from));
    let mut call = || client.call("Bash", json!({"command": line}));
    assert_eq!(sorted(&call()), sorted(expected));
    times(count, || _ = call())
}

fn in_bash(workspace: &Workspace, line: &str) -> String {
    output(bare("bash").env("PATH", "/usr/bin:/bin").args(["-c", line]).current_dir(&workspace.root))
}
