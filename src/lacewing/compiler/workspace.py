"""The memory that compiled functions work in. Each thread needs a workspace of its own."""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.compiler.builder import Module
from lacewing.compiler.control import MOST_DETAILS
from lacewing.compiler.ir import Memory


class Field(IntEnum):
    """Positions in the table of 64-bit words that a function gets as its first argument."""

    ARENA = 0  # the current chunk for temporary arrays; its first word links to the chunk before
    ARENA_USED = 1
    ARENA_SIZE = 2
    FAILURE = 3  # 1 + the position in `Module.failures` of the latest failure, or one of the codes below
    FATAL = 4  # set by a fatal failure, whose record later ones leave alone
    STOP = 5
    GENERATOR = 6
    SHARE = 7
    DETAILS = 8
    MEMORIES = DETAILS + MOST_DETAILS


OUT_OF_MEMORY, STOPPED = -1, -2
# NumPy is slow to index by a member of an enumeration.
_ARENA, _FAILURE, _FATAL, _STOP = map(int, (Field.ARENA, Field.FAILURE, Field.FATAL, Field.STOP))


class Workspace:
    def __init__(self, module: Module, generator: np.random.Generator | None = None) -> None:
        self.module, self.failures = module, module.failures
        self.words = np.zeros(Field.MEMORIES + len(module.memories), np.int64)
        self.address = self.words.ctypes.data
        self.arrays: dict[Memory, np.ndarray] = {}
        self._positions = {memory: k for k, memory in enumerate(module.memories, Field.MEMORIES.value)}
        for memory in module.memories:
            if memory.data is not None:
                self.bind(memory, memory.data)
            elif memory in module.initial:
                self.bind(memory, module.initial[memory].copy())
        if generator is not None:
            self.use_generator(generator)
        weakref.finalize(self, _free_arena, self.words).atexit = False

    def for_helper(self) -> "Workspace":
        """For a thread that works on shares of this one's sums. It has the same state, but its own temporaries."""
        helper = Workspace(self.module)
        for memory, array in self.arrays.items():
            helper.bind(memory, array)
        return helper

    def bind(self, memory: Memory, array: np.ndarray) -> None:
        assert array.flags.c_contiguous and memory.size in (None, array.size)
        self.arrays[memory] = array
        self.words[self._positions[memory]] = array.ctypes.data

    def bind_words(self, memories: list[Memory], array: np.ndarray) -> None:
        """Each memory to the next word of an array."""
        self.arrays[memories[0]], address = array, array.ctypes.data
        for k, memory in enumerate(memories):
            self.words[self._positions[memory]] = address + 8 * k

    def use_generator(self, generator: np.random.Generator) -> None:
        self.generator = generator
        self.words[Field.GENERATOR] = generator.bit_generator.ctypes.bit_generator.value

    def stop(self) -> None:
        """Make every `while` loop give up, from any thread."""
        self.words[Field.STOP] = 1

    def raise_if_stopped(self) -> None:
        if self.words[_STOP]:
            raise KeyboardInterrupt

    @contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.stop()
            raise

    def take_failure(self, fatal_only: bool = False) -> BaseException | None:
        """The exception for the latest failure, which is then forgotten."""
        code, is_fatal = int(self.words[_FAILURE]), self.words[_FATAL]
        self.words[_FAILURE] = self.words[_FATAL] = 0
        if not code or (fatal_only and not is_fatal):
            return None
        if code == STOPPED:
            return KeyboardInterrupt()
        if code == OUT_OF_MEMORY:
            return LacewingError("the model needs more memory than this machine can give")
        failure = self.failures[code - 1]
        return failure.explain(*self.words[Field.DETAILS :].view(np.float64)[: failure.details].tolist())

    def raise_failure(self, fatal_only: bool = False) -> None:
        if (failure := self.take_failure(fatal_only)) is not None:
            raise failure


def _free_arena(words: np.ndarray) -> None:
    chunk = int(words[_ARENA])
    while chunk:
        earlier = ctypes.c_int64.from_address(chunk).value
        ctypes.pythonapi.PyMem_RawFree(ctypes.c_void_p(chunk))
        chunk = earlier
