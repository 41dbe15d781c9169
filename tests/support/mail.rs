//! Real Dovecot and a real SMTP server, over TLS, under a certificate authority made for the test.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::Value;
use tempfile::TempDir;

use super::{Chat, Workspace, eventually, repository, run};

pub const ADDRESS: &str = "notes@example.org";
pub const PASSWORD: &str = "dummy-mail-credential";
pub const PASSED: &str = "Authentication-Results: mx.example.org; dmarc=pass header.from=example.com\r\n";

pub struct MailServers {
    dovecot: Chat,
    smtp: Chat,
    folder: TempDir,
    delivered: u32,
    pub starttls_imap: String,
    pub starttls_smtp: String,
    /// It offers no STARTTLS.
    pub plain_smtp: String,
}

impl MailServers {
    pub fn join(workspace: &mut Workspace) -> Self {
        Self::start(workspace.set_env("EMAIL_PASSWORD", PASSWORD), None)
    }

    /// Servers that take no password, and ask `introspection_url` about each OAuth token.
    pub fn join_with_tokens(workspace: &mut Workspace, introspection_url: &str) -> Self {
        Self::start(workspace, Some(introspection_url))
    }

    fn start(workspace: &mut Workspace, introspection_url: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().display().to_string();
        let outside = |program: &str, arguments: &str| {
            let mut command = Command::new(program);
            let search = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
            command
                .env_clear()
                .env("PATH", search)
                .env("HOME", &path)
                .current_dir(&path)
                .args(arguments.split_whitespace());
            command
        };
        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        for arguments in
            ["-subj /CN=ca -keyout ca.key -out ca.pem", &format!("-subj /CN=mail -keyout key.pem -out cert.pem {leaf}")]
        {
            run(&mut outside("openssl", &format!("{certify} {arguments}")), "").succeeds();
        }
        // Started by root, Dovecot works as other users.
        for open in ["", "mail", "mail/new", "mail/cur", "mail/tmp"].map(|name| folder.path().join(name)) {
            fs::create_dir_all(&open).unwrap();
            fs::set_permissions(open, fs::Permissions::from_mode(0o777)).unwrap();
        }

        let [tls_port, starttls_port] = [(); 2].map(|()| unclaimed_port());
        let logins = match introspection_url {
            None => format!("passdb {{\ndriver = static\nargs = password={PASSWORD}\n}}"),
            Some(url) => {
                let asking = "introspection_mode = post\nactive_attribute = active\nactive_value = true";
                fs::write(folder.path().join("oauth2.conf"), format!("introspection_url = {url}\n{asking}\n")).unwrap();
                format!("auth_mechanisms = xoauth2\npassdb {{\ndriver = oauth2\nargs = {path}/oauth2.conf\n}}")
            }
        };
        fs::write(folder.path().join("dovecot.conf"), dovecot_settings(&path, tls_port, starttls_port, &logins))
            .unwrap();
        let dovecot = Chat::start(outside("dovecot", "-F -c dovecot.conf"));
        let mut python = outside("python3", "-W ignore");
        python.arg(repository().join("tests/support/smtp_server.py")).args([
            "cert.pem",
            "key.pem",
            introspection_url.unwrap_or(PASSWORD),
        ]);
        let mut smtp = Chat::start(python);
        let ports = last_json(&smtp.until("ports"))["ports"].take();
        eventually("Dovecot", || TcpStream::connect(("127.0.0.1", starttls_port)).ok());

        workspace.set_env("EMAIL_ADDRESS", ADDRESS);
        workspace.set_env("EMAIL_IMAP_URL", &format!("imaps://127.0.0.1:{tls_port}"));
        workspace.set_env("EMAIL_SMTP_URL", &format!("smtps://127.0.0.1:{}", ports[0]));
        workspace.set_env("EMAIL_AUTHSERV_ID", "mx.example.org").set_env("SSL_CERT_FILE", &format!("{path}/ca.pem"));
        let starttls_imap = format!("imap://127.0.0.1:{starttls_port}");
        let [starttls_smtp, plain_smtp] = [1, 2].map(|at| format!("smtp://127.0.0.1:{}", ports[at]));
        Self { dovecot, smtp, folder, delivered: 0, starttls_imap, starttls_smtp, plain_smtp }
    }

    /// Puts a whole message in the inbox, as a delivery agent would.
    pub fn deliver(&mut self, raw: impl AsRef<[u8]>) {
        self.delivered += 1;
        let [draft, new] =
            ["tmp", "new"].map(|it| self.folder.path().join(format!("mail/{it}/{}", file_name(self.delivered))));
        fs::write(&draft, raw).unwrap();
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o666)).unwrap();
        fs::rename(draft, new).unwrap();
    }

    /// Whether Dovecot may open the mail that is there.
    pub fn set_readable(&self, is_readable: bool) {
        let folders = ["mail/new", "mail/cur"].map(|name| fs::read_dir(self.folder.path().join(name)).unwrap());
        for file in folders.into_iter().flatten() {
            fs::set_permissions(file.unwrap().path(), fs::Permissions::from_mode(if is_readable { 0o666 } else { 0 }))
                .unwrap();
        }
    }

    /// Deletes one mail. The first that was delivered is number 1.
    pub fn delete(&self, number: u32) {
        let folders = ["mail/new", "mail/cur"].map(|name| fs::read_dir(self.folder.path().join(name)).unwrap());
        let mut files = folders.into_iter().flatten().map(|file| file.unwrap().path());
        fs::remove_file(files.find(|path| path.to_string_lossy().contains(&file_name(number))).unwrap()).unwrap();
    }

    /// How many bytes of mail Dovecot sent in each session that has ended.
    pub fn bytes_fetched(&self) -> Vec<usize> {
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
        log.split("body_bytes=").skip(1).map(|rest| rest.split_whitespace().next().unwrap().parse().unwrap()).collect()
    }

    /// An authenticated mail. `headers` end in a line break.
    pub fn write(&mut self, from: &str, subject: &str, headers: &str, body: &str) {
        self.deliver(format!("{PASSED}From: {from}\r\nTo: {ADDRESS}\r\nSubject: {subject}\r\n{headers}\r\n{body}\r\n"));
    }

    /// The next mail that the SMTP server takes: its headers in lower case, `recipients`, `plain`, `html`, and
    /// `files`, each with its `name`, `type` and `sha256`.
    #[track_caller]
    pub fn sent(&mut self) -> Value {
        last_json(&self.smtp.until("recipients"))
    }
}

impl Drop for MailServers {
    fn drop(&mut self) {
        // Killed, it would leave its helpers running.
        self.dovecot.terminate();
    }
}

/// From below the range that the system hands out, so that no other test gets it before Dovecot binds it.
fn unclaimed_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(21_000);
    let mut untried = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    untried.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn file_name(number: u32) -> String {
    format!("{}.M1.test", 1_700_000_000 + number)
}

fn last_json(lines: &str) -> Value {
    serde_json::from_str(lines.lines().last().unwrap()).unwrap()
}

fn dovecot_settings(path: &str, tls_port: u16, starttls_port: u16, logins: &str) -> String {
    let own = |flag| run(Command::new("id").arg(flag), "").stdout.trim().to_owned();
    let (user, group, processes) = match (own("-un"), own("-gn")) {
        (user, _) if user == "root" => ("nobody".into(), "nogroup".into(), String::new()),
        (user, group) => {
            let processes = format!(
                "default_login_user = {user}\ndefault_internal_user = {user}\ndefault_internal_group = {group}"
            );
            (user, group, processes)
        }
    };
    format!(
        "{processes}
        base_dir = {path}/run
        state_dir = {path}/state
        log_path = {path}/log
        listen = 127.0.0.1
        protocols = imap
        ssl = required
        ssl_cert = <{path}/cert.pem
        ssl_key = <{path}/key.pem
        auth_failure_delay = 0
        mail_location = maildir:{path}/mail
        {logins}
        userdb {{
          driver = static
          args = uid={user} gid={group} home={path}/mail
        }}
        service anvil {{
          chroot =
        }}
        service imap-login {{
          chroot =
          inet_listener imap {{
            port = {starttls_port}
          }}
          inet_listener imaps {{
            port = {tls_port}
          }}
        }}
        "
    )
}
