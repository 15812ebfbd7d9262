"""Checks that imports point one way, each word stays in its home, and messages mark their options.

Usage: layers.py [SRC]
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

# Lowest first. A module may import only from those before it.
LAYERS = (
    "base options data compute design policy families diagnostics inference rules plan audit compare report "
    "pipeline engine imitate sim synth studies cli"
).split()
ORDERS = [LAYERS, ["data/formats", "data/layouts", "data/log"]]
DEVICE_HOMES = ["compute", "cli/bench", "cli/devices"]
# A pattern, and the only modules whose code may match it.
WORD_HOMES = {
    r"\bSettings\b": ["options", *LAYERS[LAYERS.index("plan") :]],
    r"\bclap\b": ["options", "sim/probe/settings", "synth", "cli"],
    r"\.remote\b|\bremote::": ["base", "data", "compute", "engine"],
    r"\bwgpu\b": ["compute/gpu"],
    r"\bpulp\b": ["compute/cpu", "base/simd"],
    r"\b(is_gpu|is_hardware_gpu)\b": DEVICE_HOMES,
    r"\bGpu\b": ["options", *DEVICE_HOMES],
    r"\bPolicy::(\{[^}]*)?(Boltzmann|Gaussian|Neural)\b": ["options", "families", "synth", "studies", "cli/bench"],
    r"\blog\s*\.read\(|\bLog::read\b": ["data", "compute"],
}
# A module, and the only modules that may import what it defines.
IMPORT_HOMES = {
    # compute/cpu is private, but exports the arithmetic that stays on the host whichever device runs.
    "compute/gpu": DEVICE_HOMES,
    **{f"families/{family}": ["families"] for family in ("boltzmann", "gaussian", "censored", "neural")},
}

PROSE = re.compile(r"""//[^\n]*|/\*.*?\*/|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
TESTS = re.compile(r"#\[cfg\((?:all\()?test\b[^\]]*\]\s*(?:pub\S* )?mod \w+ (\{)")
USE = re.compile(r"(\bpub(?:\([^)]*\))? )?\buse ([^;]+);")
INLINE_PATH = re.compile(r"(?<![\w:])(?<!pub\(in )\w+(?:::\w+)+")
OPTION_STRUCT = re.compile(r"pub struct (?:Settings|ReadOptions|AuditSettings|ProbeSettings) \{.*?\n\}", re.DOTALL)
# What comes before a template: a macro that takes one, or a name that is later given to `Message::marked`.
BEFORE_TEMPLATE = re.compile(
    r"(message!\(|refuse!\(\s*\w+,|refuse_first\(&\[[^;]*|marked\(|instead:|if_noiseless: Some\(|if_unconverged:"
    r"|(TRY_EXCLUDING|OR_CATEGORY): &str =)\s*$"
)
# A flag that is a whole string is an argument for `[{option}]`, or a reason in the list of what was left out.
WHOLE_FLAG = re.compile(r'"--([a-z-]+)( \{\w+\})?"')

Names = tuple[str, ...]


def blank(text: str) -> str:
    """Only the line breaks, so that later lines keep their numbers."""
    return " " + "\n" * text.count("\n")


def without(opening: re.Pattern[str], code: str) -> str:
    """Removes each match of `opening`, up to the bracket that closes its group."""
    while found := opening.search(code):
        end, depth = found.end(1), 1
        while depth:
            depth += (code[end] in "({") - (code[end] in ")}")
            end += 1
        code = code[: found.start()] + blank(code[found.start() : end]) + code[end:]
    return code


def leaves(tree: str) -> Iterator[tuple[str, Names]]:
    """Each name that a `use` tree binds, and its path."""
    prefixes: list[Names] = [()]
    for text, mark in re.findall(r"([^{},]*)([{},])", tree + ","):
        written, _, alias = text.strip().partition(" as ")
        path = prefixes[-1] + tuple(name for name in re.findall(r"\w+|\*", written) if name != "self")
        if mark == "{":
            prefixes.append(path)
        elif written:
            yield alias or path[-1], path
        if mark == "}":
            prefixes.pop()


class Source:
    """One file's code, and the paths that it mentions."""

    def __init__(self, file: Path, module: Names) -> None:
        self.file, self.module = file, module
        code = PROSE.sub(lambda found: found[0] if found[0] == '"cli"' else blank(found[0]), file.read_text("utf-8"))
        self.code = without(TESTS, code)
        body = USE.sub(lambda found: blank(found[0]), self.code)
        self.bound: dict[str, Names] = {}
        self.globs: list[Names] = []
        # A line, a path, and whether this file depends on it rather than only passing it on.
        self.paths = [(line(body, found), tuple(found[0].split("::")), True) for found in INLINE_PATH.finditer(body)]
        for found in USE.finditer(self.code):
            for name, path in leaves(found[2]):
                if name == "*":
                    self.globs.append(path[:-1])
                # A macro's body may import from its own file.
                elif path[:-1] != ("crate", *module):
                    self.bound[name] = path
                needed = not found[1] or re.search(rf"(?<!mod )\b{re.escape(name)}\b", body)
                self.paths.append((line(self.code, found), path, bool(needed)))

    def is_in(self, homes: Iterable[str]) -> bool:
        return any("/".join((*self.module, "")).startswith(f"{home}/") for home in homes)

    def has(self, name: str) -> bool:
        definition = rf"\b(const|enum|fn|static|struct|trait|type) {re.escape(name)}\b"
        return name in self.bound or re.search(definition, self.code) is not None


def line(code: str, found: re.Match[str]) -> int:
    return code.count("\n", 0, found.start()) + 1


def resolve(crate: dict[Names, Source], module: Names, path: Names) -> Names | None:
    """The module that defines `path`, as it is written in `module`. None for other crates and local names."""
    for index, name in enumerate(path):
        source, rest = crate[module], path[index + 1 :]
        is_module = (*module, name) in crate
        if name in ("crate", "super", "self"):
            module = {"crate": (), "super": module[:-1], "self": module}[name]
        # A function may share its module's name, but nothing follows it in a path.
        elif is_module and (rest or source.bound.get(name, (name,)) == (name,)):
            module = (*module, name)
        elif name in source.bound and (is_module or source.bound[name][0] != name):
            return resolve(crate, module, source.bound[name] + rest)
        else:
            if index > 0 and not source.has(name):
                for glob in source.globs:
                    origin = resolve(crate, module, glob)
                    if origin is not None and crate[origin].has(name):
                        return resolve(crate, origin, ("self", name, *rest))
            return module if index > 0 else None
    return module


def cycles(edges: set[tuple[str, str]]) -> Iterator[str]:
    """Cycles, until none is left once their edges are removed."""
    while True:
        graph = defaultdict(list)
        for importer, imported in sorted(edges):
            graph[imported].append(importer)
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            yield "cycle: " + " -> ".join(error.args[1])
            edges = edges - set(pairwise(error.args[1]))


def import_faults(source: Source, target: Source) -> Iterator[str]:
    for order in ORDERS:
        for rank, layer in enumerate(order):
            if source.is_in([layer]) and target.is_in(order[rank + 1 :]):
                yield f"is defined in {target.file}, above {layer}"
    for private, homes in IMPORT_HOMES.items():
        if target.is_in([private]) and not source.is_in(homes):
            yield f"is defined in {private}, which only {', '.join(homes)} may import"


def message_faults(source: Source, options: set[str]) -> Iterator[str]:
    """Options that a message marks but that do not exist, and those that it names but does not mark."""
    text = source.file.read_text("utf-8").partition("#[cfg(test)]\nmod tests {")[0]
    code = PROSE.sub(lambda found: " " * len(found[0]), text)
    for found in (found for found in PROSE.finditer(text) if found[0].startswith('"')):
        literal, place = found[0], f"{source.file}:{line(text, found)}"
        if BEFORE_TEMPLATE.search(code[max(found.start() - 3000, 0) : found.start()]):
            marked = re.findall(r"\[--([\w-]+)", literal)
            if re.search(r"\{\{|(?<!\] or )\[(?!--|\{option\})", literal) or literal.count("[") != literal.count("]"):
                yield f"{place}: a template's brackets mark options, so pass other brackets and braces as arguments"
            literal = re.sub(r"\[[^\]]*\]", "", literal)
        elif whole := WHOLE_FLAG.fullmatch(literal):
            marked, literal = [whole[1]], ""
        else:
            marked = []
        if " --{" in literal:
            yield f"{place}: put brackets around a flag, even if its name is an argument"
        yield from (f"{place}: there is no option --{flag}" for flag in marked if flag not in options)
        for flag in options.intersection(re.findall(r"(?<![`\w-])--([\w-]+)", literal)):
            yield f"{place}: write [--{flag}], in a template of `message!` or `refuse!`"


def faults(root: Path) -> Iterator[str]:
    if not (root / "lib.rs").exists():
        raise SystemExit(f"{root} holds no lib.rs")
    crate = {}
    for file in sorted(root.rglob("*.rs")):
        module = file.relative_to(root).with_suffix("").parts
        module = module[:-1] if module[-1] == "mod" or module == ("lib",) else module
        if "tests" not in module and module != ("main",):
            crate[module] = Source(file, module)
    for name in sorted({module[0] for module in crate if module} - set(LAYERS)):
        yield f"{root / name}: this module has no place in LAYERS"

    declarations = "".join(found for source in crate.values() for found in OPTION_STRUCT.findall(source.code))
    options = {field.replace("_", "-") for field in re.findall(r"pub (?:r#)?(\w+):", declarations)}
    edges = set()
    # lib.rs only gathers the public names.
    for source in (source for source in crate.values() if source.module):
        if not source.is_in(["cli"]):
            yield from message_faults(source, options)
        for pattern, homes in WORD_HOMES.items():
            if not source.is_in(homes) and (found := re.search(pattern, source.code)):
                word = "".join(found[0].split())
                yield f"{source.file}:{line(source.code, found)}: `{word}` belongs only in {', '.join(homes)}"
        for number, path, needed in sorted(source.paths):
            defining = resolve(crate, source.module, path)
            if not defining or defining == source.module:
                continue
            target = crate[defining]
            for fault in import_faults(source, target):
                yield f"{source.file}:{number}: `{'::'.join(path)}` {fault}"
            if needed:
                edges.add((str(source.file), str(target.file)))
                folders = zip(reversed(source.file.parents), reversed(target.file.parents), strict=False)
                siblings = [(f"{one}/", f"{other}/") for one, other in folders if one != other]
                edges.update(siblings[:1])
    yield from cycles(edges)


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1] if sys.argv[1:] else "src"))) or 0)
