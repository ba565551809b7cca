ranges:
  batch_size: {min: 1, max: 64}
constants: [weight]
