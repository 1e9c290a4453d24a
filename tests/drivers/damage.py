"""Good JSON with a few members replaced by anything at all."""

from copy import deepcopy

from hypothesis import strategies as st

_ANYTHING = st.sampled_from(
    [
        None,
        True,
        0,
        -1e308,
        1e308,
        float("nan"),
        "",
        "#",
        "<",
        "1e999",
        "\ud800",
        "0001",
        "x" * 300,
        [],
        [[1]],
        {},
    ]
)


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


@st.composite
def damaged(draw, document):
    document = deepcopy(document)
    for node, key in draw(st.lists(st.sampled_from(list(_places(document))), min_size=1, max_size=6)):
        node[key] = draw(_ANYTHING)
    return document
