import nki_stand_in
from nki_stand_in import ADD, COPY, MULTIPLY, emit, like

ndarray = nki_stand_in.ndarray
shared_hbm = "shared_hbm"


def load(source):
    return emit(COPY, like(source), source)


copy = load


def store(place, value):
    emit(COPY, place, value)


def add(x, y):
    return emit(ADD, like(x), x, y)


def multiply(x, y):
    return emit(MULTIPLY, like(x), x, y)
