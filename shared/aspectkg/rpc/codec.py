"""The one converter between Python types and protobuf messages, compiled from their descriptors.

Writing gives the nested dictionaries that a message's constructor takes. Reading gives plain data,
which pydantic then validates exactly as it does JSON.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np
import orjson
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from pydantic import BaseModel
from pydantic_core import PydanticUndefined, to_json

from aspectkg.errors import InvalidInputError
from aspectkg.graph import aspect_text
from aspectkg.names import Names, as_list
from aspectkg.vectors import Vectors

REQUIRED: Any = PydanticUndefined

_SCALARS: dict[object, tuple[int, ...]] = {
    str: (FieldDescriptor.TYPE_STRING,),
    bytes: (FieldDescriptor.TYPE_BYTES,),
    bool: (FieldDescriptor.TYPE_BOOL,),
    float: (FieldDescriptor.TYPE_DOUBLE,),
    int: (FieldDescriptor.TYPE_INT32, FieldDescriptor.TYPE_INT64),
}


class MismatchError(TypeError):
    """A proto and its Python type have drifted apart."""


class Codec(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


class Member(NamedTuple):
    """A field of a model, or a parameter of a method."""

    hint: Any
    default: Any = REQUIRED
    computed: bool = False


def _same(value: Any) -> Any:
    return value


_PLAIN = Codec(_same, _same)
_Step = tuple[str, Callable[[Any], Any]]


def members_of(kind: type) -> dict[str, Member]:
    if not issubclass(kind, BaseModel):
        return {name: Member(hint) for name, hint in get_type_hints(kind).items()}
    stored = {n: Member(f.annotation, f.default) for n, f in kind.model_fields.items()}
    computed = kind.model_computed_fields.items()
    return stored | {name: Member(field.return_type, computed=True) for name, field in computed}


def alternatives(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def without_none(hint: Any) -> Any:
    hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
    return Union[tuple(kind for kind in alternatives(hint) if kind is not NoneType)]  # noqa: UP007


def is_record(hint: Any) -> bool:
    return isinstance(hint, type) and (
        issubclass(hint, BaseModel) or dataclasses.is_dataclass(hint)
    )


def record(members: Mapping[str, Member], message: Descriptor) -> Codec:
    """Writes from a mapping of values. An unset field takes its default, or else None."""
    if differing := members.keys() ^ message.fields_by_name.keys():
        raise MismatchError(f"{message.name} and its Python type differ in {sorted(differing)}.")
    writers: list[_Step] = []
    always: list[_Step] = []
    when_set: list[_Step] = []
    nulls: dict[str, None] = {}
    for name, member in members.items():
        field = message.fields_by_name[name]
        nullable = NoneType in alternatives(member.hint)
        if not field.has_presence and (nullable or (member.default and member.default != REQUIRED)):
            raise MismatchError(f"{field.full_name} must tell unset from empty.")
        codec = field_codec(member.hint, field)
        writers.append((name, codec.write))
        if not member.computed:
            (when_set if field.has_presence else always).append((name, codec.read))
        if nullable and member.default is REQUIRED:
            nulls[name] = None

    def write(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: to(v) for name, to in writers if (v := values.get(name)) is not None}

    def read(source: Any) -> dict[str, Any]:
        values = nulls | {name: of(getattr(source, name)) for name, of in always}
        for name, of in when_set:
            if source.HasField(name):
                values[name] = of(getattr(source, name))
        return values

    return Codec(write, read)


def field_codec(hint: Any, field: FieldDescriptor) -> Codec:
    hint = without_none(hint)
    if hint == Names:
        return Codec(as_list, list) if field.is_repeated else Codec(aspect_text, _same)
    if not field.is_repeated:
        return _value(hint, field)
    if get_origin(hint) in (dict, Mapping):
        return _mapping(hint, field)
    if get_origin(hint) not in (list, Sequence):
        raise MismatchError(f"{field.full_name} is repeated, and {hint} is no list.")
    item = _value(without_none(get_args(hint)[0]), field)
    if item is _PLAIN:
        return Codec(_same, list)
    return Codec(lambda xs: list(map(item.write, xs)), lambda xs: list(map(item.read, xs)))


def _mapping(hint: Any, field: FieldDescriptor) -> Codec:
    """As a list of entries, since a protobuf map forgets its order."""
    assert field.message_type
    key, value = get_args(hint)
    entry = record({"key": Member(key), "value": Member(value)}, field.message_type)
    return Codec(
        lambda items: [entry.write({"key": k, "value": v}) for k, v in items.items()],
        lambda entries: {e["key"]: e.get("value") for e in map(entry.read, entries)},
    )


def _value(hint: Any, field: FieldDescriptor) -> Codec:
    if field.message_type:
        return _message(hint, field.message_type)
    if field.type in _SCALARS.get(str if get_origin(hint) is Literal else hint, ()):
        return _PLAIN
    if get_origin(hint) is dict and field.type == FieldDescriptor.TYPE_STRING:
        # Free-form data goes as JSON: protobuf's Struct would make every integer a float.
        return Codec(lambda data: to_json(data).decode(), lambda text: orjson.loads(text or "{}"))
    raise MismatchError(f"{field.full_name} can't hold {hint}.")


def _message(hint: Any, message: Descriptor) -> Codec:
    if hint is datetime:
        return Codec(_same, lambda stamp: stamp.ToDatetime(UTC))
    if hint == Vectors:
        return Codec(_pack, _unpack)
    if is_record(hint):
        members = members_of(hint)
        codec = record(members, message)
        return Codec(lambda value: codec.write({n: getattr(value, n) for n in members}), codec.read)
    if len(kinds := alternatives(hint)) > 1:
        return _one_of(kinds, message)
    if get_origin(hint) is tuple:
        names = [field.name for field in message.fields]
        parts = record(dict(zip(names, map(Member, get_args(hint)), strict=True)), message)
        return Codec(
            lambda values: parts.write(dict(zip(names, values, strict=True))),
            lambda source: tuple(map(parts.read(source).get, names)),
        )
    return wrapped(hint, message)


def wrapped(hint: Any, message: Descriptor) -> Codec:
    """A value as a message's only field, whatever that is named."""
    if len(message.fields) != 1:
        raise MismatchError(f"{message.name} must have one field, for {hint}.")
    name = message.fields[0].name
    codec = record({name: Member(hint)}, message)
    return Codec(lambda value: codec.write({name: value}), lambda m: codec.read(m).get(name))


def _one_of(kinds: Sequence[type], message: Descriptor) -> Codec:
    choices = {
        field.name: (kind, _value(kind, field))
        for kind, field in zip(kinds, message.fields, strict=True)
    }
    group = message.oneofs[0].name

    def write(value: object) -> dict[str, Any]:
        return next({n: c.write(value)} for n, (k, c) in choices.items() if isinstance(value, k))

    def read(source: Any) -> Any:
        name = source.WhichOneof(group)
        return choices[name][1].read(getattr(source, name)) if name else None

    return Codec(write, read)


def _pack(vectors: Vectors) -> dict[str, Any]:
    return {"shape": vectors.shape, "values": vectors.astype("<f4", copy=False).tobytes()}


def _unpack(message: Any) -> Vectors:
    try:
        return np.frombuffer(message.values, "<f4").reshape(tuple(message.shape)).copy()
    except ValueError as error:
        raise InvalidInputError(f"The vectors do not have their shape: {error}") from None
