"""The public Python names, and the calls that they take."""

import ast
import dataclasses
import inspect
import warnings
from functools import cached_property
from importlib import import_module
from pathlib import Path

# The in-memory job table and its caches.
EXEMPT = (
    "jobfate.core.memory",
    "jobfate.core.services.answers",
    "jobfate.core.services.remembering",
    "jobfate.core.store.snapshot",
    "jobfate.core.store.surroundings",
    "jobfate.core.services.dataset.JobTable",
    "jobfate.core.services.dataset.Dataset.__init__",
    "jobfate.core.services.concealment.Lens",
    "jobfate.core.services.concealment.records",
    "jobfate.core.services.concealment.step_records",
)

_Parameter = inspect.Parameter
_POSITIONAL = {"POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD"}
_GONE = object()


def public_names():
    """By module, each name with a line such as `function(a, b=, *, c=)`. Members are `Class.member`."""
    modules = {}
    for package in ("jobfate.core", "jobfate.app"):
        root = Path(import_module(package).__file__).parent
        for path in sorted(root.rglob("*.py")):
            name = ".".join([package, *path.relative_to(root).with_suffix("").parts]).removesuffix(".__init__")
            if ".migrations" not in name and name not in {"jobfate.app.main", *EXEMPT}:
                described = _described(import_module(name), ast.parse(path.read_text("utf-8")))
                modules[name] = {key: line for key, line in described if not _is_exempt(f"{name}.{key}")}
    return modules


def _is_exempt(name):
    return any(f"{name}.".startswith(f"{exempt}.") for exempt in EXEMPT)


def _defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = getattr(node, "targets", None) or [node.target]
            parts = [part for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
            names = [part.id for part in parts if isinstance(part.ctx, ast.Store)]
        else:
            continue
        yield from ((name, node) for name in names if not name.startswith("_"))


def _described(module, tree):
    for name, node in _defined(tree.body):
        thing = getattr(module, name)
        if isinstance(node, ast.ClassDef):
            yield name, "exception" if issubclass(thing, BaseException) else "class"
            if "__init__" in vars(thing) or hasattr(thing, "_fields"):
                yield f"{name}.__init__", f"function{_written(thing)}"
            for member, part in _defined(node.body):
                is_method = isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef) and not _is_property(thing, member)
                yield f"{name}.{member}", f"function{_written(getattr(thing, member))}" if is_method else "attribute"
        elif isinstance(node, ast.Assign | ast.AnnAssign) or not callable(thing):
            yield name, "constant"
        else:
            yield name, f"function{_written(thing)}"


def _is_property(owner, name):
    return isinstance(inspect.getattr_static(owner, name), property | cached_property)


def _written(function):
    bare = [
        parameter.replace(annotation=_Parameter.empty, default=_Parameter.empty if _is_needed(parameter) else ...)
        for parameter in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=...")


def _is_needed(parameter):
    return parameter.default is _Parameter.empty


def _parameters(written):
    return list(inspect.signature(eval(f"lambda {written[1:-1]}: None")).parameters.values())


def _takes_old_calls(written, function):
    old, new = _parameters(written), inspect.signature(function)
    now = list(new.parameters.values())
    for position, parameter in enumerate(old):
        if parameter.kind.name.startswith("VAR_"):
            is_kept = any(other.kind == parameter.kind for other in now)
        elif parameter.kind.name in _POSITIONAL:
            is_kept = position < len(now) and now[position].kind.name in _POSITIONAL
            if is_kept and parameter.kind.name != "POSITIONAL_ONLY":
                is_kept = (now[position].name, now[position].kind) == (parameter.name, parameter.kind)
        else:
            is_kept = parameter.name in new.parameters
        if not is_kept:
            return False
    needed = [parameter for parameter in old if _is_needed(parameter)]
    try:
        new.bind(
            *(None for parameter in needed if parameter.kind.name in _POSITIONAL),
            **{parameter.name: None for parameter in needed if parameter.kind.name == "KEYWORD_ONLY"},
        )
    except TypeError:
        return False
    return True


def _looked_up(module, name):
    outer, _, member = name.partition(".")
    thing = getattr(module, outer, _GONE)
    if thing is _GONE or member in {"", "__init__"}:
        return thing
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    annotated = [key for base in getattr(thing, "__mro__", ()) for key in inspect.get_annotations(base)]
    return None if member in {*fields, *annotated} and not hasattr(thing, member) else getattr(thing, member, _GONE)


def _fault(thing, line):
    if thing is _GONE:
        return "is gone"
    if line in {"class", "exception"}:
        is_kept = inspect.isclass(thing) and issubclass(thing, BaseException) == (line == "exception")
        return None if is_kept else f"is no longer a {line}"
    if line.startswith("function"):
        if not callable(thing):
            return "can no longer be called"
        written = line.removeprefix("function")
        return None if _takes_old_calls(written, thing) else f"took {written}, and takes {_written(thing)}"
    if inspect.ismodule(thing) or (line == "attribute" and inspect.isfunction(thing)):
        return f"is no longer a plain {line}"
    return None


def faults(modules):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        for module_name, names in modules.items():
            try:
                module = import_module(module_name)
            except ImportError as error:
                yield f"{module_name} cannot be imported: {error}"
                continue
            for name, line in names.items():
                if fault := _fault(_looked_up(module, name), line):
                    yield f"{module_name}.{name} {fault}"
