"""What a PLY header declares: elements, and the properties of their rows."""

from typing import NamedTuple

from pointshift.formats import checks

_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
# These codes mean the same to NumPy and to `struct`.
_TYPES = {
    **{"char": "b", "short": "h", "int": "i", "float": "f", "double": "d"},
    **{"uchar": "B", "ushort": "H", "uint": "I", "bool": "B"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
    **{"float16": "e", "float32": "f", "float64": "d"},
}
_CORNERS = ("vertex_indices", "vertex_index")


class Property(NamedTuple):
    name: str
    code: str
    length_code: str = ""  # Only a list has a length.


class Element(NamedTuple):
    name: str
    rows: int
    properties: list[Property]

    @property
    def label(self) -> str:
        return f"{checks.excerpt(self.name)} rows"

    def wanted(self) -> list[int]:
        """Where x, y and z are in a vertex, or the corners in a face."""
        scalars = {p.name: at for at, p in enumerate(self.properties) if not p.length_code}
        if self.name == "vertex":
            if not {"x", "y", "z"} <= scalars.keys():
                raise checks.Unreadable("its vertices lack x, y or z. Export it with all three.")
            return [scalars[axis] for axis in "xyz"]
        if self.name == "face":
            for at, each in enumerate(self.properties):
                if each.name in _CORNERS and each.length_code and each.code not in "efd":
                    return [at]
            raise checks.damaged("its faces have no list of whole numbers named vertex_indices")
        return []


def declared(header: list[list[str]]) -> tuple[str, list[Element]]:
    """The byte order, empty for ascii, and the elements that have rows."""
    order = None
    elements: list[Element] = []
    for words in header:
        match [word.lower() for word in words]:
            case ["format", form, *_] if form in _ORDERS:
                order = _ORDERS[form]
            case ["element", name, rows] if all(name != other.name for other in elements):
                elements.append(Element(name, checks.count_in(rows), []))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append(Property(name, _TYPES[kind]))
            case ["property", "list", length, kind, name] if (
                elements and kind in _TYPES and _TYPES.get(length, "f") not in "efd"
            ):
                elements[-1].properties.append(Property(name, _TYPES[kind], _TYPES[length]))
            case ["format" | "element" | "property", *_]:
                raise checks.damaged(
                    f"its header has the faulty line {checks.excerpt(' '.join(words))}"
                )
    if order is None:
        raise checks.damaged("its header has no 'format' line")
    # PCL pads with elements that have a count but no properties, and so no data.
    return order, [element for element in elements if element.rows and element.properties]
