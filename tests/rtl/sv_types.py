"""The constants and packed structs of an RTL package, read from its source.

nvme = package("nvme_pkg")
word = nvme.sqe_t.pack(opc=nvme.OpRead, dptr={"length": 512})   # Other fields are zero.
nvme.sqe_t.unpack(word).dptr.length
"""

from functools import cache

from pyslang import ast, syntax

from rtl_sources import sources_for


class Fields(dict):
    """An unpacked struct: a dict whose keys are also attributes."""

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Struct:
    """The layout of a packed struct. A member that is not a struct itself is an integer."""

    def __init__(self, name, sv_type):
        self.name = name
        self.width = sv_type.bitWidth
        self._members = {
            member.name: (member.bitOffset, member.type.bitWidth, _struct(member.name, member.type))
            for member in sv_type
            if member.kind == ast.SymbolKind.Field
        }

    def pack(self, fields=None, /, **more):
        """Return the struct as an integer. A nested struct is an integer or a dict."""
        word = 0
        for name, value in {**(fields or {}), **more}.items():
            if name not in self._members:
                raise KeyError(f"{self.name} has no member {name}")
            offset, width, nested = self._members[name]
            bits = nested.pack(value) if isinstance(value, dict) else int(value)
            if bits >> width:
                raise ValueError(f"{bits:#x} does not fit the {width} bits of {self.name}.{name}")
            word |= bits << offset
        return word

    def span(self, path):
        """Return the offset and width of a member, such as "cq.tdata"."""
        name, _, rest = path.partition(".")
        offset, width, nested = self._members[name]
        inner, width = nested.span(rest) if rest else (0, width)
        return offset + inner, width

    def unpack(self, word):
        """Return the members of an integer or of a signal's value."""
        word = int(word)
        fields = Fields()
        for name, (offset, width, nested) in self._members.items():
            bits = (word >> offset) & ((1 << width) - 1)
            fields[name] = nested.unpack(bits) if nested else bits
        return fields


def _struct(name, sv_type):
    canonical = sv_type.canonicalType
    return Struct(name, canonical) if canonical.kind == ast.SymbolKind.PackedStructType else None


@cache
def package(name):
    """Return a package's packed structs, integer parameters and enum values, by name."""
    compilation = ast.Compilation()
    for path in sources_for(name):
        compilation.addSyntaxTree(syntax.SyntaxTree.fromFile(str(path)))
    scope = compilation.getPackage(name)
    members = Fields()
    for symbol in (scope.find(member.name) for member in scope if member.name):
        if symbol is None:
            continue
        if symbol.kind == ast.SymbolKind.TypeAlias:
            if layout := _struct(symbol.name, symbol):
                members[symbol.name] = layout
        elif symbol.kind in (ast.SymbolKind.Parameter, ast.SymbolKind.EnumValue):  # noqa: SIM102
            if symbol.type.isIntegral:
                members[symbol.name] = int(symbol.value.value)
    return members
