//! Microsoft 365's way of saying who sent a mail. The headers have the shapes of those in public mailing list archives.

use super::{ADMIN, connected, with_parrot};
use crate::support::mail::ADDRESS;

const INTERNAL: &str = "X-MS-Exchange-Organization-AuthAs: Internal\r\n";
const ANONYMOUS: &str = "X-MS-Exchange-Organization-AuthAs: Anonymous\r\n";

#[test]
#[ignore = "needs Dovecot and aiosmtpd"]
fn mail_from_outside_and_from_colleagues_is_answered_and_forgeries_are_not() {
    let (mut workspace, mut mail, model) = with_parrot();
    let mut serve = connected(workspace.set_env("EMAIL_AUTHSERV_ID", "mx.microsoft.com"));
    let outside = |signer: &str, dmarc: &str, composite: &str| {
        let dkim = if signer == "none" { "none (message not signed)" } else { "pass (signature was verified)" };
        format!(
            "Authentication-Results: spf=pass (sender IP is 192.0.2.1)\r\n smtp.mailfrom=example.com; dkim={dkim}\r\n \
             header.d={signer};dmarc={dmarc} action=none\r\n header.from=example.com;compauth={composite} reason=100\r\n"
        )
    };
    let colleague = "authentication-results: dkim=none (message not signed)\r\n header.d=none;dmarc=none action=none \
        header.from=example.com;\r\n";
    let with_id = |header: &str| header.replacen(": ", ": mx.microsoft.com 1; ", 1);
    let (passed, failed) = (outside("example.com", "pass", "pass"), outside("none", "fail", "fail"));
    let letter = |headers: &str| format!("{headers}From: {ADMIN}\r\nTo: {ADDRESS}\r\nSubject: hello\r\n\r\nhi\r\n");

    for forgery in [
        INTERNAL.to_owned(),
        colleague.to_owned(),
        colleague.to_owned() + ANONYMOUS,
        colleague.to_owned() + INTERNAL + ANONYMOUS,
        colleague.replace("example.com", "example.net") + INTERNAL,
        colleague.to_owned() + &failed + INTERNAL,
        colleague.to_owned() + &failed.replace("smtp.mailfrom=", "smtp.helo=(") + INTERNAL,
        failed.clone() + INTERNAL,
        failed.clone() + &passed,
        passed.clone() + &failed,
        with_id(&passed) + &failed,
        "Authentication-Results: dmarc=pass header.from=example.com\r\n".to_owned() + ANONYMOUS,
        "Authentication-Results: mx.example.net; none\r\n".to_owned() + &passed,
        passed.replace("example.com", "example.net"),
        outside("example.net", "none", "pass"),
        outside("example.com", "none", "none"),
        outside("none", "bestguesspass", "softpass"),
        outside("none", "pass", "fail"),
        outside("none", "none", "none").replace("smtp.mailfrom=", "smtp.helo=x;dmarc=pass header.from="),
        outside("none", "none", "none").replace("smtp.mailfrom=", "smtp.helo=x;compauth=pass;dkim=pass header.d="),
        // The sender chooses the signer's name, whose backslash mustn't swallow the result after it.
        outside("x\\", "fail", "none").replace("smtp.mailfrom=", "smtp.helo=x;dmarc=pass header.from="),
    ] {
        mail.deliver(letter(&forgery));
        serve.until("nothing proves that it is from admin@example.com");
    }
    assert!(model.requests().is_empty());
    for real in [
        passed.clone() + ANONYMOUS,
        with_id(&passed) + ANONYMOUS,
        // Another organisation on Microsoft 365 adds its own header as the mail leaves.
        passed.clone() + colleague + ANONYMOUS,
        outside("none", "bestguesspass", "pass") + ANONYMOUS,
        outside("example.com", "none", "pass") + ANONYMOUS,
        outside("none", "pass", "none") + ANONYMOUS,
        colleague.to_owned() + INTERNAL,
        with_id(colleague) + INTERNAL,
    ] {
        mail.deliver(letter(&real));
        assert_eq!(mail.sent()["subject"], "Re: hello");
    }
}
