flops: 4 * batch * heads * context * head_size
