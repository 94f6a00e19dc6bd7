"""Tells from the mount table whether a file is on a network file system."""

import os
import re
from pathlib import Path

_TABLE = Path("/proc/self/mounts")
_NETWORK_KINDS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "9p", "virtiofs", "vboxsf", "davfs"),
    *("lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs", "pvfs2", "dvs", "gfs2", "ocfs2"),
    *("fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.daos", "fuse.juicefs"),
    *("fuse.s3fs", "fuse.gcsfuse", "fuse.rclone"),
}


def network_kind(file: Path) -> str | None:
    """Such as "nfs4". None if the file is on a local disk, or there is no table to ask."""
    if not _TABLE.exists():
        return None
    kind = _kind_holding(file.resolve(), os.fsdecode(_TABLE.read_bytes()))
    return kind if kind in _NETWORK_KINDS else None


def _kind_holding(file: Path, table: str) -> str | None:
    """The deepest mount above the file decides, and of two in one place, the later."""
    kinds = {}
    for line in filter(None, table.split("\n")):
        _, place, kind, *_ = line.split(" ")
        kinds[Path(_unescaped(place))] = kind
    return next((kinds[place] for place in (file, *file.parents) if place in kinds), None)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)
