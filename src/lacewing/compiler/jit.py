"""From a module to functions that can be called."""

import functools
import itertools
import threading
from typing import Any

import llvmlite
import numpy as np

from lacewing.common.waiting import interruptibly, poll
from lacewing.compiler import linking
from lacewing.compiler.builder import Module
from lacewing.compiler.cache import cached
from lacewing.compiler.ir import SHARE, Block
from lacewing.compiler.llvm import Assembly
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
    host = [llvmlite.__version__, llvm.get_process_triple(), llvm.get_host_cpu_name()]
    return llvm, llvm.create_lljit_compiler(), " ".join([*host, llvm.get_host_cpu_features().flatten()])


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
        self.costs = {name: estimate_cost(root) for name, root in module.functions.items()}
        self.costs |= {name.removesuffix(SHARE): cost for name, cost in self.costs.items() if name.endswith(SHARE)}
        self._unbounded = {
            name for name, root in module.functions.items() if self.costs[name] > SLOW_COST or _may_not_end(root)
        }
        with _lock:
            llvm, linker, host = _backend()
            library = llvm.JITLibraryBuilder().add_current_process()
            code = cached(f"{host} {quick}\n{self.text}", lambda: interruptibly(_object_code, self.text, quick))
            library.add_object_img(code)
            for symbol in assembly.symbols:
                if symbol.library != "libm":
                    library.import_symbol(str(symbol), linking.find(symbol))
            for name in module.functions:
                library.export_symbol(name)
            self._library = library.link(linker, f"lacewing{next(_serial_numbers)}")
        self.addresses = {name: self._library[name] for name in module.functions}
        self._functions = {name: linking.Signature(address) for name, address in self.addresses.items()}

    def workspace(self, generator: np.random.Generator | None = None) -> Workspace:
        return Workspace(self.module, generator)

    def call(
        self, name: str, workspace: Workspace, first: np.ndarray | None = None, second: np.ndarray | None = None
    ) -> float:
        """Run a function. NaN may mean that it failed; the workspace then says why."""
        poll()
        workspace.raise_if_stopped()
        pointers = (None if array is None else array.ctypes.data for array in (first, second))
        run = functools.partial(self._functions[name], workspace.address, *pointers)
        if name not in self._unbounded:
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
