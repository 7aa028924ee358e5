"""Settings for the whole regression."""

from hypothesis import settings

# A run must not depend on luck or on how busy the machine is.
settings.register_profile("regression", deadline=None, derandomize=True, database=None)
settings.load_profile("regression")
