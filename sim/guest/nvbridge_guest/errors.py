"""Errors whose text is meant for the operator."""


class GuestError(Exception):
    """The guest could not be built or run."""
