"""Why a file that was read, or code in it, cannot load."""

from debgen.formats.model import Entry, Member


def fault(entry: Entry) -> str | None:
    """Why this entry's code cannot load."""
    code = entry.code
    if code and code.target and entry.target and code.target.processor != entry.target.processor:
        return f"the code for {entry.target} cannot load: it was built for {code.target}"
    if code and code.damage:
        return f"the code for {entry.target} cannot load: {code.damage}"
    return None


def problem(member: Member) -> str | None:
    """Why the file cannot be read, or the first reason why code in it cannot load."""
    faults = (fault(entry) for bundle in member.bundles for entry in bundle.entries)
    return member.error or next(filter(None, faults), None)
