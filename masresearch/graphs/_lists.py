"""Graphs that are written as lines of cells: edge lists, adjacency lists and adjacency matrices."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

import networkx as nx
import numpy as np

from .._util.errors import InputError
from .._util.progress import notice
from ..sources._grid import key
from ..sources._labelled import as_name
from ..sources._records import delimited

_HEADERS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("sender", "receiver"),
    ("node1", "node2"),
    ("node 1", "node 2"),
    ("node a", "node b"),
    ("u", "v"),
)
_WEIGHT = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|", re.IGNORECASE)
_ENTRY = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?|true|false|", re.IGNORECASE)
_ADVICE = "Head the two columns source and target, and start any other line with #."
_MATRIX = "A matrix holds only numbers, and has the same names along its top and its left side, or none."
_TUPLE = re.compile(r"\((?:[^()\n\"]|\([^()\n\"]*\))*\)")
_WORD = re.compile(r'"[^"]*"|\S+')
_HIDDEN = str.maketrans(" ,", "\ue000\ue001")
_SHOWN = str.maketrans("\ue000\ue001", " ,")
_SPACES = "If a name holds a space, part the names with commas, or save the graph as GraphML."
Line = tuple[int, list[str]]  # its number, and its cells
Edges = list[tuple[str, str]]


def listed_edges(text: str, name: str, format: str | None, directed: bool) -> Edges:
    """A node on its own is an edge with one empty end. Without a `format`, the cells tell which it is."""
    # networkx writes a node that is a tuple as (0, 1). Its commas and spaces part no cells.
    lines = _TUPLE.sub(lambda found: found[0].translate(_HIDDEN), text.replace("\x1a", "")).splitlines()
    counted = _multiline(lines)
    if counted:
        return counted
    if format == "adjlist":
        return _adjacent(lines, name)
    rows, spaced = _cells(lines, name)
    headed = None if format == "matrix" else _below_header(rows)
    if headed is not None:
        return headed
    matrix = None if format == "edges" else _matrix(rows, sure=format == "matrix")
    if matrix:
        return _of_matrix(*matrix, name, directed)
    if format == "matrix":
        raise InputError(f"{name} is not a square table of numbers, with or without the nodes' names around it.")
    rows = _without_pandas_labels(rows)
    if not format:
        _check_third_column(rows, name)
    if not format and spaced:
        _check_weights(rows, lines, name)
    return list(_without_header(rows, name))


def _name(cell: str) -> str:
    return as_name(cell.translate(_SHOWN))


def _multiline(lines: list[str]) -> Edges:
    """The edges of networkx's multiline list: a node and its count of neighbours, and then a line for each."""
    left = (line.strip() for line in lines if line.strip() and not line.startswith("#"))
    edges = []
    for line in left:
        head = re.fullmatch(r"(.*[^\s,;|])[\s,;|]+(\d{1,9})", line)
        if not head:
            return []
        others = [re.fullmatch(r"([^{]*[^{\s,;|])[\s,;|]+\{.*\}", each) for each in islice(left, int(head[2]))]
        names = [other[1] for other in others if other]
        if len(names) != int(head[2]):
            return []
        edges += [(_name(head[1]), _name(other)) for other in names or [""]]
    return edges if any(other for _, other in edges) else []


def _adjacent(lines: list[str], name: str) -> Edges:
    """The edges of a list in which a line is a node, perhaps a colon, and its neighbours."""
    plain = [line for line in map(_without_markup, lines) if line.strip() and not line.lstrip().startswith(("#", "%"))]
    parts = [re.split(r":(?:\s+|$)", line.strip(), maxsplit=1) for line in plain]
    if any(len(each) > 1 for each in parts) and all(len(each) > 1 or " " not in each[0] for each in parts):
        return _after_colons(parts, name)
    rows, spaced = _cells(lines, name, titled=False)
    if any(line.rstrip().endswith("}") for line in lines if not line.startswith("#")):
        raise InputError(f"{name} has attributes in braces, so it is no adjacency list. Pass --format edges.")
    if spaced:
        _check_single_words(rows, name)
    return [(cells[0], other) for _, cells in rows for other in cells[1:] or [""]]


def _after_colons(parts: list[list[str]], name: str) -> Edges:
    lists = [re.split(r"\s#\s", "".join(rest))[0].strip("[]{} ") for _, *rest in parts]
    heads = [_name(head.strip("'\"")) for head, *_ in parts]
    commas = any(re.search("[,;]", each) for each in lists)
    edges = []
    for head, listed in zip(heads, lists, strict=True):
        others = re.split("[,;]", listed) if commas or _name(listed) in heads else listed.split()
        if not commas and len(others) > 1 and any(" " in each for each in heads):
            raise InputError(f"{name}: cannot tell where the names in {listed!r} end. {_SPACES}")
        edges += [(head, _name(other.strip("'\" "))) for other in others or [""]]
    return edges


def _check_single_words(rows: list[Line], name: str) -> None:
    """Refuse an adjacency list whose first words may be only the start of a name, as in "Agent 0" or "New York"."""
    heads = Counter(cells[0] for _, cells in rows)
    following = defaultdict(set)
    for _, cells in rows:
        for word, after in pairwise([*cells, ""]):
            following[word].add(after)
    for at, (first, *rest) in rows:
        is_bound = rest and following[first] == {rest[0]} and rest[0] not in heads
        if rest and not first.isdigit() and (heads[first] > 1 or is_bound):
            raise InputError(f"{name}, line {at}: cannot tell if '{first} {rest[0]}' is one node or two. {_SPACES}")


def _check_weights(rows: list[Line], lines: list[str], name: str) -> None:
    """Refuse a list of edges whose third words may be the end of a name, as in "hub Agent 1"."""
    thirds: dict[tuple[str, ...], str] = {}
    for at, cells in rows:
        third = "".join(cells[2:3])
        has_attributes = lines[at - 1].rstrip().endswith("}")
        differs = thirds.setdefault(tuple(cells[:2]), third) != third
        if len(cells) == 3 and _WEIGHT.fullmatch(third) and (has_attributes or differs):
            raise InputError(
                f"{name}, line {at}: cannot tell if {third!r} is a weight or a part of a name. {_SPACES} "
                "If it is a weight, pass --format edges."
            )


def _cells(lines: list[str], name: str, titled: bool = True) -> tuple[list[Line], bool]:
    """The lines that are neither empty nor comments, and whether it is spaces that part their cells."""
    lines = list(map(_without_markup, lines))
    # These start a comment, unless their first cell turns out to be a node, such as #help.
    marked = {at for at, line in enumerate(lines, 1) if line.lstrip().startswith(("#", "%"))}
    top = [line[:100_000] for at, line in enumerate(lines, 1) if line.strip() and at not in marked][:100]
    parted = {each: sum(len(next(csv.reader([line], delimiter=each))) > 1 for line in top) for each in "\t;|,"}
    delimiter = max(parted, key=parted.__getitem__)
    found: Iterator[Line]
    # A title may hold a comma, but then few other lines do.
    is_rare = 2 * parted[delimiter] < sum(len(line.split()) > 1 for line in top)
    spaced = not parted[delimiter] or (titled and is_rare)
    if not spaced:
        quoteless = (line.replace('"', "") if at in marked else line for at, line in enumerate(lines, 1))
        found = delimited((f"{line}\n" for line in quoteless), delimiter, name)
    else:
        # A header that starts with a space has an empty first cell, as pandas writes it.
        corner = len(top) > 1 and top[0][0] == " " != top[1][0]
        corner = corner and len(_WORD.findall(top[0])) < len(_WORD.findall(top[1]))
        words = (['""'] * (corner and line == top[0]) + _WORD.findall(line) for line in lines)
        found = ((at, [word.strip('"') for word in _before_comment(each)]) for at, each in enumerate(words, 1))
    named = [(at, list(map(_name, cells))) for at, cells in found]
    rows = [(at, cells) for at, cells in named if any(cells)]
    known = {cell for at, cells in rows if at not in marked for cell in cells if cell}
    for at, (first, *rest) in rows:
        if at in marked and not {first, first[1:]} & known and 0 < len(rest) < 3 and rest[0] in known:
            raise InputError(
                f"{name}, line {at}: cannot tell if {first!r} is a node or starts a comment. "
                f"Put a space after the {first[0]} of a comment, and in a CSV put quotes around such a name."
            )
    return [(at, cells) for at, cells in rows if at not in marked or cells[0] in known], spaced


def _without_markup(line: str) -> str:
    """Without the attributes that networkx writes after an edge. A comment, a code fence or Excel's `sep=` is empty."""
    if line.rstrip().endswith("}"):
        line = line.partition("{")[0]
    return "" if re.match(r"\s*(?:sep=|```|[#%](?!\w))", line) else line


def _before_comment(words: list[str]) -> list[str]:
    """One of the first two words may be a name such as #help."""
    starts = (at for at, word in enumerate(words) if word == "#" or (at > 1 and word.startswith("#")))
    return words[: next(starts, None)]


def _below_header(rows: list[Line]) -> Edges | None:
    """The edges, if a row heads two columns as their ends."""
    for index, (_, cells) in enumerate(rows[:100]):
        keys = list(map(key, cells))
        # u and v may well be nodes, so they head only the first row.
        for pair in _HEADERS[: -1 if index else None]:
            if set(pair) <= set(keys) and not _names_rows(cells, rows[index + 1 :]):
                first, second = map(keys.index, pair)
                padded = ([*row, *[""] * len(cells)] for _, row in rows[index + 1 :] if row != cells)
                return [(row[first], row[second]) for row in padded]
    return None


def _names_rows(header: list[str], rows: list[Line]) -> bool:
    """Whether the columns have the rows' names, as in a matrix."""
    labels = [cells[0] for _, cells in rows]
    return len(header) - 1 <= len(labels) == len(set(labels)) > 1 and set(header[-len(labels) :]) == set(labels)


def _matrix(rows: list[Line], sure: bool) -> tuple[list[str], np.ndarray] | None:
    """The nodes and the entries, if the rows are a matrix. Unless `sure`, it must not look like a list of edges."""
    rows = rows[next((at for at, (_, cells) in enumerate(rows) if any(cells[1:])), 0) :]  # below any title
    if len(rows) < 2:
        return None
    table = [cells for _, cells in rows]
    if not any(cells[-1] for cells in table) and len(table[0]) > len(table):  # every line ends in a separator
        table = [cells[:-1] for cells in table]
    header, *body = table
    # Nodes may be numbered, and then only the empty corner shows that the first row and column name them.
    plain = None if not header[0] and _names_rows(header, rows[1:]) else _numbers(table)
    if plain is not None and (sure or _is_no_list(plain)):
        return [str(node) for node in range(len(table))], plain
    if _names_rows(header, rows[1:]):
        nodes = header[-len(body) :]
        by_name = {cells[0]: cells[1:] for cells in body}
        entries = _numbers([by_name[node] for node in nodes])
        sure = sure or len(nodes) > 3 or not all(map(str.isdigit, nodes))
    else:
        nodes = header
        entries = _numbers(body) if all(header) and len(set(header)) == len(header) == len(body) else None
    if entries is None:
        return None
    return (nodes, entries) if sure or _is_no_list(entries) or not entries.diagonal().any() else None


def _numbers(table: list[list[str]]) -> np.ndarray | None:
    """A square table's cells as numbers. An empty cell is 0."""
    size = len(table)
    if not all(len(cells) >= size and not any(cells[size:]) and all(map(_ENTRY.fullmatch, cells)) for cells in table):
        return None
    words = {"": "0", "false": "0", "true": "1"}
    return np.array([[float(words.get(c.lower(), c).replace(",", ".")) for c in cells[:size]] for cells in table])


def _is_no_list(entries: np.ndarray) -> bool:
    """Whether these must be a matrix. Three edges with weights are a square table of numbers too."""
    binary = np.isin(entries, (0, 1)).all()
    diagonal = set(entries.diagonal())
    if len(entries) == 3:
        return bool(binary or (diagonal == {0} and (entries == entries.T).all()))
    return len(entries) > 3 and bool(binary or len(diagonal) == 1)


def _of_matrix(nodes: list[str], entries: np.ndarray, name: str, directed: bool) -> Edges:
    linked = entries != 0
    one_way = np.argwhere(linked & ~linked.T)
    if not directed and len(one_way):
        u = nodes[one_way[0, 0]]
        v = nodes[one_way[0, 1]]
        raise InputError(
            f"{name} is a matrix that links {u!r} to {v!r}, but not {v!r} to {u!r}. Make it symmetric, or pass "
            "--directed if each column's node hears the row's."
        )
    graph = nx.from_numpy_array(linked, create_using=nx.DiGraph, nodelist=nodes)
    return [*((node, "") for node in nodes), *graph.edges]


def _without_pandas_labels(rows: list[Line]) -> list[Line]:
    """By default `to_csv` numbers the rows, in a column that has no name, and the columns too."""
    if len(rows) < 2:
        return rows
    (_, header), *body = rows
    if header[0] in ("", "Unnamed: 0") and len(header) > 2 and all(cells[0].isdigit() for _, cells in body):
        return [(at, [*cells[1:], ""]) for at, cells in body]
    named = not any(end.isdigit() for _, cells in body for end in cells[:2])
    return body if named and header in (["0", "1"], ["0", "1", "2"]) else rows


def _check_third_column(rows: list[Line], name: str) -> None:
    """Refuse what may be an adjacency list: no node starts two lines, and each weight is a node's name."""
    thirds = [(at, cells[2]) for at, cells in rows if len(cells) > 2 and cells[2]]
    values = {value for _, value in thirds}
    nodes = {end for _, cells in rows for end in cells[:2]}
    one_weight = len(values) == 1 and len(thirds) == len(rows)
    if thirds and not one_weight and values <= nodes and len({cells[0] for _, cells in rows}) == len(rows):
        raise InputError(
            f"{name}, line {thirds[0][0]}: cannot tell if {thirds[0][1]!r} is a weight or a node. Pass --format edges, "
            "adjlist or matrix. If the first column numbers the rows, head the other two source and target. "
            f"{_MATRIX}"
        )


def _without_header(rows: list[Line], name: str) -> Iterator[tuple[str, str]]:
    ends = [end for _, cells in rows[1:] for end in cells[:2] if end]
    if ends and all(map(str.isdigit, ends)) and not any(map(str.isdigit, rows[0][1][:2])):
        raise InputError(
            f"{name}, line {rows[0][0]}: cannot tell if {rows[0][1][0]!r} is a node or a heading. {_ADVICE}"
        )
    for at, cells in rows:
        if any(re.search(r"->|<-|→|^-+$", end) for end in cells[:2]) or cells[0].endswith(":"):
            raise InputError(
                f"{name}, line {at}: an edge is two names, with no arrow or colon. For `node: neighbours`, "
                "pass --format adjlist."
            )
        if any(cells[3:]) or not all(map(_WEIGHT.fullmatch, cells[2:])):
            raise InputError(
                f"{name}, line {at}: expected two names and at most a weight. {_ADVICE} {_SPACES} "
                f"For an adjacency list, pass --format adjlist. {_MATRIX}"
            )
        yield cells[0], cells[1] if len(cells) > 1 else ""
    if any(any(cells[2:]) for _, cells in rows):
        notice(f"{name}: the third column is taken as a weight, and ignored.")
    if rows and ends and not set(rows[0][1][:2]) & set(ends):
        if any(key(cell) in pair for cell in rows[0][1][:2] for pair in _HEADERS[:-1]):
            raise InputError(f"{name}, line {rows[0][0]}: this heading names only one end of an edge. {_ADVICE}")
        notice(f"{name}, line {rows[0][0]}: no other edge meets {rows[0][1][0]!r}. If it is a heading: {_ADVICE}")
