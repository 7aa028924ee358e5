"""Configurations as nvmetcli and SPDK save them."""

from uuid import UUID

from .nvme import HOST

ZEROS = str(UUID(int=0))


def nqn(number):
    return f"nqn.2025-01.org.example:volume{number}"


def nvmet_subsystem(number, **changes):
    device = {"nguid": ZEROS, "path": f"/dev/vg/lv{number}", "uuid": str(UUID(int=number + 1))}
    attr = {"allow_any_host": "0", "cntlid_max": "65519", "cntlid_min": "1", "model": "Linux"}
    return {
        "allowed_hosts": [HOST],
        "attr": attr | {"pi_enable": "0", "serial": f"serial{number}", "version": "1.3"},
        "namespaces": [{"ana_grpid": 1, "device": device, "enable": 1, "nsid": 1}],
        "nqn": nqn(number),
    } | changes


def nvmet_port(number, **address):
    usual = {"adrfam": "ipv4", "traddr": f"192.0.2.{1 + number % 4 * 10}", "treq": "not specified"}
    return {
        "addr": usual | {"trsvcid": str(4420 + number), "trtype": "tcp"} | address,
        "param": {"inline_data_size": "-1"},
        "portid": number + 1,
        "referrals": [],
        "subsystems": [nqn(number)],
    }


def nvmetcli(count=1):
    """Each subsystem has a service of its own, on one of four addresses."""
    return {
        "hosts": [{"nqn": HOST}],
        "ports": [nvmet_port(number) for number in range(count)],
        "subsystems": [nvmet_subsystem(number) for number in range(count)],
    }


def call(method, **params):
    return {"method": method, "params": params}


def address(traddr="192.0.2.1", trsvcid="4420", trtype="TCP"):
    adrfam = "IPv6" if ":" in traddr else "IPv4"
    return {"trtype": trtype, "adrfam": adrfam, "traddr": traddr, "trsvcid": trsvcid}


def spdk(*more):
    """One subsystem with an SSD and a null bdev; `more` are further calls."""
    name = nqn(0)
    bdev = [
        call("bdev_set_options", bdev_io_pool_size=65535),
        call("bdev_nvme_attach_controller", name="Nvme0", trtype="PCIe", traddr="0000:03:00.0"),
        call("bdev_null_create", name="Null0", num_blocks=2048, block_size=4096, md_size=0),
        {"method": "bdev_wait_for_examine"},
    ]
    disk = {"nsid": 1, "bdev_name": "Nvme0n1", "nguid": "AB" * 16, "eui64": "CD" * 8}
    nvmf = [
        call("nvmf_create_transport", trtype="TCP", max_queue_depth=64, io_unit_size=8192),
        call("nvmf_create_subsystem", nqn=name, serial_number="SPDK01", max_namespaces=32),
        call("nvmf_subsystem_add_listener", nqn=name, listen_address=address()),
        call("nvmf_subsystem_add_host", nqn=name, host=HOST),
        [],
        [
            call("nvmf_subsystem_add_ns", nqn=name, namespace=disk),
            call("nvmf_subsystem_add_ns", nqn=name, namespace={"bdev_name": "Null0"}),
        ],
        *more,
    ]
    sections = {"vmd": [], "nbd": None, "bdev": bdev, "nvmf": nvmf}
    return {"subsystems": [{"subsystem": key, "config": value} for key, value in sections.items()]}
