"""The short way to a prediction must not be told from the ordinary one."""

import json
import random
import re
import socket
import time
from itertools import pairwise

import pytest

from service.http.heads import plain_head
from tests.support.patients import records

PREDICT = "/v1/models/framingham/predict"
BODY = json.dumps(records()[0]).encode()


def without_ids(reply):
    headers = {k: v for k, v in reply.headers.items() if k not in ("date", "x-request-id")}
    assert reply.headers["x-request-id"] == reply.json().get("request_id", "order 3")
    return reply.status_code, headers, reply.json() | {"id": None}


@pytest.mark.parametrize("query", ["", "?explain=false", "?version=1&explain=true", "?version=2"])
@pytest.mark.parametrize("body", [BODY, b"\xef\xbb\xbf" + BODY, b"{}", b"{"], ids=range(4))
def test_both_ways_give_the_same_reply(server, query, body):
    # A body without a length takes the ordinary way.
    ordinary, express = (
        server.post(PREDICT + query, content=content, headers={"X-Request-ID": "order 3"})
        for content in (iter([body]), body)
    )
    assert without_ids(express) == without_ids(ordinary)


def test_pipelined_requests_are_answered_in_order(server):
    def request(number, more=""):
        return server.head_of(PREDICT, len(BODY), more=f"X-Request-ID: {number}\r\n{more}") + BODY

    probe = b"GET /health/live HTTP/1.1\r\nHost: a\r\nX-Request-ID: 2\r\n\r\n"
    with server.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(request(1) + probe + request(3) + request(4, "Connection: close\r\n"))
        text = replies.read().decode()
    assert re.findall(r"x-request-id: (\d)", text) == ["1", "2", "3", "4"]
    assert text.count("HTTP/1.1 200") == 4


def test_requests_may_be_cut_into_packets_anywhere(server):
    patients, chance = records()[:3], random.Random(0)
    expected = [server.predict(patient).json()["probability"] for patient in patients]
    bodies = [json.dumps(patient).encode() for patient in patients]
    mores = "", "", "Connection: close\r\n"
    parts = [
        part
        for body, more in zip(bodies, mores, strict=True)
        for part in (server.head_of(PREDICT, len(body), more=more), body)
    ]
    stream = b"".join(parts)
    joints = [len(b"".join(parts[:count])) for count in range(1, len(parts))]
    for _ in range(20):
        cuts = sorted({0, *chance.sample(joints, 3), *chance.sample(range(len(stream)), 2)})
        with server.connect() as connection, connection.makefile("rb") as replies:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for start, end in pairwise([*cuts, None]):
                connection.sendall(stream[start:end])
                time.sleep(0.003)
            found = re.findall(rb'"probability":([^,]+)', replies.read())
        assert list(map(float, found)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "more",
    [
        "Content-Length: 5\r\n",
        "Transfer-Encoding: chunked\r\n",
        "A: b\n\nC: d\r\n",
        "A : b\r\n",
        "A: b\r\n c\r\n",
        "Connection: upgrade\r\nUpgrade: h2c\r\n",
        f"A: {'b' * 5000}\r\n",
    ],
    ids=range(7),
)
def test_a_head_whose_body_could_be_misjudged_is_not_plain(server, more):
    assert plain_head(server.head_of(PREDICT, 7)).body_bytes == 7
    assert plain_head(server.head_of(PREDICT, 7, more=more)) is None


def test_a_repeated_head_gets_ids_of_its_own(server):
    replies = [server.post(PREDICT, content=BODY) for _ in range(3)]
    assert len({reply.headers["x-request-id"] for reply in replies}) == 3
    assert len({reply.json()["id"] for reply in replies}) == 3


def test_it_is_logged_and_counted_like_any_other(server):
    series = 'corisk_request_seconds_count{route="/v1/models/{name}/predict"}'
    before = server.metric(series)
    server.post(PREDICT, content=BODY, headers={"X-Request-ID": "counted"})
    assert server.metric(series) == before + 1
    [line] = server.process.wait_until(
        lambda: [e for e in server.process.events("request") if e["request_id"] == "counted"]
    )
    assert (line["status"], line["caller"], line["method"]) == (200, "key:local", "POST")
