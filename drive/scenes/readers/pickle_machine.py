"""A pickle is a program for a stack machine. This one knows the instructions that build data.

The standard library's `pickletools` describes them all. Its unpickler cannot be bounded: a few
bytes make it fill gigabytes of memo, or hash nested tuples for ever.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from struct import Struct
from typing import Any

from drive.errors import SceneError
from drive.scenes import limits

_MAX_KEY_LENGTH = 1024
_U8, _U16, _I32, _U32, _U64, _F64 = map(Struct, ("B", "<H", "<i", "<I", "<Q", ">d"))
_MARKED = -1  # in place of a count: all that lies on the stack above the last mark

# Each action of `run_pickle` with its instructions, and their argument: a `Struct` is read from
# the file, a function is given the file's next line, and anything else is the argument itself.
_ACTIONS: dict[str, dict[str, Any]] = {
    "get": {"BINGET": _U8, "LONG_BINGET": _U32, "GET": int},
    "put": {"BINPUT": _U8, "LONG_BINPUT": _U32, "PUT": int},
    "push": {
        **{"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()},
        **{"BININT1": _U8, "BININT2": _U16, "BININT": _I32, "BINFLOAT": _F64, "FLOAT": float},
        "INT": lambda line: line == b"01" if line in (b"00", b"01") else int(line),
        "LONG": lambda line: int(line.rstrip(b"L")),
        "UNICODE": lambda line: line.decode("raw-unicode-escape"),
    },
    "mark": {"MARK": None},
    "skip": {"PROTO": _U8, "FRAME": _U64},
    "name": {"GLOBAL": bytes.decode},  # the argument is a module, and the next line a name in it
    # The argument is a length in bytes.
    "text": {"SHORT_BINUNICODE": _U8, "BINUNICODE": _U32, "BINUNICODE8": _U64},
    "bytes": {"SHORT_BINBYTES": _U8, "BINBYTES": _U32, "BINBYTES8": _U64, "BYTEARRAY8": _U64},
    "long": {"LONG1": _U8},
    # The argument is how many values are taken. Sets become lists, so that nothing is hashed.
    "dict": {"EMPTY_DICT": 0, "DICT": _MARKED},
    "list": {"EMPTY_LIST": 0, "EMPTY_SET": 0, "LIST": _MARKED, "FROZENSET": _MARKED},
    "tuple": {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "TUPLE": _MARKED},
    "update": {"SETITEM": 2, "SETITEMS": _MARKED},
    "extend": {"APPEND": 1, "APPENDS": _MARKED, "ADDITEMS": _MARKED},
    "call": {"REDUCE": 2, "NEWOBJ": 2},
    "build": {"BUILD": 1},
    "find": {"STACK_GLOBAL": 2},
    "drop": {"POP": 1, "POP_MARK": _MARKED},
    "stop": {"STOP": 1},
}
_INSTRUCTIONS = {
    getattr(pickle, name): (action, argument, isinstance(argument, Struct) or callable(argument))
    for action, instructions in _ACTIONS.items()
    for name, argument in instructions.items()
}


def run_pickle(
    content: bytes, find: Callable[[str, str], Any], build: Callable[[Any, Any], None]
) -> Any:
    """The pickled value, with text for the keys of its dicts. Damage raises what it runs into.

    `find(module, name)` answers each name, and only what it returns can be called.
    `build(target, state)` finishes what a call has made.
    """
    file = io.BytesIO(content)
    stack: list[Any] = []
    marks: list[int] = []
    memo: list[Any] = []
    read, push = file.read, stack.append
    for _ in range(limits.MAX_PICKLE_INSTRUCTIONS):
        code = read(1)
        if code == pickle.MEMOIZE:  # a quarter of all instructions
            memo.append(stack[-1])
            continue
        if code not in _INSTRUCTIONS:
            raise ValueError(f"{code!r} is no data" if code else "it ends early")
        action, argument, is_stored = _INSTRUCTIONS[code]
        if is_stored and type(argument) is Struct:
            (argument,) = argument.unpack(read(argument.size))
        elif is_stored:
            argument = argument(file.readline()[:-1])
        match action:  # the most frequent first
            case "get":
                push(memo[argument])
            case "text":
                push(read(argument).decode("utf-8", "surrogatepass"))
            case "push":
                push(argument)
            case "mark":
                marks.append(len(stack))
            case "put" if argument == len(memo):
                memo.append(stack[-1])
            case "put":
                memo[argument] = stack[-1]
            case "bytes":
                push(read(argument))
            case "long":
                push(int.from_bytes(read(argument), "little", signed=True))
            case "name":
                push(find(argument, file.readline()[:-1].decode()))
            case "skip":
                pass
            case _:
                start = marks.pop() if argument == _MARKED else len(stack) - argument
                taken = stack[start:]
                del stack[start:]
                match action:
                    case "tuple":
                        push(tuple(taken))
                    case "dict":
                        push(_update({}, taken))
                    case "update":
                        _update(stack[-1], taken)
                    case "list":
                        push(taken)
                    case "extend":
                        list.extend(stack[-1], taken)
                    case "call":
                        push(taken[0](*taken[1]))
                    case "build":
                        build(stack[-1], *taken)
                    case "find":
                        push(find(*taken))
                    case "stop":
                        return taken[0]
    raise SceneError(
        f"the pickle exceeds the limit of {limits.MAX_PICKLE_INSTRUCTIONS:,} instructions"
    )


def _update(target: dict[str, Any], items: list[Any]) -> dict[str, Any]:
    """Keys become short text, whose hashes are cheap and cannot be made to collide."""
    if type(target) is not dict:
        raise ValueError("items are set on what is no dict")
    for at in range(0, len(items), 2):
        key = items[at]
        if type(key) is not str or len(key) > _MAX_KEY_LENGTH:
            key = str(key) if type(key) is int and key.bit_length() <= 64 else f"<key {id(key)}>"
        target[key] = items[at + 1]
    return target
