#!/usr/bin/env python3
"""Writes the OpenAPI file and the TypeScript client's types from the protos. With `--check`, only compares them.

It needs `buf`.
"""

import json
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "callmem.v1"
NOTICE = "Generated from proto/ by scripts/generate-from-protos.py."

# The numbers of the descriptors' own fields, by which comments are located.
CHILDREN = {"messageType": (4, "field"), "enumType": (5, "value"), "service": (6, "method")}
CHILD_NUMBER = 2

# A type that is not listed here stops the script, so that no field is described wrongly.
SCALARS: dict[str, Json] = {
    "TYPE_STRING": {"type": "string"},
    "TYPE_BOOL": {"type": "boolean"},
    "TYPE_DOUBLE": {"type": "number", "format": "double"},
    "TYPE_FLOAT": {"type": "number", "format": "float"},
    "TYPE_INT32": {"type": "integer", "format": "int32"},
    "TYPE_UINT32": {"type": "integer", "format": "int64", "minimum": 0},
    "TYPE_INT64": {"type": "string", "format": "int64"},
    "TYPE_UINT64": {"type": "string", "format": "uint64"},
    "TYPE_BYTES": {"type": "string", "contentEncoding": "base64"},
    ".google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    ".google.protobuf.FieldMask": {"type": "string"},
}
ERROR: Json = {
    "type": "object",
    "description": "Why a request failed.",
    "properties": {
        "code": {"type": "string", "description": 'The name of a gRPC status, as "not_found".'},
        "message": {"type": "string", "description": "The field and the cause."},
    },
}


def read_protos() -> dict[str, list[Json]]:
    """The package's messages, enums and services. Each of them, and each of their members, has its `comment`."""
    command = ["buf", "build", "--exclude-imports", "-o", "-#format=json"]
    image = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    found: dict[str, list[Json]] = {kind: [] for kind in CHILDREN}
    for file in sorted(image["file"], key=lambda file: file["name"]):
        places = file["sourceCodeInfo"]["location"]
        comments = {tuple(it.get("path", ())): " ".join(it.get("leadingComments", "").split()) for it in places}
        for kind, (number, children) in CHILDREN.items():
            for position, item in enumerate(file.get(kind, [])):
                item["comment"] = comments[number, position]
                for place, child in enumerate(item.setdefault(children, [])):
                    child["comment"] = comments[number, position, CHILD_NUMBER, place]
                found[kind].append(item)
    return found


def reference(type_name: str) -> Json:
    return {"$ref": f"#/components/schemas/{type_name.removeprefix(f'.{PACKAGE}.')}"}


def field_schema(field: Json, message: Json) -> Json:
    name: str = field.get("typeName") or field["type"]
    for nested in message.get("nestedType", []):
        if name.endswith(f".{message['name']}.{nested['name']}") and nested["options"]["mapEntry"]:
            return {"type": "object", "additionalProperties": field_schema(nested["field"][1], nested)}
    schema = reference(name) if name.startswith(f".{PACKAGE}.") else SCALARS[name]
    return {"type": "array", "items": schema} if field["label"] == "LABEL_REPEATED" else schema


def schemas(protos: dict[str, list[Json]]) -> Json:
    all_schemas: Json = {"Error": ERROR}
    for message in protos["messageType"]:
        fields = {it["jsonName"]: field_schema(it, message) | {"description": it["comment"]} for it in message["field"]}
        all_schemas[message["name"]] = {"type": "object", "description": message["comment"], "properties": fields}
    for enum in protos["enumType"]:
        lines = [enum["comment"], "", *(f"- `{value['name']}`: {value['comment']}" for value in enum["value"])]
        names = [value["name"] for value in enum["value"]]
        all_schemas[enum["name"]] = {"type": "string", "description": "\n".join(lines), "enum": names}
    return dict(sorted(all_schemas.items()))


def unary_methods(protos: dict[str, list[Json]]) -> Iterator[tuple[str, Json]]:
    for service in protos["service"]:
        for method in service["method"]:
            if not method.get("clientStreaming") and not method.get("serverStreaming"):
                yield service["name"], method


def openapi(protos: dict[str, list[Json]]) -> str:
    def body(type_name: str) -> Json:
        return {"content": {"application/json": {"schema": reference(type_name)}}}

    paths = {
        f"/{PACKAGE}.{service}/{method['name']}": {
            "post": {
                "operationId": method["name"],
                "tags": [service],
                "description": method["comment"],
                "requestBody": {"required": True} | body(method["inputType"]),
                "responses": {
                    "200": {"description": "It succeeded."} | body(method["outputType"]),
                    "default": {"description": "It failed."} | body("Error"),
                },
            }
        }
        for service, method in unary_methods(protos)
    }
    version = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]["version"]
    description = f"The unary RPCs, in proto3 JSON: a field that has its default value is absent. {NOTICE}"
    document = {
        "openapi": "3.1.0",
        "info": {"title": "callmem", "version": version, "description": description},
        "servers": [{"url": "http://127.0.0.1:7070"}],
        "security": [{"key": []}, {}],
        "tags": [{"name": service["name"], "description": service["comment"]} for service in protos["service"]],
        "paths": paths,
        "components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}, "schemas": schemas(protos)},
    }
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def typescript_type(schema: Json) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "enum" in schema:
        return "\n  | ".join(map(json.dumps, schema["enum"]))
    if "items" in schema:
        return f"{typescript_type(schema['items'])}[]"
    if "additionalProperties" in schema:
        return f"Record<string, {typescript_type(schema['additionalProperties'])}>"
    return str(schema["type"].replace("integer", "number"))


def typescript(protos: dict[str, list[Json]]) -> str:
    def comment(text: str) -> str:
        first_line = text.partition("\n")[0].replace("*/", "* /")
        return f"/** {first_line} */"

    lines = [f"// {NOTICE}", "", "/** The request and the response of each unary RPC. */", "export interface Methods {"]
    for service, method in unary_methods(protos):
        request, response = (typescript_type(reference(method[key])) for key in ("inputType", "outputType"))
        lines += [f"  {comment(method['comment'])}", f'  "{service}/{method["name"]}": [{request}, {response}];']
    lines.append("}")
    for name, schema in schemas(protos).items():
        if "enum" in schema:
            lines += ["", comment(schema["description"]), f"export type {name} =\n  | {typescript_type(schema)};"]
        elif not schema["properties"]:
            lines += ["", comment(schema["description"]), f"export type {name} = Record<string, never>;"]
        elif schema is not ERROR:
            lines += ["", comment(schema["description"]), f"export interface {name} {{"]
            for key, field in schema["properties"].items():
                lines += [f"  {comment(field['description'])}", f"  {key}?: {typescript_type(field)};"]
            lines.append("}")
    return "\n".join(lines) + "\n"


def main() -> None:
    protos = read_protos()
    files = {"clients/openapi.json": openapi(protos), "clients/typescript/src/api.ts": typescript(protos)}
    for name, text in files.items():
        if "--check" not in sys.argv:
            (ROOT / name).write_text(text, encoding="utf-8")
        elif (ROOT / name).read_text(encoding="utf-8") != text:
            sys.exit(f"{name} is out of date: run scripts/generate-from-protos.py")


if __name__ == "__main__":
    main()
