"""A real SMTP server that needs a login, on three ports: TLS, STARTTLS and plain.

It prints its ports, and then each mail that it takes, as JSON lines.
"""

import asyncio
import email
import email.policy
import json
import logging
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult

certificate, key, password = sys.argv[1:]


class Handler:
    has_deferred = False

    async def handle_DATA(self, _server, _session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if "bounce" in mail["Subject"]:
            return "550 No such user"
        if "defer" in mail["Subject"] and not self.has_deferred:
            self.has_deferred = True
            return "451 Try again later"
        taken = {name.lower(): str(value) for name, value in mail.items()}
        taken["recipients"] = envelope.rcpt_tos
        for kind in ("plain", "html"):
            taken[kind] = mail.get_body([kind]).get_content().replace("\r\n", "\n")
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
