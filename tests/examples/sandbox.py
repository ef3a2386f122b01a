"""A seccomp filter that takes away what gVisor lacks: io_uring, openat2, O_TMPFILE, GRND_INSECURE."""

import ctypes
import errno
import os
import platform
import struct

IO_URING_SETUP, OPENAT2 = 425, 437
OPENAT, GETRANDOM = {"x86_64": (257, 318), "aarch64": (56, 278)}[platform.machine()]
LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER, THIRD_ARGUMENT = 0, 32  # offsets in struct seccomp_data
GRND_INSECURE = 4
ERRNO, ALLOW = 0x50000, 0x7FFF0000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2

# code, how many to skip if so, and if not, operand
FILTER = [
    (LOAD, 0, 0, NUMBER),
    (IF_EQUAL, 1, 0, IO_URING_SETUP),
    (IF_EQUAL, 0, 1, OPENAT2),
    (RETURN, 0, 0, ERRNO | errno.ENOSYS),
    (IF_EQUAL, 0, 3, GETRANDOM),
    (LOAD, 0, 0, THIRD_ARGUMENT),
    (IF_ANY_BIT, 0, 5, GRND_INSECURE),
    (RETURN, 0, 0, ERRNO | errno.EINVAL),
    (IF_EQUAL, 0, 3, OPENAT),
    (LOAD, 0, 0, THIRD_ARGUMENT),
    (IF_ANY_BIT, 0, 1, os.O_TMPFILE & ~os.O_DIRECTORY),
    (RETURN, 0, 0, ERRNO | errno.EISDIR),
    (RETURN, 0, 0, ALLOW),
]


def install_filter():
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in FILTER))
    program = struct.pack("HP", len(FILTER), ctypes.addressof(code))
    prctl, zero = ctypes.CDLL(None).prctl, ctypes.c_ulong(0)
    assert prctl(PR_SET_NO_NEW_PRIVS, ctypes.c_ulong(1), zero, zero, zero) == 0
    assert prctl(PR_SET_SECCOMP, ctypes.c_ulong(SECCOMP_MODE_FILTER), program) == 0


# For subprocess. The program chooses its own driver.
SANDBOXED = {"preexec_fn": install_filter, "env": os.environ | {"RINGPOOL_DRIVER": ""}}
