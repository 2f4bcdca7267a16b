"""A call's fields, declared by a Pydantic model or a JSON Schema. The client itself does not need Pydantic."""

import json
from collections.abc import Mapping
from typing import Any, Protocol, Self, TypeVar


class Model(Protocol):
    """What the client uses of a Pydantic model."""

    @classmethod
    def model_json_schema(cls) -> dict[str, Any]: ...

    @classmethod
    def model_validate_json(cls, json_data: str) -> Self: ...


ModelT = TypeVar("ModelT", bound=Model)


def schema_json(fields: type[Model] | Mapping[str, Any]) -> str:
    return json.dumps(dict(fields) if isinstance(fields, Mapping) else fields.model_json_schema())


def read_fields(model: type[ModelT], source: Mapping[str, object]) -> ModelT:
    """The fields of a call, a record or a profile. An empty field is absent, so the model must give it a default."""
    return model.model_validate_json(str(source.get("fieldsJson") or "{}"))
