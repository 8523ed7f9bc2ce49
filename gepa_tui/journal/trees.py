"""The rows of the candidate and session trees.

The line with the most descendants goes straight down and the others branch off, so n rows indent about log2(n) times.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable
from typing import Generic, NamedTuple, TypeVar

from gepa_tui.journal.entities import Proposal, SessionEntry
from gepa_tui.journal.view import RunView

Key = TypeVar("Key", bound=Hashable)


class Branch(NamedTuple, Generic[Key]):
    key: Key
    guides: str
    parent: Key | None
    descendants: int


def _lay_out(
    parents: dict[Key, Key | None], folded: Container[Key], can_be_trunk: Callable[[Key], bool]
) -> list[Branch[Key]]:
    """`parents` lists every node after its own parent."""
    children: defaultdict[Key | None, list[Key]] = defaultdict(list)
    size, weight = dict.fromkeys(parents, 0), dict.fromkeys(parents, 0)
    for key, parent in reversed(parents.items()):
        children[parent].append(key)
        weight[key] += can_be_trunk(key)
        if parent is not None:
            size[parent] += size[key] + 1
            weight[parent] += weight[key]
    rows = []
    stack = [(key, "", "") for key in children[None]]
    while stack:
        key, guides, indent = stack.pop()
        rows.append(Branch(key, guides, parents[key], size[key]))
        if size[key] and key not in folded:
            trunk = max(children[key], key=weight.__getitem__)
            stack.append((trunk, indent, indent) if weight[trunk] else (trunk, indent + "╰─", indent + "  "))
            stack += [(child, indent + "├─", indent + "│ ") for child in children[key] if child != trunk]
    return rows


def parent_proposal(view: RunView, proposal: Proposal) -> int | None:
    if proposal.parent is None:
        return None
    return view.candidates[proposal.parent].proposal.id if proposal.parent else 0


def candidate_rows(view: RunView, is_shown: Callable[[Proposal], bool], folded: Container[int]) -> list[Branch[int]]:
    """Keyed by proposal, so that a row keeps its identity when it joins the pool."""
    parents = {number: parent_proposal(view, each) for number, each in view.proposals.items() if is_shown(each)}
    return _lay_out(parents, folded, lambda number: view.proposals[number].candidate is not None)


def session_chains(view: RunView) -> dict[str, list[SessionEntry]]:
    """Each session's chain: the unbranched run of sessions that the strategy made one from another."""
    chains: dict[str, list[SessionEntry]] = {}
    for name, entry in view.sessions.items():
        opened = entry.opened
        parent = view.sessions[opened.parent] if opened.parent else None
        continues = parent and opened.by == "strategy" and opened.reflector == parent.opened.reflector
        chains[name] = chains[parent.id] if parent and continues and len(parent.children) == 1 else []
        chains[name].append(entry)
    return chains


def session_rows(chains: dict[str, list[SessionEntry]], folded: Container[str]) -> list[Branch[str]]:
    """Keyed by the first session of each chain."""
    firsts = {name: chain[0].opened for name, chain in chains.items() if chain[0].id == name}
    parents = {name: chains[opened.parent][0].id if opened.parent else None for name, opened in firsts.items()}
    return _lay_out(parents, folded, lambda name: len(chains[name][-1].children) > 0)
