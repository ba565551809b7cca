ranges:
  rows: {min: 1, max: 1024}
  cols: {min: 8, max: 8192}
