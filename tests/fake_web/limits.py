"""Holds a client to the documented limits, and makes responses fail on demand."""

import random
import re
import socket
import threading
import time
from collections import deque

from tests.fake_web.messages import HTML, ApiError, Reply, too_many

CONCURRENCY = {"action": 1, "rest": 3, "media": 2, "sparql": 5}
CONTACT = re.compile(r"\S+/\S+ .*\(.*(\S+@\S+\.\w+|https?://\S+).*\)")
MEDIA_WINDOW = 3
# Seconds by which a busy machine may delay a request that was sent in good time.
JITTER, IN_FLIGHT = 0.1, 0.5


def hung_up(connection):
    try:
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except BlockingIOError:
        return False
    except OSError:
        return True


class Limits:
    def __init__(self, calls_per_minute, media_bits_per_second):
        self.violations = []
        rate = calls_per_minute / 60
        self._window = max(20 / rate, 1)
        self._most_calls = round((self._window + JITTER) * rate) + 1
        self._most_bytes = media_bits_per_second / 8 * (MEDIA_WINDOW + JITTER)
        self._calls, self._sent, self._active = deque(), deque(), set()
        self._pauses = deque(maxlen=50)
        self._robots_read = False
        self._lock = threading.Lock()

    def admit(self, request):
        """The refusal, if the request breaks a limit."""
        with self._lock:
            if breach := self._breach(request, time.monotonic()):
                self.violations.append(f"{breach}: {request.service} {request.path}")
                return too_many(1)
            self._active.add(request)
            return None

    def end(self, request, reply):
        with self._lock:
            if request not in self._active:
                return
            self._active.remove(request)
            now = time.monotonic()
            if "Retry-After" in reply.headers:
                self._pauses.append((now, now + int(reply.headers["Retry-After"]), request))
            if reply.status == 200 and not reply.fault:
                self._robots_read |= request.service == "robots" and request.host == "third_party"
                if request.service == "media":
                    self._sent.append((now, len(reply.body)))

    def _breach(self, request, now):
        service = request.service
        if not CONTACT.search(request.headers.get("User-Agent", "")):
            return "no contact in the User-Agent"
        if any(self._too_soon(request, now, *pause) for pause in self._pauses):
            return "before Retry-After had passed"
        others = [r for r in self._active if r.service == service and not hung_up(r.connection)]
        if service in CONCURRENCY and len(others) >= CONCURRENCY[service]:
            return f"more than {CONCURRENCY[service]} at a time"
        if service in ("action", "rest"):
            self._calls.append(now)
            while self._calls[0] < now - self._window:
                self._calls.popleft()
            if len(self._calls) > self._most_calls:
                return f"{len(self._calls)} calls in {self._window:g} s"
        if service == "media":
            while self._sent and self._sent[0][0] < now - MEDIA_WINDOW:
                self._sent.popleft()
            sizes = [size for _, size in self._sent]
            if sum(sizes) - max(sizes, default=0) > self._most_bytes:
                return f"{sum(sizes)} bytes in {MEDIA_WINDOW} s"
        if service == "third_party" and not self._robots_read:
            return "before robots.txt"
        if service == "third_party" and request.path.startswith("/private/"):
            return "disallowed by robots.txt"
        return None

    @staticmethod
    def _too_soon(request, now, start, end, refused):
        if request.host != refused.host or now >= end:
            return False
        # A repeat of the refused request cannot have been in flight already.
        repeat = (request.path, request.params) == (refused.path, refused.params)
        in_turn = request.connection is refused.connection or request.service == "action"
        return (repeat and in_turn) or now > start + IN_FLIGHT


class Faults:
    def __init__(self, share=0, seed=0):
        self._share, self._random = share, random.Random(seed)

    def spoil(self, request, reply):
        if self._random.random() >= self._share:
            return reply
        kinds = ["429", "500", "truncation", "stall"]
        # HTML would be a valid robots.txt that allows everything.
        kinds += ["html"] * (request.service != "robots")
        kinds += ["maxlag"] * (request.service == "action" and "maxlag" in request.params)
        match kind := self._random.choice(kinds):
            case "429":
                return too_many(self._random.randint(0, 1))
            case "500":
                return Reply(b"upstream connect error", 500)
            case "html":
                page = b"<!DOCTYPE html><html><title>Error</title><p>Try again later.</p></html>"
                return Reply(page, kind=HTML)
            case "maxlag":
                error = ApiError("maxlag", "Waiting for a database server: 6 seconds lagged.")
                return error.reply(**{"Retry-After": "1", "X-Database-Lag": "6"})
        return Reply(reply.body or b"  ", reply.status, reply.kind, reply.headers, kind)
