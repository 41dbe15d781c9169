//! Connects to an IMAP server, and logs in.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use async_imap::error::Error;
use async_imap::imap_proto::{Response, Status};
use async_imap::{Authenticator, Client, Session};
use errors::Failure;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::ClientConfig;
use tokio_util::either::Either;

use super::errors::{explain, server_words};
use super::nesting::NestingLimit;
use crate::mail::login::{Credential, Security, Server};

pub type Stream = NestingLimit<Either<TlsStream<TcpStream>, TcpStream>>;

/// The one message of XOAUTH2. A server that refuses it sends a challenge, and waits for an empty answer.
struct XOAuth2(String);

impl Authenticator for XOAuth2 {
    type Response = String;

    fn process(&mut self, _challenge: &[u8]) -> String {
        std::mem::take(&mut self.0)
    }
}

pub async fn log_in(server: &Server, label: &str) -> Result<Session<Stream>> {
    let (client, user) = (connect(server).await.context(label.to_owned())?, &server.user);
    let session = match &server.credential {
        Credential::None => client.login(user, "").await,
        Credential::Password(password) => client.login(user, password).await,
        Credential::Token(token) => client.authenticate("XOAUTH2", XOAuth2(server.xoauth2(token))).await,
    };
    session.map_err(|(error, _)| match (&error, &server.credential) {
        // RFC 5530 has these codes for a fault that passes, such as too many connections.
        (Error::No(dump), _) if ["[UNAVAILABLE]", "[LIMIT]", "[INUSE]"].iter().any(|code| dump.contains(code)) => {
            anyhow!("{label} can't take a login just now")
        }
        (Error::No(dump) | Error::Bad(dump), Credential::Token(_)) => {
            anyhow!(Failure::unauthorized(format!("{label} refused the token of {user} ({})", server_words(dump))))
        }
        // The server's message is left out, because it may quote the password in an encoding that the scrubber misses.
        (Error::No(_), _) => anyhow!(Failure::unauthorized(format!("{label} refused the login of {user}"))),
        _ => anyhow!("{label} broke off the login"),
    })
}

async fn connect(server: &Server) -> Result<Client<Stream>> {
    let plain = TcpStream::connect((&*server.host, server.port)).await?;
    let secure = async |plain| {
        let tls = TlsConnector::from(Arc::new(ClientConfig::with_platform_verifier()?));
        let stream =
            tls.connect(server.host.clone().try_into()?, plain).await.map_err(|error| explain(error.into()))?;
        anyhow::Ok(Client::new(NestingLimit::new(Either::Left(stream))))
    };
    let mut client = match server.security {
        Security::Tls => secure(plain).await?,
        Security::None => Client::new(NestingLimit::new(Either::Right(plain))),
        Security::StartTls => {
            let mut client = Client::new(NestingLimit::new(plain));
            read_greeting(&mut client).await?;
            let started = client.run_command_and_check_ok("STARTTLS", None).await;
            started.map_err(explain).context("it doesn't offer STARTTLS")?;
            // What was buffered before the handshake is dropped with the client.
            return secure(client.into_inner().into_inner()).await;
        }
    };
    read_greeting(&mut client).await?;
    Ok(client)
}

async fn read_greeting<T>(client: &mut Client<T>) -> Result<()>
where
    T: tokio::io::AsyncRead + tokio::io::AsyncWrite + Unpin + Send + std::fmt::Debug,
{
    let greeting = client.read_response().await.map_err(|error| explain(error.into()))?;
    match greeting.as_ref().context("it sent no greeting")?.parsed() {
        Response::Data { status: Status::Bye, outcome } => {
            bail!("it turned the connection away: {:.300}", outcome.information.as_deref().unwrap_or("no reason given"))
        }
        _ => Ok(()),
    }
}
