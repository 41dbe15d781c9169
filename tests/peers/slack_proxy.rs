//! Slack's socket over TLS, through a proxy on loopback.

use std::process::Command;

use serde_json::Value;

use crate::support::slack::Slack;
use crate::support::{Chat, Workspace, repository, run};

#[test]
#[ignore = "needs python3 and openssl"]
fn the_socket_goes_through_the_proxy_unless_no_proxy_names_it() {
    let mut workspace = Workspace::team();
    let (slack, home) = (Slack::join(&mut workspace), workspace.home.clone());
    let outside = |program: &str| {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &home).current_dir(&home);
        command
    };
    let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for arguments in [
        "-subj /CN=other -keyout other.key -out other.pem",
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=socket -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost \
         -addext basicConstraints=CA:FALSE",
    ] {
        run(outside("openssl").args(certify.split(' ').chain(arguments.split(' '))), "").succeeds();
    }
    let socket_port = url::Url::parse(&slack.state.lock().socket_url).unwrap().port().unwrap();
    let mut python = outside("python3");
    python.arg(repository().join("tests/peers/slack_proxy.py")).arg(socket_port.to_string());
    let mut proxy = Chat::start(python);
    let ports = serde_json::from_str::<Value>(&proxy.until("ports")).unwrap()["ports"].take();
    let use_port = |port: &Value| slack.state.lock().socket_url = format!("wss://localhost:{port}/link");
    let trusted = |name: &str| home.join(name).display().to_string();
    workspace.configure("plugins.slack.settings.socketHost", "'localhost:*'");
    workspace.set_env("HTTPS_PROXY", &format!("http://127.0.0.1:{}", ports[0]));

    // Nothing listens on port 1, so only the proxy can reach this socket.
    use_port(&1.into());
    workspace.set_env("SSL_CERT_FILE", &trusted("other.pem")).sh("doctor").prints("its certificate isn't trusted");
    let serve = workspace.set_env("SSL_CERT_FILE", &trusted("ca.pem")).start_serving();
    slack.ask("U0000000001", "help");
    proxy.until("CONNECT localhost:1 ");
    drop(serve);

    workspace
        .set_env("NO_PROXY", "localhost")
        .sh("doctor")
        .prints("connector slack: https://localhost:1: Connection refused");
    use_port(&ports[1]);
    workspace.sh("doctor").prints("connector slack: @notes in Example");

    // A proxy could resolve a name that only a wildcard covers to a private address.
    use_port(&1.into());
    workspace.set_env("NO_PROXY", "").configure("plugins.slack.settings.socketHost", "'*:*'");
    workspace.sh("doctor").prints("a wildcard grant never reaches a private address");
}
