//! `review` on a port of its own, and a client that has signed in.

use super::served::Answer;
use super::{Chat, Client, Workspace};

pub struct Review {
    pub client: Client,
    pub address: String,
    pub cookie: String,
    /// The address of the sign-in link that is yet to be used.
    pub link: String,
    _process: Chat,
}

impl Workspace {
    pub fn review(&self) -> Review {
        let mut process = Chat::start(self.command(&["review", "--listen", "127.0.0.1:0"]));
        let mut next_link = || process.until("sign in").rsplit("http://").next().unwrap().trim().to_owned();
        let first = next_link();
        let (address, path) = first.split_at(first.find('/').unwrap());
        let mut client = Client::new(address, "");
        let signed_in = client.unset("authorization").http(&format!("GET {path}"), "");
        let cookie = signed_in.header("set-cookie").unwrap().to_owned();
        client.set("cookie", cookie.split(';').next().unwrap()).set("origin", &format!("http://{address}"));
        Review { client, address: address.into(), cookie, link: next_link()[address.len()..].into(), _process: process }
    }
}

impl Review {
    #[track_caller]
    pub fn page(&mut self, address: &str) -> String {
        let answer = self.client.http(&format!("GET {address}"), "");
        assert_eq!(answer.status, 200, "{address}: {}", answer.body);
        answer.body
    }

    pub fn post(&mut self, action: &str, fields: &[(&str, &str)]) -> Answer {
        self.client.http(
            &format!("POST /{action}"),
            &url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
        )
    }

    #[track_caller]
    pub fn act(&mut self, action: &str, fields: &[(&str, &str)]) -> &mut Self {
        let answer = self.post(action, fields);
        assert_eq!(answer.status, 303, "{}", answer.body);
        self
    }

    /// What a page has between `start` and the next quote mark.
    #[track_caller]
    pub fn find(&mut self, address: &str, start: &str) -> Option<String> {
        Some(self.page(address).split_once(start)?.1.split('"').next()?.replace("&amp;", "&"))
    }

    /// As its own page would.
    #[track_caller]
    pub fn verify(&mut self, path: &str) -> &mut Self {
        let etag = self.find(&format!("/{path}"), r#"name="etag" value=""#).unwrap();
        self.act("verify", &[("path", path), ("etag", &etag)])
    }
}
