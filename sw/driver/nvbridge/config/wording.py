"""Pydantic's complaints, in an operator's words."""

import re

_REWRITES = (
    (r"^Value error, ", ""),
    (r"^Field required$", "is missing"),
    (r"^Extra inputs are not permitted$", "is not known"),
    (r"^Input should be a valid integer.*", "must be a whole number"),
    (r"^Input should be a valid boolean.*", "must be true or false"),
    (r"^Input should be a valid datetime.*", "must be a time such as 2027-01-31T12:00:00Z"),
    (r"^(?:UUID input should be|Input should be a valid UUID).*", "must be a UUID"),
    (r"^Input should have timezone info$", "must have a time zone"),
    (r"^Input should be a valid (\w+).*", r"must be a \1"),
    (r"^Input should be greater than or equal to", "must be at least"),
    (r"^Input should be less than or equal to", "must be at most"),
    (r"^(?:Tuple|List|Value|String) should (.*?)(?: after validation)?(, not \d+)?$", r"must \1\2"),
    (r"^Input should", "must"),
    (r"^Input tag (.*) found using .* expected tags:", r"\1 is not one of"),
    (r"^Unable to extract tag using discriminator", "needs"),
)


def plainly(message: str) -> str:
    for pattern, words in _REWRITES:
        if (match := re.match(pattern, message)) is not None:
            return match.expand(words) + message[match.end() :]
    return message
