"""An installation that follows the upstream, and the faults that can befall it."""

import os
import shlex
import shutil
import signal
from contextlib import ExitStack, contextmanager
from enum import StrEnum

from tests.support.remote import Remote
from tests.support.soak import scripts
from tests.support.soak.damage import damage_at_random
from tests.support.soak.nightly_process import Kill, run_nightly
from tests.support.soak.upstream import KERNEL
from tests.support.workspace import PROBE_KERNEL, Workspace


class Fault(StrEnum):
    KILL = "kill"
    FULL_DISK = "full disk"
    DEAD_MAIL = "dead mail server"
    FAILED_FETCH = "failed fetch"
    FORCE_PUSH = "force push"
    DELETED_CACHE = "deleted cache"
    DAMAGED_CACHE = "damaged cache"
    FLAKY_BUILDS = "flaky builds"


# The others excuse no night from measuring.
MAY_STOP_MEASURING = {
    Fault.KILL,
    Fault.FULL_DISK,
    Fault.FAILED_FETCH,
    Fault.DAMAGED_CACHE,
    Fault.FLAKY_BUILDS,
}

# Not `releases`, which is a link to what all tests share.
_CACHED = ("clones", "builds", "toolchains")
# Room for some 20 toolchains, so that they are evicted as real ones are.
_LIMITS = "[limits]\nmin_free_gb = 0\ntoolchain_cache_gb = 1.2e-5\n"


class Installation:
    """Its database, cache and temporary files are on `disk`. `details` is of the last night."""

    def __init__(self, folder, disk, upstream, smtp, generator):
        self.workspace = Workspace(disk.folder / "work")
        self.details = []
        self._disk, self._smtp, self._generator = disk, smtp, generator
        self._remote = Remote(self.workspace, upstream.repository)
        self._build_outcomes, self._fetch_outcomes = (
            folder / "build-outcomes",
            folder / "fetch-outcomes",
        )
        self.workspace.write("probe.c", KERNEL)
        track = self._remote.section(extra="max_builds = 16")
        self.workspace.configure(track, PROBE_KERNEL, _LIMITS, smtp.section())
        self._let_builds_and_fetches_fail(folder)
        (self.workspace.folder / "tmp").mkdir()
        self.workspace.environment["TMPDIR"] = str(self.workspace.folder / "tmp")

    def night(self, faults):
        """A force push is the upstream's to make."""
        self.details = []
        options = {}
        with ExitStack() as stack:
            if Fault.DELETED_CACHE in faults:
                self._delete_cache()
            if Fault.DAMAGED_CACHE in faults:
                self._damage_cache()
            if Fault.FLAKY_BUILDS in faults:
                stack.enter_context(self._flaky_builds())
            if Fault.FAILED_FETCH in faults:
                stack.enter_context(self._failing_fetches())
            if Fault.DEAD_MAIL in faults:
                self._smtp.stop()
                stack.callback(self._smtp.start)
            if Fault.FULL_DISK in faults:
                room = 4096 * int(2 ** self._generator.uniform(0, 8.5))
                self.details.append(f"{room} bytes free")
                options["largest_file"] = stack.enter_context(self._disk.leaving(room))
            if Fault.KILL in faults:
                options |= self._kill()
                stack.callback(setattr, self._smtp, "on_accept", lambda: None)
            return run_nightly(self.workspace, **options)

    def _kill(self):
        """At the seeded point, or as the server takes a message if that comes first."""
        # A quiet night has some 60 steps, and one with a culprit 160.
        count = self._generator.randint(1, self._generator.choice([60, 200]))
        kill = Kill(count, self._generator.uniform(0, 0.005))
        self.details.append(str(kill))

        def on_start(pid):
            self._smtp.on_accept = lambda: os.kill(pid, signal.SIGKILL)

        return {"kill": kill, "on_start": on_start}

    def _delete_cache(self):
        for name in _CACHED:
            shutil.rmtree(self.workspace.cache / name, ignore_errors=True)

    def _damage_cache(self):
        """One file of the clone, one of the work tree and one of a toolchain."""
        for name in _CACHED:
            self.details += damage_at_random(self.workspace.cache / name, self._generator)

    def _flaky_builds(self):
        """The first build fails, and then some or all."""
        failure = self._generator.choice(["error", "error", "killed", "empty"])
        share = self._generator.choice([0.2, 0.5, 1])
        later = [failure if self._generator.random() < share else "fine" for _ in range(50)]
        return self._with_outcomes(self._build_outcomes, [failure, *later])

    def _failing_fetches(self):
        """The origin is away, or its answers break off from some point on."""
        if (sound := self._generator.randint(-1, 3)) < 0:
            return self._remote.unreachable()
        return self._with_outcomes(self._fetch_outcomes, ["fine"] * sound + ["cut"] * 50)

    @contextmanager
    def _with_outcomes(self, file, outcomes):
        self.details.append(" ".join(outcomes[:6]))
        file.write_text("\n".join([*outcomes, ""]))
        try:
            yield
        finally:
            file.unlink()

    def _let_builds_and_fetches_fail(self, folder):
        write, answers = self.workspace.write, folder / "answers"
        answers.mkdir()
        compiler = write("clang.sh", scripts.compiler_script(answers), executable=True)
        write("build.sh", scripts.build_script(self._build_outcomes, compiler))
        hook = write(
            "send-pack.sh", scripts.send_pack_script(self._fetch_outcomes), executable=True
        )
        # git takes this setting from no repository's own configuration.
        settings = write(
            "gitconfig", f'[uploadpack]\npackObjectsHook = "{shlex.quote(str(hook))}"\n'
        )
        self.workspace.environment["GIT_CONFIG_GLOBAL"] = str(settings)
