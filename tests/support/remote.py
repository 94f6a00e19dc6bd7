"""A generated repository as a remote that serves partial clones, as GitHub does."""

from contextlib import contextmanager

from kerneldrift.jobs.config.sections import load_config
from kerneldrift.jobs.config.tracks import TrackSpec, open_track


class Remote:
    def __init__(self, workspace, repository):
        self._workspace = workspace
        self._repository = repository
        self.reported = []
        repository.git("config", "uploadpack.allowFilter", "true")

    def section(self, **options):
        section = self._repository.track(self._workspace, **options)
        return section.replace('repository = "', 'repository = "file://')

    def open(self, section=None):
        """A track that remembers nothing, as at the start of a command."""
        workspace = self._workspace
        workspace.configure(section or self.section())
        config = load_config(workspace.config)
        spec = TrackSpec("main", config.tracks["main"], config.limits, workspace.folder, ["X86"])
        return open_track(spec, workspace.cache, self.reported.append)

    @contextmanager
    def unreachable(self):
        folder = self._repository.folder
        away = folder.rename(folder.with_name("away"))
        try:
            yield
        finally:
            away.rename(folder)

    def force_push(self, base):
        """Puts a new commit on `base`, and forgets those that followed it. Returns the new tip."""
        self._repository.git("reset", "-q", "--hard", base)
        tip = self._repository.commit("Rewritten")
        self._repository.git("reflog", "expire", "--expire=now", "--all")
        self._repository.git("gc", "-q", "--prune=now")
        return tip
