"""Stands between the workers and S3, to see what they really fetch."""

import re
import select
import socket
import socketserver
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.target = "127.0.0.1", urlsplit(endpoint).port
        self.endpoint = f"http://127.0.0.1:{self.server_address[1]}"
        self.fetched = []
        self.held = set()  # A request for one of these keys waits until the key is taken out.
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as s3:
            other = {self.request: s3, s3: self.request}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                end = select.select(list(other), [], [])[0][0]
                if not (data := end.recv(2**16)):
                    return
                if request := re.match(rb"GET /scen/([^?\s]+) HTTP", data):
                    self.server.fetched.append(key := request[1].decode())
                    while key in self.server.held:
                        time.sleep(0.05)
                other[end].sendall(data)
