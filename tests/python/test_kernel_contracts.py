"""Plug-ins are built against the kernels' names and contracts, so none may go or change.

Contracts are comments and constants in headers, so this reads the headers as text.
"""

import re
from pathlib import Path

import wherry

ROOT = Path(__file__).resolve().parents[2]
LIST = ROOT / "tests" / "compatibility" / "kernels.txt"


def text_of(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def members(declarations):
    """The names in an enum's or a struct's body, in order."""
    return ", ".join(re.findall(r"(\w+)\s*(?:[,;]|$)", re.sub(r"//.*", "", declarations)))


def primitive_contracts():
    """Each one's comment, to the end of the sentence `inputs; attributes -> outputs`."""
    text = text_of("tensor/primitives.h", "tensor/primitives/*.h")
    pattern = r'((?:^///.*\n)*)((?:^inline const Primitive \w+\("\w+"\);\n)+)'
    for comment, declarations in re.findall(pattern, text, re.M):
        words = " ".join(comment.replace("///", "").split())
        signature = re.match(r"(.*?->)?.*?(?=(?<!\.)\. [A-Z`]|\.?$)", words)
        for name in re.findall(r'"(\w+)"', declarations):
            yield name, signature[0]


def formula_contracts():
    """Each one's base, which gives its arity and dtypes, and what its backward kernel is given."""
    text = text_of("formulas/**/*.h")
    for base, body in re.findall(r"^struct \w+ : ([^\n]*) \{\n(.*?)^\};", text, re.M | re.S):
        names = re.search(r"kName =([^;]*);", body)
        saves = re.search(r"Saves kSaves = Saves::(kInput|kOutput);", body)
        for name in re.findall(r'"(\w+)"', names[1] if names else ""):
            yield name, base
            if saves:
                yield f"{name}_backward", f"reads {saves[1]}"


def update_contracts():
    pattern = r"^struct (\w+) \{.*?kBuffers = (\d+);.*?struct Settings \{(.*?)\};"
    for rule, buffers, settings in re.findall(pattern, text_of("formulas/updates.h"), re.M | re.S):
        yield f"{rule.lower()}_update", f"{members(settings)} -> buffers: {buffers}"


def attribute_values():
    """The enums that kernels are given as integers."""
    text = text_of("tensor/primitives/*.h", "formulas/recurrent.h")
    for enum, body in re.findall(r"enum class (\w+)[^{]*\{(.*?)\};", text, re.S):
        for value, member in enumerate(members(body).split(", ")):
            yield f"{enum}::{member}", value


def current_lines():
    contracts = {}
    for source in primitive_contracts, formula_contracts, update_contracts, attribute_values:
        contracts.update(source())
    return {f"{name}: {contract}" for name, contract in contracts.items()}


def test_no_kernel_has_gone_or_changed():
    lost = sorted(set(LIST.read_text().splitlines()) - current_lines())
    advice = "A changed kernel takes a new name. Edit a line only if its wording alone changed."
    assert not lost, "\n".join([f"These lines of {LIST} no longer hold. {advice}", *lost])


def test_every_kernel_is_listed():
    unlisted = sorted(current_lines() - set(LIST.read_text().splitlines()))
    assert not unlisted, "\n".join([f"Add these to {LIST}:", *unlisted])


def test_the_list_has_every_kernel_of_the_cpu():
    listed = {line.partition(": ")[0] for line in LIST.read_text().splitlines()}
    assert set(wherry.plugins.kernels("cpu")) - listed == set()
