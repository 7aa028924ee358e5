"""The real openFPGALoader on a modelled JTAG port, and Vivado's scripts under tclsh."""

import shlex
import shutil
import threading
from pathlib import Path

import pytest

from jtag import Fpga
from nvbridge.errors import BridgeError
from nvbridge_guest import debian
from nvbridge_tools.programming.loaders import OpenFpgaLoader, Tool, Vivado, find_loader
from support.bitstreams import DATA, bit_file

# Prints each of Vivado's commands that a script calls. There are two cables.
VIVADO = """
set script [lindex $argv [lsearch $argv -source]+1]
proc get_hw_targets {_ pattern} { lsearch -all -inline {Digilent/A1 Digilent/B2} $pattern }
proc get_hw_devices {_ pattern} { lsearch -all -inline {xcvu9p_0} $pattern }
proc unknown {args} { puts [join $args |]; return [lindex $args 1] }
source $script
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Leave only the programs that a test installs on the PATH, so that no board is reached."""
    folder, path = (
        tmp_path / "bin",
        {name: shutil.which(name) for name in ("openFPGALoader", "tclsh")},
    )
    assert all(path.values()), f"install the packages openfpgaloader and tcl: {path}"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    install.real = path
    return install


@pytest.fixture
def fpga(install):
    with Fpga() as fpga:
        threading.Thread(target=fpga.serve_forever, args=(0.01,)).start()
        fpga.cable = f"--cable xvc-client --ip 127.0.0.1 --port {fpga.server_address[1]}"
        install("openFPGALoader", f'exec {install.real["openFPGALoader"]} {fpga.cable} "$@"')
        yield fpga
        fpga.shutdown()


@pytest.fixture
def vivado(install, tmp_path):
    (tmp_path / "vivado.tcl").write_text(VIVADO)
    install("vivado", f'exec {install.real["tclsh"]} {tmp_path}/vivado.tcl "$@"')


def check_load(fpga, tmp_path):
    path = tmp_path / "a name with no known suffix.1"
    path.write_bytes(bit_file())
    loader = find_loader(None, None, for_flash=False)
    loader.detect()
    assert not fpga.configuration
    loader.load(path)
    assert fpga.configuration.startswith("".join(f"{byte:08b}" for byte in DATA))


def test_openfpgaloader_finds_the_fpga_and_shifts_the_file_into_it(fpga, tmp_path):
    check_load(fpga, tmp_path)


def test_openfpgaloader_finds_another_fpga(fpga):
    fpga.idcode = 0x0362D093
    with pytest.raises(BridgeError, match=r"(?s)no xcvu9p on the JTAG cable.*xc7a35"):
        find_loader(None, None, for_flash=False).detect()


def test_openfpgaloader_finds_no_cable_of_that_serial_number(install):
    loader = OpenFpgaLoader(install.real["openFPGALoader"], "no such cable", for_flash=False)
    with pytest.raises(BridgeError, match=r"(?s)check the board's power.*unable to open ftdi"):
        loader.detect()


@pytest.mark.soak
def test_debian_13s_openfpgaloader_loads_and_takes_both_flash_images(request, tmp_path, capfd):
    apt, tree = debian.Apt(tmp_path / "apt"), tmp_path / "tree"
    apt.fetch(["openfpgaloader"])
    apt.unpack(tree)
    fpga, install = map(request.getfixturevalue, ("fpga", "install"))
    command = shlex.join(debian.command_in(tree, "openFPGALoader"))
    # Without the design that leads to the flash, it fails just after it has read both images.
    install("openFPGALoader", f'exec {command} {fpga.cable} --bridge {tmp_path}/none.bit "$@"')
    check_load(fpga, tmp_path)
    images = [tmp_path / "bridge_primary.mcs", tmp_path / "bridge_secondary.mcs"]
    for image in images:
        image.write_text(":020000040000FA\n:04000000AA995566FE\n:00000001FF\n")
    capfd.readouterr()
    with pytest.raises(BridgeError, match="openFPGALoader failed with status"):
        find_loader(None, None, for_flash=True).flash(*images)
    said, errors = capfd.readouterr()
    assert "write to flash" in said and said.count("Parse file DONE") == 2 and "none.bit" in errors


def test_an_old_openfpgaloader_is_refused_or_passed_over(install, request):
    install("openFPGALoader", "echo arty")
    with pytest.raises(BridgeError, match=r"does not know the vcu118; install .* 0\.11"):
        find_loader(None, None, for_flash=False)
    install("openFPGALoader", "echo vcu118 xcvu9p irlength 6")
    with pytest.raises(BridgeError, match="wrong IR length"):
        find_loader(None, None, for_flash=False).detect()
    request.getfixturevalue("vivado")
    assert isinstance(find_loader(None, None, for_flash=True), Vivado)
    with pytest.raises(BridgeError, match="cannot write the second flash chip"):
        find_loader(Tool.OPENFPGALOADER, None, for_flash=True)


def test_a_missing_tool_is_named(install):
    with pytest.raises(BridgeError, match="neither openFPGALoader nor Vivado"):
        find_loader(None, None, for_flash=False)
    install("openFPGALoader", "echo vcu118")
    with pytest.raises(BridgeError, match="Vivado is not on the PATH"):
        find_loader(Tool.VIVADO, None, for_flash=False)


def test_vivado_needs_exactly_one_cable(vivado):
    for cable, count in ((None, 2), ("C3", 0)):
        with pytest.raises(BridgeError, match=f"{count} JTAG cables match"):
            find_loader(None, cable, for_flash=False).detect()


def test_vivado_loads_and_flashes(vivado, capfd):
    loader, here = find_loader(None, "B2", for_flash=True), Path.cwd()
    loader.load(Path("a $b [c].bit"))
    calls = capfd.readouterr().out.splitlines()
    assert "current_hw_target|Digilent/B2" in calls
    assert calls[-3:-1] == [
        f"set_property|PROGRAM.FILE|{here}/a $b [c].bit|xcvu9p_0",
        "program_hw_devices|xcvu9p_0",
    ]
    loader.flash(Path("/1.mcs"), Path("/2.mcs"))
    calls = capfd.readouterr().out.splitlines()
    assert "set_property|PROGRAM.FILES|/1.mcs /2.mcs|PROGRAM.HW_CFGMEM" in calls
    assert [call.partition("|")[0] for call in calls[-3:-1]] == [
        "program_hw_cfgmem",
        "boot_hw_device",
    ]
