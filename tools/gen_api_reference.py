"""Write the API's JSON Schema, and its reference page, from the table of methods."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from nvbridge.api.method import Change
from nvbridge.api.methods import METHODS
from nvbridge.api.requests import Trial
from nvbridge.base.errors import KINDS
from rtl_sources import ROOT

Json = dict[str, Any]

PAGE, SCHEMA = Path("docs/reference/api.md"), Path("docs/reference/api.schema.json")
HEAD = """\
# API reference

Generated from `nvbridge.api.methods` by `make reference`, as is the [JSON Schema](api.schema.json).
[Using the API](../using/api.md) is the introduction. Sizes and offsets are in bytes.
"""


def schema() -> Json:
    """Return a schema with `params` and `result` under `methods/NAME`, and the types in `$defs`."""
    types: dict[tuple[str, str], Any] = {}
    for name, method in METHODS.items():
        types[name, "params"], types[name, "result"] = method.request, method.result
        if isinstance(method, Change):
            types[name, "dry_run_result"] = method.account
    parts, shared = TypeAdapter.json_schemas(
        [(key, "validation", TypeAdapter(each)) for key, each in types.items()]
    )
    methods: Json = {name: {"description": method.summary} for name, method in METHODS.items()}
    for ((name, part), _), each in parts.items():
        methods[name][part] = each
    for name, method in METHODS.items():
        params = methods[name]["params"] = dict(shared["$defs"][_name_of(methods[name]["params"])])
        if isinstance(method, Change):
            params["properties"] = params["properties"] | Trial.model_json_schema()["properties"]
    used = dict(sorted(_reachable(methods, shared["$defs"]).items()))
    for each in used.values():  # Results may gain fields, and share these types with parameters.
        each.pop("additionalProperties", None)
    draft = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": draft, "title": "bridged", "methods": methods, "$defs": used}


def _name_of(reference: Json) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def _reachable(start: Json, definitions: Json) -> Json:
    found: Json = {}
    while names := set(re.findall(r'"#/\$defs/(\w+)"', json.dumps([start, found]))) - set(found):
        found |= {name: definitions[name] for name in names}
    return found


def _type(part: Json) -> str:
    if "$ref" in part:
        return f"[{_name_of(part)}](#{_name_of(part).lower()}-object)"
    if choices := part.get("anyOf") or part.get("oneOf"):
        return " or ".join(map(_type, choices))
    if values := part.get("enum") or ("const" in part and [part["const"]]):
        return ", ".join(f"`{json.dumps(each)}`" for each in values)
    if "items" in part:
        return f"array of {_type(part['items'])}"
    return str(part.get("format") or part["type"])


def _fields(part: Json, are_parameters: bool) -> Iterator[str]:
    if not part.get("properties"):
        return
    yield "| Parameter | Type | Default | |" if are_parameters else "| Field | Type | |"
    yield "|---" * (3 + are_parameters) + "|"
    for name, field in part["properties"].items():
        if are_parameters and name == "dry_run":
            continue
        default = "Required" if "default" not in field else f"`{json.dumps(field['default'])}`"
        cells = [f"`{name}`", _type(field), *[default] * are_parameters]
        yield f"| {' | '.join(cells)} | {field.get('description', '')} |"
    yield ""


def _page(api: Json) -> Iterator[str]:
    yield from (HEAD, "## Errors", "", "| `error.data.kind` | Python raises | |", "|---|---|---|")
    for kind, error in KINDS.items():
        yield f"| `{kind}` | `{error.__name__}` | {error.__doc__} |"
    yield from ("", "## Methods", "")
    for name, method in api["methods"].items():
        returns = f"Returns {_type(method['result'])}."
        trial = " Has a [dry run](../using/api.md#changes)." if "dry_run_result" in method else ""
        yield from (f"### {name}", "", f"{method['description']} {returns}{trial}", "")
        if set(method["params"]["properties"]) - {"dry_run"}:
            yield from _fields(method["params"], are_parameters=True)
    yield from ("## Objects", "")
    for name, part in api["$defs"].items():
        yield from (f"### {name} object", "")
        if "description" in part:
            yield from (part["description"], "")
        yield from _fields(part, are_parameters=False)


def render() -> dict[Path, str]:
    """Return each file's text, by its path in the repository."""
    api = schema()
    return {SCHEMA: json.dumps(api, indent=1) + "\n", PAGE: "\n".join(_page(api))}


if __name__ == "__main__":
    for path, text in render().items():
        (ROOT / path).write_text(text)
