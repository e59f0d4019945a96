"""A mapping for ids that other programs make up without end."""

from collections import OrderedDict
from typing import TypeVar

from statemachine import limits

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(OrderedDict[Key, Value]):
    """Forgets its oldest entries, so that endless traffic takes bounded memory."""

    def __setitem__(self, key: Key, value: Value) -> None:
        super().__setitem__(key, value)
        if len(self) > limits.COLLECTION_SIZE:
            self.popitem(last=False)
