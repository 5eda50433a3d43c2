"""Rewriting a GraphML document into the subset that NetworkX reads without loss."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from covey.exceptions import InputError

_NAMESPACE = "{http://graphml.graphdrawing.org/xmlns}"


def normalize_graphml(data: bytes) -> bytes:
    """Return a document with one flat graph, in which every node and edge states its default values."""
    root = ElementTree.fromstring(data)
    for element in root.iter():
        if not element.tag.startswith("{"):
            element.tag = _NAMESPACE + element.tag
    graphs = root.findall(f"{_NAMESPACE}graph")
    if len(graphs) != 1:
        raise InputError(f"it has {len(graphs)} top-level graphs, and exactly one is needed")
    graph = graphs[0]
    nodes, edges, hyperedges = (list(graph.iter(_NAMESPACE + tag)) for tag in ("node", "edge", "hyperedge"))
    for element in (*nodes, *edges):
        for child in (*element.findall(f"{_NAMESPACE}graph"), *element.findall(f"{_NAMESPACE}port")):
            element.remove(child)
        element.attrib.pop("yfiles.foldertype", None)
    for edge in edges:
        # NetworkX rejects mixed directions, and merges parallel edges that have the same id.
        edge.attrib.pop("directed", None)
        edge.attrib.pop("id", None)
    for key in root.findall(f"{_NAMESPACE}key"):
        if key.get("yfiles.type") is None:
            key.attrib.setdefault("attr.name", key.get("id", ""))
        key.attrib.setdefault("attr.type", "string")
        elements_by_domain = {"node": nodes, "edge": edges, "all": nodes + edges}
        _apply_default(key, elements_by_domain.get(key.get("for", "all"), []))
    graph[:] = [*nodes, *edges, *hyperedges]
    return ElementTree.tostring(root)


def _apply_default(key: Element, elements: list[Element]) -> None:
    if (default := key.find(f"{_NAMESPACE}default")) is None:
        return
    key.remove(default)
    text = (default.text or "").strip()
    if not text:
        return
    key_id = key.get("id", "")
    for element in elements:
        if all(data.get("key") != key_id for data in element.findall(f"{_NAMESPACE}data")):
            # First, so that an explicit value under another key of the same attr.name overrides it.
            data_element = Element(f"{_NAMESPACE}data", key=key_id)
            data_element.text = text
            element.insert(0, data_element)
