"""A monitor file in a folder of its own, run morning by morning, and a chat service on the loopback address."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from invented import day

import offbeat


class Monitored:
    def __init__(self, folder):
        self.folder, self.path, self.state = folder, folder / "offbeat.toml", folder / "offbeat.state"

    def given(self, table, options="", top=""):
        self.holds(table)
        self.path.write_text(f'{top}\n[[monitor]]\nname = "site"\ndata = "data.parquet"\n{options}\n', "utf-8")
        return self

    def holds(self, table):
        table.write_parquet(self.folder / "data.parquet")

    def on(self, morning, **options):
        return offbeat.watch(self.path, as_of=day(morning) if isinstance(morning, int) else morning, **options)

    def alerts(self, morning, *columns):
        result = self.on(morning)
        assert result.failures == ()
        return [tuple(row[name] for name in columns or ["status"]) for row in result.alerts.to_dicts()]

    def news(self, mornings, *columns):
        """The morning, the status and a letter for the key, of all that is not merely ongoing."""
        letters, found = {}, []
        for morning in mornings:
            for status, key, *more in self.alerts(morning, "status", "key", *columns):
                letter = letters.setdefault(key, chr(ord("a") + len(letters)))
                found += [(morning, status, letter, *more)] * (status != "ongoing")
        return found


@contextmanager
def chat():
    """It has the `messages` that it took, and answers with `status`. `on_message` runs before it answers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.on_message()
            if server.status == 200:
                server.messages.append(json.loads(body))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status, server.on_message = [], 200, lambda: None
        server.address = f"json://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
