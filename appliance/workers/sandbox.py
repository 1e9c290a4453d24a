"""Safety rule 7, for workers: the kernel refuses them every kind of socket but a Unix one.

A seccomp filter needs no privilege, covers native libraries and child processes, and cannot be lifted.
"""

import ctypes
import errno
import os
import platform
import signal
import socket
import struct

from drivers.clinical.errors import Refused

_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
_SET_MODE_FILTER, _ALL_THREADS = 1, 1
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EACCES
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_X32_CALLS = 0x40000000
_IO_URING_SETUP = 425  # A ring can open sockets without the socket call.

# The audit architecture, and the numbers of the calls `socket` and `seccomp`.
_MACHINES = {"x86_64": (0xC000003E, 41, 317), "aarch64": (0xC00000B7, 198, 277)}


def cut_off_network() -> None:
    if platform.machine() not in _MACHINES:
        raise Refused(f"a worker cannot be cut off from the network on {platform.machine()}")
    architecture, socket_call, seccomp_call = _MACHINES[platform.machine()]
    program = [  # operation, steps to skip if true, if false, operand
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, 7, architecture),
        (_LOAD, 0, 0, _CALL),
        (_IF_AT_LEAST, 5, 0, _X32_CALLS),
        (_IF_EQUAL, 4, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 0, 2, socket_call),
        (_LOAD, 0, 0, _FIRST_ARGUMENT),
        (_IF_EQUAL, 0, 1, socket.AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _DENY),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(*map(ctypes.c_long, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))) or libc.syscall(
        *map(ctypes.c_long, (seccomp_call, _SET_MODE_FILTER, _ALL_THREADS)), header
    ):
        raise Refused(f"a worker could not be cut off from the network: {os.strerror(ctypes.get_errno())}")


def die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(*map(ctypes.c_long, (_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)))
    if os.getppid() != parent:
        raise SystemExit(1)
