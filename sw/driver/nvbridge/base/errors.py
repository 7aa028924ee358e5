"""Errors whose text is meant for the operator, and whose kind is meant for a program.

A message names a method or a parameter of the API in backquotes, as in `volume_list`, `force` or
`map ssd0 size=1G`. A front end may spell those in its own way.
"""


class BridgeError(Exception):
    """A request cannot be met; the message names the cause."""

    kind = "refused"


class InvalidError(BridgeError):
    """The request is wrong, whatever state the bridge is in."""

    kind = "invalid"


class NotFoundError(BridgeError):
    """Something that the request names does not exist."""

    kind = "not_found"


class ExistsError(BridgeError):
    """What the request would make exists already, or its name or its blocks are taken."""

    kind = "exists"


class NoSpaceError(BridgeError):
    """An SSD, the card or the configuration has no room for it."""

    kind = "no_space"


class BusyError(BridgeError):
    """Something is in use or under way, and the request can succeed once that has ended."""

    kind = "busy"


class CardError(BridgeError):
    """The card is gone or does not behave as its registers promise."""


KINDS = {
    each.kind: each
    for each in (NotFoundError, ExistsError, NoSpaceError, BusyError, InvalidError, BridgeError)
}
