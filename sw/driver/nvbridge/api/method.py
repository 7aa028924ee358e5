"""A row of the API's table. On the table's class it describes a method; on a client it calls it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, ParamSpec, Protocol, Self, TypeVar, cast, overload

from pydantic import TypeAdapter

from ..config.fields import Model
from .results import Account

_P = ParamSpec("_P")
_Request = TypeVar("_Request", bound=Model)
_Result = TypeVar("_Result")
_Account = TypeVar("_Account", bound=Account)


class Caller(Protocol):
    def call(self, method: str, /, **params: Any) -> Any:
        """Return a method's result as JSON values."""


class _Row(Generic[_P, _Request, _Result]):
    def __init__(
        self, request: Callable[_P, _Request], result: type[_Result], summary: str
    ) -> None:
        self.request, self.result = cast("type[_Request]", request), result
        self.summary = summary

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    @cached_property
    def adapter(self) -> TypeAdapter[_Result]:
        return TypeAdapter(self.result)

    def bound_to(self, caller: Caller) -> Callable[_P, _Result]:
        def call(*args: _P.args, **params: _P.kwargs) -> _Result:
            return self.adapter.validate_python(caller.call(self.name, *args, **params))

        return call


class Method(_Row[_P, _Request, _Result]):
    @overload
    def __get__(self, caller: None, owner: type) -> Self: ...
    @overload
    def __get__(self, caller: Caller, owner: type) -> Callable[_P, _Result]: ...
    def __get__(self, caller: Caller | None, owner: type) -> Self | Callable[_P, _Result]:
        return self if caller is None else self.bound_to(caller)


class BoundChange(Generic[_P, _Result, _Account]):
    def __init__(self, change: "Change[_P, Any, _Result, _Account]", caller: Caller) -> None:
        self._change, self._caller = change, caller

    def __call__(self, *args: _P.args, **params: _P.kwargs) -> _Result:
        if "dry_run" in params:  # Its result is of another type.
            raise TypeError(f"for a dry run, call {self._change.name}.dry_run(...)")
        return self._change.bound_to(self._caller)(*args, **params)

    def dry_run(self, *args: _P.args, **params: _P.kwargs) -> _Account:
        """Say what the change would do, or raise what it would raise."""
        answer = self._caller.call(self._change.name, *args, **params, dry_run=True)
        return self._change.account.model_validate(answer)


class Change(_Row[_P, _Request, _Result], Generic[_P, _Request, _Result, _Account]):
    """A method that changes the configuration. With `dry_run` its result is only `account`."""

    def __init__(
        self,
        request: Callable[_P, _Request],
        result: type[_Result],
        account: type[_Account],
        summary: str,
    ) -> None:
        super().__init__(request, result, summary)
        self.account = account

    @overload
    def __get__(self, caller: None, owner: type) -> Self: ...
    @overload
    def __get__(self, caller: Caller, owner: type) -> BoundChange[_P, _Result, _Account]: ...
    def __get__(
        self, caller: Caller | None, owner: type
    ) -> Self | BoundChange[_P, _Result, _Account]:
        return self if caller is None else BoundChange(self, caller)


def edit(request: Callable[_P, _Request], summary: str) -> Change[_P, _Request, Account, Account]:
    """Return a change that reports nothing beside its account."""
    return Change(request, Account, Account, summary)
