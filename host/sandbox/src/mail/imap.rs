//! Reads one IMAP folder, and waits for new mail in it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_imap::error::Error;
use async_imap::types::UnsolicitedResponse;
use async_imap::{Client, Session};
use errors::Failure;
use futures_util::TryStreamExt;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::ClientConfig;
use tokio_util::either::Either;

use super::{Position, Security, Server, with_timeout};

const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// How long one IDLE command lasts. Servers allow 29 minutes, but routers drop a quiet connection sooner.
const IDLE_TIME: Duration = Duration::from_secs(240);
/// How often a server without IDLE is polled.
const POLL_TIME: Duration = Duration::from_secs(30);

type Stream = Either<TlsStream<TcpStream>, TcpStream>;

pub struct Mailbox {
    /// This is `None` after a wait has failed.
    session: Option<Session<Stream>>,
    can_idle: bool,
    pub position: Position,
}

impl Mailbox {
    pub(super) async fn open(server: Server, folder: &str) -> Result<Self> {
        let server_label = format!("IMAP at {}:{}", server.host, server.port);
        let client = connect(&server).await.context(server_label.clone())?;
        let password = server.password.as_deref().unwrap_or_default();
        let mut session = client.login(&server.user, password).await.map_err(|(error, _)| match error {
            // The server's message is left out, because it may quote the password in an encoding that the scrubber
            // misses.
            Error::No(_) => {
                anyhow!(Failure::unauthorized(format!("{server_label} refused the login of {}", server.user)))
            }
            _ => anyhow!("{server_label} broke off the login"),
        })?;
        let can_idle = session.capabilities().await?.has_str("IDLE");
        let opened = session.examine(folder).await.with_context(|| format!("{server_label} can't open {folder}"))?;
        let (uid_validity, uid_next) = opened.uid_validity.zip(opened.uid_next).context("the server gives no uids")?;
        Ok(Self { session: Some(session), can_idle, position: Position { uid_validity, uid_next } })
    }

    pub async fn uids_from(&mut self, first: u32) -> Result<Vec<u32>> {
        let found = self.session()?.uid_search(format!("UID {}:*", first.max(1))).await?;
        // A range that ends in `*` always includes the newest message, even if its uid is below `first`.
        let mut uids: Vec<_> = found.into_iter().filter(|uid| *uid >= first).collect();
        uids.sort_unstable();
        Ok(uids)
    }

    pub async fn fetch(&mut self, uid: u32) -> Result<Option<Vec<u8>>> {
        let query = format!("BODY.PEEK[]<0.{MAX_MESSAGE_BYTES}>");
        let fetched: Vec<_> = self.session()?.uid_fetch(uid.to_string(), query).await?.try_collect().await?;
        Ok(fetched.iter().filter(|it| it.uid == Some(uid)).find_map(|it| it.body()).map(Into::into))
    }

    pub async fn wait(&mut self) -> Result<()> {
        // Mail that was announced during another command isn't announced again.
        let unsolicited = self.session()?.unsolicited_responses.clone();
        let has_new_mail = || {
            std::iter::from_fn(|| unsolicited.try_recv().ok()).any(|it| matches!(it, UnsolicitedResponse::Exists(_)))
        };
        if has_new_mail() {
            return Ok(());
        }
        let can_idle = self.can_idle;
        let Some(session) = self.session.take_if(|_| can_idle) else {
            tokio::time::sleep(POLL_TIME).await;
            return with_timeout(async { Ok(self.session()?.noop().await?) }).await;
        };
        let mut idle = session.idle();
        with_timeout(async { Ok(idle.init().await?) }).await?;
        if !has_new_mail() {
            let (woken, _keep_waiting) = idle.wait();
            // Reaching the timeout is normal, so only an error from the wait itself is passed on.
            if let Ok(result) = tokio::time::timeout(IDLE_TIME, woken).await {
                result?;
            }
        }
        self.session = Some(with_timeout(async { Ok(idle.done().await?) }).await?);
        Ok(())
    }

    fn session(&mut self) -> Result<&mut Session<Stream>> {
        self.session.as_mut().context("the connection to the mail server is lost")
    }
}

async fn connect(server: &Server) -> Result<Client<Stream>> {
    let plain = TcpStream::connect((&*server.host, server.port)).await?;
    let secure = async |plain| {
        let tls = TlsConnector::from(Arc::new(ClientConfig::with_platform_verifier()?));
        anyhow::Ok(Client::new(Either::Left(tls.connect(server.host.clone().try_into()?, plain).await?)))
    };
    let mut client = match server.security {
        Security::Tls => secure(plain).await?,
        Security::None => Client::new(Either::Right(plain)),
        Security::StartTls => {
            let mut client = Client::new(plain);
            client.read_response().await?;
            client.run_command_and_check_ok("STARTTLS", None).await.context("it doesn't offer STARTTLS")?;
            // What was buffered before the handshake is dropped with the client.
            return secure(client.into_inner()).await;
        }
    };
    client.read_response().await?.context("it sent no greeting")?;
    Ok(client)
}
