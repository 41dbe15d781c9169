//! The HTTP clients behind every plugin's requests. None follows a redirect.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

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

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_reserved =
                matches!(v4.octets(), [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]);
            !(is_reserved || v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.is_documentation())
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
            }
            [0x2001, 0 | 0xdb8, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_global_addresses_are_public() {
        let is_public = |text: &str| super::is_public(text.parse().unwrap());
        let private = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 255.255.255.255 \
            ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        assert_eq!(private.split_whitespace().find(|address| is_public(address)), None);
        assert!(["93.184.215.14", "2606:4700::1", "64:ff9b::5db8:d70e"].into_iter().all(is_public));
    }
}
