"""From a module to functions that can be called."""

import functools
import itertools
import threading
from typing import Any, NamedTuple

import llvmlite
import numpy as np

from lacewing.common.waiting import interruptibly, poll
from lacewing.compiler import linking
from lacewing.compiler.builder import Module
from lacewing.compiler.cache import cached
from lacewing.compiler.ir import SHARE, Block
from lacewing.compiler.llvm import Assembly
from lacewing.compiler.operations import Symbol
from lacewing.compiler.passes import estimate_cost, remove_dead_code, tabulate
from lacewing.compiler.workspace import Workspace

SLOW_COST = 1e8  # about a tenth of a second

_lock = threading.Lock()
_serial_numbers = itertools.count()


@functools.cache
def _backend() -> tuple[Any, Any, str]:
    """LLVM's bindings, the linker, and what besides the text decides the object code."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = [llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name()]
    return llvm, llvm.create_lljit_compiler(), " ".join([*machine, llvm.get_host_cpu_features().flatten()])


def host() -> str:
    with _lock:
        return _backend()[2]


def _optimised(text: str, quick: bool) -> tuple[Any, Any]:
    llvm = _backend()[0]
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), 0 if quick else 2, "pic", "small", jit=True
    )
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=0 if quick else 2)
    tuning.loop_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine, module


def _object_code(text: str, quick: bool) -> bytes:
    machine, module = _optimised(text, quick)
    return bytes(machine.emit_object(module))


def _may_not_end(root: Block) -> bool:
    return any(node.op == "while" or (node.op == "call" and isinstance(node.attr, str)) for node in root.walk())


class Image(NamedTuple):
    """Object code, and what it takes to link and call it."""

    code: bytes
    symbols: list[Symbol]
    functions: list[str]
    costs: dict[str, float]
    unbounded: list[str]  # the functions that may keep Ctrl-C waiting


class Compiled:
    """A module as native code. `quick` skips optimisation, for code that runs only a few times."""

    def __init__(self, module: Module, quick: bool = False) -> None:
        for root in module.functions.values():
            remove_dead_code(root, keep_derivatives=False)
            tabulate(module, root)
            remove_dead_code(root, keep_derivatives=False)
        module.keep_only_used_constants()
        assembly = Assembly(module)
        self.module, self.text = module, assembly.text
        costs = {name: estimate_cost(root) for name, root in module.functions.items()}
        costs |= {name.removesuffix(SHARE): cost for name, cost in costs.items() if name.endswith(SHARE)}
        unbounded = [name for name, root in module.functions.items() if costs[name] > SLOW_COST or _may_not_end(root)]
        key = f"{host()} {quick}\n{self.text}"
        with _lock:
            code = cached(key, lambda: interruptibly(_object_code, self.text, quick))
        self._link(Image(code, list(assembly.symbols), list(module.functions), costs, unbounded))

    @staticmethod
    def linked(module: Module, image: Image) -> "Compiled":
        """From code that was made earlier. The module need only have its memories and failures."""
        compiled = Compiled.__new__(Compiled)
        compiled.module = module
        compiled._link(image)
        return compiled

    def _link(self, image: Image) -> None:
        self.image, self.costs, self._unbounded = image, image.costs, set(image.unbounded)
        with _lock:
            llvm, linker, _ = _backend()
            library = llvm.JITLibraryBuilder().add_current_process()
            library.add_object_img(image.code)
            for symbol in image.symbols:
                if symbol.library != "libm":
                    library.import_symbol(str(symbol), linking.find(symbol))
            for name in image.functions:
                library.export_symbol(name)
            self._library = library.link(linker, f"lacewing{next(_serial_numbers)}")
        self.addresses = {name: self._library[name] for name in image.functions}
        self._functions = {name: linking.Signature(address) for name, address in self.addresses.items()}

    def workspace(self, generator: np.random.Generator | None = None) -> Workspace:
        return Workspace(self.module, generator)

    def call(
        self,
        name: str,
        workspace: Workspace,
        first: np.ndarray | None = None,
        second: np.ndarray | None = None,
        is_brief: bool = False,
    ) -> float:
        """Run a function. NaN may mean that it failed; the workspace then says why."""
        poll()
        workspace.raise_if_stopped()
        pointers = (None if array is None else array.ctypes.data for array in (first, second))
        run = functools.partial(self._functions[name], workspace.address, *pointers)
        if is_brief or name not in self._unbounded:
            return float(run())
        with workspace.stopping_on_error():
            # A counted loop runs on after a stop, so its thread holds all the memory that it works in.
            return interruptibly(lambda *held: run(), workspace, self, first, second)

    def is_slow(self, name: str, calls: int) -> bool:
        """Whether so many calls could keep Ctrl-C waiting."""
        return name in self._unbounded or calls * self.costs[name] > SLOW_COST

    def machine_assembly(self) -> str:
        """For checking that a loop has vectorised."""
        machine, module = _optimised(self.text, quick=False)
        return str(machine.emit_assembly(module))
