files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "utils.py", "source": "../utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
  - {"name": "eval.py", "source": "../evaluator.py"}
lang: "py"
description: Scale each of several vectors.
config:
  main: "eval.py"
tests:
  - {"lengths": [40], "seed": 1}
  - {"lengths": [40, 72, 56], "seed": 2}
benchmarks:
  - {"lengths": [96, 64], "seed": 3}
