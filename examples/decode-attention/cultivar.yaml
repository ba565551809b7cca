flops: 4 * batch * heads * context * head_size
ranges:
  batch: {min: 1, max: 64}
  # With fewer keys, weights that are rounded to bfloat16, as in flash attention, reach max_atol.
  context: {min: 128, max: 65536}
