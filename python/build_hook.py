"""Builds the program for a wheel, and puts its bundle inside."""

import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("an editable install has no program; set PYTHONPATH=python instead")
        self.stage = tempfile.TemporaryDirectory()
        for command in (
            ["scripts/bundle.sh"],
            ["tar", "-xf", "build/cultivar-bundle.tar.gz", "-C", self.stage.name],
        ):
            subprocess.run(command, cwd=self.root, check=True)
        for part in ("bin", "lib", "libexec", "licences", "share"):
            source = f"{self.stage.name}/cultivar/{part}"
            build_data["force_include"][source] = f"cultivar_program/bundle/{part}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
