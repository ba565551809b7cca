flops: 2 * m * n * k
policy: {library_calls: false}
