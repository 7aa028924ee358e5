"""Lets the guest reach one unix socket of this machine, as a TCP port on a cable of its own.

Run it in a network namespace of its own: uplink.py CABLE SOCKET ADDRESS/PREFIX PORT
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from threading import Thread

TAP, TUNSETIFF, IFF_TAP_NO_PI = "uplink", 0x400454CA, 0x1002
LENGTH = struct.Struct(">I")


def to_guest(tap, cable):
    while frame := os.read(tap, 1 << 16):
        cable.sendall(LENGTH.pack(len(frame)) + frame)


def from_guest(cable, tap):
    with cable.makefile("rb") as frames:
        while header := frames.read(LENGTH.size):
            os.write(tap, frames.read(*LENGTH.unpack(header)))


def copy(source, destination):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


def main(cable_path, socket_path, address, port):
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", TAP.encode(), IFF_TAP_NO_PI))
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    for words in (f"address add {address} dev {TAP}", f"link set {TAP} mtu 9000 up"):
        subprocess.run(["ip", *words.split()], env=path, check=True)
    server = socket.create_server((address.partition("/")[0], int(port)))
    cable, _ = socket.create_server(cable_path, family=socket.AF_UNIX).accept()
    Thread(target=to_guest, args=(tap, cable)).start()
    Thread(target=from_guest, args=(cable, tap)).start()
    while True:
        client, _ = server.accept()
        (service := socket.socket(socket.AF_UNIX)).connect(socket_path)
        Thread(target=copy, args=(client, service)).start()
        Thread(target=copy, args=(service, client)).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
