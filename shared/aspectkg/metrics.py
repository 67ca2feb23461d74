"""The Prometheus metrics that several services share. No label holds a caller's text."""

from prometheus_client import Counter, Histogram

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)

_REQUESTS = Counter(
    "aspectkg_requests", "Requests answered, by error code or ok.", ["protocol", "method", "code"]
)
_LATENCY = Histogram(
    "aspectkg_request_seconds", "Time to answer.", ["protocol", "method"], buckets=SECONDS
)


def count_request(protocol: str, method: str, code: str, seconds: float) -> None:
    _REQUESTS.labels(protocol, method, code).inc()
    _LATENCY.labels(protocol, method).observe(seconds)
