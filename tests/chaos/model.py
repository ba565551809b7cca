"""A stand-in for an OpenAI server, which notes every request and never repeats a kernel."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS = {"prompt_tokens": 100, "completion_tokens": 10}
THINKING_SECONDS = 0.7

REPLY = """IDEA: reply {number}
```cpp
#include <unistd.h>
constexpr int kReply = {number};
constexpr int kNap = {nap};  // knob: {nap} 9000
extern "C" void run(const float* x, float* y, long n) {{
  usleep(kNap);
  for (long i = 0; i < n; ++i) y[i] = 2 * x[i];
}}
```
"""


class Model(ThreadingHTTPServer):
    """A request does not name its job. But each worker has a path of its own and makes one call
    at a time, so the job is the last question that this worker says it started."""

    def __init__(self, address, folder):
        super().__init__((address, 0), Handler)
        self.folder, self.requests, self.lock = folder, [], threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def url_for(self, worker):
        return "http://{}:{}/{}/v1".format(*self.server_address, worker)

    def note_request(self, worker):
        arrived = time.monotonic()
        said = (self.folder / f"{worker}.log").read_text()
        job = re.findall(r"(\S+-[0-9a-f]{8}-\d+) started", said)[-1]
        with self.lock:
            number = len(self.requests) + 1
            self.requests.append({"number": number, "job": job, "worker": worker, "at": arrived})
        return number


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer("application/json", '{"data": []}')

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        number = self.server.note_request(self.path.split("/")[1])
        time.sleep(THINKING_SECONDS)
        # Now and then a gain, so that there are duels and promotions to interrupt.
        nap = max(100, 500 - 5 * number) if number % 10 == 0 else 5000
        choice = {"delta": {"content": REPLY.format(number=number, nap=nap)}}
        event = {"choices": [{**choice, "finish_reason": "stop"}], "usage": TOKENS}
        self.answer("text/event-stream", f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n")

    def answer(self, kind, text):
        with suppress(ConnectionError):  # The worker may have been killed.
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
