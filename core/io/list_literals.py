"""Exon lists as Python, NumPy, JSON and R print them: `[1, 2]`, `['a' 'b']`, `('a',)`, `c("a", "b")` and `1:3`."""

import re

from splicewood.io import limits

_LITERAL = re.compile(r"(c|list|array)?[\[({]{1,2}([^\[\](){}]*+)[\])}]{1,2}(?:, ?dtype=[^()]*+\))?")
_NUMPY_SCALAR = re.compile(r"\bnp\.\w++\(([^()]*+)\)")
_ITEM = re.compile(r"""'([^']*+)'|"([^"]*+)"|([^\s,]++)""")
_R_RANGE = re.compile(r"([0-9]{1,5}):([0-9]{1,5})")


def parse_list_literals(texts: list[str], path: str | None) -> list[list[str]] | None:
    """Return the items of each of `texts`, or None if they are not printed lists."""
    is_r = any(text.startswith(("c(", "list(")) for text in texts)
    if not is_r and not all(text.startswith(("[", "(", "{", "array(")) for text in texts if text):
        return None
    item_lists, range_item_count = [], 0
    for text in texts:
        # R's write.table escapes quotes with backslashes, which CSV parsing leaves in the cell.
        text = re.sub(r'[\\"]', "", text) if is_r and "\\" in text else _NUMPY_SCALAR.sub(r"\1", text)
        if literal := _LITERAL.fullmatch(text):
            text = literal[2]
        elif text and not is_r:  # R prints a vector of one item, or of consecutive integers, without c()
            return None
        elif text.endswith("(0)"):
            text = ""
        elif bounds := _R_RANGE.fullmatch(text):
            first, last = int(bounds[1]), int(bounds[2])
            range_item_count += abs(last - first)
            limits.check_limit(range_item_count, limits.MAX_RANGE_EXONS, "exons in ranges such as 1:3", path)
            item_lists.append(list(map(str, range(first, last + 1) if first <= last else range(first, last - 1, -1))))
            continue
        item_lists.append(["".join(groups) for groups in _ITEM.findall(text)])
    return item_lists
