"""A `qt` module made of PySide6's real widgets, which refuses what Slicer's PythonQt would refuse."""

import enum
import inspect
import sys
import types

from PySide6 import QtCore, QtGui, QtWidgets

PLAIN = (type(None), bool, int, float, str, bytes, enum.Enum)
slot_errors = []  # Qt prints these and goes on, so the tests look here


def wrap(value):
    if isinstance(value, PLAIN):
        return value
    return [wrap(item) for item in value] if isinstance(value, list) else Strict(value)


def unwrap(value):
    if isinstance(value, Strict):
        return value.real
    if type(value) in (list, tuple):
        return [unwrap(item) for item in value]
    if type(value) not in PLAIN and not isinstance(value, enum.Enum):
        raise TypeError(f"PythonQt takes only plain Python values, not {type(value).__name__}")
    return value


def _call(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))  # and no keywords


def _argument_count(slot):
    """PythonQt trims a signal's arguments only for a function or method with a fixed number of them."""
    if not (inspect.isfunction(slot) or inspect.ismethod(slot)) or slot.__code__.co_flags & inspect.CO_VARARGS:
        return None
    return slot.__code__.co_argcount - inspect.ismethod(slot)


class Strict:
    def __init__(self, real):
        object.__setattr__(self, "real", real)

    def _is_property(self, name):
        return isinstance(self.real, QtCore.QObject) and self.real.metaObject().indexOfProperty(name) >= 0

    def __getattr__(self, name):
        if self._is_property(name):
            return wrap(self.real.property(name))
        member = getattr(self.real, name)
        if isinstance(member, QtCore.SignalInstance):
            raise AttributeError(f"Connect {name} by its signature, which says what the slot is given")
        return _call(member)

    def __setattr__(self, name, value):
        if not self._is_property(name):
            raise AttributeError(f"{type(self.real).__name__} has no property {name}")
        self.real.setProperty(name, unwrap(value))

    def connect(self, signature, slot):
        if self.real.metaObject().indexOfSignal(signature) < 0:
            raise AttributeError(f"{type(self.real).__name__} has no signal {signature}")
        name, _, parameters = signature.rstrip(")").partition("(")
        given = len(parameters.split(",")) if parameters else 0

        def call(*arguments):
            try:
                slot(*arguments[:given][: _argument_count(slot)])
            except Exception as error:
                slot_errors.append(error)
                raise

        getattr(self.real, name).connect((lambda value: call(value)) if given else (lambda: call()))
        return True


class StrictClass:
    def __init__(self, real):
        self._real = real

    def __call__(self, *arguments):
        return _call(self._real)(*arguments)

    def __getattr__(self, name):
        member = getattr(self._real, name)
        if isinstance(member, enum.EnumType):
            raise AttributeError(f"PythonQt has no scoped enums, such as {name}")
        return member if isinstance(member, enum.Enum) else _call(member)


def install():
    module = types.ModuleType("qt")
    for source in (QtCore, QtGui, QtWidgets):
        for name in dir(source):
            if name.startswith("Q") and inspect.isclass(getattr(source, name)):
                setattr(module, name, StrictClass(getattr(source, name)))
    sys.modules["qt"] = module
    return module
