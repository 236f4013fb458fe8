import http.client
import io
import select
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import click
import httpx
import numpy as np
import pytest
from PIL import Image

from partpaint import PartPaintError
from partpaint.framing.cancellation import Cancelled, stop_if_cancelled
from partpaint.framing.scenery.quilt import Quilt
from partpaint.pictures.sides import Sides
from partpaint.server.api import costs
from partpaint.server.limits import Limits
from partpaint.server.traffic import transfers
from partpaint_bench import service as bench
from partpaint_kernels.errors import GpuError
from support.commands import python, refusal

TOKEN = "a-token-for-the-tests"


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def picture(seed, side=32):
    return np.random.default_rng(seed).random((side, side, 3), np.float32)


def form(image):
    """The headers and the body of an inpainting request."""
    request = httpx.Request("POST", "http://localhost", files={"image": npy(image)}, data={"box": "4,4,8,8"})
    body = request.read()
    return {name: request.headers[name] for name in ("content-type", "content-length")}, body


def begin(address, image, sent=None):
    """A connection on which a request has been sent, up to byte `sent`."""
    headers, body = form(image)
    connection = http.client.HTTPConnection(*address, timeout=60)
    connection.request("POST", "/v1/inpaint", body[:sent], headers)
    connection.rest = body[sent:]
    return connection


def ask(service, image, **fields):
    return service.ask("/v1/inpaint", image=npy(image), box="4,4,8,8", **fields)


class Held:
    """A painter whose calls wait until they are let through."""

    def __init__(self, painter, backend="cpu"):
        self.painter, self.backend, self.calls = painter, backend, []
        self.entered, self.open = threading.Semaphore(0), threading.Event()

    def inpaint(self, image, mask, **settings):
        self.calls.append(len(image) if isinstance(image, list) else "alone")
        self.entered.release()
        assert self.open.wait(60)
        return self.painter.inpaint(image, mask, **settings)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "site.example", "Origin": "http://site.example"}, 403),
        ({"Host": "localhost.site.example"}, 403),
        ({"Host": "127.0.0.1.site.example"}, 403),
        ({"Origin": "https://site.example"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_other_sites_are_refused(service, headers, status):
    assert service.get("/v1/info", headers=headers).status_code == status


def test_a_token_guards_all_but_the_page_and_the_health_check(start):
    service, right = start(token=TOKEN), {"Authorization": f"Bearer {TOKEN}", "Host": "paint.example"}
    for path in ("/", "/page/main.js", "/health", "/openapi.json"):
        assert service.get(path).status_code == 200
    for path in ("/v1/inpaint", "/v1/outpaint", "/v1/blend", "/page/open", "/page/save", "/v1/info", "/metrics"):
        for given in (b"", b"Bearer", f"Bearer {TOKEN}x".encode(), "Bearer é".encode(), f"Basic {TOKEN}".encode()):
            assert service.post(path, headers={"Authorization": given}).status_code == 401
    assert service.get("/v1/info", headers=right).json()["backend"] == "cpu"
    assert service.get("/v1/info", headers=right | {"Origin": "https://site.example"}).status_code == 403


def test_the_command_will_not_listen_unsafely(service, monkeypatch):
    monkeypatch.delenv("PARTPAINT_TOKEN", raising=False)
    assert "cannot listen" in refusal("serve", "--port", service.address[1])
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    assert "PARTPAINT_TOKEN" in refusal("serve", "--host", "0.0.0.0")
    assert "16 or more" in refusal("serve", "--token", "short")


def test_a_missing_extra_is_named():
    result = python("-c", "import sys; sys.modules['fastapi'] = None; from partpaint.cli import main; main(['serve'])")
    assert "`serve` extra" in result.stderr


def test_a_full_queue_answers_503_and_an_abandoned_request_leaves_it(start, painter):
    service = start(held := Held(painter), workers=1, queue=1)
    late = begin(service.address, picture(3), sent=500)
    service.wait_for("buffered_bytes", 500)
    first = begin(service.address, picture(0))
    assert held.entered.acquire(timeout=60)
    abandoned = begin(service.address, picture(1))
    service.wait_for("requests_admitted", 2)
    turned_away = ask(service, picture(2))
    assert (turned_away.status_code, turned_away.headers["retry-after"]) == (503, "1")
    late.send(late.rest)  # it began while there was room
    assert late.getresponse().status == 503
    assert service.get("/health").status_code == 200

    abandoned.close()
    service.wait_for("requests_admitted", 1)
    held.open.set()
    assert first.getresponse().status == ask(service, picture(2)).status_code == 200
    assert len(held.calls) == 2


def post(address, route, image, **fields):
    """A connection on which a whole request has been sent."""
    request = httpx.Request("POST", "http://localhost", files={"image": npy(image)}, data=fields)
    connection = http.client.HTTPConnection(*address, timeout=60)
    connection.request("POST", route, request.read(), {"content-type": request.headers["content-type"]})
    return connection


def dusty(height, width):
    """Transparent specks, far enough apart to be painted in one wave of many crops."""
    pixels = np.full((height, width, 4), 255, np.uint8)
    pixels[100::400, 100::400, 3] = 0
    return pixels


@pytest.mark.parametrize("step", ["crop", "piece"])
def test_painting_stops_at_the_next_step_when_its_client_leaves(start, painter, monkeypatch, step):
    owner, name = (painter._backend, "run") if step == "crop" else (Quilt, "_lay")
    original, steps, begun = getattr(owner, name), [], threading.Event()

    def until_cancelled(*arguments):
        steps.append(name)
        begun.set()
        with suppress(Cancelled):
            for _ in range(3000):
                stop_if_cancelled()
                time.sleep(0.01)
        return original(*arguments)

    monkeypatch.setattr(owner, name, until_cancelled)
    service = start()
    if step == "crop":
        connection = post(service.address, "/v1/inpaint", dusty(200, 1000))
    else:
        connection = post(service.address, "/v1/outpaint", picture(0), right=500)
    assert begun.wait(60)
    connection.close()
    service.wait_for("requests_total", 1, status="499")
    assert (len(steps), service.metric("pixels_in_use")) == (1, 0)


def test_a_batch_goes_on_without_a_client_that_left(start, painter):
    service = start(held := Held(painter, "cuda"))
    connections = [begin(service.address, picture(0))]
    assert held.entered.acquire(timeout=60)
    for waiting in (1, 2):
        connections.append(begin(service.address, picture(waiting)))
        service.wait_for("requests_waiting_for_gpu", waiting)
    connections.pop(1).close()  # the one that will lead the batch
    service.get("/health")  # by when the service has seen it leave
    held.open.set()
    assert [connection.getresponse().status for connection in connections] == [200, 200]
    service.wait_for("requests_total", 1, status="499")


def test_a_painting_is_admitted_by_its_cost(service, start):
    small, tall, wide = npy(picture(0, 64)), npy(np.zeros((3000, 16), np.uint8)), npy(np.zeros((16, 3000), np.uint8))
    strict = start(max_cost=0.05)
    for response in (
        service.ask("/v1/outpaint", image=small, right=3000, bottom=3000),
        service.ask("/v1/outpaint", image=wide, aspect="1:1"),
        service.ask("/v1/blend", first=tall, second=wide, gap=0),
        service.ask("/v1/blend", first=wide, second=wide, gap=3000, vertical=True),
        strict.ask("/v1/inpaint", image=npy(dusty(200, 1000))),
        strict.ask("/v1/inpaint", image=wide, box="0,4,3000,2"),
    ):
        assert (response.status_code, "--max-cost" in response.text) == (413, True)
    assert ask(strict, picture(0)).status_code == 200


def test_large_but_ordinary_work_is_well_within_the_cost_limit():
    dust = np.zeros((4000, 6000), bool)
    dust[::40, ::40] = True
    for cost in (
        costs.inpaint_cost(dust),
        costs.outpaint_cost((8000, 6000), Sides.for_aspect(8000, 6000, 16 / 9)),
        costs.outpaint_cost((512, 512), Sides(1792, 1792, 768, 768)),
        costs.blend_cost([(3000, 4000), (1080, 1920)], 20_000, 1),
    ):
        assert 0 < cost < Limits.max_cost / 2


def test_sigterm_gives_up_painting_after_the_grace_period():
    with bench.serving("--backend", "cpu", "--grace", "0", "--max-cost", "1e6") as (process, port):
        connection = post(("127.0.0.1", port), "/v1/outpaint", picture(0, 64), right=3000, bottom=3000)
        while "admitted 1" not in httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text:
            time.sleep(0.03)
        process.terminate()
        response = connection.getresponse()
        assert (response.status, b"stopping" in response.read(), process.wait(60)) == (503, True, 0)


@pytest.mark.parametrize("manner", ["silent", "trickling", "after a request"])
def test_a_connection_that_never_finishes_its_headers_is_closed(start, manner):
    connection = http.client.HTTPConnection(*start(timeout=0.3).address, timeout=20)
    connection.connect()
    if manner == "after a request":
        connection.request("GET", "/health")
        connection.getresponse().read()
    with connection.sock as link, suppress(ConnectionError):
        link.send(b"" if manner == "silent" else b"GET /health HTTP/1.1\r\nX: ")
        sent = 0
        while manner == "trickling" and not select.select([link], [], [], 0.05)[0]:
            assert (sent := sent + link.send(b"x")) < 400
        assert link.recv(1) == b""


def test_the_deadline_for_headers_spares_a_long_painting_and_a_kept_connection(start, painter):
    service = start(held := Held(painter), timeout=0.3)
    connection = begin(service.address, picture(0))
    time.sleep(0.4)
    held.open.set()
    assert connection.getresponse().read().startswith(b"\x93NUMPY")
    time.sleep(0.4)
    connection.request("GET", "/health")
    assert connection.getresponse().status == 200


def test_pictures_wait_until_there_is_room_for_their_pixels(start, painter):
    service = start(held := Held(painter), workers=3, max_megapixels=0.0025)
    connections = [begin(service.address, picture(seed)) for seed in range(3)]
    service.wait_for("requests_admitted", 3)
    assert [held.entered.acquire(timeout=timeout) for timeout in (60, 60, 0.3)] == [True, True, False]
    assert service.metric("pixels_in_use") == 2 * 32 * 32
    held.open.set()
    assert [connection.getresponse().status for connection in connections] == [200] * 3


def test_an_upload_past_the_limit_is_refused_however_it_is_sent(start):
    service = start(max_upload_mb=1)
    headers, body = form(picture(0, 1500))
    unsent = begin(service.address, picture(0, 1500), sent=0)
    assert unsent.getresponse().status == 413
    unsent.close()
    for content, extra in ((iter([body]), {}), (body, {"Connection": "close"})):  # chunked, and as urllib sends it
        connection = http.client.HTTPConnection(*service.address)
        connection.request("POST", "/v1/inpaint", content, {"content-type": headers["content-type"]} | extra)
        response = connection.getresponse()
        assert (response.status, b"limit of 1 MB" in response.read()) == (413, True)
        connection.close()
    assert ask(service, picture(0)).status_code == 200


def test_unfinished_uploads_hold_only_their_bytes_and_dropping_frees_them(start):
    service = start(workers=1, queue=0, buffer_mb=0.1)
    stalled = [begin(service.address, picture(0, 1000), sent=10_000) for _ in range(5)]
    service.wait_for("buffered_bytes", 50_000, buffer="uploads")
    assert ask(service, picture(0)).status_code == 200
    assert ask(service, picture(0, 100)).status_code == 503
    for connection in stalled:
        connection.close()
    service.wait_for("buffered_bytes", 0)
    assert service.metric("requests_total", status="499") == 5
    assert ask(service, picture(0, 100)).status_code == 200  # larger than the buffer, but alone


def test_a_stalled_upload_gets_408(start):
    response = begin(start(timeout=0.3).address, picture(0), sent=500).getresponse()
    assert (response.status, b"stalled" in response.read()) == (408, True)


@pytest.mark.parametrize(("rate", "kept"), [(transfers.SLOWEST * 2, True), (10, False)])
def test_a_trickle_does_not_keep_a_transfer_alive(monkeypatch, rate, kept):
    async def transfer():
        pace, now = transfers.Pace(30), [0]

        async def a_second():
            now[0] += 1
            await anyio.lowlevel.checkpoint()

        monkeypatch.setattr(transfers, "monotonic", lambda: now[0])
        for _ in range(100):
            try:
                await pace.wait(a_second())
            except TimeoutError:
                return False
            pace.moved(rate)
        return True

    assert anyio.run(transfer) == kept


def test_an_answer_that_is_not_read_is_given_up(start):
    service = start(timeout=2)
    unread = begin(service.address, picture(0, 1500))
    service.wait_for("requests_total", 1, route="/v1/inpaint", status="200")
    service.wait_for("buffered_bytes", 0)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        unread.getresponse().read()


def test_unread_answers_are_bounded_in_bytes(start):
    service, small = start(buffer_mb=30), io.BytesIO()
    Image.new("RGB", (3000, 3000)).save(small, "PNG")
    request = service.build_request("POST", "/page/open", files={"image": small.getvalue()})
    unread = service.send(request, stream=True)
    assert service.send(request).status_code == 503
    unread.close()
    service.wait_for("buffered_bytes", 0)
    assert service.send(request).status_code == 200


@pytest.mark.parametrize("one_is_bad", [False, True])
def test_requests_that_wait_for_a_gpu_share_a_batch_and_fail_alone(start, painter, one_is_bad):
    service = start(held := Held(painter, "cuda"))
    requests = [(picture(index, 32 + index), 7 if index == 4 else 0) for index in range(5)]
    if one_is_bad:
        requests[2][0][...] *= 255
    with ThreadPoolExecutor(5) as pool:
        answers = [pool.submit(ask, service, requests[0][0])]
        assert held.entered.acquire(timeout=60)
        answers += [pool.submit(ask, service, image, seed=seed) for image, seed in requests[1:]]
        service.wait_for("requests_waiting_for_gpu", 4)
        held.open.set()
    assert sorted(held.calls, key=str) == [1, 1, 3] + ["alone"] * 3 * one_is_bad  # another seed is another batch
    for index, (image, seed) in enumerate(requests):
        response, hole = answers[index].result(), np.zeros(image.shape[:2], bool)
        hole[4:12, 4:12] = True
        if one_is_bad and index == 2:
            assert (response.status_code, "in 0 to 1" in response.text) == (422, True)
        else:
            assert response.content == npy(painter.inpaint(image, hole, seed))


def test_a_fault_of_the_gpu_is_not_put_down_to_the_client(start):
    class Faulty:
        backend = "cuda"

        def inpaint(self, *_, **__):
            raise PartPaintError("the GPU fell off the bus") from GpuError()

    service = start(Faulty())
    assert [ask(service, picture(0)).status_code for _ in range(2)] == [500, 500]


def test_64_clients_get_their_own_pictures_and_sigterm_finishes_work_in_flight(painter):
    tasks = bench.make_tasks(64, 48, 64)
    expected = [bench.in_python(painter, task) for task in tasks]
    assert len(set(expected)) == 64
    with bench.serving("--backend", "cpu", "--queue", "24", "--workers", "3") as (process, port):
        bench.client(port, 1, tasks[0], expected[0])
        with pytest.raises(click.ClickException, match="wrong answer"):
            bench.client(port, 1, tasks[0], expected[1])
        before = process.memory_info().rss
        run = bench.run_service(process, port, 1, tasks, expected)
        assert run.peak_bytes - before < 200e6

        in_flight = begin(("127.0.0.1", port), picture(0), sent=500)
        bench.client(port, 1, tasks[0], expected[0])  # by now the other request has begun
        process.terminate()
        with pytest.raises(ConnectionError):
            for _ in range(600):
                socket.create_connection(("127.0.0.1", port)).close()
                time.sleep(0.05)
        in_flight.send(in_flight.rest)
        response = in_flight.getresponse()
        assert (response.status, np.load(io.BytesIO(response.read())).shape) == (200, (32, 32, 3))
        assert process.wait(60) == 0
