import types

import nki_stand_in


def jit(function):
    return types.SimpleNamespace(func=function)


def simulate_kernel(kernel, *arguments):
    return nki_stand_in.simulate(kernel.func, arguments)


def baremetal(kernel, save_neff_name, additional_compile_opt):
    def call(*arguments):
        cores = 1 if "--logical-nc-config=1" in additional_compile_opt else 2
        nki_stand_in.compile_to(
            save_neff_name, kernel.func, arguments, cores, additional_compile_opt
        )
        nki_stand_in.fail_to_run()

    return call
