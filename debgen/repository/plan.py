"""What a run is to do: this run's request, on top of what the repository remembers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from debgen.base.errors import UserError, suggest
from debgen.repository import directory, inputs
from debgen.repository.directory import Repository
from debgen.repository.inputs import Original
from debgen.repository.state import ConvertOptions


@dataclass(frozen=True)
class ConvertRequest:
    inputs: Sequence[str]
    directory: Path
    options: Mapping[str, Any] = field(default_factory=dict)  # the ConvertOptions that were given
    forget: Sequence[str] = ()
    suite: str | None = None
    key: str | None = None
    dry_run: bool = False

    @property
    def names(self) -> list[str]:
        """The inputs that apt fetches."""
        return [word for word in self.inputs if not inputs.is_file(word)]


def remember(output: Repository, request: ConvertRequest, files: Sequence[Original]) -> None:
    """Bring the repository's settings up to date, in memory. `files` are the request's."""
    state = output.state
    if request.suite and state.suite and request.suite != state.suite:
        cause = f"this has the packages of {state.suite}"
        raise UserError(cause, path=output.path, remedy=f"give {request.suite} its own directory")
    state.suite = request.suite or state.suite
    if key := request.key or state.key:
        state.key = directory.usable_key(key)
    for original in files:
        if original.path and original.path.resolve().parent == output.path.resolve():
            cause = "this is in the repository, which may remove it"
            raise UserError(cause, path=original.path, remedy="move it elsewhere")
    if output.converted() and not state.options.split and request.options.get("only_groups"):
        cause = "this has the code for every GPU, and machines may need it"
        remedy = "pass --group all, or convert into a new directory"
        raise UserError(cause, path=output.path, remedy=remedy)
    state.options = _options(state.options, request.options)

    known = {*state.names, *(r.package for r in output.latest().values() if not r.from_apt)}
    for name in request.forget:
        if name not in known:
            remedy = suggest(name, known, "a dependency goes with the input that needs it")
            raise UserError(f'"{name}" is no input of this', path=output.path, remedy=remedy)
        output.drop(name)
    superseded = {*request.forget, *(original.package for original in files)}
    kept = [name for name in state.names if name not in superseded]
    state.names = list(dict.fromkeys([*kept, *request.names]))


def _options(earlier: ConvertOptions, given: Mapping[str, Any]) -> ConvertOptions:
    options = replace(earlier, **given)
    if not options.split:
        return replace(options, only_groups=())
    if given.get("only_groups"):  # Machines may have the earlier groups, so these are further ones.
        groups = sorted({*earlier.only_groups, *options.only_groups})
        return replace(options, only_groups=tuple(groups))
    return options


def earlier_files(output: Repository, named: Sequence[str]) -> tuple[list[Original], list[str]]:
    """The .deb files of earlier runs, but for the packages that are `named` now; and the problems.

    A file that has changed is not taken unasked: root's nightly job may be reading a user's path.
    """
    originals, problems = [], []
    for record in output.latest().values():
        if not record.path or record.package in named:
            continue
        path = Path(record.path)
        if path.is_file() and inputs.sha256(path) == record.sha256:
            originals.append(replace(inputs.from_deb(path), companion=record.companion))
        else:
            problems.append(
                f"{path} is gone or has changed, so {record.package} was not refreshed; "
                f"name its .deb again, or pass --forget {record.package}"
            )
    return originals, problems
