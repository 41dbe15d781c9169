//! The calls that an imitation of a chat service has taken, and the faults that it is to answer with.

use parking_lot::Mutex;
use serde_json::Value;

use super::eventually;
use super::server::Response;

#[derive(Default)]
pub struct CallLog {
    pub made: Mutex<Vec<(String, Value)>>,
    /// Each replaces the next answer to its method.
    pub faults: Mutex<Vec<(&'static str, Response)>>,
    /// The name and bytes of each file that the bot has sent.
    pub uploads: Mutex<Vec<(String, Vec<u8>)>>,
}

impl CallLog {
    pub fn fail(&self, method: &'static str, response: Response) {
        self.faults.lock().push((method, response));
    }

    pub fn take_fault(&self, method: &str) -> Option<Response> {
        let mut faults = self.faults.lock();
        faults.iter().position(|(name, _)| *name == method).map(|at| faults.remove(at).1)
    }

    pub fn calls(&self, method: &str) -> Vec<Value> {
        self.made.lock().iter().filter(|(name, _)| name == method).map(|(_, body)| body.clone()).collect()
    }

    /// Waits for this many posts in all.
    #[track_caller]
    pub fn posts(&self, count: usize) -> Vec<Value> {
        let posts = || ["chat.postMessage", "sendMessage"].map(|method| self.calls(method)).concat();
        eventually("a post", || Some(posts()).filter(|posts| posts.len() >= count))
    }

    /// Waits for this many files in all.
    #[track_caller]
    pub fn files(&self, count: usize) -> Vec<(String, Vec<u8>)> {
        eventually("a file", || Some(self.uploads.lock()).filter(|it| it.len() >= count).map(|it| it.clone()))
    }

    /// The text of the post with this number, from 1.
    #[track_caller]
    pub fn text(&self, number: usize) -> String {
        self.posts(number)[number - 1]["text"].as_str().unwrap().into()
    }
}
