ranges:
  m: {min: 1, max: 8192}
  n: {min: 8, max: 8192, multiple_of: 8}
  k: {min: 8, max: 8192, multiple_of: 8}
