import numpy as np

M = 256
N = 96


def get_inputs():
    x = np.random.normal(loc=0, scale=1.0, size=(M, N)).astype(np.float32)
    offset = np.abs(np.random.normal(loc=0, scale=1.0, size=(M, N))).astype(np.float32)
    return [x, 0.5, offset]


def forward(x, gain, offset):
    return (x @ np.eye(N, dtype=np.float32)) * gain + offset


def transform_to_nki_inputs(inputs):
    return [inputs[0].reshape(128, 2 * N), inputs[1], inputs[2].reshape(128, 2 * N)]


def transform_nki_outputs(result, reference):
    return [result.reshape(reference.shape)]
