cultivar_test(sandbox USES cultivar_sandbox PkgConfig::seccomp)
