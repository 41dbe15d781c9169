//! The MCP project's conformance suite, less the scenarios that need its own fixture tools.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Run, Workspace, run};

/// The suite can't send a token, so this adds one after each request line, and changes nothing else.
fn proxy(address: String, token: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let relay = move |mut client: TcpStream| {
        let (mut server, line) =
            (TcpStream::connect(&address).unwrap(), format!(" HTTP/1.1\r\nauthorization: Bearer {token}\r\n"));
        let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || (std::io::copy(&mut answers, &mut back), back.shutdown(Shutdown::Both)));
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(count @ 1..) = client.read(&mut buffer) {
                let _ = server
                    .write_all(String::from_utf8_lossy(&buffer[..count]).replace(" HTTP/1.1\r\n", &line).as_bytes());
            }
        });
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(relay));
    url
}

offline_test! {
    fn the_scenarios_for_any_server_pass_in_both_eras() {
        let workspace = Workspace::new();
        let served = workspace.serve("");
        let url = proxy(served.address.clone(), workspace.token("claude-code"));
        let check = |year: &str, arguments: &[&str]| -> Run {
            let modules = PathBuf::from(std::env::var_os("OPENSTATION_TEST_CONFORMANCE").unwrap());
            let mut node = Command::new(modules.join(".bin/node"));
            node.env_clear().env("HOME", &workspace.home).current_dir(&workspace.home);
            node.arg(modules.join(format!("conformance-{year}/dist/index.js"))).args(["server", "--url", &url]);
            run(node.args(arguments), "")
        };
        for scenario in ["server-initialize", "ping", "tools-list", "resources-list", "server-sse-multiple-streams", "dns-rebinding-protection"] {
            check("2025", &["--scenario", scenario]).succeeds().prints(" 0 failed");
        }
        let modern = |scenario| check("2026", &["--spec-version", "2026-07-28", "--scenario", scenario]);
        for scenario in ["tools-list", "dns-rebinding-protection", "caching", "http-header-validation"] {
            modern(scenario).succeeds().prints(" 0 failed");
        }
        // Four of its 25 checks call fixture tools.
        let stateless = modern("server-stateless").prints("Passed: 21/25");
        assert_eq!(stateless.stdout.matches("Error: Not testable: server does not list the diagnostic tool").count(), 4);
    }
}
