"""Runs a program as if the kernel lacked something: without.py namespaces|landlock PROGRAM [ARGUMENT...]

A seccomp filter does it, so only that program and its children are affected.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER, FIRST_ARGUMENT = 0, 16
ALLOW, FAIL = 0x7FFF0000, 0x00050000
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
CLONE, UNSHARE = {"x86_64": (56, 272), "aarch64": (220, 97)}[platform.machine()]
CLONE3, LANDLOCK = 435, (444, 445, 446)
NEW_NAMESPACES = 0x7E020000


def fail(call, error):
    return [(LOAD, 0, 0, NUMBER), (IF_EQUAL, 0, 1, call), (RETURN, 0, 0, FAIL | error)]


def fail_with_flags(call, flags, error):
    check = [(LOAD, 0, 0, FIRST_ARGUMENT), (IF_ANY_BIT, 0, 1, flags), (RETURN, 0, 0, FAIL | error)]
    return [(LOAD, 0, 0, NUMBER), (IF_EQUAL, 0, len(check), call), *check]


FILTERS = {
    # As Docker's profile does. A filter cannot see the flags of `clone3`, and the C library falls back on `clone`.
    "namespaces": [
        *fail_with_flags(UNSHARE, NEW_NAMESPACES, errno.EPERM),
        *fail_with_flags(CLONE, NEW_NAMESPACES, errno.EPERM),
        *fail(CLONE3, errno.ENOSYS),
    ],
    "landlock": [step for call in LANDLOCK for step in fail(call, errno.ENOSYS)],
}


def install(steps):
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, zero = ctypes.CDLL(None, use_errno=True).prctl, ctypes.c_ulong(0)
    if prctl(PR_SET_NO_NEW_PRIVS, 1, zero, zero, zero) or prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program):
        raise OSError(ctypes.get_errno(), "the filter was not installed")


if __name__ == "__main__":
    install([*FILTERS[sys.argv[1]], (RETURN, 0, 0, ALLOW)])
    os.execvp(sys.argv[2], sys.argv[2:])
