//! A third party's connector, which does whatever its server says.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::server::{Response, Server};
use crate::support::{Workspace, eventually};

pub struct Courier {
    pub steps: Arc<Mutex<VecDeque<Value>>>,
    /// The code that sending files fails with, if any.
    pub answer_to_files: Arc<Mutex<&'static str>>,
    pub server: Server,
}

impl Courier {
    /// `more` is the rest of both its requests and its grant, after its own server under `hosts`.
    pub fn install(workspace: &Workspace, more: &str) -> Self {
        let steps = Arc::<Mutex<VecDeque<Value>>>::default();
        let answer_to_files = Arc::<Mutex<&str>>::default();
        let (pending, answer) = (steps.clone(), answer_to_files.clone());
        let server = Server::start(move |request| {
            if request.url == "/files" {
                return Response::new(200, json!([*answer.lock()]));
            }
            let step = pending.lock().pop_front_if(|_| request.url != "/post");
            Response::new(200, step.unwrap_or(json!(["wait"])))
        });
        let capabilities = format!("{{hosts: [$colour{more}}}");
        workspace.install("courier", "connector", &capabilities, &capabilities);
        workspace.configure("plugins.courier.settings.colour", &server.url);
        Self { steps, answer_to_files, server }
    }

    pub fn bodies(&self, url: &str) -> Vec<Value> {
        self.server.requests().into_iter().filter(|request| request.url == url).map(|request| request.body).collect()
    }

    /// The outcome of a step that says something.
    pub fn attempt(&self, step: Value) -> String {
        let outcomes = || Vec::from_iter(self.bodies("/next").into_iter().filter(|body| body != "ok:" && body != ""));
        let before = outcomes().len();
        self.steps.lock().push_back(step);
        eventually("an outcome", || outcomes().get(before).map(|outcome| outcome.as_str().unwrap().into()))
    }
}
