//! Reads the provider's verdict on a `From` address, from `Authentication-Results` (RFC 8601).

/// `run` is the mail's topmost such header and those directly below it, in lower case. The provider adds its own
/// above whatever the sender wrote, so nothing further down counts.
pub fn check(run: &[String], authserv_id: &str, sender: &str) -> Result<(), String> {
    let (parsed, wanted) = (Vec::from_iter(run.iter().map(|header| clauses(header))), authserv_id.to_lowercase());
    let wanted = wanted.trim_start_matches(['*', '.']);
    let top = server(parsed.first().ok_or(format!("it has no Authentication-Results from {wanted}"))?);
    let is_providers =
        |header: &&Vec<String>| server(header) == wanted || server(header).ends_with(&format!(".{wanted}"));
    let run = &parsed[..parsed.iter().take_while(is_providers).count()];
    if run.is_empty() {
        return Err(format!("its topmost Authentication-Results is from {top}, not {wanted}; check EMAIL_AUTHSERV_ID"));
    }
    let domain = sender.rsplit('@').next().unwrap_or_default();
    match providers_own(run).iter().flat_map(|header| &header[1..]).any(|result| vouches_for(result, domain)) {
        true => Ok(()),
        false => Err(format!("neither DMARC nor DKIM passed for {domain}")),
    }
}

/// The sender's first header can lie directly below the provider's last, and copy its id. So the provider's part ends
/// with its verdict: in the first header if that has one or, where the results are spread out, at DMARC's.
fn providers_own(run: &[Vec<String>]) -> &[Vec<String>] {
    let reports = |header: &[String], methods: &[&str]| {
        header[1..].iter().any(|result| methods.contains(&result.split('=').next().unwrap_or_default().trim()))
    };
    // `none` and `auth` are all that a server says of mail that it didn't check, or that one of its own users sent.
    let last = match reports(&run[0], &["spf", "dkim", "dmarc", "auth", "none"]) {
        true => Some(0),
        false => run.iter().position(|header| reports(header, &["dmarc"])),
    };
    last.map_or(run, |last| &run[..=last])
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
