"""IP addresses as people write them."""

from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface

from ..wire.inet import IpAddress, IpInterface

ANY_IPV4, ANY = IPv4Address("0.0.0.0"), IPv6Address("::")  # As the address of a listener.


def parse_ip(value: object) -> IpAddress:
    """Raise ValueError with the cause. It never quotes the value, which could be a key."""
    if type(value) is IPv4Address:
        return value
    text = _text(value)
    if "/" in text:
        raise ValueError("give the address without a prefix length")
    if _is_ipv4(text):
        try:
            return IPv4Address(text)
        except ValueError:
            raise ValueError("not a valid IPv4 address, such as 192.0.2.1") from None
    if "%" in text:
        raise ValueError("an address takes no zone ID; leave out the % and what follows")
    if "]:" in text:
        raise ValueError("give the address without a port number")
    try:
        ip = IPv6Address(text[1:-1] if text[0] + text[-1] == "[]" else text)
    except ValueError:
        raise ValueError("not a valid IPv6 address, such as 2001:db8::1") from None
    if ip.ipv4_mapped:
        raise ValueError(f"this is an IPv4-mapped address; give it as {ip.ipv4_mapped}")
    if ip.is_multicast:
        raise ValueError(f"{ip} is a multicast address, not a host's")
    return ip


def parse_interface(value: object) -> IpInterface:
    """Read an address with the length of its prefix, which by default is all of it."""
    address, slash, prefix = _text(value).partition("/")
    ip = parse_ip(address)
    kind = IPv4Interface if ip.version == 4 else IPv6Interface
    try:
        return kind(f"{ip}{slash}{prefix}")
    except ValueError:
        cause = f"not a valid IPv{ip.version} prefix length, which is at most {ip.max_prefixlen}"
        raise ValueError(cause) from None


def why_unreachable(ip: IpAddress) -> str | None:
    """Return why hosts cannot be given an IPv6 address, if they cannot."""
    if ip.version == 6 and ip.is_link_local:
        return f"{ip} is link-local, and hosts need a global or unique local address"
    if ip.version == 6 and (ip.is_loopback or ip.is_unspecified):
        return f"{ip} is not a host's address"
    return None


def _text(value: object) -> str:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not an IP address")
    if isinstance(value, int) and 0 <= value < 1 << 32:
        return str(IPv4Address(value))
    if not isinstance(value, str | IpAddress):
        raise ValueError("an IP address is a string, such as 192.0.2.1 or 2001:db8::1")
    return str(value)


def _is_ipv4(text: str) -> bool:
    """One colon is more likely to come before a port number."""
    return text.count(":") < 2
