//! Sends one message over SMTP.

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use errors::Failure;
use lettre::address::{AddressError, Envelope};
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Tokio1Executor};

use super::{Security, Server};

const LOGIN_REFUSED: [u16; 3] = [530, 534, 535];

/// Sends `message`. With no recipients, this only connects and logs in.
pub async fn send(server: Server, sender: &str, recipients: &[String], message: &[u8]) -> Result<()> {
    let Server { host, port, security, user, password } = server;
    let server_label = format!("SMTP at {host}:{port}");
    let tls = match security {
        Security::Tls => Tls::Wrapper(TlsParameters::new(host.clone())?),
        Security::StartTls => Tls::Required(TlsParameters::new(host.clone())?),
        Security::None => Tls::None,
    };
    let mut builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host).port(port).tls(tls);
    // AUTH PLAIN sends this string. A server may quote it, and the scrubber wouldn't recognise it.
    let login = BASE64_STANDARD.encode(format!("\0{user}\0{}", password.as_deref().unwrap_or_default()));
    if let Some(password) = password {
        builder = builder.credentials((&user, password).into());
    }
    let transport = builder.build::<Tokio1Executor>();

    let address =
        |text: &str| text.parse().map_err(|cause: AddressError| Failure::rejected(format!("{text:?}: {cause}")));
    let recipients = recipients.iter().map(|recipient| address(recipient)).collect::<Result<_, _>>()?;
    let sent = match Envelope::new(Some(address(sender)?), recipients) {
        Ok(envelope) => transport.send_raw(&envelope, message).await.map(drop),
        Err(_) => transport.test_connection().await.map(drop),
    };
    sent.map_err(|error| match error.status().map(u16::from) {
        Some(code) if LOGIN_REFUSED.contains(&code) => {
            anyhow!(Failure::unauthorized(format!("{server_label} refused the login of {user} ({code})")))
        }
        Some(500..) => anyhow!(Failure::rejected(format!("{server_label}: {error}").replace(&login, "***"))),
        _ => anyhow!(format!("{server_label}: {error}").replace(&login, "***")),
    })
}
