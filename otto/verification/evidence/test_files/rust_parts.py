"""Finding the tests in a Rust file: test functions, test-only items and documentation examples."""

import re
import time
from collections.abc import Iterator

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from otto.verification.evidence.test_files.parts import FilePart, SplitFile, with_distinct_keys

_MAX_SECONDS = 5
_CHUNK_BYTES = 4096
_COMMENTS = ("line_comment", "block_comment")
_CONTAINERS = ("mod_item", "impl_item", "trait_item")
# An attribute without its white space, such as `#[cfg(test)]`, `#[cfg(all(unix,test))]` or `#[tokio::test]`.
_TEST_ATTRIBUTE = re.compile(
    r"#!?\[(cfg\((all\(([^()]*,)?)?(doc)?test[,)]|(\w+::)*(test|rstest|test_case|quickcheck|bench)[](])"
)
# A fenced block of code in documentation.
_EXAMPLE = re.compile(r"(```|~~~).*?(\1|\Z)", re.DOTALL)


def split_rust(content: bytes) -> SplitFile | None:
    """A Rust file with its test parts. None if parsing it takes too long."""
    root = _parse(content)
    if root is None:
        return None
    place_offsets: dict[str, int] = {}
    parts = with_distinct_keys(_parts_in(root, "", place_offsets))
    return SplitFile(content, parts, place_offsets)


def rust_items(content: bytes) -> dict[str, str] | None:
    """The form of each item of a Rust file, by name. A module's items count one by one."""
    root = _parse(content)
    return None if root is None else dict(_item_forms(root, ""))


def _parse(content: bytes) -> Node | None:
    deadline = time.thread_time() + _MAX_SECONDS
    try:
        tree = Parser(Language(tree_sitter_rust.language())).parse(
            lambda offset, _: content[offset : offset + _CHUNK_BYTES],
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        return None
    return tree.root_node


def _items(container: Node) -> Iterator[tuple[list[Node], Node]]:
    """Each item of a container, with the attributes and comments before it."""
    before: list[Node] = []
    for node in container.named_children:
        if node.type == "attribute_item" or (node.type in _COMMENTS and not _is_inner_documentation(node)):
            before.append(node)
        elif node.type not in _COMMENTS:
            yield before, node
            before = []


def _parts_in(container: Node, place: str, place_offsets: dict[str, int]) -> Iterator[FilePart]:
    """The test parts in a container, whose key is `place`. It adds those inside to `place_offsets`."""
    children = container.named_children
    if any(node.type == "inner_attribute_item" and _marks_test(node) for node in children) and not place:
        yield FilePart("the whole file", container.start_byte, container.end_byte, _form(children))
        return
    if not place:
        yield _documentation(
            "the file", list(filter(_is_inner_documentation, children)), container.start_byte
        )
    for before, item in _items(container):
        key = f"{place}/{_name(item)}"
        attributes = [node for node in before if node.type == "attribute_item"]
        documentation = [node for node in before if node.child_by_field_name("outer")]
        start = min(node.start_byte for node in (*attributes, *documentation, item))
        if _is_macro_of_tests(item) or any(map(_marks_test, attributes)):
            yield FilePart(key, start, item.end_byte, _form([*attributes, item]), place)
            continue
        yield _documentation(key, documentation, start)
        if item.type in _CONTAINERS and (body := item.child_by_field_name("body")):
            place_offsets[key] = body.end_byte - 1
            yield from _parts_in(body, key, place_offsets)


def _documentation(owner: str, comments: list[Node], offset: int) -> FilePart:
    """The part for an item's documentation. It is empty, and marks the place, if there is no example."""
    key = f"examples of {owner}"
    text = "\n".join(_text(node.child_by_field_name("doc") or node) for node in comments)
    form = " ".join(word for example in _EXAMPLE.finditer(text) for word in example[0].split())
    if not form:
        return FilePart(key, offset, offset, "", key)
    return FilePart(key, comments[0].start_byte, comments[-1].end_byte, form, key)


def _item_forms(container: Node, place: str) -> Iterator[tuple[str, str]]:
    for before, item in _items(container):
        key = f"{place}/{_name(item)}"
        if item.type == "mod_item" and (body := item.child_by_field_name("body")):
            yield key, _form(before)
            yield from _item_forms(body, key)
        elif item.type != "use_declaration":
            # Several items can have one name, as with macros or different `cfg` attributes.
            form = _form([*before, item])
            yield f"{key} {form}", form


def _name(item: Node) -> str:
    if item.type == "impl_item":
        return "impl " + _form(
            [node for field in ("trait", "type") for node in item.children_by_field_name(field)]
        )
    if name := item.child_by_field_name("name"):
        return f"{item.type} {_text(name)}"
    # A macro that defines a test is given the test's name first.
    macro = re.match(r"[\w:]+!\s*(\(\s*\w+)?", _text(item))
    return "".join(macro[0].split()) if macro else _form([item])


def _form(nodes: list[Node]) -> str:
    """The tokens of the nodes, without comments and without the commas that a formatter adds."""
    tokens: list[str] = []
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        if node.type in _COMMENTS:
            continue
        if node.children and not node.type.endswith("_literal"):
            pending += node.children[::-1]
            continue
        if node.type in (")", "]", "}") and tokens[-1:] == [","]:
            tokens.pop()
        tokens.append(_text(node))
    return " ".join(tokens)


def _is_macro_of_tests(item: Node) -> bool:
    """Whether an item calls a macro with tests in it, such as `proptest!`. A `;` may follow the call."""
    is_macro = any(node.type == "macro_invocation" for node in (item, *item.children[:1]))
    return is_macro and b"#[test]" in (item.text or b"")


def _marks_test(attribute: Node) -> bool:
    return bool(_TEST_ATTRIBUTE.match("".join(_text(attribute).split())))


def _is_inner_documentation(node: Node) -> bool:
    return node.type in _COMMENTS and node.child_by_field_name("inner") is not None


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace").replace("\r\n", "\n")
