"""Builds an NKI kernel, with no device.

build_nki.py probe                                    says which dialects work here
build_nki.py compile CHIP CORES SIGNATURE [FLAG...]   builds the kernel in this folder

A build reads task.json and sources/. It leaves N.neff for each workload and a line of parameters
for each in `built`, or else a `complaint`.
"""

import sys

from cultivar_adapter.nki import build, dialects

#: A flag of our own, for kernels that the simulator wrongly refuses.
NO_SIMULATOR = "--no-simulator"

if __name__ == "__main__":
    if sys.argv[1] == "probe":
        dialects.probe()
    else:
        chip, cores, signature, *flags = sys.argv[2:]
        target = dialects.Target(chip, int(cores), [f for f in flags if f != NO_SIMULATOR])
        sys.exit(build.build(target, signature, simulates=NO_SIMULATOR not in flags))
