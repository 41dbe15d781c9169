//! Tells addresses on the open internet from those inside a network or a machine.

use std::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

/// Whether the host is a private address that is written as numbers. No resolver ever sees such a host.
pub fn is_private_literal(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => !is_public(address.into()),
        Some(Host::Ipv6(address)) => !is_public(address.into()),
        Some(Host::Domain(_)) | None => false,
    }
}

pub fn is_public(address: IpAddr) -> bool {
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
