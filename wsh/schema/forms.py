"""The schema of each options class, in every form that the loader reads."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import core_schema

from runtime.model.key_docs import key_docs
from runtime.model.options import Options

Schema = dict[str, Any]

SCALAR: Schema = {"type": ["string", "number", "boolean"]}
"""The loader reads every scalar as text, where an editor sees `5` and `true` as a number and a boolean."""
VARIABLE: Schema = {"type": "string", "pattern": r"\$\{"}

_NUMBER: Schema = {"type": "string", "pattern": r"^[-+]?\d[\d_.]*$|\$\{"}
_TRUTH: Schema = {"type": "string", "pattern": r"^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff)$|\$\{"}
_ALSO_READS: dict[str, list[Schema]] = {
    "_names_alone": [SCALAR, {"type": "array", "items": SCALAR}],
    "_for_every_database": [SCALAR],
    "_unlimited": [{"const": "unlimited"}],
    "_in_any_case": [{"type": "string", "pattern": "[A-Z]"}],
}
"""By the name of a field's validator: the forms that it turns into the declared type."""


class _WrittenForms(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> Schema:
        written, default = self.generate_inner(schema["schema"]), schema.get("default")
        # A duration or a size is held in other units than it is written in.
        is_plain = isinstance(default, str | bool) or (isinstance(default, int) and "anyOf" in written)
        if not is_plain or default == "":
            return written
        return {**written, "default": str(default) if isinstance(default, str) else default}

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        written = super().str_schema(schema) | SCALAR
        return {"anyOf": [written, VARIABLE]} if written != SCALAR else written

    def int_schema(self, schema: core_schema.IntSchema) -> Schema:
        return {"anyOf": [super().int_schema(schema), _NUMBER]}

    def float_schema(self, schema: core_schema.FloatSchema) -> Schema:
        return {"anyOf": [super().float_schema(schema), _NUMBER]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> Schema:
        return {"anyOf": [super().bool_schema(schema), _TRUTH]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> Schema:
        choices = schema["expected"]
        numbers = [float(each) for each in choices if re.fullmatch(r"\d+(\.\d+)?", str(each))]
        truths = [each == "true" for each in choices if each in ("true", "false")]
        return {"anyOf": [{"enum": list(dict.fromkeys([*choices, *numbers, *truths]))}, VARIABLE]}

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        return {key: each for key, each in super().dict_schema(schema).items() if key != "propertyNames"}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        written = super().function_before_schema(schema)
        if written.get("type") == "array":  # OneOrMore
            return {"anyOf": [written["items"], written]}
        others = _ALSO_READS.get(schema["function"]["function"].__name__)
        return {"anyOf": [written, *others]} if others else written

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        written = super().model_schema(schema)
        del written["title"]
        for key, text in key_docs(schema["cls"]).items():
            if text and key in written["properties"]:
                written["properties"][key]["description"] = " ".join(text.split())
        if shorthand := getattr(schema["cls"], "shorthand", None):
            return {
                "anyOf": [written, {"allOf": [written["properties"][shorthand]], "not": {"type": "object"}}]
            }
        return written if "required" in written else written | {"type": ["object", "null"]}


class Definitions:
    """The `definitions` of one schema."""

    def __init__(self, classes: Iterable[type[Options]]) -> None:
        references, whole = models_json_schema(
            [(each, "validation") for each in dict.fromkeys(classes)],
            ref_template="#/definitions/{model}",
            schema_generator=_WrittenForms,
        )
        self._references = {each: reference["$ref"] for (each, _), reference in references.items()}
        self._schemas: dict[str, Schema] = whole["$defs"]

    def reference(self, options: type[Options]) -> Schema:
        return {"$ref": self._references[options]}

    def long_form(self, options: type[Options]) -> Schema:
        schema = self._schemas[self._references[options].rpartition("/")[2]]
        form: Schema = schema["anyOf"][0] if options.shorthand and "anyOf" in schema else schema
        return form

    def keys(self, options: type[Options]) -> dict[str, Schema]:
        keys: dict[str, Schema] = self.long_form(options)["properties"]
        return keys

    def add(self, name: str, schema: Schema) -> Schema:
        """Gives a reference to it."""
        self._schemas[name] = schema
        return {"$ref": f"#/definitions/{name}"}

    def some_keys(self, classes: Iterable[type[Options]]) -> Schema:
        """Keys to be laid over others: none is required, a table may be partial and an empty value removes."""
        forms: dict[str, list[Schema]] = {}
        for options in classes:
            for key, form in self.keys(options).items():
                if form not in forms.setdefault(key, []):
                    forms[key].append(form)
        keys = {
            key: {
                "description": each[0].get("description", ""),
                "anyOf": [*each, {"type": ["object", "null"]}],
            }
            for key, each in forms.items()
        }
        return {"type": "object", "properties": keys, "additionalProperties": False}

    def document(self, title: str, root: type[Options]) -> Schema:
        """Draft 7 is the one that editors know best."""
        return {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "title": title,
            **self.long_form(root),
            "definitions": self._schemas,
        }
