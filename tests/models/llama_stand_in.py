#!/usr/bin/env python3
"""Stands in for llama.cpp's server. Each reply says how it was started, and its process."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    loaded = False

    def do_GET(self):
        self.reply(200 if Handler.loaded else 503, {})
        Handler.loaded = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != f"Bearer {os.environ['LLAMA_API_KEY']}":
            self.reply(401, {})
            return
        text = f"{os.getpid()} {' '.join(sys.argv[1:])} {dict(os.environ)}"
        self.reply(200, {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]})

    def reply(self, status, document):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())


if "--bad-flag" in sys.argv:
    sys.exit("unknown argument")
HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
