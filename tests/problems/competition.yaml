name: Practice
problems:
  - directory: histogram
    name: histogram_v9
