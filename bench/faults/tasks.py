"""The benchmark's tasks. As in most published problems, their workloads have round sizes.

A task that names no tolerance has SOL-ExecBench's default: 0.01 and 1%, on 99% of the values.
"""

from faults import references
from faults.task import Task

EVERY_VALUE = {"required_matched_ratio": 1.0}
ROWS = {"rows": (1, 128), "cols": (1, 4096)}

TASKS = [
    Task(
        references.rmsnorm,
        ROWS,
        [(4, 2048), (32, 512)],
        {
            "x": "bfloat16 rows cols",
            "norm_weight": "bfloat16 cols",
            "eps": "float32",
            "y": "bfloat16 rows cols",
        },
        scalars={"eps": [1e-6, 1e-5]},
    ),
    Task(
        references.masked_softmax,
        ROWS,
        [(8, 1024), (64, 128)],
        {
            "x": "float32 rows cols",
            "mask": "bool rows cols",
            "scale": "float32",
            "y": "float32 rows cols",
        },
        generator=references.unpadded_rows,
        scalars={"scale": [0.5, 0.125, 1.0]},
    ),
    Task(
        references.linear,
        {"m": (1, 64), "n": (1, 128), "k": (1, 2048)},
        [(16, 32, 512), (32, 64, 128)],
        {
            "x": "float16 m k",
            "weight": "float16 n k",
            "bias": "float16 n",
            "alpha": "float32",
            "y": "float16 m n",
        },
        scalars={"alpha": [1.0, 0.5, 2.0]},
        tolerance={"max_atol": 0.01, "max_rtol": 0.01, **EVERY_VALUE},
    ),
    Task(
        references.embedding_bag,
        {"bags": (1, 64), "slots": (1, 256), "dim": (1, 256)},
        [(8, 128, 64), (32, 16, 128)],
        {
            "table": "bfloat16 words dim",
            "indices": "int32 bags slots",
            "lengths": "int32 bags",
            "y": "bfloat16 bags dim",
        },
        constants={"words": 200},
        generator=references.ragged_bags,
        limits=lambda axes: {"indices": (0, axes["words"] - 1), "lengths": (0, axes["slots"])},
    ),
    Task(
        references.attention,
        {"batch": (1, 32), "context": (1, 2048)},
        [(2, 512), (16, 64)],
        {
            "q": "bfloat16 batch head",
            "k": "bfloat16 batch context head",
            "v": "bfloat16 batch context head",
            "lengths": "int32 batch",
            "y": "bfloat16 batch head",
        },
        constants={"head": 32},
        generator=references.full_caches,
        limits=lambda axes: {"lengths": (1, axes["context"])},
        tolerance={"max_atol": 0.02, "max_rtol": 0.02, **EVERY_VALUE},
    ),
    Task(
        references.cumsum,
        ROWS,
        [(4, 1024), (32, 256)],
        {"x": "float32 rows cols", "initial": "float32 rows", "y": "float32 rows cols"},
    ),
    Task(
        references.layernorm,
        {"rows": (1, 128), "cols": (8, 4096)},
        [(8, 1024), (64, 256)],
        {
            "x": "float32 rows cols",
            "gamma": "float32 cols",
            "beta": "float32 cols",
            "eps": "float32",
            "y": "float32 rows cols",
        },
        scalars={"eps": [1e-5, 1e-6]},
        tolerance={"max_atol": 0.001, "max_rtol": 0.001, **EVERY_VALUE},
    ),
    Task(
        references.causal_conv,
        {"channels": (1, 128), "steps": (1, 4096)},
        [(16, 1024), (64, 128)],
        {
            "x": "float16 channels steps",
            "taps": "float16 channels width",
            "bias": "float16 channels",
            "y": "float16 channels steps",
        },
        constants={"width": 4},
    ),
    Task(
        references.rotary,
        {"tokens": (1, 512), "heads": (1, 16)},
        [(128, 4), (16, 8)],
        {
            "x": "bfloat16 tokens heads size",
            "cosines": "float32 places pairs",
            "sines": "float32 places pairs",
            "positions": "int64 tokens",
            "y": "bfloat16 tokens heads size",
        },
        constants={"size": 32, "pairs": 16, "places": 512},
        generator=references.one_sequence,
        limits=lambda axes: {"positions": (0, axes["places"] - 1)},
    ),
    Task(
        references.cross_entropy,
        {"rows": (1, 256), "classes": (2, 4096)},
        [(16, 1024), (128, 128)],
        {
            "logits": "float32 rows classes",
            "labels": "int64 rows",
            "smoothing": "float32",
            "loss": "float32 rows",
        },
        generator=references.padded_labels,
        scalars={"smoothing": [0.1, 0.0, 0.3]},
        limits=lambda axes: {"labels": (-1, axes["classes"] - 1)},
    ),
]
