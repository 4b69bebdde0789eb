"""uvicorn's HTTP protocol, with a short cut for the usual request of a bot, and without upgrades.

An ASGI task costs as much as a decision. So a small, valid signal on an idle connection that stays open is answered from
the parser's callback, in one write. Anything else, and every refusal, takes the ordinary way.
"""

from typing import cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from walkgate.web.app import DECIDE, Service

_URL = DECIDE.encode()
_SMALL = 1 << 16
_REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"


class DecidingProtocol(HttpToolsProtocol):
    _held: bytes | None = None
    """The body so far of a request that uvicorn has not been told of."""
    _replies = b""

    def data_received(self, data: bytes) -> None:
        """Java's client and `curl --http2` ask for an upgrade, at which the parser skips the body. Read those again without."""
        self._unset_keepalive_if_required()
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if b"upgrade" not in self._named:
                    break
                fields = (b"%b: %b\r\n" % field for field in self.headers if field[0] != b"upgrade")
                line = b"%b %b HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
                data = b"".join([line, *fields, b"\r\n", data[upgrade.args[0] :]])
            except httptools.HttpParserError:
                break
        self._flush()
        self.send_400_response("Invalid HTTP request received.")

    def on_headers_complete(self) -> None:
        parser, self._named = self.parser, dict(self.headers)
        if parser.should_upgrade():
            return
        if (
            self.url == _URL
            and parser.get_method() == b"POST"
            and 0 < int(self._named.get(b"content-length", 0)) <= _SMALL
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and (self.cycle is None or self.cycle.response_complete)
            and not (self.expect_100_continue or self.flow.write_paused)
        ):
            self._held = b""
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if self._held is None:
            super().on_body(body)
        else:
            self._held += body

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        if self._held is not None and (reply := cast(Service, self.app).answer(self._named, self._held)):
            self._held = None
            self._replies += _REPLY % (len(reply), reply)
            # After the other connections' decisions: each write to a socket empties the processor's caches.
            self.loop.call_soon(self._flush)
            self.on_response_complete()
        else:
            self._release()
            super().on_message_complete()

    def eof_received(self) -> None:
        self._flush()

    def shutdown(self) -> None:
        self._flush()
        self._release()
        super().shutdown()

    def _flush(self) -> None:
        replies, self._replies = self._replies, b""
        if replies and not self.transport.is_closing():
            self.transport.write(replies)

    def _release(self) -> None:
        if (body := self._held) is not None:
            self._held = None
            super().on_headers_complete()
            super().on_body(body)
