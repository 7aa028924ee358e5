"""Parameters and results of the methods that format, sanitize, update, test and shut down SSDs."""

from typing import Annotated, Literal

from pydantic import Field

from ..config.fields import BlockSize, Result
from ..config.placement import SsdName

MAX_IMAGE_BYTES = 11 << 20  # In base64, it fits into a request.

Slot = Annotated[int, Field(ge=1, le=7)]


class Destruction(SsdName):
    destroy_data: bool = Field(default=False, description="Without it, the request is refused.")


class Formatting(Destruction):
    block_size: BlockSize | None = Field(
        default=None, description="By default the present one, or 4096 if that is neither."
    )


class Sanitizing(Destruction):
    method: Literal["block", "crypto", "overwrite"] | None = Field(
        default=None, description="By default, the first of these that the SSD has."
    )


class Interruption(SsdName):
    force: bool = Field(default=False, description="Even if connected hosts lose namespaces.")


class FirmwareUpdate(Interruption):
    image: str = Field(exclude=True, description="In base64; of 11 MiB at most before that.")
    slot: Slot | None = Field(default=None, description="By default, not the running one.")
    activate: bool = Field(default=True, description="Restart the SSD, so that the image runs.")


class Activation(Interruption):
    slot: Slot


class SelfTest(SsdName):
    extended: bool = Field(default=False, description="The long test, and not the short one.")
    abort: bool = Field(default=False, description="End the test that runs.")


class SsdOperation(Result):
    """A format, sanitize, firmware update, self-test or shutdown. `ssd_progress` follows it."""

    id: int
    ssd: str
    serial: str
    kind: Literal["format", "sanitize", "update", "self-test", "shutdown"]
    state: Literal["running", "done", "failed"]
    progress: float | None = Field(description="From 0 to 1, if the SSD tells.")
    seconds: float = Field(description="For how long this daemon has followed it.")
    outcome: str | None = Field(description="What it has achieved, or why it failed.")


class FirmwareSlot(Result):
    slot: int
    revision: str | None = Field(description="None if it is empty.")
    active: bool
    next: bool = Field(description="The SSD's next reset activates it.")
    read_only: bool
