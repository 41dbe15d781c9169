//! Puts a TLS failure in words, with its fix. The library's own messages name its Rust types.

use std::error::Error;
use std::io;

use tokio_rustls::rustls::{self, CertificateError};

/// Returns `None` unless TLS is the cause of `error`.
pub fn explain(error: &(dyn Error + 'static)) -> Option<&'static str> {
    let mut causes = std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
        Some(error) => Some(error.get_ref()?),
        None => (*error).source(),
    });
    Some(match causes.find_map(|cause| cause.downcast_ref::<rustls::Error>())? {
        rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        ) => "its certificate is for another name; put that name in the address",
        rustls::Error::InvalidCertificate(CertificateError::Expired | CertificateError::ExpiredContext { .. }) => {
            "its certificate has expired; renew it, or correct this machine's clock"
        }
        rustls::Error::InvalidCertificate(_) => {
            "its certificate isn't trusted; if it is from a private authority, name that one's file in SSL_CERT_FILE"
        }
        rustls::Error::InvalidMessage(_) => {
            "it doesn't start with TLS on this port; correct the port, or use imap:// or smtp:// for STARTTLS"
        }
        _ => "TLS failed; the server must offer version 1.2 or later, and ask for no client certificate",
    })
}
