ranges:
  tokens: {min: 1, max: 16384}
  width: {min: 64, max: 32768, multiple_of: 64}
