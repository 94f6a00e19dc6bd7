"""A configuration, turned into the tracks, matrix, policy and database that it describes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from kerneldrift.collector.compilers.toolchain import Ptxas
from kerneldrift.collector.matrix import Kernel, Request, builtin_kernels, requests_for
from kerneldrift.collector.process import Limits
from kerneldrift.collector.readers.output import READER_VERSION, read_facts
from kerneldrift.collector.tracks.recipe import back_ends_for
from kerneldrift.collector.tracks.track import Track
from kerneldrift.jobs.config import CellsSection, load_config
from kerneldrift.jobs.opening_tracks import TrackSpec, cache_folder, open_track
from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.judge.policy import CellFilter, Override, Policy, UserRule
from kerneldrift.schema.store import event_log, fact_index, line, results
from kerneldrift.schema.store.database import Database

if TYPE_CHECKING:
    from kerneldrift.jobs.cluster.client import Cluster

DEFAULT_CONFIG = "kerneldrift.toml"


def config_path(given: Path | None = None) -> Path:
    return (given or Path(os.environ.get("KERNELDRIFT_CONFIG") or DEFAULT_CONFIG)).absolute()


class Project:
    """Each part is made when it is first needed. `report` takes a line of progress."""

    def __init__(self, path: Path, report: Callable[[str], None] = lambda text: None) -> None:
        self.path = path
        self.config = load_config(path)
        self.report = report
        limits = self.config.limits
        self.limits = Limits(limits.compile_seconds, limits.output_mb * 2**20)
        self._tracks: dict[str, Track] = {}

    @cached_property
    def database(self) -> Database:
        """Stored output has been read by today's reader before anything is compared with it."""
        with self.naming_the_file():
            database = Database(self.config.database, self.path.parent)
        while True:
            with database.reading() as session:
                if not results.outdated_results(session, READER_VERSION):
                    return database
            with database.writing() as session:
                results.read_again(session, read_facts, READER_VERSION)

    @cached_property
    def policy(self) -> Policy:
        overrides = tuple(
            Override(_filter(o), o.key, o.severity, o.reason, o.until)
            for o in self.config.overrides
        )
        rules = tuple(
            UserRule(r.name, _filter(r), r.symbol, r.key, r.present is not False, r.equals)
            for r in self.config.rules
        )
        return Policy(overrides, rules).on(date.today())

    @cached_property
    def matrix(self) -> list[Request]:
        config, ptxas = self.config, Ptxas.find()
        builtin = builtin_kernels(config.matrix.extra_targets) if config.builtin_kernels else []
        requests = [request for kernel in builtin for request in requests_for(kernel, ptxas)]
        for index, section in enumerate(config.kernels):
            with self.naming_the_file(f"kernels[{index}]"):
                if any(kernel.name == section.name for kernel in builtin):
                    raise InputError(
                        f"name: a built-in kernel is called '{section.name}'. Rename it."
                    )
                fields = section.model_dump(exclude={"language", "launch"})
                fields["launch"] = section.launch and section.launch.model_dump(exclude_none=True)
                kernel = Kernel(language=section.chosen_language, base=self.path.parent, **fields)
                requests += requests_for(kernel, ptxas)
        excluded = [_filter(section) for section in config.matrix.exclude]
        requests = [r for r in requests if not any(cells.matches(r.cell) for cells in excluded)]
        if not requests:
            raise InputError(
                f"{self.path}: the matrix is empty. Add [[kernels]], set builtin_kernels = true, "
                "or shorten matrix.exclude."
            )
        return requests

    @property
    def repositories(self) -> dict[str, str | None]:
        return {name: section.repository for name, section in self.config.tracks.items()}

    def lock_path(self, purpose: str) -> Path:
        """Beside an SQLite file, since two users of one database may have different caches."""
        if self.database.file:
            return Path(f"{self.database.file}-{purpose}.lock")
        return cache_folder() / "locks" / f"{digest_of(self.database.name)[:16]}-{purpose}.lock"

    def close(self) -> None:
        if "database" in vars(self):
            self.database.close()
        if cluster := vars(self).get("cluster"):
            cluster.close()

    def judged_database(self) -> Database:
        """The database, with its events and charts brought up to date."""
        event_log.refresh(self.database, self.policy)
        fact_index.index_manifests(self.database)
        return self.database

    def track_names(self, only: str | None = None) -> list[str]:
        if not self.config.tracks:
            raise InputError(f"{self.path} has no tracks. Add one, such as [tracks.releases].")
        if only is not None and only not in self.config.tracks:
            raise InputError(
                f"{self.path} has no track '{only}'. {suggest(only, self.config.tracks)}"
            )
        return list(self.config.tracks) if only is None else [only]

    def require_known(self, session: Session, track: str | None) -> None:
        """A track that has left the configuration still has its history."""
        if track is not None and line.find_track(session, track) is None:
            self.track_names(track)

    def track(self, name: str) -> Track:
        if name not in self._tracks:
            self.track_names(name)
            spec = self.track_spec(name)
            self._tracks[name] = open_track(spec, cache_folder(), lambda text: self.report(text))
        return self._tracks[name]

    def track_spec(self, name: str) -> TrackSpec:
        section = self.config.tracks[name]
        targets = {request.cell.target for request in self.matrix} if section.repository else ()
        return TrackSpec(
            name, section, self.config.limits, self.path.parent, back_ends_for(targets)
        )

    @cached_property
    def cluster(self) -> "Cluster | None":
        if not self.config.scheduler:
            return None
        # Imported late: it brings in timing too, which most commands do not need.
        from kerneldrift.jobs.cluster.client import Cluster

        with self.naming_the_file():
            return Cluster(self.config.scheduler, self.config.limits.worker_wait_seconds)

    @contextmanager
    def naming_the_file(self, key: str = "") -> Iterator[None]:
        """For errors from parts that do not know where their settings came from."""
        try:
            yield
        except InputError as error:
            if str(error).startswith(str(self.path)):
                raise
            raise InputError(": ".join(filter(None, [str(self.path), key, str(error)]))) from error


def _filter(section: CellsSection) -> CellFilter:
    return CellFilter(**section.model_dump(include=set(CellsSection.model_fields)))
