ranges:
  tokens: {min: 1, max: 32768}
  hidden: {min: 64, max: 16384, multiple_of: 64}
