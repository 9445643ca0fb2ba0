"""Turn arrays into bytes and back, with safetensors and never with pickle."""

import numpy as np
import safetensors.numpy

from tactful.bandit.policy import Array, Tensors


def pack_all(tensors: Tensors) -> bytes:
    # safetensors writes raw memory, which would transpose a Fortran-ordered array.
    return safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in tensors.items()})


def unpack_all(data: bytes) -> Tensors:
    return safetensors.numpy.load(data)


def pack(array: Array) -> bytes:
    return pack_all({"x": array})


def unpack(data: bytes) -> Array:
    return unpack_all(data)["x"]
