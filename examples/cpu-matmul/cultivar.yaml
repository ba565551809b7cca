flops: 2 * m * n * k
