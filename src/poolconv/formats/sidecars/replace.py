"""What becomes of the files that already stand where an output's sidecars do."""

from __future__ import annotations

import os
from collections.abc import Callable, Container
from contextlib import suppress

from poolconv.errors import DataError
from poolconv.formats.decoding import decoding
from poolconv.formats.registry import EXTENSIONS, extension_of, stem_of
from poolconv.formats.sidecars.names import AUX, PRJ, binding_names, first_present, names_beside, present
from poolconv.formats.sidecars.read import Auxiliary, read_auxiliary
from poolconv.formats.sidecars.write import Sidecars
from poolconv.records import NamedTuple
from poolconv.runtime.files import Identity, discard, drafting, identity, is_stream, temporary_in

# Formats that poolconv does not read, and whose files keep their coordinate system in a .prj.
_OTHER_USERS_OF_PRJ = ("shp", "bil", "bip", "bsq", "flt", "grd", "sdat", "dxf", "dwg", "las")


class Permission(NamedTuple):
    may_replace: Callable[[str], bool]
    inputs: Container[Identity | None]


def changes(path: str, sidecars: Sidecars, permission: Permission) -> dict[str, bytes | None]:
    """What to write beside the output at `path`, and with None what to remove. Refuses what may not be done."""
    due: dict[str, bytes | None] = {}
    for name, content in sidecars.contents.items():
        if not _holds(name, content):
            if reason := why_untouchable(name, path, permission):
                raise DataError(f"{name}: {path} needs this sidecar, but {reason[0]}", reason[1])
            due[name] = content
    binding = [name for name in binding_names(path) if os.access(name, os.F_OK)]
    if not binding:
        return due
    own = {identity(name) for name in sidecars.contents}  # on some file systems, a.PGW is a.pgw
    replaced = os.path.exists(path)
    for name in dict.fromkeys([*binding, *filter(None, present(path))]):
        if not os.path.isfile(name) or identity(name) in own:
            continue
        own.add(identity(name))
        reason = why_untouchable(name, path, permission)
        misleads = name in binding and _would_apply(name, path, sidecars)
        if misleads and reason:
            raise DataError(f"{name}: it would be taken to describe {path}, but {reason[0]}", reason[1])
        if misleads or (replaced and not reason):
            due[name] = None
    return due


def draft_all(path: str, sidecars: Sidecars, permission: Permission, prefix: str) -> dict[str, str | None]:
    """The changes as `publish` takes them: a draft for each sidecar, or None."""
    due = changes(path, sidecars, permission)
    drafts = {name: temporary_in(os.path.dirname(name), prefix) for name, content in due.items() if content}
    try:
        for name, draft in drafts.items():
            with drafting(draft, name) as file:
                file.write(due[name] or b"")
    except BaseException:
        discard(*drafts.values())
        raise
    return {name: drafts.get(name) for name in due}


def _holds(name: str, content: bytes) -> bool:
    if not os.path.isfile(name):
        return False
    with suppress(OSError), open(name, "rb") as file:
        return file.read(len(content) + 1).strip() == content.strip() and not file.read(4096).strip()
    return False


def _would_apply(name: str, path: str, sidecars: Sidecars) -> bool:
    if name.endswith(AUX):
        with suppress(DataError):
            return read_auxiliary(name) != Auxiliary()  # viewers leave many that hold only statistics
        return True
    names = names_beside(path)
    rivals = names.world if name in names.world else names.prj
    outranked = any(each in sidecars.contents for each in rivals[: rivals.index(name)])
    return not outranked and not (sidecars.placed and name in names.world)


def why_untouchable(name: str, path: str, permission: Permission) -> tuple[str, str] | None:
    """The reason and the way out, if the sidecar `name` of the output `path` may not be written or removed."""
    elsewhere = "choose another name for the output"
    try:
        exists = bool(os.lstat(name))
    except FileNotFoundError:
        exists = False
    except OSError as error:  # its name is longer than the output's, and may be too long
        return f"it cannot be made ({error.strerror})", elsewhere
    if exists and (os.path.isdir(name) or is_stream(name)):
        return "it is not a regular file", elsewhere
    if identity(name) and identity(name) in permission.inputs:
        return "it is an input, and poolconv never overwrites one", elsewhere
    # An input has its position already, so a new sidecar of this name cannot move it.
    for other in _others_described(name, path):
        if exists or identity(other) not in permission.inputs:
            return f"it also describes {other}", elsewhere
    if exists and not permission.may_replace(name):
        return "it already exists", "replace or remove it with -f"
    return None


def _others_described(name: str, path: str) -> list[str]:
    """The files with the same stem for which `name` is the sidecar that counts, or would be if it existed."""
    if name.endswith(AUX):
        return []
    is_prj = name.lower().endswith(PRJ)
    extensions = [each for each in (*EXTENSIONS, *_OTHER_USERS_OF_PRJ) if each != extension_of(path)]
    stem = stem_of(path)
    files = [f"{stem}.{spelling}" for each in extensions for spelling in (each, each.upper())]

    def reads_it(other: str) -> bool:
        if extension_of(other) in _OTHER_USERS_OF_PRJ:
            return is_prj
        if is_prj:
            return name in binding_names(other)
        worlds = names_beside(other).world
        return name in worlds and not first_present(worlds[: worlds.index(name)]) and not _overrides_world_files(other)

    return [other for other in files if os.access(other, os.F_OK) and reads_it(other)]


def _overrides_world_files(path: str) -> bool:
    with suppress(DataError):
        aux = first_present(names_beside(path).aux)
        if aux and read_auxiliary(aux).geo:
            return True
        if EXTENSIONS[extension_of(path)].name == "tiff" and os.path.isfile(path):
            import tifffile

            from poolconv.formats.tiff.geo import read_position

            with decoding("TIFF", "tifffile"), tifffile.TiffFile(path) as tiff:
                return read_position(tiff.pages.first) is not None
    return False
