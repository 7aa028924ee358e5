"""The command line: it turns arguments into requests to the daemon, and prints the answers."""

import gc

from nvbridge.base import start_up

OBJECTS_BETWEEN_COLLECTIONS = 200_000  # More than the imports of a call make.

start_up.is_brief = True


def main() -> None:
    """Importing is most of a call, so it is made cheaper first."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    from .cli.root import run

    try:
        run()
    finally:
        gc.freeze()  # The collection at exit then has nothing to look at.


if __name__ == "__main__":
    main()
