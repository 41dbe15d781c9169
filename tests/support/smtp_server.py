"""A real SMTP server that needs a login, on three ports: TLS, STARTTLS and plain.

Its last argument is the password, or the address to ask about an XOAUTH2 token.
It prints its ports, and then each mail that it takes, as JSON lines.
"""

import asyncio
import base64
import email
import email.policy
import hashlib
import json
import logging
import ssl
import sys
import urllib.parse
import urllib.request

from aiosmtpd.smtp import SMTP, AuthResult

certificate, key, password = sys.argv[1:]

# RFC 4954 allows an answer to a challenge to be this long.
SMTP.line_length_limit = 12288


def introspect(token):
    with urllib.request.urlopen(
        password, urllib.parse.urlencode({"token": token}).encode()
    ) as answer:
        return json.load(answer)


class Handler:
    has_deferred = False

    async def auth_XOAUTH2(self, server, arguments):
        login = base64.b64decode(arguments[1]) if arguments[1:] else await server.challenge_auth("")
        user, bearer, *_ = login.decode().split("\x01")
        token = await asyncio.to_thread(introspect, bearer.removeprefix("auth=Bearer "))
        if token["active"] and user == f"user={token['email']}":
            return AuthResult(success=True)
        # With STARTTLS it refuses as Gmail does, with a challenge first.
        if server.tls_context:
            await server.challenge_auth('{"status":"400"}')
        refusal = f"535 5.7.3 No: {base64.b64encode(login).decode()}"
        return AuthResult(success=False, handled=False, message=refusal)

    async def handle_DATA(self, _server, _session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if "bounce" in mail["Subject"]:
            return "550 No such user"
        if "defer" in mail["Subject"] and not self.has_deferred:
            self.has_deferred = True
            return "451 Try again later"
        if "too big" in mail["Subject"] and list(mail.iter_attachments()):
            return "552 5.3.4 Message size exceeds fixed maximum"
        taken = {name.lower(): str(value) for name, value in mail.items()}
        taken["recipients"] = envelope.rcpt_tos
        for kind in ("plain", "html"):
            taken[kind] = mail.get_body([kind]).get_content().replace("\r\n", "\n")
        taken["files"] = [
            {
                "name": part.get_filename(),
                "type": part.get_content_type(),
                "sha256": hashlib.sha256(part.get_payload(decode=True)).hexdigest(),
            }
            for part in mail.iter_attachments()
        ]
        print(json.dumps(taken), flush=True)
        return "250 OK"


def check_login(_server, _session, _envelope, _mechanism, login):
    return AuthResult(success=login.password == password.encode(), handled=False)


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    handler = Handler()

    async def listen(wrapped=None, **options):
        options |= {"hostname": "localhost", "auth_required": True, "auth_require_tls": False}
        options["data_size_limit"] = 50 << 20
        takes_tokens = password.startswith("http://")
        options["auth_exclude_mechanism"] = ["PLAIN", "LOGIN"] if takes_tokens else ["XOAUTH2"]
        server = await asyncio.get_running_loop().create_server(
            lambda: SMTP(handler, authenticator=check_login, **options), "127.0.0.1", 0, ssl=wrapped
        )
        return server.sockets[0].getsockname()[1]

    ports = [
        await listen(tls),
        await listen(tls_context=tls, require_starttls=True),
        await listen(),
    ]
    print(json.dumps({"ports": ports}), flush=True)
    await asyncio.Event().wait()


logging.disable()
asyncio.run(main())
