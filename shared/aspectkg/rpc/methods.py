"""Joins an interface's method `find_entity` to its service's `rpc FindEntity`."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from types import GenericAlias, NoneType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from pydantic import ConfigDict, ValidationError, WrapValidator, create_model
from pydantic.alias_generators import to_snake

from aspectkg.batching import batches
from aspectkg.errors import InvalidInputError
from aspectkg.linking import Failure
from aspectkg.rest.wire import fails_alone, require_short
from aspectkg.rpc import codec
from aspectkg.rpc.codec import REQUIRED, Member

_ITEMS_PER_MESSAGE = 500
_CONFIG = ConfigDict(arbitrary_types_allowed=True)


def signature_of(function: Any) -> tuple[dict[str, Member], Any]:
    hints = get_type_hints(function)
    parameters = list(inspect.signature(function).parameters.values())[1:]
    members = {
        p.name: Member(hints[p.name], REQUIRED if p.default is p.empty else p.default)
        for p in parameters
    }
    return members, hints["return"]


class Method:
    """A request's fields are the parameters, and a response's one field is the result.

    A list or an iterator may be streamed, an item or some items to a message.
    """

    def __init__(self, interface: type, descriptor: MethodDescriptor) -> None:
        self.name = to_snake(descriptor.name)
        self.rpc_name = descriptor.name
        self.path = f"/{descriptor.containing_service.full_name}/{descriptor.name}"
        self.label = f"{descriptor.containing_service.name}/{descriptor.name}"
        level = descriptor.GetOptions().idempotency_level
        self.reads_only = level == MethodOptions.NO_SIDE_EFFECTS
        self.repeatable = level != MethodOptions.IDEMPOTENCY_UNKNOWN
        self.streams = descriptor.server_streaming

        function = getattr(interface, self.name)
        self._signature = inspect.signature(function)
        parameters, result = signature_of(function)
        self.is_lazy = get_origin(result) is Iterator
        item = get_args(result)[0] if get_origin(result) in (list, Iterator) else None
        self.takes_batch = len(parameters) == 1 and Failure in codec.alternatives(item)
        self._chunked = self.streams and descriptor.output_type.fields[0].is_repeated
        if self.streams:
            result = GenericAlias(list, item) if self._chunked else item

        self._request_class = GetMessageClass(descriptor.input_type)
        self._response_class = GetMessageClass(descriptor.output_type)
        self._request = codec.record(parameters, descriptor.input_type)
        self._response = (
            None if result is NoneType else codec.wrapped(result, descriptor.output_type)
        )
        fields: dict[str, Any] = {
            name: (_forgiving(member.hint) if self.takes_batch else member.hint, member.default)
            for name, member in parameters.items()
        }
        self._arguments = create_model(descriptor.input_type.name, __config__=_CONFIG, **fields)
        self._result = create_model("Result", __config__=_CONFIG, value=(result, ...))

    def write_request(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bytes:
        given = self._signature.bind(None, *args, **kwargs).arguments
        try:
            return self._request_class(**self._request.write(given)).SerializeToString()
        except ValueError as error:
            cause = "It is not valid Unicode" if isinstance(error, UnicodeError) else error
            culprits = ", ".join(name for name in given if not self._fits(name, given[name]))
            raise InvalidInputError(f"The {culprits} can't be sent: {cause}.") from None

    def _fits(self, name: str, value: object) -> bool:
        with suppress(ValueError):
            self._request_class(**self._request.write({name: value}))
            return True
        return False

    def read_request(self, data: bytes, *, public: bool = False) -> dict[str, Any]:
        try:
            message = self._request_class.FromString(data)
            for field, value in message.ListFields() if public else ():
                if field.is_repeated:
                    require_short(field.name, len(value))
            values = self._request.read(message)
            return dict(vars(self._arguments.model_validate(values)))
        except ValidationError as error:
            raise InvalidInputError.of_fields(error.errors()) from None
        except (DecodeError, ValueError) as error:
            raise InvalidInputError(f"The request can't be read: {error}") from None

    def call(self, service: object, arguments: Mapping[str, Any]) -> Any:
        parameters = self._signature.parameters
        by_name = {n: v for n, v in arguments.items() if _is_keyword(parameters[n])}
        by_place = [v for n, v in arguments.items() if n not in by_name]
        return getattr(service, self.name)(*by_place, **by_name)

    def write_response(self, result: Any) -> bytes:
        fields = self._response.write(result) if self._response else {}
        return self._response_class(**fields).SerializeToString()

    def read_response(self, data: bytes) -> Any:
        if not self._response:
            return None
        value = self._response.read(self._response_class.FromString(data))
        return vars(self._result.model_validate({"value": value}))["value"]

    def write_stream(self, items: Iterable[Any]) -> Iterator[bytes]:
        parts = batches(items, _ITEMS_PER_MESSAGE) if self._chunked else items
        return map(self.write_response, parts)

    def read_stream(self, messages: Iterable[bytes]) -> Iterator[Any]:
        for part in map(self.read_response, messages):
            yield from part if self._chunked else [part]


def _is_keyword(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.KEYWORD_ONLY


def _forgiving(batch: Any) -> Any:
    return GenericAlias(list, Annotated[get_args(batch)[0], WrapValidator(fails_alone)])


@cache
def method_of(interface: type, descriptor: MethodDescriptor) -> Method:
    return Method(interface, descriptor)


def methods_of(interface: type, service: ServiceDescriptor) -> list[Method]:
    return [method_of(interface, descriptor) for descriptor in service.methods]
