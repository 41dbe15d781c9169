//! Sends one message over SMTP.

use std::error::Error as _;

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use errors::Failure;
use lettre::address::{AddressError, Envelope};
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::DEFAULT_MECHANISMS;
use lettre::transport::smtp::client::{AsyncSmtpConnection, TlsParameters};
use lettre::transport::smtp::extension::ClientId;

use super::login::{Credential, Security, Server};
use super::{TIMEOUT, tls_errors};

const LOGIN_REFUSED: [u16; 3] = [530, 534, 535];
const MAX_COMMAND_BYTES: usize = 512;
const CHALLENGE: u16 = 334;

/// Sends `message`. With no recipients, this only connects and logs in.
pub async fn send(server: Server, sender: &str, recipients: &[String], message: &[u8]) -> Result<()> {
    let address =
        |text: &str| text.parse().map_err(|cause: AddressError| Failure::rejected(format!("{text:?}: {cause}")));
    let recipients = recipients.iter().map(|recipient| address(recipient)).collect::<Result<_, _>>()?;
    let envelope = Envelope::new(Some(address(sender)?), recipients).ok();
    let session = async {
        let mut connection = log_in(&server).await?;
        if let Some(envelope) = envelope {
            connection.send(&envelope, message).await?;
        }
        connection.abort().await;
        Ok(())
    };
    session.await.map_err(|error| explain(&error, &server))
}

async fn log_in(server: &Server) -> Result<AsyncSmtpConnection, Error> {
    let (name, tls) = (ClientId::default(), || TlsParameters::new(server.host.clone()));
    let from_the_start = matches!(server.security, Security::Tls).then(tls).transpose()?;
    let address = (server.host.clone(), server.port);
    let mut connection =
        AsyncSmtpConnection::connect_tokio1(address, Some(TIMEOUT), &name, from_the_start, None).await?;
    if let Security::StartTls = server.security {
        connection.starttls(tls()?, &name).await?;
    }
    match &server.credential {
        Credential::None => {}
        Credential::Password(password) => {
            _ = connection.auth(DEFAULT_MECHANISMS, &(&server.user, password).into()).await?
        }
        Credential::Token(token) => {
            let login = BASE64_STANDARD.encode(server.xoauth2(token));
            let mut line = format!("AUTH XOAUTH2 {login}\r\n");
            // A long token, such as Microsoft's, must go on a line of its own (RFC 4954). The library doesn't do that.
            if line.len() > MAX_COMMAND_BYTES {
                connection.command("AUTH XOAUTH2\r\n").await?;
                line = format!("{login}\r\n");
            }
            // Gmail refuses a token with a challenge, and gives its error once that is answered.
            if connection.command(line).await?.has_code(CHALLENGE) {
                connection.command("\r\n").await?;
            }
        }
    }
    Ok(connection)
}

fn explain(error: &Error, server: &Server) -> anyhow::Error {
    let (label, code, user) =
        (format!("SMTP at {}:{}", server.host, server.port), error.status().map(u16::from), &server.user);
    let mut cause = match (tls_errors::explain(error), error.source(), code) {
        (Some(words), ..) => words.into(),
        // The parser's message is a debug dump.
        _ if error.is_response() => "the server's answer can't be read as SMTP".into(),
        (_, Some(words), Some(code)) => format!("{code} {words}"),
        (_, Some(words), None) => words.to_string(),
        (_, None, _) => error.to_string(),
    };
    if let Credential::Password(password) = &server.credential {
        // AUTH PLAIN sends this string. A server may quote it, and the scrubber wouldn't recognise it.
        cause = cause.replace(&BASE64_STANDARD.encode(format!("\0{user}\0{password}")), "***");
    }
    match (code, &server.credential) {
        (Some(code), Credential::Token(_)) if LOGIN_REFUSED.contains(&code) => {
            anyhow!(Failure::unauthorized(format!("{label} refused the token of {user} ({cause})")))
        }
        (Some(code), _) if LOGIN_REFUSED.contains(&code) => {
            anyhow!(Failure::unauthorized(format!("{label} refused the login of {user} ({code})")))
        }
        (Some(500..), _) => anyhow!(Failure::rejected(format!("{label}: {cause}"))),
        _ => anyhow!("{label}: {cause}"),
    }
}
