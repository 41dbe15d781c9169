"""An HTTP client for the servers in the plugin's grant."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.message import Message
from json import dumps, loads
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from componentize_py_types import Err, Ok
from wit_world.imports import outgoing_handler, streams
from wit_world.imports import wasi_http_types as http

from ._host import Failure

# What a path and a query may hold as it is. `%` is here so that nothing is escaped twice.
UNESCAPED = "/?%:@!$&'()*+,;=[]"


class Headers(dict[str, str]):
    """A name can be looked up in any letter case. A repeated header's values are joined by commas."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(name.lower(), default)


@dataclass
class Response:
    status: int
    body: bytes
    headers: Headers = field(default_factory=Headers)

    @property
    def text(self) -> str:
        parsed = Message()
        parsed["content-type"] = self.headers.get("content-type", "")
        try:
            return self.body.decode(parsed.get_content_charset("utf-8"), errors="replace")
        except LookupError:
            return self.body.decode(errors="replace")

    def json(self) -> Any:
        return loads(self.body)


def fetch(
    url: str,
    method: str = "GET",
    headers: Mapping[str, str] = {},
    body: bytes | str = b"",
    *,
    params: Mapping[str, object] = {},
    json: object = None,
) -> Response:
    """One request to a granted host, which the host adds any secret to. Any status is a response."""
    headers = {name.lower(): value for name, value in headers.items()}
    if json is not None:
        body, headers = dumps(json), {"content-type": "application/json"} | headers
    try:
        request = _request(url, method.upper(), headers, params)
        return _send(request, body.encode() if isinstance(body, str) else body)
    except Err as error:
        if isinstance(error.value, http.ErrorCode_HttpRequestDenied):
            raise Failure(f"the host refused a request to {url}", "forbidden") from None
        raise Failure(f"{url}: {_describe(error.value)}", "network") from None


def _describe(cause: object) -> str:
    match cause:
        case str(text) | http.ErrorCode_InternalError(str(text)):
            return text
        case http.ErrorCode_HttpResponseTimeout():
            return "the server didn't answer in time"
        case streams.StreamError_LastOperationFailed():
            return "the response broke off"
        case _:
            return f"the request failed ({type(cause).__name__.rpartition('_')[2]})"


def _request(
    url: str, method: str, headers: Mapping[str, str], params: Mapping[str, object]
) -> http.OutgoingRequest:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise Failure(f"{url!r} is not an address like https://example.com/", "invalid")
    given = {name: value for name, value in params.items() if value is not None}
    query = "&".join(filter(None, [parts.query, urlencode(given, doseq=True)]))
    target = (parts.path or "/") + (f"?{query}" if query else "")

    fields = http.Fields.from_list([(name, value.encode()) for name, value in headers.items()])
    request = http.OutgoingRequest(fields)
    request.set_method(http.Method_Other(method))
    request.set_scheme(http.Scheme_Http() if parts.scheme == "http" else http.Scheme_Https())
    request.set_authority(parts.netloc)
    request.set_path_with_query(quote(target, safe=UNESCAPED))
    return request


def _send(request: http.OutgoingRequest, body: bytes) -> Response:
    outgoing = request.body()
    with outgoing_handler.handle(request, None) as pending:
        # A write fails when the request already has, and the response then says why.
        with contextlib.suppress(Err):
            with outgoing.write() as stream:
                for start in range(0, len(body), 4096):
                    stream.blocking_write_and_flush(body[start : start + 4096])
            http.OutgoingBody.finish(outgoing, None)
        with pending.subscribe() as ready:
            ready.block()
        match pending.get():
            case Ok(Ok(response)):
                return _read(response)
            case Ok(Err(cause)):
                raise Err(cause)
    raise Err("it gave no response")


def _read(response: http.IncomingResponse) -> Response:
    body = bytearray()
    with response, response.consume() as incoming, incoming.stream() as stream:
        try:
            while True:
                body += stream.blocking_read(65536)
        except Err as error:
            if not isinstance(error.value, streams.StreamError_Closed):
                raise
        with response.headers() as fields:
            values: dict[str, list[str]] = {}
            for name, value in fields.entries():
                values.setdefault(name, []).append(value.decode(errors="replace"))
        headers = Headers({name: ", ".join(parts) for name, parts in values.items()})
        return Response(response.status(), bytes(body), headers)
