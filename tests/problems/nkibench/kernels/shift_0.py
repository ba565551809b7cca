import neuronxcc.nki as nki
import neuronxcc.nki.language as nl


@nki.jit
def kernel(v1, gain, v2):
    v3 = nl.ndarray(v1.shape, dtype=v1.dtype, buffer=nl.shared_hbm)
    nl.store(v3, value=nl.add(nl.multiply(nl.load(v1), gain), nl.load(v2)))
    return v3
