files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "utils.py", "source": "../utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
  - {"name": "eval.py", "source": "../evaluator.py"}
lang: "py"
description: Count each value of a byte.
config:
  main: "eval.py"
tests:
  - {"size": 1000, "skew": 0, "seed": 1}
  - {"size": 4096, "skew": 0, "seed": 2}
benchmarks:
  - {"size": 4096, "skew": 0, "seed": 3}
  - {"size": 8192, "skew": 100, "seed": 4}
