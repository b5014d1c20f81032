"""How commands talk: results on standard output, progress and remarks on standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence

from schemas.text.messages import Message, for_shell


def print_json(document: object) -> None:
    print(json.dumps(_worded(document), indent=2, ensure_ascii=False, allow_nan=False, default=str))


def _worded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _worded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_worded, value))
    return for_shell(value) if isinstance(value, Message) else value


def remark(text: str) -> None:
    print(for_shell(text), file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(name, overflow="fold") for name in header)
    table = Table(*columns, title=title or None, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(for_shell, row))
    # Users' names and labels are text, not markup; piped output is not wrapped.
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def print_listing(kind: str, items: Sequence[Mapping[str, object]], *, as_json: bool) -> None:
    if as_json:
        print_json({kind: items})
    elif items:
        rows = ([_cell(value) for value in item.values()] for item in items)
        print_table(list(map(_heading, items[0])), rows)
    else:
        remark(f"There are no {kind} yet.")


def _heading(key: str) -> str:
    return key.upper() if key == "auroc" else key.replace("_", " ").capitalize()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else "" if value is None else value
