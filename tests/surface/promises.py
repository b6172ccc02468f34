"""One line for each thing that users may rely on: its subject, and what holds of it."""

import inspect
from pathlib import Path

from tests.surface.commands import all_commands, operands, options
from tests.surface.library import (
    BUILT_BY_USERS,
    fields_of,
    has_attribute,
    listed_attributes,
    public_names,
)

SNAPSHOT = Path(__file__).with_name("promises.txt")
_REQUIRES = " requires at most:"


def promised():
    return set(SNAPSHOT.read_text(encoding="utf-8").splitlines())


def offered():
    lines = set()
    for name, member in public_names().items():
        lines.add(f"{name} exists")
        if inspect.isfunction(member):
            lines.update(of_function(name, member))
    for kind, names in listed_attributes().items():
        lines.update(of_type(kind, names))
    for name, command in all_commands().items():
        lines.update(of_command(name, command))
    return lines


def of_function(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    for position, one in enumerate(named, start=1):
        if one.kind is not one.POSITIONAL_ONLY:
            yield f"{name} takes {one.name}"
        if one.kind is not one.KEYWORD_ONLY:
            yield f"{name} takes {one.name} in position {position}"
    yield _requirement(name, (one.name for one in named if one.default is one.empty))


def of_type(kind, names):
    for name in names:
        if has_attribute(kind, name):
            yield f"{kind.__name__}.{name} exists"
        if inspect.isroutine(method := getattr(kind, name, None)) and callable(method):
            yield from of_function(f"{kind.__name__}.{name}", method)
    if kind.__name__ in BUILT_BY_USERS:
        fields = fields_of(kind)
        yield from (f"{kind.__name__} takes {name}" for name in names if name in fields)
        yield _requirement(kind.__name__, filter(fields.get, fields))


def of_command(name, command):
    yield f"{name} exists"
    required = [one.opts[0] for one in options(command) if one.required]
    for position, one in enumerate(operands(command), start=1):
        yield f"{name} takes operand {position}"
        required += [f"operand-{position}"] * one.required
        if one.nargs == -1:
            yield f"{name} repeats operand {position}"
    for one in options(command):
        for flag in (*one.opts, *one.secondary_opts):
            yield f"{name} takes {flag}" + ("" if one.is_flag else " with a value")
            if one.multiple:
                yield f"{name} repeats {flag}"
    yield _requirement(name, required)


def _requirement(subject, names):
    return " ".join([subject + _REQUIRES, *sorted(names)])


def _requirements(lines):
    parts = (line.partition(_REQUIRES) for line in lines)
    return [(subject, set(names.split())) for subject, found, names in parts if found]


def broken(old, new):
    """The old promises that the new surface does not keep. To require less keeps one."""
    needs = dict(_requirements(new))
    kept = {
        _requirement(subject, names)
        for subject, names in _requirements(old)
        if subject in needs and needs[subject] <= names
    }
    return sorted(old - new - kept)
