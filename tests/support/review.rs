//! `review` on a port of its own, and a client that has signed in. Addresses are given without the secret path.

use indexmap::IndexMap;
use regex::Regex;

use super::served::Answer;
use super::{Chat, Client, Workspace};

pub type Form = IndexMap<String, String>;

pub struct Review {
    pub client: Client,
    pub address: String,
    pub cookie: String,
    /// The secret path, with no slash at its end.
    pub home: String,
    /// The address of the sign-in link that is yet to be used.
    pub link: String,
    forms_sent: usize,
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
        let [cookie, home] = ["set-cookie", "location"].map(|name| signed_in.header(name).unwrap().to_owned());
        client.set("cookie", cookie.split(';').next().unwrap()).set("origin", &format!("http://{address}"));
        let (home, link) = (home.trim_end_matches('/').into(), next_link()[address.len()..].into());
        Review { client, address: address.into(), cookie, home, link, forms_sent: 0, _process: process }
    }
}

impl Review {
    pub fn get(&mut self, address: &str) -> Answer {
        self.client.http(&format!("GET {}{address}", self.home), "")
    }

    #[track_caller]
    pub fn page(&mut self, address: &str) -> String {
        let answer = self.get(address);
        assert_eq!(answer.status, 200, "{address}: {}", answer.body);
        answer.body
    }

    /// What a page has between `start` and the next quote mark.
    #[track_caller]
    pub fn find(&mut self, address: &str, start: &str) -> Option<String> {
        Some(unescaped(self.page(address).split_once(start)?.1.split('"').next()?))
    }

    /// The page's first form for `action` whose hidden fields agree with `fields`, filled in with the rest of them.
    #[track_caller]
    pub fn form(&mut self, address: &str, action: &str, fields: &[(&str, &str)]) -> Form {
        let (page, hidden) = (self.page(address), Regex::new(r#"type="hidden" name="(.*?)" value="(.*?)""#).unwrap());
        let forms = page.split("<form").filter_map(|rest| Some(rest.split_once("</form>")?.0));
        let mut form = forms
            .filter(|form| form.contains(&format!(r#"action="{action}""#)))
            .map(|form| Form::from_iter(hidden.captures_iter(form).map(|it| (it[1].into(), unescaped(&it[2])))))
            .find(|form| fields.iter().all(|(name, value)| form.get(*name).is_none_or(|own| own == value)))
            .unwrap_or_else(|| panic!("{address} has no form to {action} with {fields:?}: {page}"));
        form.extend(fields.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        form
    }

    pub fn send(&mut self, action: &str, form: &Form) -> Answer {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        self.client.http(&format!("POST {}/{action}", self.home), &body)
    }

    /// Loads a page, and sends one of its forms.
    #[track_caller]
    pub fn attempt(&mut self, address: &str, action: &str, fields: &[(&str, &str)]) -> Answer {
        let form = self.form(address, action, fields);
        self.send(action, &form)
    }

    #[track_caller]
    pub fn act(&mut self, address: &str, action: &str, fields: &[(&str, &str)]) -> &mut Self {
        let answer = self.attempt(address, action, fields);
        assert_eq!(answer.status, 303, "{}", answer.body);
        self
    }

    /// Sends a new form, which no page need have offered.
    pub fn post(&mut self, action: &str, fields: &[(&str, &str)]) -> Answer {
        self.forms_sent += 1;
        let fields = fields.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        self.send(action, &fields.chain([("once".into(), self.forms_sent.to_string())]).collect())
    }

    #[track_caller]
    pub fn verify(&mut self, path: &str) -> &mut Self {
        self.act(&format!("/{path}"), "verify", &[])
    }

    #[track_caller]
    pub fn revert(&mut self, commit: &str) -> &mut Self {
        self.act(&format!("/commit/{commit}"), "revert", &[])
    }
}

pub fn unescaped(html: &str) -> String {
    html.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
