"""A board's top level as slang elaborates it, under the names that Vivado gives its parts."""

import re

from pyslang import Bag, DiagnosticEngine, SourceManager, ast, parsing, syntax

CARDS = [f"u_shell/g_core[{core}].u_card" for core in range(2)]
CARD = CARDS[0]
CORE = f"{CARD}/u_core"


def cards(build):
    return CARDS[: len(build.board.floorplans)]


def matching(pattern, names):
    """Match as Vivado does: brackets stand for themselves, and `*` stays within one level."""
    expression = re.compile(re.escape(pattern).replace(r"\*", "[^/]*"))
    return [name for name in names if expression.fullmatch(name)]


def bits(name, symbol):
    width = symbol.type.bitWidth
    return [name] if symbol.type.isScalar else [f"{name}[{i}]" for i in range(width)]


class Design:
    def __init__(self, build, whole=False):
        """Unless `whole`, the core has only its ports."""
        preprocessor = parsing.PreprocessorOptions()
        preprocessor.predefines = build.defines
        options = ast.CompilationOptions()
        self._name = build.top  # slang keeps only a view of it.
        options.topModules = {self._name}
        options.paramOverrides = [f"{name}={value}" for name, value in build.generics.items()]
        bag = Bag([preprocessor, options])
        # Symbols are valid only while these two live.
        self._manager, self._compilation = SourceManager(), ast.Compilation(bag)
        for path in build.sources(whole):
            self._compilation.addSyntaxTree(
                syntax.SyntaxTree.fromFile(str(path), self._manager, bag)
            )
        (self.top,) = self._compilation.getRoot().topInstances
        self.instances, self._registers = {}, []
        self._walk(self.top.body, "")
        self.ports = [bit for port in self.top.body.portList for bit in bits(port.name, port)]

    def _walk(self, scope, prefix):
        for member in scope:
            if member.kind == ast.SymbolKind.Instance:
                self.instances[prefix + member.name] = member
                self._walk(member.body, f"{prefix}{member.name}/")
            elif member.kind == ast.SymbolKind.GenerateBlockArray:
                for block in member.entries:
                    self._walk(block, f"{prefix}{member.name}[{int(block.arrayIndex)}].")
            elif member.kind == ast.SymbolKind.GenerateBlock and not member.isUninstantiated:
                self._walk(member, f"{prefix}{member.name}.")
            elif member.kind == ast.SymbolKind.Variable and member.name.endswith("_q"):
                self._registers += bits(f"{prefix}{member.name}_reg", member)

    def with_core_of(self, whole):
        """Take the core's instances from another board's design, which has the same."""
        self.instances |= {k: v for k, v in whole.instances.items() if k.startswith(f"{CORE}/")}
        return self

    def errors(self):
        found = [each for each in self._compilation.getAllDiagnostics() if each.isError()]
        return DiagnosticEngine.reportAll(self._manager, found)

    def find(self, kind, pattern):
        """Return the ports, cells or pins that a pattern names."""
        if kind == "port":
            return matching(pattern, self.ports)
        if kind == "cell":
            return matching(pattern, [*self.instances, *self._registers])
        cells, _, pin = pattern.rpartition("/")
        return [
            f"{cell}/{name}"
            for cell in matching(cells, self.instances)
            for name in matching(pin, [port.name for port in self.instances[cell].body.portList])
        ]

    def of_module(self, *modules):
        """Return the instances of these modules, by path."""
        return {
            path: each for path, each in self.instances.items() if each.definition.name in modules
        }


def width(instance, port):
    return instance.body.findPort(port).type.bitWidth


def parameter(instance, name):
    value = instance.body.find(name).value.value
    return value if isinstance(value, float) else int(value)
