//! The pictures that this turn's tools have given. They are added to each request, and never to a checkpoint, where a
//! few would push out the whole history.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openstation_sdk::media::Picture;
use serde_json::Value;

use crate::{Model, Rejection};

/// Every request repeats them all, and services limit a request's size.
const MAX_PICTURES: usize = 20;
const MAX_BYTES: usize = 16 << 20;

/// The picture is gone in later turns, and some servers drop one without saying so.
const SHOWN: &str =
    "\n(The picture is attached for this turn only. If you can't see it, say so, and don't guess what it shows.)";
const DROPPED: &str = "\n(The picture is no longer attached, to make room. Call the tool again to see it.)";
const REFUSED: &str = "\n(The picture can't be shown, since this model doesn't take it. Say so.)";

pub struct Attached {
    /// Which of the turn's results it belongs to, counting from 0.
    result: usize,
    pub media_type: String,
    pub base64: String,
}

impl Attached {
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

#[derive(Default)]
pub struct Pictures {
    attached: Vec<Attached>,
    is_refused: bool,
}

impl Pictures {
    /// Attaches pictures to the model's newest result. Returns whether any will be sent.
    pub fn add(&mut self, model: &mut impl Model, pictures: Vec<Picture>) -> bool {
        if pictures.is_empty() {
            return false;
        }
        let result = model.results().count() - 1;
        set_remark(model, result, if self.is_refused { REFUSED } else { SHOWN });
        if self.is_refused {
            return false;
        }
        let attach =
            |Picture { media_type, bytes }| Attached { result, media_type, base64: BASE64_STANDARD.encode(bytes) };
        self.attached.extend(pictures.into_iter().map(attach));
        while self.attached.len() > MAX_PICTURES
            || self.attached.iter().map(|it| it.base64.len()).sum::<usize>() > MAX_BYTES
        {
            set_remark(model, self.attached.remove(0).result, DROPPED);
        }
        true
    }

    /// Builds the body of the model's next request, with the pictures in it.
    pub fn body<M: Model>(&self, model: &mut M, max_tokens: Option<u32>) -> Value {
        let mut body = model.body(max_tokens);
        if let Some(messages) = body[M::MESSAGES].as_array_mut().filter(|_| !self.attached.is_empty()) {
            let of_result = |result| Vec::from_iter(self.attached.iter().filter(|it| it.result == result));
            M::attach(messages, &Vec::from_iter((0..model.results().count()).rev().map(of_result)));
        }
        body
    }

    /// Takes the pictures out if they may be why the server refused the request. Returns whether it did.
    pub fn withdraw_if_refused(&mut self, model: &mut impl Model, rejection: &Rejection) -> bool {
        rejection.may_be_about_pictures() && self.withdraw(model)
    }

    /// Takes the pictures out, and tells the model. Returns whether there were any.
    pub fn withdraw(&mut self, model: &mut impl Model) -> bool {
        if self.attached.is_empty() {
            return false;
        }
        openstation_sdk::progress("the model doesn't take the picture; going on without it");
        self.is_refused = true;
        self.attached.drain(..).for_each(|picture| set_remark(model, picture.result, REFUSED));
        true
    }
}

fn set_remark(model: &mut impl Model, result: usize, remark: &str) {
    let Some(result) = model.results().nth(result) else { return };
    let text = result.as_str().unwrap_or_default();
    let text = [SHOWN, DROPPED, REFUSED].iter().find_map(|old| text.strip_suffix(old)).unwrap_or(text);
    *result = [text, remark].concat().into();
}
