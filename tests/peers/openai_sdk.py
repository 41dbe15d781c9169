"""Reads requests and streams from standard input, and prints what OpenAI's own SDK makes of them."""

import json
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import get_args

import openai
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from openai.types.shared import chat_model
from pydantic import TypeAdapter, ValidationError

REQUEST = TypeAdapter(ResponseCreateParamsStreaming)
EVENT = TypeAdapter(ResponseStreamEvent)


def exhaust(value):
    """Pydantic checks a field of type `Iterable` only as it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | Iterator):
        for item in value:
            exhaust(item)


def problem_with(request):
    try:
        exhaust(REQUEST.validate_python(request, extra="forbid"))
    except ValidationError as error:
        return str(error)[:2000]
    return None


def read(stream):
    for line in stream.splitlines():
        if line.startswith("data: "):
            EVENT.validate_json(line.removeprefix("data: "))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            self.wfile.write(stream.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request).start()
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.server_port}", api_key="dummy")
        with client.responses.stream(model="m", input="hi") as events:
            text = "".join(it.delta for it in events if it.type == "response.output_text.delta")
            output = events.get_final_response().output
    return [text, [item.name for item in output if item.type == "function_call"]]


def is_current(model):
    _, deprecated = Path(chat_model.__file__).read_text().split("Deprecated values")
    return model in get_args(chat_model.ChatModel) and f'"{model}"' not in deprecated


given = json.load(sys.stdin)
verdicts = {
    "problems": [problem_with(request) for request in given["requests"]],
    "current": [is_current(request["model"]) for request in given["requests"]],
    "replies": [read(stream) for stream in given["streams"]],
}
print(json.dumps(verdicts))
