# Every key is optional.

# How the workloads' latencies become one: geometric_mean, mean or last.
objective: geometric_mean

# How much each workload counts, by uuid. The default is 1, and 0 is checked but not ranked.
# weights: {large: 2}

# What a model should know that the definition does not say.
# notes: n need not be a multiple of the vector width.

# Files in this folder that kernels may include but not change.
# headers: [common.h]

# More flags for the compiler, and libraries to link.
# flags: [-DNDEBUG]
# libraries: [m]
