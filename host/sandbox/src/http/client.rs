//! The HTTP clients behind every plugin's requests. None follows a redirect.

use std::collections::HashMap;
use std::time::Duration;

use base::addresses::is_public;
use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, redirect};
use url::Url;

const CONNECT_TIME: Duration = Duration::from_secs(30);

/// The clients, each created on first use. They are keyed by whether they use TLS and whether they may reach a private
/// address.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<(bool, bool), Client>>);

impl Clients {
    pub fn get(&self, url: &Url, may_be_private: bool) -> reqwest::Result<Client> {
        let is_tls = url.scheme() == "https";
        let mut clients = self.0.lock();
        if let Some(client) = clients.get(&(is_tls, may_be_private)) {
            return Ok(client.clone());
        }
        let mut builder = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIME);
        if !is_tls {
            // Plain HTTP needs no root certificates, which are slow to load. It avoids proxies, which would see the
            // secret.
            builder = builder.tls_certs_only([]).no_proxy();
        }
        if !may_be_private {
            // A proxy would resolve the name itself, unchecked.
            builder = builder.dns_resolver(PublicOnly).no_proxy();
        }
        let client = builder.build()?;
        clients.insert((is_tls, may_be_private), client.clone());
        Ok(client)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the name resolves to a private address")]
struct PrivateAddress;

pub fn is_private_address(error: &reqwest::Error) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    causes.any(|cause| cause.is::<PrivateAddress>())
}

/// A resolver that refuses private addresses. The client connects to the same addresses that were checked, so a name
/// can't change in between.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if addresses.iter().all(|address| is_public(address.ip())) {
                Ok(Box::new(addresses.into_iter()) as Addrs)
            } else {
                Err(PrivateAddress.into())
            }
        })
    }
}
