import nki


def CompileKernel(func, lnc, artifacts_dir, _enable_simulation):
    return lambda *arguments: nki.Kernel(func, lnc).compile_in(artifacts_dir, arguments)
