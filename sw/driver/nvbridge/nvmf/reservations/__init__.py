"""Persistent reservations, by which the hosts of a cluster fence one another."""
