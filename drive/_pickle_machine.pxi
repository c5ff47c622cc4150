# A pickle is a program for a stack machine. This one knows the instructions that build data.
#
# The standard library's `pickletools` describes them all. Its unpickler cannot be bounded: a few
# bytes make it fill gigabytes of memo, or hash nested tuples for ever.

from libc.string cimport memcpy

from drive.errors import SceneError

cdef enum:
    MAX_KEY_LENGTH = 1024
    ENTRY_BYTES = 64  # about what an entry of a list or dict takes in memory

cdef enum Instruction:
    ADDITEMS = 0x90
    APPEND = 0x61
    APPENDS = 0x65
    BINBYTES = 0x42
    BINBYTES8 = 0x8E
    BINFLOAT = 0x47
    BINGET = 0x68
    BININT = 0x4A
    BININT1 = 0x4B
    BININT2 = 0x4D
    BINPUT = 0x71
    BINUNICODE = 0x58
    BINUNICODE8 = 0x8D
    BUILD = 0x62
    BYTEARRAY8 = 0x96
    DICT = 0x64
    EMPTY_DICT = 0x7D
    EMPTY_LIST = 0x5D
    EMPTY_SET = 0x8F
    EMPTY_TUPLE = 0x29
    FLOAT = 0x46
    FRAME = 0x95
    FROZENSET = 0x91
    GET = 0x67
    GLOBAL = 0x63
    INT = 0x49
    LIST = 0x6C
    LONG = 0x4C
    LONG1 = 0x8A
    LONG_BINGET = 0x6A
    LONG_BINPUT = 0x72
    MARK = 0x28
    MEMOIZE = 0x94
    NEWFALSE = 0x89
    NEWOBJ = 0x81
    NEWTRUE = 0x88
    NONE = 0x4E
    POP = 0x30
    POP_MARK = 0x31
    PROTO = 0x80
    PUT = 0x70
    REDUCE = 0x52
    SETITEM = 0x73
    SETITEMS = 0x75
    SHORT_BINBYTES = 0x43
    SHORT_BINUNICODE = 0x8C
    STACK_GLOBAL = 0x93
    STOP = 0x2E
    TUPLE = 0x74
    TUPLE1 = 0x85
    TUPLE2 = 0x86
    TUPLE3 = 0x87
    UNICODE = 0x56


@cython.final
cdef class _Machine:
    cdef bytes content
    cdef Py_ssize_t position
    cdef list stack, marks, memo

    def __cinit__(self, bytes content not None):
        self.content, self.stack, self.marks, self.memo = content, [], [], []

    cdef const char *read(self, uint64_t size) except NULL:
        """The only way to the content, besides `line`."""
        if size > <uint64_t>(len(self.content) - self.position):
            raise ValueError("it ends early")
        self.position += size
        return <const char *>self.content + self.position - size

    cdef uint64_t number(self, int size, bint big_endian=False):
        cdef const uint8_t *digits = <const uint8_t *>self.read(size)
        cdef uint64_t value = 0
        cdef int i
        for i in range(size):
            value = value << 8 | digits[i if big_endian else size - 1 - i]
        return value

    cdef double real(self):
        cdef uint64_t bits = self.number(8, True)
        cdef double value = 0
        memcpy(&value, &bits, 8)
        return value

    cdef bytes data(self, int size_of_length):
        cdef uint64_t length = self.number(size_of_length)
        return self.read(length)[:length]

    cdef str text(self, int size_of_length):
        return self.data(size_of_length).decode("utf-8", "surrogatepass")

    cdef bytes line(self):
        cdef Py_ssize_t start = self.position, end = self.content.find(b"\n", start)
        if end < 0:
            raise ValueError("it ends early")
        self.position = end + 1
        return self.content[start:end]

    cdef list take(self, Py_ssize_t count):
        if not 0 <= count <= len(self.stack):
            raise ValueError("it takes more values than it has given")
        cdef Py_ssize_t start = len(self.stack) - count
        taken = self.stack[start:]
        del self.stack[start:]
        return taken

    cdef list take_marked(self):
        return self.take(len(self.stack) - self.marks.pop())

    cdef remember(self, index):
        if index == len(self.memo):
            self.memo.append(self.stack[-1])
        else:
            self.memo[index] = self.stack[-1]

    cdef make(self, int code, find):
        """The value of an instruction that gives one. Sets become lists, so nothing is hashed."""
        if code in (BINGET, LONG_BINGET):
            return self.memo[<Py_ssize_t>self.number(1 if code == BINGET else 4)]
        elif code == GET:
            return self.memo[int(self.line())]
        elif code == NONE:
            return None
        elif code in (NEWTRUE, NEWFALSE):
            return code == NEWTRUE
        elif code in (BININT1, BININT2):
            return self.number(1 if code == BININT1 else 2)
        elif code == BININT:
            return <int32_t>self.number(4)
        elif code == INT:
            line = self.line()
            return line == b"01" if line in (b"00", b"01") else int(line)
        elif code == LONG:
            return int(self.line().rstrip(b"L"))
        elif code == LONG1:
            return int.from_bytes(self.data(1), "little", signed=True)
        elif code == BINFLOAT:
            return self.real()
        elif code == FLOAT:
            return float(self.line())
        elif code in (SHORT_BINUNICODE, BINUNICODE, BINUNICODE8):
            return self.text(1 if code == SHORT_BINUNICODE else 4 if code == BINUNICODE else 8)
        elif code == UNICODE:
            return self.line().decode("raw-unicode-escape")
        elif code in (SHORT_BINBYTES, BINBYTES, BINBYTES8, BYTEARRAY8):
            return self.data(1 if code == SHORT_BINBYTES else 4 if code == BINBYTES else 8)
        elif code == EMPTY_TUPLE:
            return ()
        elif code in (TUPLE1, TUPLE2, TUPLE3):
            return tuple(self.take(code - TUPLE1 + 1))
        elif code == TUPLE:
            return tuple(self.take_marked())
        elif code in (EMPTY_LIST, EMPTY_SET):
            return []
        elif code in (LIST, FROZENSET):
            return self.take_marked()
        elif code == EMPTY_DICT:
            return {}
        elif code == DICT:
            return set_items({}, self.take_marked())
        elif code == GLOBAL:
            module = self.line().decode()
            return find(module, self.line().decode())
        elif code == STACK_GLOBAL:
            return find(*self.take(2))
        elif code in (REDUCE, NEWOBJ):
            function, arguments = self.take(2)
            return function(*arguments)
        raise ValueError(f"{bytes([code])!r} is no data")

    cdef run(self, find, build, int64_t most):
        cdef int code
        for _ in range(most):
            code = <uint8_t>self.read(1)[0]
            if code == MEMOIZE:
                self.memo.append(self.stack[-1])
            elif code in (BINPUT, LONG_BINPUT):
                self.remember(self.number(1 if code == BINPUT else 4))
            elif code == PUT:
                self.remember(int(self.line()))
            elif code == MARK:
                self.marks.append(len(self.stack))
            elif code in (SETITEM, SETITEMS):
                items = self.take(2) if code == SETITEM else self.take_marked()
                set_items(self.stack[-1], items)
            elif code in (APPEND, APPENDS, ADDITEMS):
                items = self.take(1) if code == APPEND else self.take_marked()
                if type(self.stack[-1]) is not list:
                    raise ValueError("items are added to what is no list")
                self.stack[-1].extend(items)
            elif code == BUILD:
                state = self.stack.pop()
                build(self.stack[-1], state)
            elif code == POP:
                self.stack.pop()
            elif code == POP_MARK:
                self.take_marked()
            elif code in (PROTO, FRAME):
                self.read(1 if code == PROTO else 8)
            elif code == STOP:
                return self.stack.pop()
            else:
                self.stack.append(self.make(code, find))
        raise SceneError(f"the pickle exceeds the limit of {most:,} instructions")


cdef dict set_items(target, list items):
    """Keys become short text, whose hashes are cheap and cannot be made to collide."""
    if type(target) is not dict:
        raise ValueError("items are set on what is no dict")
    cdef Py_ssize_t at
    for at in range(0, len(items), 2):
        key = items[at]
        if type(key) is not str or len(<str>key) > MAX_KEY_LENGTH:
            key = str(key) if type(key) is int and key.bit_length() <= 64 else f"<key {id(key)}>"
        (<dict>target)[key] = items[at + 1]
    return target


def run_pickle(content, find, build, most_instructions):
    """The pickled value, with text for the keys of its dicts. Damage raises what it runs into.

    `find(module, name)` answers each name, and only what it returns can be called.
    `build(target, state)` finishes what a call has made.
    """
    return _Machine(content).run(find, build, most_instructions)


cdef object _ARRAY = np.ndarray


cpdef int64_t expanded_bytes(value, int64_t most, int levels, dict known) except -1:
    """The size of a value if none of its parts were shared, which bounds work done on it.

    Counting stops beyond `most`. Containers within more than `levels` others raise RecursionError.
    """
    kind = type(value)
    if kind is str or kind is bytes:
        return len(value)
    if kind is not dict and kind is not list and kind is not tuple:
        return min(8 * value.size, most + 1) if kind is _ARRAY else 0
    key = <size_t><void *>value
    if key in known:
        return known[key]
    if levels < 0:
        raise RecursionError
    cdef int64_t size = ENTRY_BYTES * len(value)
    for part in (<dict>value).values() if kind is dict else value:
        size += expanded_bytes(part, most, levels - 1, known)
        if size > most:
            break
    known[key] = size
    return size
