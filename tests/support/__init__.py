"""Hosts and fixtures that several test folders share. They share no code with the driver."""
