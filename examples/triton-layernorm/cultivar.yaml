languages: [python]
policy: {library_calls: false}
ranges:
  rows: {min: 1, max: 32768}
  cols: {min: 16, max: 16384}
