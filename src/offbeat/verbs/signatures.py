"""A verb's public signature, made from the declaration of its options."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from offbeat import parallel
from offbeat.verbs.options import ReadOptions

Keywords = ParamSpec("Keywords")
Declared = TypeVar("Declared", bound=ReadOptions)
ForPandas = TypeVar("ForPandas", covariant=True)
ForOthers = TypeVar("ForOthers", covariant=True)


class PandasLike(Protocol):
    """What a type checker can tell a pandas table or Series by, without pandas."""

    @property
    def iloc(self) -> Any: ...


class Verb(Protocol[Keywords, ForPandas, ForOthers]):
    @overload
    def __call__(self, data: PandasLike, *args: Keywords.args, **options: Keywords.kwargs) -> ForPandas: ...
    @overload
    def __call__(self, data: object, *args: Keywords.args, **options: Keywords.kwargs) -> ForOthers: ...


def verb(
    declared: Callable[Keywords, Declared], for_pandas: type[ForPandas], for_others: type[ForOthers]
) -> Callable[[Callable[[Any, Declared], Any]], Verb[Keywords, ForPandas, ForOthers]]:
    """Turn a function of data and options into one that takes each of the `declared` options as an argument.

    `for_pandas` and `for_others` are the types of its result, which editors then know from what went in.
    """

    def decorate(work: Callable[[Any, Declared], Any]) -> Any:
        own = inspect.signature(work)
        first = next(iter(own.parameters.values()))

        @functools.wraps(work)
        def call(*args: Any, **keywords: Any) -> Any:
            try:
                given = signature.bind(*args, **keywords).arguments
            except TypeError as error:
                raise TypeError(f"{work.__name__}() {error}") from None
            data, options = given.pop(first.name), declared(**given)  # type: ignore[call-arg]
            with parallel.using(options.threads):
                return work(data, options)

        signature = own.replace(parameters=[first, *inspect.signature(declared).parameters.values()])
        vars(call)["__signature__"] = signature
        return call

    return decorate
