"""A package, so that its tests can share one guest and stop it afterwards."""
