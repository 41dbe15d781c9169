//! An imitation of a provider's OAuth server. Like Microsoft's it replaces the refresh token at each use, and unlike
//! Microsoft's it then refuses the old one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::support::Workspace;
use crate::support::mail::ADDRESS;
use crate::support::server::{Request, Response, Server};

pub const CLIENT_SECRET: &str = "dummy-client-credential";
const CODE: &str = "dummy-code";

#[derive(Default)]
pub struct Account {
    /// The query of the link that was opened last.
    asked: HashMap<String, String>,
    pub issued: u32,
    pub access: Option<String>,
    pub refresh: Option<String>,
    pub seconds: u64,
    /// As Google does, it gives short access tokens and no new refresh token.
    pub is_like_google: bool,
    /// The mail servers don't accept even a new token.
    pub is_mailbox_closed: bool,
    /// What it answers in place of tokens.
    pub fault: Option<Response>,
}

pub struct TokenServer {
    account: Arc<Mutex<Account>>,
    pub server: Server,
}

impl TokenServer {
    /// `prefix` starts the variables of the connector that signs in.
    pub fn join(workspace: &mut Workspace, prefix: &str) -> Self {
        let account = Arc::new(Mutex::new(Account { seconds: 3600, ..Account::default() }));
        let shared = account.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(request));
        let [authorize, token] = ["authorize", "token"].map(|path| format!("{}/{path}", server.url));
        let variables = [
            ("CLIENT_ID", "notes-app"),
            ("CLIENT_SECRET", CLIENT_SECRET),
            ("SCOPE", "mail"),
            ("AUTHORIZE_URL", &authorize),
            ("TOKEN_URL", &token),
        ];
        variables.iter().for_each(|(key, value)| _ = workspace.set_env(&format!("{prefix}_OAUTH_{key}"), value));
        Self { account, server }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    pub fn introspection_url(&self) -> String {
        format!("{}/introspect", self.server.url)
    }

    /// Plays the person who opens the link in `output`, and returns the address that the browser is sent to.
    pub fn consent(&self, output: &str) -> Url {
        let link = Url::parse(output.lines().find(|line| line.contains("/authorize?")).unwrap()).unwrap();
        let asked: HashMap<_, _> = link.query_pairs().into_owned().collect();
        let callback = Url::parse_with_params(&asked["redirect_uri"], [("code", CODE), ("state", &asked["state"])]);
        self.account().asked = asked;
        callback.unwrap()
    }
}

impl Account {
    fn answer(&mut self, request: &Request) -> Response {
        let json = |status, body: Value| Response::new(status, body).with("content-type", "application/json");
        let field = |name: &str| request.body[name].as_str().unwrap_or_default();
        if request.url == "/introspect" {
            let is_active = self.access.as_deref() == Some(field("token")) && !self.is_mailbox_closed;
            return json(200, json!({"active": is_active, "email": ADDRESS}));
        } else if let Some(fault) = &self.fault {
            return fault.clone();
        } else if (field("client_id"), field("client_secret")) != ("notes-app", CLIENT_SECRET) {
            return json(401, json!({"error": "invalid_client"}));
        }
        let is_refresh = field("grant_type") == "refresh_token";
        let is_valid = match is_refresh {
            true => self.refresh.as_deref() == Some(field("refresh_token")),
            false => {
                let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(field("code_verifier")));
                [field("code"), field("redirect_uri"), &challenge]
                    == [CODE, &self.asked["redirect_uri"], &self.asked["code_challenge"]]
            }
        };
        if !is_valid {
            let description = format!("AADSTS700082: {} has expired.\r\nTrace ID: 1", field("refresh_token"));
            return json(400, json!({"error": "invalid_grant", "error_description": description}));
        }
        self.issued += 1;
        // Microsoft's access tokens are about this long.
        self.access =
            Some(format!("dummy-access-{}-{}", self.issued, "0a".repeat(if self.is_like_google { 100 } else { 1200 })));
        let mut tokens = json!({"token_type": "Bearer", "expires_in": self.seconds, "access_token": self.access});
        if !(is_refresh && self.is_like_google) {
            self.refresh = Some(format!("dummy-refresh-{}", self.issued));
            tokens["refresh_token"] = json!(self.refresh);
        }
        json(200, tokens)
    }
}
