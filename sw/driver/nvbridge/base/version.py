"""The release of this package."""


def release() -> str:
    from importlib.metadata import version  # Slow to import, and seldom needed.

    return version("nvmeof-bridge")
