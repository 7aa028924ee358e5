"""Runs in Cinder's own environment: one step of its SPDK driver for each line of input."""

import sys


class Volume(dict):
    """Stands for a row of Cinder's database."""

    __getattr__ = dict.get


def main(settings):
    from cinder import objects

    objects.register_all()
    from cinder.volume import configuration, driver
    from cinder.volume.drivers.spdk import SPDKDriver
    from oslo_config import cfg

    cfg.CONF(["--config-file", settings], project="cinder")
    spdk = SPDKDriver(configuration=configuration.Configuration(driver.volume_opts, "bridge"))
    spdk.do_setup(None)
    spdk.check_for_setup_error()
    id_ = "0c5f1a3e-7d52-4b8e-9a41-2f6d8c0b7e15"
    volume = Volume(id=id_, name=f"volume-{id_}", size=1)
    steps = {
        "free": lambda: spdk.get_volume_stats(refresh=True)["pools"][0]["free_capacity_gb"],
        "create": lambda: spdk.create_volume(volume),
        "export": lambda: spdk.create_export(None, volume, {})["provider_location"],
        "extend": lambda: spdk.extend_volume(volume, 2),
        "unexport": lambda: spdk.remove_export(None, volume),
        "delete": lambda: spdk.delete_volume(volume),
    }
    for line in sys.stdin:
        print(steps[line.strip()](), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
