"""Calls between services, against real gRPC servers with small stand-in services."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import trustme

from aspectkg import context, errors
from aspectkg.articles import Harvest
from aspectkg.linking import Failure
from aspectkg.rpc.contracts import CRAWLER, EMBEDDER, ERROR_TRAILER, GRAPH, JOBS, LINKER, METADATA
from aspectkg.rpc.methods import methods_of
from aspectkg.settings import MIB
from aspectkg.v1 import graph_pb2
from aspectkg.vectors import ImageInfo, ImageVectors
from demo.servers import free_ports
from tests.cluster.support import until
from tests.rpc.support import listening, remote_at, served


def answering(function):
    return {METADATA: SimpleNamespace(model=function)}


def raising(error):
    def fail(*_):
        raise error

    return fail


@pytest.mark.parametrize(
    "kind", [errors.NotFoundError, errors.TooLargeError, errors.OverloadedError, errors.ModelError]
)
def test_an_error_arrives_as_it_was_raised(kind):
    with (
        served(answering(raising(kind("Não há.", ["a", "b"])))) as remote,
        pytest.raises(kind) as e,
    ):
        remote.metadata().model("x")
    assert (str(e.value), e.value.candidates) == ("Não há.", ["a", "b"])


def test_a_crash_tells_the_caller_nothing():
    with (
        served(answering(raising(KeyError("hunter2")))) as remote,
        pytest.raises(errors.AspectKGError, match="its log has the cause"),
    ):
        remote.metadata().model("x")


def test_the_id_deadline_and_urgency_are_passed_along():
    def report(_):
        request = context.current()
        return f"{request.id} {request.bulk} {request.seconds_left() < 51}"

    with (
        served(answering(report)) as last,
        served(answering(last.metadata().model)) as first,
        context.handling("abc", 50, bulk=True),
    ):
        assert first.metadata().model("x") == "abc True True"


def test_a_call_ends_at_its_deadline():
    release = threading.Event()
    with served(answering(lambda _: str(release.wait()))) as remote:
        with context.handling(timeout=0.2), pytest.raises(errors.DeadlineError):
            remote.metadata().model("x")
        release.set()


def test_a_long_call_ends_on_both_sides_when_its_caller_lets_go():
    ended = threading.Event()

    def prepare(*_):
        caller.abandoned.set()
        context.current().abandoned.wait()
        ended.set()

    with served({LINKER: SimpleNamespace(prepare=prepare)}) as remote:
        with context.handling() as caller, pytest.raises(errors.DeadlineError):
            remote.linker().prepare("x", False)
        assert ended.wait(30)


def test_calls_go_round_the_replicas_and_past_a_dead_one():
    with listening(answering(lambda _: "a")) as a, listening(answering(lambda _: "b")) as b:
        metadata = remote_at(f"ipv4:127.0.0.1:{a.port},127.0.0.1:{b.port}").metadata()
        until(lambda: {metadata.model("x"), metadata.model("x")} == {"a", "b"})
        a.stop().wait()
        assert {metadata.model("x") for _ in range(10)} == {"b"}


def test_only_a_call_that_is_safe_to_repeat_outwaits_an_outage():
    tries = []

    def flaky(*_):
        tries.append(1)
        if len(tries) % 3:
            raise errors.OutageError("The database is down.")

    with listening({JOBS: SimpleNamespace(record=flaky, set_status=flaky)}) as server:
        jobs = remote_at(f"127.0.0.1:{server.port}", patience=60).jobs()
        jobs.set_status("j", "done")
        with pytest.raises(errors.OutageError):
            jobs.record("j")
    assert len(tries) == 4


def test_a_service_that_is_not_there_is_an_outage():
    with pytest.raises(errors.OutageError, match="The kg service can't be reached"):
        remote_at(f"127.0.0.1:{free_ports(1)[0]}").metadata().stats()


def test_health_follows_readiness_and_a_stop_lets_calls_end():
    entered, release = threading.Event(), threading.Event()
    slow = answering(lambda _: entered.set() or str(release.wait()))
    with listening(slow) as server, ThreadPoolExecutor() as pool:
        remote = remote_at(f"127.0.0.1:{server.port}")
        with pytest.raises(errors.OutageError, match="not ready"):
            remote.connection("kg").require_ready()
        server.set_ready(True)
        remote.connection("kg").require_ready()
        call = pool.submit(remote.metadata().model, "x")
        entered.wait()
        server.stop()
        release.set()
        assert call.result() == "True"


def test_a_stream_that_is_dropped_ends_at_its_source():
    closed = threading.Event()

    def endless(*_):
        try:
            while True:
                yield Harvest()
        finally:
            closed.set()

    with served({CRAWLER: SimpleNamespace(read=endless)}) as remote:
        with closing(remote.crawler().read("x", True)) as items:
            assert next(items) == Harvest()
        assert closed.wait(30)


def test_images_are_split_by_bytes_and_keep_their_order():
    calls = []

    def embed_images(images):
        calls.append(len(images))
        infos = [ImageInfo(media_type="", width=data[0], height=1) for data in images]
        return ImageVectors(infos, np.array([[data[0]] for data in images], np.float32))

    with served({EMBEDDER: SimpleNamespace(embed_images=embed_images)}) as remote:
        result = remote.embedder().embed_images([bytes([n]) * 12 * MIB for n in range(5)])
    assert calls == [2, 2, 1]
    assert [o.width for o in result.outcomes] == result.vectors[:, 0].tolist() == [0, 1, 2, 3, 4]


def test_a_replica_with_another_model_refuses():
    with (
        listening({EMBEDDER: object()}, image_model="other") as server,
        pytest.raises(errors.IncompatibleGraphError, match="other"),
    ):
        remote_at(f"127.0.0.1:{server.port}").embedder().embed_queries(["x"])


def test_an_old_and_a_new_secret_both_work_over_tls(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    files = {
        "tls_authority": authority.cert_pem,
        "tls_certificate": issued.cert_chain_pems[0],
        "tls_key": issued.private_key_pem,
    }
    for name, pem in files.items():
        pem.write_to_path(tmp_path / name)
    tls = {name: tmp_path / name for name in files} | {"service_tls": True}
    with listening(answering(str.upper), service_secret="new,old", **tls) as server:
        address = f"127.0.0.1:{server.port}"
        for secret in ("new", "old"):
            assert remote_at(address, service_secret=secret, **tls).metadata().model("x") == "X"
        with pytest.raises(errors.UnavailableError, match="SERVICE_SECRET"):
            remote_at(address, service_secret="odd", **tls).metadata().model("x")
        with pytest.raises(errors.OutageError):
            remote_at(address, service_secret="new").metadata().model("x")


def test_any_grpc_client_gets_status_codes_and_a_batch_survives_a_bad_item(server):
    methods = {m.name: m for m in methods_of(*GRAPH)}
    with grpc.insecure_channel(server.grpc_url.removeprefix("grpc://")) as channel:
        with pytest.raises(grpc.RpcError) as raised:
            request = graph_pb2.EntityRequest(entity="Cofee")
            channel.unary_unary(methods["entity"].path)(request.SerializeToString())
        assert raised.value.code() == grpc.StatusCode.NOT_FOUND
        assert b"Coffee" in dict(raised.value.trailing_metadata())[ERROR_TRAILER]
        good = {"entity": "Coffee", "text": "It is brewed."}
        batch = graph_pb2.LinkManyRequest(requests=[good | {"depth": "sideways"}, good])
        data = channel.unary_unary(methods["link_many"].path)(batch.SerializeToString())
    assert [isinstance(r, Failure) for r in methods["link_many"].read_response(data)] == [
        True,
        False,
    ]
