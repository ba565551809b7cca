libraries: [cublasLt]
