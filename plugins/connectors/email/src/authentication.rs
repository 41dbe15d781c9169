//! Reads the provider's verdict on a `From` address, from `Authentication-Results` (RFC 8601).

/// `headers` are in lower case, top first. Only the provider's topmost counts: the sender wrote any below it.
pub fn check(headers: &[String], authserv_id: &str, sender: &str) -> Result<(), String> {
    let parsed: Vec<_> = headers.iter().map(|header| clauses(header)).collect();
    let Some(results) = parsed.iter().find(|clauses| server(clauses).eq_ignore_ascii_case(authserv_id)) else {
        let hint = parsed.first().map(|top| format!(", only from {}; check EMAIL_AUTHSERV_ID", server(top)));
        return Err(format!("it has no Authentication-Results from {authserv_id}{}", hint.unwrap_or_default()));
    };
    let domain = sender.rsplit('@').next().unwrap_or_default();
    match results[1..].iter().any(|result| vouches_for(result, domain)) {
        true => Ok(()),
        false => Err(format!("neither DMARC nor DKIM passed for {domain}")),
    }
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

/// Splits at each `;`. Comments and quoted strings hold the sender's words, so they can neither split nor count.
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
