"""Put what builds the virtual card into the wheel. All else is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

# MANIFEST.in names the same files.
CARD_SOURCES = (
    "Makefile",
    "boards.toml",
    "rtl/**/*",
    "sim/card/**/*",
    "tools/builds.py",
    "tools/gen_register_rtl.py",
    "tools/gen_rtl.py",
    "tools/generated.vlt",
    "tools/install_eda.py",
    "tools/rtl_sources.py",
)


class BuildWithCardSources(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        sources = Path(self.build_lib, "nvbridge_tools", "sim", "sources")
        shutil.rmtree(sources, ignore_errors=True)
        for pattern in CARD_SOURCES:
            for path in filter(Path.is_file, Path().glob(pattern)):
                (sources / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, sources / path)


setup(cmdclass={"build_py": BuildWithCardSources})
