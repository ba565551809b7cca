ranges:
  tokens: {min: 1, max: 8192}
  width: {min: 1, max: 32768}
