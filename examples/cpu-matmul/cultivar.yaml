flops: 2 * m * n * k
ranges:
  m: {min: 1, max: 512}
  n: {min: 1, max: 512}
  k: {min: 1, max: 512}
