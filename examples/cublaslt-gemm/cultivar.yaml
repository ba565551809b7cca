libraries: [cublasLt]
flops: 2 * m * n * k
ranges:
  m: {min: 1, max: 4096}
  n: {min: 8, max: 16384, multiple_of: 8}
  k: {min: 8, max: 16384, multiple_of: 8}
