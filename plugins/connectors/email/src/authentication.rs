//! Reads the provider's verdict on a `From` address, from `Authentication-Results` (RFC 8601).

/// Checks that the provider authenticated `sender`. `headers` holds the mail's topmost `Authentication-Results` header
/// and those directly below it, in lower case. The provider adds its headers above whatever the sender wrote, so
/// nothing further down is trusted.
pub fn check(headers: &[String], authserv_id: &str, sender: &str) -> Result<(), String> {
    let (parsed, wanted) = (Vec::from_iter(headers.iter().map(|header| clauses(header))), authserv_id.to_lowercase());
    let wanted = wanted.trim_start_matches(['*', '.']);
    let top = server(parsed.first().ok_or(format!("it has no Authentication-Results from {wanted}"))?);
    let has_provider_id =
        |header: &&Vec<String>| server(header) == wanted || server(header).ends_with(&format!(".{wanted}"));
    let headers = &parsed[..parsed.iter().take_while(has_provider_id).count()];
    if headers.is_empty() {
        return Err(format!("its topmost Authentication-Results is from {top}, not {wanted}; check EMAIL_AUTHSERV_ID"));
    }
    let domain = sender.rsplit('@').next().unwrap_or_default();
    match written_by_provider(headers).iter().flat_map(|header| &header[1..]).any(|result| vouches_for(result, domain))
    {
        true => Ok(()),
        false => Err(format!("neither DMARC nor DKIM passed for {domain}")),
    }
}

/// Returns the leading headers that the provider wrote. A header forged by the sender can sit directly below them and
/// copy the provider's id, so the provider's headers are taken to end at its verdict. That is the first header if it
/// has a verdict, or else the header with the DMARC result.
fn written_by_provider(headers: &[Vec<String>]) -> &[Vec<String>] {
    let reports = |header: &[String], methods: &[&str]| {
        header[1..].iter().any(|result| methods.contains(&result.split('=').next().unwrap_or_default().trim()))
    };
    // A server reports only `none` for mail that it didn't check, and only `auth` for mail from one of its own users.
    let last = match reports(&headers[0], &["spf", "dkim", "dmarc", "auth", "none"]) {
        true => Some(0),
        false => headers.iter().position(|header| reports(header, &["dmarc"])),
    };
    last.map_or(headers, |last| &headers[..=last])
}

fn server(clauses: &[String]) -> &str {
    clauses.first().and_then(|clause| clause.split_whitespace().next()).unwrap_or_default()
}

fn vouches_for(result: &str, domain: &str) -> bool {
    let domain_in = |key: &str| result.split_whitespace().find_map(|word| word.strip_prefix(key))?.rsplit('@').next();
    match result.split_whitespace().next() {
        Some("dmarc=pass") => domain_in("header.from=") == Some(domain),
        Some("dkim=pass") => domain_in("header.d=").or_else(|| domain_in("header.i=")).is_some_and(|signer| {
            signer == domain || (signer.contains('.') && domain.ends_with(&format!(".{signer}")))
        }),
        _ => false,
    }
}

/// Splits a header at each `;`. The sender controls the text of comments and quoted strings, so that text can neither
/// split a clause nor count as a result.
fn clauses(header: &str) -> Vec<String> {
    let mut bare = String::new();
    let (mut characters, mut comments, mut is_quoted) = (header.chars(), 0_usize, false);
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '"' if comments == 0 => is_quoted = !is_quoted,
            _ if is_quoted => {
                bare.push(if character.is_whitespace() || ";=".contains(character) { '_' } else { character })
            }
            '(' => comments += 1,
            ')' => {
                comments = comments.saturating_sub(1);
                bare.push(' ');
            }
            _ if comments == 0 => bare.push(character),
            _ => {}
        }
    }
    bare.split(';').map(Into::into).collect()
}
