"""A Chat Completions server on loopback that keeps its own bill."""

import json
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_USD, OUTPUT_USD = 3, 15  # For a million tokens.
MODEL = "openai:unknown"
PRICES = f"--set=model.prices={MODEL}={INPUT_USD}/{OUTPUT_USD}"


class Provider(ThreadingHTTPServer):
    """It bills reasoning up to the cap, which only `total_tokens` shows."""

    def __init__(self, reply: Callable[[int], str], seed: int = 0, losses: float = 0) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply, self.losses, self.chance = reply, losses, random.Random(seed)
        self.lock, self.requests, self.bill = threading.Lock(), 0, 0.0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def flag(self) -> str:
        return f"--model={MODEL}@http://127.0.0.1:{self.server_address[1]}/v1"

    def serve(self, request: bytes) -> str | None:
        """None for a reply that is billed and then lost."""
        with self.lock:
            self.requests += 1
            text, prompt = self.reply(self.requests), len(request) // 4
            output = self.chance.randint(1, json.loads(request)["max_tokens"])
            self.bill += (INPUT_USD * prompt + OUTPUT_USD * output) / 1e6
            if self.chance.random() < self.losses:
                return None
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": min(output, len(text) // 4),
            "total_tokens": prompt + output,
        }
        event = {"choices": [{"delta": {"content": text}, "finish_reason": "stop"}], "usage": usage}
        return f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n"

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_GET(self) -> None:
        self.answer("application/json", '{"data": []}')

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        request = self.rfile.read(length)
        if len(request) == length and (events := self.server.serve(request)):
            self.answer("text/event-stream", events)

    def answer(self, kind: str, text: str) -> None:
        with suppress(ConnectionError):  # The worker may have been killed.
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_: object) -> None:
        pass
