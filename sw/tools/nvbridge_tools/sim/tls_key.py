"""A key of TLS for the modelled hosts: its file for the daemon, and what each host makes of it."""

import base64
import zlib
from pathlib import Path
from typing import Any

from nvbridge.config.credentials import Host, Psk
from nvbridge.config.keys import CRC_BYTES, ConfiguredPsk
from nvbridge.config.model import Config
from nvbridge.net.tls_keys import SUITES, derive, rfc_label
from nvbridge.wire.tls import PskIdentity

HOST_NQN = "nqn.2014-08.org.nvmexpress:uuid:00000000-0000-4000-8000-{:012x}"  # By its number.
HASH_IDS = {suite.hash.digest_size: hash_id for hash_id, suite in SUITES.items()}
AES_128_KEY_BYTES, AES_256_KEY_BYTES = HASH_IDS


class TlsKey:
    def __init__(self, folder: Path, value: bytes) -> None:
        self._hash_id, self._file = HASH_IDS[len(value)], folder / f"hosts-{len(value)}.psk"
        encoded = base64.b64encode(value + zlib.crc32(value).to_bytes(CRC_BYTES, "little"))
        text = f"{ConfiguredPsk.PREFIX}{self._hash_id}:{encoded.decode()}:"
        self._key = ConfiguredPsk.parse(text)
        self._file.touch(mode=0o600)
        self._file.write_text(text)

    def required(self, config: Config, host: int, subnqn: str) -> Config:
        """Return a configuration in which the host reaches the subsystem only with this key."""
        subsystem = config.subsystem(subnqn)
        assert subsystem
        entry = Host(nqn=HOST_NQN.format(host), psk=Psk(key_file=str(self._file)))
        return config.with_subsystem(subsystem.with_host(entry))

    def offer(self, host: int, subnqn: str) -> dict[str, Any]:
        """Return the field `tls` of the host's connections, for the virtual card."""
        identity = PskIdentity(self._hash_id, HOST_NQN.format(host), subnqn)
        psk = derive(self._key, identity, rfc_label)
        assert psk
        return {"identity": str(identity), "psk": list(psk)}
