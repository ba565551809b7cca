from nki_stand_in import ADD, COPY, MULTIPLY, SUM, emit, like


def dma_copy(dst, src):
    assert dst.shape == src.shape, f"dma_copy from {src.shape} to {dst.shape}"
    emit(COPY, dst, src)


def tensor_scalar(dst, data, op0, operand0, op1=None, operand1=None):
    emit(op0, dst, data, operand0)
    if op1 is not None:
        emit(op1, dst, dst, operand1)


def scalar_tensor_tensor(dst, data, op0, operand0, op1, operand1):
    emit(op1, dst, emit(op0, like(data), data, operand0), operand1)


def activation(dst, op, data, scale=None):
    data = data if scale is None else emit(MULTIPLY, like(data), data, scale)
    emit(MULTIPLY if op == "square" else op, dst, data, data)


def tensor_reduce(dst, op, data, axis):
    assert (op, axis) == (ADD, 1)
    emit(SUM, dst, data)
