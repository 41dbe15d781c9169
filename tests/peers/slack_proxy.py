"""A proxy that takes CONNECT, and a TLS front for the imitation's socket. It prints their ports, and each tunnel."""

import asyncio
import json
import ssl
import sys


async def copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()


async def join(reader, writer, port):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)


async def main(socket_port):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain("cert.pem", "key.pem")
    front = await asyncio.start_server(
        lambda *ends: join(*ends, socket_port), "127.0.0.1", 0, ssl=tls
    )
    front_port = front.sockets[0].getsockname()[1]

    async def tunnel(reader, writer):
        print((await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[0], flush=True)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await join(reader, writer, front_port)

    proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
    print(json.dumps({"ports": [proxy.sockets[0].getsockname()[1], front_port]}), flush=True)
    await proxy.serve_forever()


asyncio.run(main(int(sys.argv[1])))
