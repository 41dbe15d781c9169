//! Tests against programs that other people wrote. `.ci/run` installs them and passes `--include-ignored`.

#[path = "../support/mod.rs"]
mod support;

/// A test that runs where there is only loopback.
macro_rules! offline_test {
    (fn $name:ident() $body:block) => {
        #[test]
        #[ignore = "needs the peers that .ci/run installs, and `unshare`"]
        fn $name() {
            let name = std::thread::current().name().unwrap().to_owned();
            if !$crate::support::claude::reran_offline(&["--ignored", "--exact", &name]) $body
        }
    };
}

mod aimock;
mod authoring;
mod bash;
mod chat_fakes;
mod claude_code;
mod conformance;
mod email;
mod mcp_client;
mod openai_sdk;
mod opencode;
mod python_packages;
mod review;
mod sentence_model;
mod servers;
mod signing;
mod slack_proxy;
mod vault2okf;
mod webhook;
