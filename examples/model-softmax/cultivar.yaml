ranges:
  rows: {min: 1, max: 32768}
  cols: {min: 1, max: 262144}
