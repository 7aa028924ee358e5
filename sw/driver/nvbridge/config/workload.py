"""What a run of the load generator is asked to do."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .fields import MAX_QUEUE_DEPTH, Model

SMALLEST_BYTES = 512
MAX_IOS = (1 << 32) - 1
MAX_SECONDS = 7 * 24 * 3600  # The card's count of cycles wraps after 13 days.
DEFAULT_SECONDS = 10


class Workload(Model):
    ssds: tuple[str, ...] = Field(default=(), description="By default, every one that works.")
    rw: Literal["randread", "read", "randwrite", "write"] = "randread"
    bs: int = 4096
    iodepth: Annotated[int, Field(ge=1, le=MAX_QUEUE_DEPTH)] = MAX_QUEUE_DEPTH  # For each SSD.
    runtime: Annotated[float, Field(gt=0, le=MAX_SECONDS)] | None = None  # By the daemon's clock.
    ios: Annotated[int, Field(ge=1, le=MAX_IOS)] | None = None  # For all SSDs together.
    destroy_data: bool = Field(default=False, description="Needed for writing.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.bs < SMALLEST_BYTES or self.bs.bit_count() != 1:
            raise ValueError(f"`bs` must be a power of two from {SMALLEST_BYTES}, not {self.bs}")
        if self.runtime and self.ios:
            raise ValueError("give `runtime` or `ios`, not both")
        if self.writes and not self.ssds:
            raise ValueError("name each SSD that is to be overwritten")
        if self.writes and not self.destroy_data:
            raise ValueError(
                f"{self.rw} overwrites the data on {', '.join(self.ssds)}; "
                "confirm that with `destroy_data`"
            )
        if self.destroy_data and not self.writes:
            raise ValueError(f"`destroy_data` is for `rw` write or randwrite, not {self.rw}")
        return self

    @property
    def writes(self) -> bool:
        return self.rw.endswith("write")

    @property
    def random(self) -> bool:
        return self.rw.startswith("rand")

    @property
    def seconds(self) -> float | None:
        """How long to run, unless a number of commands ends the run."""
        return None if self.ios else self.runtime or DEFAULT_SECONDS
