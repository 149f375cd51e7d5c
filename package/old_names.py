"""Lets programs import what has moved or been renamed under its old name, with a DeprecationWarning."""

import tomllib
import warnings
from collections.abc import Sequence
from functools import partial, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import Any

_TABLE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
_NEW_NAMES = {f"jobfate.{old}": f"jobfate.{new}" for old, new in _TABLE.items() if "(" not in old}
_OLD_MODULES = {old.partition(":")[0] for old in _NEW_NAMES}
_OLD_PACKAGES = {old.rpartition(".")[0] for old in _OLD_MODULES}


def _locate(module: str, name: str) -> tuple[ModuleType, str]:
    """The module that now holds a name of an old module, and its name there."""
    place = _NEW_NAMES.get(f"{module}:{name}") or f"{_NEW_NAMES.get(module, module)}:{name}"
    new_module, new_name = place.split(":")
    if place == f"{module}:{name}" or name.startswith("__"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return import_module(new_module), new_name


def _with_old_arguments(module: ModuleType, name: str) -> Any:
    """The module's attribute. If an argument of it was renamed, this takes the old name."""
    value, prefix = getattr(module, name), f"{module.__name__.removeprefix('jobfate.')}:{name}("
    old_names = {key[len(prefix) : -1]: old for key, old in _TABLE.items() if key.startswith(prefix)}
    if not old_names:
        return value
    now = signature(value)
    then = now.replace(parameters=[p.replace(name=old_names.get(p.name, p.name)) for p in now.parameters.values()])
    adapted: Any = wraps(value)(
        lambda *args, **kwargs: value(*(call := then.bind(*args, **kwargs)).args, **call.kwargs)
    )
    adapted.__signature__ = then
    return adapted


def _warn(old: str, new: str) -> None:
    warnings.warn(f"{old} is now {new}.", DeprecationWarning, stacklevel=3)


def _former_attribute(module: ModuleType, name: str) -> Any:
    """The `__getattr__` of a module that still exists, but has lost names or has become a package."""
    if PathFinder.find_spec(name, vars(module).get("__path__", [])):  # a submodule that is about to be imported
        raise AttributeError(name)
    holder, new_name = _locate(module.__name__, name)
    value = getattr(holder, new_name)
    _warn(f"{module.__name__}.{name}", f"{holder.__name__}.{new_name}")
    return value


class _MovedModule(ModuleType):
    """Reads and sets the attributes of the modules that have taken its place."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [public for public in dir(self) if not public.startswith("_")]
        return _with_old_arguments(*_locate(self.__name__, name))

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("__") or "__path__" in vars(self):
            super().__setattr__(name, value)
        else:
            setattr(*_locate(self.__name__, name), value)

    def __delattr__(self, name: str) -> None:
        delattr(*_locate(self.__name__, name))

    def __dir__(self) -> list[str]:
        renamed = [old.partition(":")[2] for old in _NEW_NAMES if old.startswith(f"{self.__name__}:")]
        return [*renamed, *(dir(import_module(_NEW_NAMES[self.__name__])) if self.__name__ in _NEW_NAMES else ())]


class _MovedLoader(SourceFileLoader):
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if self.name in _OLD_MODULES:
            _warn(self.name, _NEW_NAMES.get(self.name, "in several modules, which jobfate/old_names.toml lists"))


class _ChangedLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_former_attribute, module)


class OldNameFinder:
    """The import hook, for `sys.meta_path`."""

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        if name not in _OLD_MODULES and name not in _OLD_PACKAGES:
            return None
        # Without an origin, it is only a folder of bytecode that an upgrade left behind.
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _ChangedLoader(name, spec.origin)
            return spec
        return ModuleSpec(name, _MovedLoader(name, __file__), is_package=name in _OLD_PACKAGES)
