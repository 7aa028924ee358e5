"""The command line's words for the methods and parameters that the driver's messages name."""

import re

from nvbridge.api.methods import METHODS

# A name that a user typed mostly stands in quotes or inside a word, and then does not match.
_PHRASE = re.compile(r"(?<!\S)`([a-z_]+)((?: [^ `]+)*)`")
_PARAMETERS = {
    *(name for method in METHODS.values() for name in method.request.model_fields),
    *("device", "rdma"),  # Of `restore`.
    *("card", "config", "reset", "tls_cert", "tls_key", "key_dir"),  # Of `bridged`.
    *("credentials", "ca_file"),  # Of a remote client.
}
_FLAGS = {"hosts": "--to", "ips": "--ip", "shared": "--share", "allow_any_host": "--any-host"}


def _flag(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _argument(word: str) -> str:
    name, _, value = word.partition("=")
    if not value:
        return word
    return _flag(name).replace("--", "--no-") if value == "false" else f"{_flag(name)} {value}"


def _phrase(match: re.Match[str]) -> str:
    name, arguments = match[1], match[2].split()
    if name in METHODS:
        words = name.replace("self_test", "self-test").split("_")
        return f"`{' '.join(['bridgectl', *words, *map(_argument, arguments)])}`"
    return _flag(name) if name in _PARAMETERS and not arguments else match[0]


def as_typed(message: object) -> str:
    """Return a message with "`force`" as --force, "`ssd_list`" as a command, and so on."""
    return _PHRASE.sub(_phrase, str(message))
