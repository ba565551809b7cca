import nki_stand_in
import numpy as np

ndarray = nki_stand_in.ndarray
float32, float16 = np.float32, np.float16
sbuf, shared_hbm = "sbuf", "shared_hbm"
copy, add, multiply = nki_stand_in.COPY, nki_stand_in.ADD, nki_stand_in.MULTIPLY
rsqrt, square = nki_stand_in.RSQRT, "square"
#: The stand-in's own: an activation that never ends on the device.
hang = nki_stand_in.HANG
