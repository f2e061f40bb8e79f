"""nvrtc_front_end.py LIBRARY SOURCE KERNEL...: prints the PTX that an NVRTC makes of a .cu file.

A program of its own, because NVRTC finds its built-ins through LD_LIBRARY_PATH.
"""

import ctypes
import sys

# NVRTC has no system headers.
STDINT = b"""
typedef unsigned char uint8_t; typedef unsigned short uint16_t;
typedef unsigned int uint32_t; typedef unsigned long uint64_t;
typedef short int16_t; typedef int int32_t; typedef long int64_t;
"""
# This NVRTC has no built-ins for compute_53, 62 or 72. The PTX of compute_61 assembles for 62.
OPTIONS = [b"--gpu-architecture=compute_61", b"--std=c++14", b"-I.", b"-Isrc"]


def strings(*values):
    return (ctypes.c_char_p * len(values))(*values)


def text_of(nvrtc, program, name):
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value + 1)
    getattr(nvrtc, f"nvrtcGet{name}")(program, text)
    return text.value.decode()


def main(library, source, *kernels):
    nvrtc, program = ctypes.CDLL(library), ctypes.c_void_p()
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    assert (major.value, minor.value) == (10, 2)

    with open(source, "rb") as file:
        headers = (1, strings(STDINT), strings(b"stdint.h"))
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), file.read(), source.encode(), *headers)
    for kernel in kernels:
        nvrtc.nvrtcAddNameExpression(program, kernel.encode())
    if nvrtc.nvrtcCompileProgram(program, len(OPTIONS), strings(*OPTIONS)) != 0:
        sys.exit(text_of(nvrtc, program, "ProgramLog"))
    print(text_of(nvrtc, program, "PTX"))


if __name__ == "__main__":
    main(*sys.argv[1:])
