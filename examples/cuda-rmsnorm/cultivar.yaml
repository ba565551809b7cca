ranges:
  rows: {min: 1, max: 65536}
