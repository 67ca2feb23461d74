"""A formula as one line of readable text, such as `N = f/D`."""

import re

from selectolax.lexbor import LexborNode

_MAX_DEPTH = 60
_TEX_WRAPPER = re.compile(r"\{\\(?:display|text)style (.*)\}", re.DOTALL)
_SPACED_OPERATORS = frozenset("=≈≠≡≤≥<>∝→×⋅±")
_SCRIPTS = {
    "mfrac": "/",
    "msub": "_",
    "msup": "^",
    "msubsup": "_^",
    "munder": "_",
    "munderover": "_^",
}
_SEPARATORS = {"mtable": "; ", "mtr": " "}


def formula_text(element: LexborNode) -> str:
    """Pages give a formula up to three times: as MathML, as TeX and as a picture."""
    if math := element.css_first("math"):
        return _linear(math, 0).strip()
    picture = element.css_first("[alt], [data-alt]")
    attributes = picture.attributes if picture else {}
    tex = attributes.get("alt") or attributes.get("data-alt") or element.text()
    return wrapped[1] if (wrapped := _TEX_WRAPPER.fullmatch(tex)) else tex


def _linear(node: LexborNode, depth: int) -> str:
    tag = node.tag or ""
    if tag.startswith("annotation") or tag == "mphantom":
        return ""
    if tag == "mspace":
        return " "
    if tag in ("mi", "mn", "mo", "mtext") or depth > _MAX_DEPTH:
        text = node.text().replace("\u2061", " ").replace("\u2062", "")
        return f" {text} " if text in _SPACED_OPERATORS else text
    children = [_linear(child, depth + 1) for child in node.iter() if child.is_element_node]
    if tag in ("msup", "msubsup") and children and set(children[-1]) == {"′"}:
        return "_".join(map(_grouped, children[:-1])) + children[-1]
    if tag in _SCRIPTS and children:
        scripts = zip(_SCRIPTS[tag], children[1:], strict=False)
        return _grouped(children[0]) + "".join(sign + _grouped(text) for sign, text in scripts)
    if tag == "mroot" and len(children) == 2:
        return f"{_grouped(children[0])}^(1/{children[1]})"
    if tag == "msqrt":
        return "√" + _grouped("".join(children))
    return _SEPARATORS.get(tag, "").join(children)


def _grouped(text: str) -> str:
    text = text.strip()
    is_one_term = len(text) < 2 or text.replace(".", "").isalnum()
    is_bracketed = text[:1] == "(" and text.find(")") == len(text) - 1
    return text if is_one_term or is_bracketed else f"({text})"
