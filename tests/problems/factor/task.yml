files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "utils.py", "source": "../utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
  - {"name": "eval.py", "source": "../evaluator.py"}
lang: "py"
description: Give any two factors.
config:
  main: "eval.py"
ranking_by: geom
benchmarks:
  - {"n": 100, "seed": 1}
  - {"n": 300, "seed": 2}
