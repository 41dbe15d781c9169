//! The hosts in rules such as `WebFetch(domain:*.example.com)`.

use url::{Host, Url};

use crate::Refusal;
use crate::command::wildcard_match;

/// Parses what is in a rule's brackets, and spells it as `host_of` spells a host.
pub fn parse_pattern(text: &str) -> Result<String, String> {
    let advice = "write it as domain:example.com or domain:*.example.com, with no scheme, port or path";
    let (_, domain) =
        text.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case("domain")).ok_or(advice)?;
    Ok(Host::parse(domain.trim().trim_end_matches('.')).map_err(|_| advice)?.to_string())
}

/// An address's host, in the one spelling that rules are matched against.
pub fn host_of(url: &Url) -> String {
    match url.host() {
        Some(Host::Ipv6(address)) if let Some(address) = address.to_ipv4_mapped() => address.to_string(),
        // Only a rule's wildcard may be a `*`.
        _ => url.host_str().unwrap_or_default().trim_end_matches('.').replace('*', "%2A"),
    }
}

/// `*` alone is any host, and `*.` at the start is any subdomain. Elsewhere `*` never crosses a dot, or `example.*`
/// would cover `example.attacker.net`.
pub fn matches(pattern: &str, host: &str) -> bool {
    let (has_subdomain, pattern) = pattern.strip_prefix("*.").map_or((false, pattern), |rest| (true, rest));
    let mut labels = host.rsplit('.');
    let ends_alike = pattern.rsplit('.').all(|wanted| labels.next().is_some_and(|label| wildcard_match(wanted, label)));
    (pattern == "*" && !has_subdomain) || (ends_alike && labels.next().is_some() == has_subdomain)
}

/// Parses an address or a host as a person would type it, or as a rule has it.
pub fn parse_address(text: &str) -> Result<Url, Refusal> {
    let text = text.strip_prefix("domain:").unwrap_or(text);
    Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") })
        .map_err(|cause| Refusal::new(format!("fetch {text}"), format!("it is not a web address: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_covers_its_host_however_either_is_spelt() {
        for (rule, address, is_covered) in [
            ("domain:example.com", "https://EXAMPLE.com.:8443/a", true),
            ("Domain: Example.COM.", "http://example.com", true),
            ("domain:example.com", "https://www.example.com", false),
            ("domain:example.com", "https://example.com.attacker.net", false),
            ("domain:example.com", "https://example.com@attacker.net", false),
            ("domain:*.example.com", "https://a.b.example.com", true),
            ("domain:*.example.com", "https://example.com", false),
            ("domain:*.example.com", "https://badexample.com", false),
            ("domain:example.*", "https://example.org", true),
            ("domain:example.*", "https://example.attacker.net", false),
            ("domain:*", "https://a.b.c", true),
            ("domain:bücher.example", "https://xn--bcher-kva.example", true),
            ("domain:127.0.0.1", "http://0x7f.1", true),
            ("domain:127.0.0.1", "http://[::ffff:127.0.0.1]", true),
            ("domain:[::1]", "http://[0::1]:80", true),
        ] {
            let host = host_of(&parse_address(address).unwrap());
            assert_eq!(matches(&parse_pattern(rule).unwrap(), &host), is_covered, "{rule} and {address}");
        }
    }

    #[test]
    fn a_rule_names_nothing_but_a_domain() {
        for rule in ["example.com", "https://example.com", "domain:", "domain:a.com/docs", "domain:a.com:80"] {
            assert!(parse_pattern(rule).is_err(), "{rule}");
        }
    }
}
