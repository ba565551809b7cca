ranges:
  rows: {min: 1, max: 4096}
  cols: {min: 1, max: 131072}
