"""How much the service takes on. Together these bound its memory and its time."""

from dataclasses import dataclass

MB = 1_000_000
LONGEST_SIDE = 65_500  # JPEG's limit. Without one, a canvas one pixel high could take hours to extend


@dataclass(frozen=True)
class Limits:
    max_megapixels: float = 120  # of one picture, and of all that are decoded at one time
    max_cost: float = 120  # of one painting, in megapixels through the network
    max_upload_mb: float = 400
    buffer_mb: float = 1000  # for all uploads together, and again for all answers that are being sent
    queue: int = 64  # requests that wait for a worker
    workers: int | None = None  # None: by the backend
    timeout: float = 30  # seconds that a transfer may stall, or headers may take
    grace: int = 25  # seconds to finish in, once told to stop. Kubernetes kills after 30
