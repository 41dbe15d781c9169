//! Reads the provider's verdict on a `From` address, from `Authentication-Results` (RFC 8601).

/// The id that selects [`check_microsoft`].
pub const MICROSOFT: &str = "mx.microsoft.com";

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
    if headers.is_empty() && top.contains('=') {
        return Err(format!(
            "its topmost Authentication-Results has no id; on Microsoft 365, set EMAIL_AUTHSERV_ID to {MICROSOFT}"
        ));
    } else if headers.is_empty() {
        return Err(format!("its topmost Authentication-Results is from {top}, not {wanted}; check EMAIL_AUTHSERV_ID"));
    }
    let domain = sender.rsplit('@').next().unwrap_or_default();
    match written_by_provider(headers).iter().flat_map(|header| &header[1..]).any(|result| vouches_for(result, domain))
    {
        true => Ok(()),
        false => Err(format!("neither DMARC nor DKIM passed for {domain}")),
    }
}

/// Checks that Microsoft 365 authenticated `sender`. `headers` holds all of the mail's `Authentication-Results`, and
/// `standing` its `X-MS-Exchange-Organization-AuthAs`, which Exchange removes from mail that comes from outside.
///
/// Microsoft's header may have no id, and Exchange doesn't promise to keep headers in order. So every header that could
/// be its verdict on mail from outside must pass, and a forged one can't outweigh the real one.
pub fn check_microsoft(headers: &[String], standing: &[String], sender: &str) -> Result<(), String> {
    let (parsed, domain) =
        (Vec::from_iter(headers.iter().map(|header| clauses(header))), sender.rsplit('@').next().unwrap_or_default());
    let could_be_microsofts =
        |header: &&Vec<String>| ["", MICROSOFT].contains(&server(header)) || server(header).contains('=');
    let top =
        parsed.first().filter(could_be_microsofts).ok_or("its topmost Authentication-Results isn't Microsoft's")?;
    // Only mail that came over the internet gets an SPF result. A header that can't be read may have had one.
    let is_from_outside = |header: &&Vec<String>| header.is_empty() || !results(header, "spf").is_empty();
    let verdicts = Vec::from_iter(parsed.iter().filter(could_be_microsofts).filter(is_from_outside));
    if verdicts.is_empty() {
        // Mail within one organisation is neither signed nor checked, because its sender has logged in.
        let is_internal =
            standing == ["internal"] && matches!(results(top, "dmarc")[..], [only] if is_about(only, domain));
        return is_internal.then_some(()).ok_or("Microsoft neither checked it nor marked it as internal".into());
    }
    let passes = |header: &&Vec<String>| {
        let (&[dmarc], composite) = (&results(header, "dmarc")[..], results(header, "compauth")) else { return false };
        // `bestguesspass` is what DMARC would give if the domain had a record.
        let is_aligned = (dmarc.starts_with("dmarc=bestguesspass") && is_about(dmarc, domain))
            || results(header, "dkim").iter().any(|result| vouches_for(result, domain));
        match composite[..] {
            [only] if only.starts_with("compauth=pass") => is_aligned || vouches_for(dmarc, domain),
            [only] if only.starts_with("compauth=fail") => false,
            [] | [_] => vouches_for(dmarc, domain),
            _ => false,
        }
    };
    verdicts.iter().all(passes).then_some(()).ok_or(format!("neither DMARC nor DKIM passed for {domain}"))
}

fn results<'a>(header: &'a [String], method: &str) -> Vec<&'a str> {
    header.iter().map(|clause| clause.trim()).filter(|clause| clause.split('=').next() == Some(method)).collect()
}

fn is_about(dmarc: &str, domain: &str) -> bool {
    dmarc.split_whitespace().find_map(|word| word.strip_prefix("header.from=")) == Some(domain)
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
/// split a clause nor count as a result. A header that ends inside either has no clauses.
fn clauses(header: &str) -> Vec<String> {
    let mut bare = String::new();
    let (mut characters, mut comments, mut is_quoted) = (header.chars(), 0_usize, false);
    while let Some(character) = characters.next() {
        match character {
            '\\' if is_quoted || comments > 0 => _ = characters.next(),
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
    if comments > 0 || is_quoted {
        return Vec::new();
    }
    bare.split(';').map(Into::into).collect()
}
