"""What a program can say of itself before it imports the rest of the driver."""

# It makes a call or two, and ends. A model's validator is then built at its first use, where a
# daemon builds them all while no host waits.
is_brief = False
