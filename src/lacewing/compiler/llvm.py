"""Printing IR as LLVM assembly."""

import functools
import math
import struct

from lacewing.compiler import elementary
from lacewing.compiler.builder import Module
from lacewing.compiler.ir import Block, Memory, Node, Scalar, bounds_of, type_of
from lacewing.compiler.linking import LOG_GAMMAS, TABULATED
from lacewing.compiler.operations import ELEMENTARY, IDENTITIES, OPERATIONS, Symbol
from lacewing.compiler.workspace import OUT_OF_MEMORY, STOPPED, Field

TYPES = {"float": "double", "int": "i64", "bool": "i1", "pointer": "ptr", None: "void"}
LARGEST_ON_STACK = 128  # words
FEWEST_VECTOR_ITERATIONS = 4
MOST_BRIEF_ITERATIONS = 8
FEWEST_LONG_ITERATIONS = 128
MOST_COPIED_LOOPS, FEWEST_COPIED_ITERATIONS = 30, 1000  # in a function with more loops, only longer ones are unrolled
MALLOC = Symbol("python", "PyMem_RawMalloc")

_SINGLE = '!{!"llvm.loop.interleave.count", i32 1}'
_SCALAR = f'!{{!"llvm.loop.vectorize.width", i32 1}}, {_SINGLE}'
_NO_COPIES = '!{!"llvm.loop.unroll.disable"}'
_NO_PREAMBLE = '!{!"llvm.loop.unroll.runtime.disable"}'

# Temporary arrays come from a stack of words that grows by chunks. Old chunks stay until the workspace goes, so
# after a few calls nothing is allocated. Being a call, this also keeps accesses to reused words in order.
_RUNTIME = f"""
define internal noalias ptr @allocate(ptr %workspace, i64 %wanted) noinline nounwind optsize {{
  %used.at = getelementptr i64, ptr %workspace, i64 {Field.ARENA_USED}
  %size.at = getelementptr i64, ptr %workspace, i64 {Field.ARENA_SIZE}
  %used = load i64, ptr %used.at
  %size = load i64, ptr %size.at
  %chunk = load ptr, ptr %workspace
  %capped = call i64 @llvm.umin.i64(i64 %wanted, i64 {2**50})
  %padded = add i64 %capped, 4
  %words = and i64 %padded, -4
  %end = add i64 %used, %words
  %fits = icmp ule i64 %end, %size
  br i1 %fits, label %take, label %grow
grow:
  %larger = shl i64 %end, 1
  %with.link = add i64 %larger, 8
  %bytes = shl i64 %with.link, 3
  %fresh = call ptr @"{MALLOC}"(i64 %bytes)
  %failed = icmp eq ptr %fresh, null
  br i1 %failed, label %refuse, label %link
refuse:
  ret ptr null
link:
  store ptr %chunk, ptr %fresh
  store ptr %fresh, ptr %workspace
  store i64 %larger, ptr %size.at
  br label %take
take:
  %base = phi ptr [%chunk, %0], [%fresh, %link]
  store i64 %end, ptr %used.at
  %past.link = getelementptr i8, ptr %base, i64 32
  %aligned = call ptr @llvm.ptrmask.p0.i64(ptr %past.link, i64 -32)
  %start = getelementptr i64, ptr %aligned, i64 %used
  ret ptr %start
}}
declare ptr @"{MALLOC}"(i64)
"""

# Updates of counts spend most of their time on log factorials.
_LOOK_UP = f"""
@"{LOG_GAMMAS}" = external constant [{TABULATED} x double]
define internal double @looked_up.lgamma(double %x) noinline nounwind willreturn memory(none) {{
  %whole = fptosi double %x to i64
  %frozen = freeze i64 %whole
  %k = and i64 %frozen, {TABULATED - 1}
  %back = sitofp i64 %k to double
  %is.listed = fcmp oeq double %back, %x
  br i1 %is.listed, label %listed, label %other
listed:
  %at = getelementptr double, ptr @"{LOG_GAMMAS}", i64 %k
  %found = load double, ptr %at
  ret double %found
other:
  %computed = call double @own.lgamma(double %x) noinline
  ret double %computed
}}
"""


def literal(value: Scalar) -> str:
    if isinstance(value, float):
        return "0x" + struct.pack(">d", value).hex().upper()
    return str(value).lower()


class Assembly:
    """The text of a module, and the outside functions that it needs."""

    def __init__(self, module: Module) -> None:
        self.positions = {memory: Field.MEMORIES + k for k, memory in enumerate(module.memories)}
        self.failures, self.is_compact = module.failures, module.is_compact
        self.declarations: dict[Symbol, str] = {}
        self.elementary: dict[str, None] = {}
        self.loop_hints: list[str] = []
        self.tags: dict[Memory | None, int] = {}
        functions = [
            _Printer(self, module.styles.get(name)).function(name, root) for name, root in module.functions.items()
        ]
        helpers = [_elementary_text(name) for name in self.elementary]
        # Type-based alias analysis, with a type for each memory, tells LLVM that memories never overlap.
        metadata = ['!0 = !{!"memories"}', *self.loop_hints]
        for tag in self.tags.values():
            metadata += [f"!{tag} = !{{!{tag + 1}, !{tag + 1}, i64 0}}", f'!{tag + 1} = !{{!"m{tag}", !0, i64 0}}']
        self.text = "\n".join([*functions, *helpers, _RUNTIME, *self.declarations.values(), *metadata])
        self.symbols = [MALLOC, *self.declarations]

    def tag(self, memory: Memory | None) -> str:
        if memory not in self.tags:
            self.tags[memory] = self._next_number()
        return f", !tbaa !{self.tags[memory]}"

    def loop_mark(self, hints: str) -> str:
        number = self._next_number()
        self.loop_hints.append(f"!{number} = distinct !{{!{number}, {hints}}}")
        return f", !llvm.loop !{number}"

    def _next_number(self) -> int:
        return 1 + 2 * len(self.tags) + len(self.loop_hints)


@functools.cache
def _elementary_text(name: str) -> str:
    module = Module()
    with module.function(name) as builder:
        argument = builder.effect("argument", type="float")
        result = elementary.BODIES[name](argument)
    printer = _Printer(Assembly(Module()))
    printer.names[argument] = "%x"
    for node in module.functions[name].body[1:]:
        printer.node(node)
    body = "\n".join([*printer.lines, f"ret double {printer.name(result)}"])
    return f"define internal double @own.{name}(double %x) nounwind willreturn memory(none) {{\n{body}\n}}"


def _most(value: Scalar) -> float:
    return max((bounds_of(value) or (0, math.inf))[1], 0)


def _most_words(allocation: Node) -> float:
    return math.prod(map(_most, allocation.args))


def _is_in_arena(node: Node) -> bool:
    return node.op == "alloc" and (node.memory.kept or not _most_words(node) <= LARGEST_ON_STACK)


def _is_brief(loop: Node) -> bool:
    """Of a count that varies from run to run, and is always small."""
    return isinstance(loop.args[1], Node) and _most(loop.args[1]) <= MOST_BRIEF_ITERATIONS


def stack_bytes(root: Block) -> int:
    """A generous guess at a function's frame: its small arrays, and a spill for one value in four."""
    nodes = list(root.walk())
    arrays = (int(_most_words(node)) for node in nodes if node.op == "alloc" and not _is_in_arena(node))
    return 256 + 2 * len(nodes) + sum(32 + 8 * words for words in arrays)


def _may_vectorise(loop: Node) -> bool:
    def is_short(inner: Node) -> bool:
        return not isinstance(inner.args[1], Node) and inner.args[1] < FEWEST_VECTOR_ITERATIONS

    def obstructs(node: Node) -> bool:
        return node.op in ("while", "call", "external", "fail") or (node.op == "for" and not is_short(node))

    is_long = not is_short(loop) and not _is_brief(loop)
    return is_long and not any(obstructs(node) or _is_in_arena(node) for node in loop.blocks[0].walk())


def _hints(loop: Node, style: str | None, is_crowded: bool) -> str:
    """A preamble costs more than a brief loop does. Copies of a body with `exp` and its kin take long to compile,
    which a short loop that runs once a call does not repay.
    """
    if _is_brief(loop):
        return f"{_SCALAR}, {_NO_PREAMBLE}"
    is_short = not isinstance(loop.args[1], Node) and FEWEST_VECTOR_ITERATIONS <= loop.args[1] < FEWEST_LONG_ITERATIONS
    if is_short and style == "lanes" and _may_vectorise(loop):  # or it would be unrolled first, and stay scalar
        return f'!{{!"llvm.loop.vectorize.width", i32 {loop.args[1]}}}, {_SINGLE}, {_NO_COPIES}'
    if style == "lanes":
        return f"{_SCALAR}, {_NO_COPIES}"
    is_bulky = is_short and any(node.op in ELEMENTARY for node in loop.blocks[0].body)
    is_minor = is_crowded and not isinstance(loop.args[1], Node) and loop.args[1] < FEWEST_COPIED_ITERATIONS
    return f"{_SINGLE}, {_NO_COPIES}" if loop.blocks[0].depth == 1 and (is_bulky or is_minor) else ""


class _Printer:
    def __init__(self, assembly: Assembly, style: str | None = None) -> None:
        self.assembly, self.style = assembly, style
        self.entry: list[str] = []
        self.lines: list[str] = []
        self.names: dict[Node, str] = {}
        self.positions: dict[Node, str] = {}
        self.count = 0
        self.label = "start"
        self.in_vector_loop = self.is_crowded = False

    def function(self, name: str, root: Block) -> str:
        self.is_crowded = sum(node.op == "for" for node in root.body) > MOST_COPIED_LOOPS
        self.lines.append(f"%mark = load i64, ptr {self.field(Field.ARENA_USED)}")
        self.block(root)
        self.set_field(Field.ARENA_USED, "i64 %mark")
        result = self.emit("load double, ptr %target")
        return "\n".join([
            f"define double @{name}(ptr noalias %workspace, ptr %first, ptr %second) nounwind {{",
            "%target = alloca double", *self.entry, "store double 0.0, ptr %target", "br label %start", "start:",
            *self.lines, f"ret double {result}", "}",
        ])  # fmt: skip

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def emit(self, instruction: str) -> str:
        name = f"%{self.fresh()}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def begin(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def name(self, value: Scalar) -> str:
        return self.names[value] if isinstance(value, Node) else literal(value)

    def typed(self, value: Scalar) -> str:
        return f"{TYPES[type_of(value)]} {self.name(value)}"

    def field(self, position: int) -> str:
        return self.emit(f"getelementptr inbounds i64, ptr %workspace, i64 {position}")

    def set_field(self, position: int, value: str) -> None:
        self.lines.append(f"store {value}, ptr {self.field(position)}")

    def block(self, block: Block) -> None:
        for node in block.body:
            self.node(node)

    def node(self, node: Node) -> None:
        if node.op in IDENTITIES:
            self.names[node] = self.name(node.args[0])
        elif node.op in ELEMENTARY:
            self.names[node] = self.elementary(node)
        elif node.op in OPERATIONS and node.op != "select":
            operation = OPERATIONS[node.op]
            template = operation.on_floats if type_of(node.args[0]) == "float" else operation.on_ints
            self.names[node] = self.emit((template or "").format(*map(self.name, node.args)))
        elif (result := getattr(self, f"on_{node.op}")(node)) is not None:
            self.names[node] = result

    def elementary(self, node: Node) -> str:
        if not self.in_vector_loop and node.op in elementary.IN_LIBM:
            return self.call_symbol(Symbol("libm", elementary.IN_LIBM[node.op]), node, pure=True)
        self.assembly.elementary[node.op] = None
        if node.op == "lgamma" and not self.in_vector_loop:
            self.assembly.declarations[LOG_GAMMAS] = _LOOK_UP
            return self.emit(f"call double @looked_up.lgamma({self.typed(node.args[0])})")
        inlining = "alwaysinline" if self.in_vector_loop else "noinline"
        return self.emit(f"call double @own.{node.op}({self.typed(node.args[0])}) {inlining}")

    def call_symbol(self, symbol: Symbol, node: Node, pure: bool) -> str:
        arguments = [*map(self.typed, node.args), *(["i32 0"] if symbol.library == "special" else [])]  # Cython's flag
        signature = f'{TYPES[node.type]} @"{symbol}"'
        attributes = "nounwind nobuiltin" + (" willreturn memory(none)" if pure else "")
        types = ", ".join(argument.split()[0] for argument in arguments)
        self.assembly.declarations[symbol] = f"declare {signature}({types}) {attributes}"
        call = f"call {signature}({', '.join(arguments)})"
        if node.type is None:
            self.lines.append(call)
            return ""
        return self.emit(call)

    def on_external(self, node: Node) -> str:
        return self.call_symbol(node.attr, node, pure=True)

    def on_call(self, node: Node) -> str:
        if isinstance(node.attr, str):
            pointers = [*map(self.typed, node.args), "ptr null", "ptr null"][:2]
            return self.emit(f"call double @{node.attr}(ptr %workspace, {', '.join(pointers)}) noinline")
        if node.attr is not None:
            return self.call_symbol(node.attr, node, pure=False)
        function, workspace = (self.emit(f"inttoptr {self.typed(arg)} to ptr") for arg in node.args[:2])
        return self.emit(f"call double {function}(ptr {workspace}, {', '.join(map(self.typed, node.args[2:]))})")

    def on_select(self, node: Node) -> str:
        return self.emit(f"select {', '.join(map(self.typed, node.args))}")

    def on_is_set(self, node: Node) -> str:
        return self.emit(f"icmp ne {self.typed(node.args[0])}, null")

    def on_parameter(self, node: Node) -> str:
        return ("%first", "%second")[node.attr]

    def on_global(self, node: Node) -> str:
        return self.emit(f"load ptr, ptr {self.field(self.assembly.positions[node.attr])}")

    def on_generator(self, node: Node) -> str:
        return self.emit(f"load ptr, ptr {self.field(Field.GENERATOR)}")

    def on_alloc(self, node: Node) -> str:
        size = functools.reduce(lambda a, b: self.emit(f"mul i64 {a}, {b}"), map(self.name, node.args))
        if _is_in_arena(node):
            pointer = self.emit(f"call ptr @allocate(ptr %workspace, i64 {size})")
            self.give_up_if(self.emit(f"icmp eq ptr {pointer}, null"), OUT_OF_MEMORY)
        else:
            pointer = f"%{self.fresh()}"
            self.entry.append(f"{pointer} = alloca [{max(1, int(_most_words(node)))} x i64], align 32")
        if node.memory.zeroed or node.memory.poisoned:
            length, byte = self.emit(f"shl i64 {size}, 3"), -int(node.memory.poisoned)  # all bits set is a NaN
            self.lines.append(f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 {byte}, i64 {length}, i1 0)")
        return pointer

    def address(self, pointer: Node, index: str) -> str:
        word = "i32" if pointer.memory.narrow else "i64"
        return self.emit(f"getelementptr inbounds {word}, {self.typed(pointer)}, i64 {index}")

    def read(self, pointer: Node, index: str, type: str) -> str:
        stored = "i32" if pointer.memory.narrow else "i64" if type == "i1" else type
        value = self.emit(f"load {stored}, ptr {self.address(pointer, index)}{self.assembly.tag(pointer.memory)}")
        return (
            value if stored == type else self.emit(f"{'trunc' if type == 'i1' else 'sext'} {stored} {value} to {type}")
        )

    def write(self, pointer: Node, index: str, type: str, value: str) -> None:
        stored = "i32" if pointer.memory.narrow else "i64" if type == "i1" else type
        if stored != type:
            value = self.emit(f"{'zext' if type == 'i1' else 'trunc'} {type} {value} to {stored}")
        self.lines.append(
            f"store {stored} {value}, ptr {self.address(pointer, index)}{self.assembly.tag(pointer.memory)}"
        )

    def on_address(self, node: Node) -> str:
        return self.address(node.args[0], self.name(node.args[1]))

    def on_load(self, node: Node) -> str:
        return self.read(node.args[0], self.name(node.args[1]), TYPES[node.type])

    def on_store(self, node: Node) -> None:
        pointer, index, value = node.args
        self.write(pointer, self.name(index), TYPES[type_of(value)], self.name(value))

    def on_accumulate(self, node: Node) -> None:
        pointer, index, value = node.args
        type = TYPES[type_of(value)]
        add = "fadd reassoc nsz contract" if type == "double" else "add"
        total = self.emit(f"{add} {type} {self.read(pointer, self.name(index), type)}, {self.name(value)}")
        self.write(pointer, self.name(index), type, total)

    def on_target(self, node: Node) -> None:
        before = self.emit("load double, ptr %target")
        total = self.emit(f"fadd reassoc nsz contract double {before}, {self.name(node.args[0])}")
        self.lines.append(f"store double {total}, ptr %target")

    def slot(self, loops: tuple[Node, ...]) -> str:
        slot = "0"
        for loop in loops:
            scaled = self.emit(f"mul nsw i64 {slot}, {self.name(loop.args[1])}")
            slot = self.emit(f"add nsw i64 {scaled}, {self.positions[loop]}")
        return slot

    def on_table(self, node: Node) -> str:
        return self.read(node.args[0], self.slot(node.args[1:]), TYPES[node.type])

    def on_save(self, node: Node) -> None:
        pointer, value = node.args[:2]
        self.write(pointer, self.slot(node.args[2:]), TYPES[type_of(value)], self.name(value))

    def iteration(self, loop: Node) -> None:
        """A loop's body, which gives back its temporary arrays unless the reverse sweep needs them."""
        frees = not loop.attr.keeps_memory and any(map(_is_in_arena, loop.blocks[0].walk()))
        mark = self.emit(f"load i64, ptr {self.field(Field.ARENA_USED)}") if frees else None
        self.block(loop.blocks[0])
        if mark:
            self.set_field(Field.ARENA_USED, f"i64 {mark}")

    def on_swap(self, node: Node) -> str:
        pointer, index, value = node.args
        return self.emit(f"atomicrmw xchg ptr {self.address(pointer, self.name(index))}, {self.typed(value)} seq_cst")

    def on_set_rounding(self, node: Node) -> None:
        self.lines.append(f"call void @llvm.set.rounding(i32 {self.emit(f'trunc {self.typed(node.args[0])} to i32')})")

    def on_choose_share(self, node: Node) -> None:
        self.set_field(Field.SHARE, self.typed(node.args[0]))

    def on_share_start(self, node: Node) -> str:
        return self.stretch(node.attr)[0]

    def stretch(self, shares: tuple[int, ...]) -> tuple[str, str]:
        """The first iteration of the chosen share, and that of the next."""
        chosen = self.emit(f"load i64, ptr {self.field(Field.SHARE)}")
        vectors = (
            f"<{len(edges)} x i64> <{', '.join(f'i64 {k}' for k in edges)}>" for edges in (shares[:-1], shares[1:])
        )
        first, stop = (self.emit(f"extractelement {vector}, i64 {chosen}") for vector in vectors)
        return first, stop

    def on_for(self, node: Node) -> None:
        start, count = map(self.name, node.args)
        label, before, outer = self.fresh(), self.label, self.in_vector_loop
        is_long = not isinstance(node.args[1], Node) and node.args[1] >= FEWEST_LONG_ITERATIONS
        is_cold = self.style == "seldom" and not is_long
        self.in_vector_loop = outer or (_may_vectorise(node) and not is_cold)
        first, stop = self.stretch(node.attr.shares) if node.attr.shares else ("0", count)
        any_at_all = self.emit(f"icmp slt i64 {first}, {stop}")
        self.lines.append(f"br i1 {any_at_all}, label %{label}.body, label %{label}.end")
        self.begin(f"{label}.body")
        position = self.positions[node] = self.emit(f"phi i64 [{first}, %{before}], [%{label}.next, %{label}.latch]")
        self.names[node] = self.emit(f"add nsw i64 {position}, {start}")
        self.iteration(node)
        self.lines += [f"br label %{label}.latch", f"{label}.latch:", f"%{label}.next = add nuw nsw i64 {position}, 1"]
        more = self.emit(f"icmp slt i64 %{label}.next, {stop}")
        hints = f"{_SCALAR}, {_NO_COPIES}" if is_cold else _hints(node, self.style, self.is_crowded)
        hints = hints or (f"{_SINGLE}, {_NO_PREAMBLE}" if self.assembly.is_compact else "")
        hint = self.assembly.loop_mark(hints) if hints else ""
        self.lines.append(f"br i1 {more}, label %{label}.body, label %{label}.end{hint}")
        self.begin(f"{label}.end")
        self.in_vector_loop = outer

    def on_while(self, node: Node) -> None:
        label = self.fresh()
        self.lines.append(f"br label %{label}.test")
        self.begin(f"{label}.test")
        self.lines.append(f"br i1 {self.read(node.args[0], '0', 'i1')}, label %{label}.body, label %{label}.end")
        self.begin(f"{label}.body")
        stop = self.emit(f"load volatile i64, ptr {self.field(Field.STOP)}")
        self.give_up_if(self.emit(f"icmp ne i64 {stop}, 0"), STOPPED)
        self.iteration(node)
        self.lines.append(f"br label %{label}.test")
        self.begin(f"{label}.end")

    def on_if(self, node: Node) -> None:
        label = self.fresh()
        self.lines.append(f"br {self.typed(node.args[0])}, label %{label}.then, label %{label}.else")
        for side, block in zip(("then", "else"), node.blocks, strict=True):
            self.begin(f"{label}.{side}")
            self.block(block)
            self.lines.append(f"br label %{label}.end")
        self.begin(f"{label}.end")

    def give_up(self, code: int, fatal: bool, details: tuple[Scalar, ...] = ()) -> None:
        label = self.fresh()
        settled = self.emit(f"load i64, ptr {self.field(Field.FATAL)}")
        self.lines.append(f"br i1 {self.emit(f'icmp eq i64 {settled}, 0')}, label %{label}.note, label %{label}.leave")
        self.begin(f"{label}.note")
        self.set_field(Field.FAILURE, f"i64 {code}")
        self.set_field(Field.FATAL, f"i64 {int(fatal)}")
        for position, detail in enumerate(details):
            self.set_field(Field.DETAILS + position, self.typed(detail))
        self.lines += [f"br label %{label}.leave", f"{label}.leave:"]
        self.leave_with_nan()

    def leave_with_nan(self) -> None:
        self.set_field(Field.ARENA_USED, "i64 %mark")
        self.lines.append(f"ret double {literal(math.nan)}")

    def give_up_if(self, condition: str, code: int) -> None:
        label = self.fresh()
        self.lines += [f"br i1 {condition}, label %{label}.no, label %{label}.ok", f"{label}.no:"]
        self.give_up(code, fatal=True)
        self.begin(f"{label}.ok")

    def on_fail(self, node: Node) -> None:
        if node.attr is None:
            self.leave_with_nan()
        else:
            self.give_up(node.attr + 1, self.assembly.failures[node.attr].fatal, node.args)
        self.begin(self.fresh())
