import struct
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
from PIL import ImageCms
from prometheus_client.parser import text_string_to_metric_families

from partpaint.server.app import create_app
from partpaint.server.limits import Limits
from partpaint.server.listening import address_of, listen, server_for


class Service(httpx.Client):
    """A real server on a loopback port, in a thread, and a client for it."""

    def __init__(self, painter, token=None, **limits):
        limits = Limits(**limits)
        listener = listen("127.0.0.1", 0, token, limits.timeout)
        self.url, self.address = address_of(listener), listener.getsockname()
        self.server = server_for(create_app(painter, limits, token), limits)
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()
        super().__init__(base_url=self.url, timeout=120, trust_env=False)

    def stop(self):
        self.close()
        self.server.should_exit = True
        self.thread.join(60)
        assert not self.thread.is_alive()

    def ask(self, route, **fields):
        """Bytes are sent as files."""
        files = {name: value for name, value in fields.items() if isinstance(value, bytes)}
        return self.post(route, files=files, data={name: fields[name] for name in fields.keys() - files.keys()})

    def metric(self, name, **labels):
        samples = (s for family in text_string_to_metric_families(self.get("/metrics").text) for s in family.samples)
        return sum(s.value for s in samples if s.name == f"partpaint_{name}" and labels.items() <= s.labels.items())

    def wait_for(self, name, value, **labels):
        deadline = time.monotonic() + 60
        while (found := self.metric(name, **labels)) != value:
            assert time.monotonic() < deadline, f"{name} stays at {found}"
            time.sleep(0.03)


@pytest.fixture(scope="session")
def service(painter):
    service = Service(painter)
    yield service
    service.stop()


@pytest.fixture
def start(painter):
    with ExitStack() as stack:

        def start(painter=painter, **options):
            stack.callback((service := Service(painter, **options)).stop)
            return service

        yield start


@pytest.fixture(scope="session")
def wide_gamut_profile():
    """sRGB's, with Display P3's primaries."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, colour in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * value) for value in colour))
    return bytes(profile)
