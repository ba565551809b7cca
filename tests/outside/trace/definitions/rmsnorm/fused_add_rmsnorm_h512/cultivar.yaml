ranges:
  batch_size: {min: 1, max: 64}
in_place: {output: hidden_states, new_residual: residual}
