"""A configuration, turned into the tracks, matrix, policy and database that it describes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy.orm import Session

from kerneldrift.collector.batch import AnyRequest
from kerneldrift.collector.process import Limits
from kerneldrift.collector.programs.request import ProgramRequest
from kerneldrift.collector.readers.output import READER_VERSION, read_stored
from kerneldrift.collector.tracks.recipe import back_ends_for
from kerneldrift.collector.tracks.track import Track
from kerneldrift.jobs import environment_file
from kerneldrift.jobs.config.matrix import Program, configured_programs, requests_of
from kerneldrift.jobs.config.programs import program_requests
from kerneldrift.jobs.config.sections import CellsSection, Config, load_config
from kerneldrift.jobs.config.tracks import TrackSpec, cache_folder, open_track
from kerneldrift.schema.cells import digest_of
from kerneldrift.schema.errors import InputError, suggest
from kerneldrift.schema.journal import Journal
from kerneldrift.schema.judge.policy import CellFilter, Override, Policy, UserRule
from kerneldrift.schema.revisions import Revision, short_name
from kerneldrift.schema.store.database import Database
from kerneldrift.schema.store.queries import results, revisions
from kerneldrift.schema.store.records import fact_index
from kerneldrift.schema.store.records.headers import load_headers
from kerneldrift.schema.store.records.results import read_again
from kerneldrift.schema.store.regrade import regrade

if TYPE_CHECKING:
    from kerneldrift.jobs.cluster.client import Cluster

DEFAULT_CONFIG = "kerneldrift.toml"

# Takes a label, how much of the work is done, and how much there is.
Progress = Callable[[str, int, int], None]


def config_path(given: Path | None = None) -> Path:
    return (given or Path(os.environ.get("KERNELDRIFT_CONFIG") or DEFAULT_CONFIG)).absolute()


class Project:
    """Each part is made when it is first needed. `report` takes a line of progress."""

    keeps_history = True

    def __init__(
        self,
        path: Path,
        report: Callable[[str], None] = lambda text: None,
        config: Config | None = None,
    ) -> None:
        self.path = path
        self.config = config or load_config(path)
        self.report = report
        self.journal = Journal()
        limits = self.config.limits
        self.limits = Limits(limits.compile_seconds, limits.output_mb * 2**20)
        self._tracks: dict[str, Track] = {}

    @cached_property
    def database(self) -> Database:
        """Stored output has been read by today's reader before anything is compared with it."""
        with self.naming_the_file():
            database = Database(self.config.database, self.path.parent)
        database.bring_up_to_date(partial(_read_again, database))
        return database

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
    def programs(self) -> list[Program]:
        with self.naming_the_file():
            return configured_programs(self.config, self.path.parent)

    @cached_property
    def whole_programs(self) -> list[ProgramRequest]:
        own = [self.path, cache_folder(), *filter(None, [self.database.file])]
        own.append(environment_file.path_beside(self.path))
        taken = {kernel.name for program in self.programs for kernel in program.kernels}
        with self.naming_the_file():
            for name in taken.intersection(section.name for section in self.config.programs):
                raise InputError(f"programs: a built-in kernel is called '{name}'. Rename it.")
            return program_requests(self.config.programs, own)

    @cached_property
    def matrix(self) -> list[AnyRequest]:
        programs = self.programs
        with self.database.reading() as session:
            listed = load_headers(session)
        with self.naming_the_file():
            requests: list[AnyRequest] = [*requests_of(programs, listed), *self.whole_programs]
        excluded = [_filter(section) for section in self.config.matrix.exclude]
        requests = [r for r in requests if not any(cells.matches(r.cell) for cells in excluded)]
        if not requests:
            raise InputError(
                f"{self.path}: the matrix is empty. Add [[kernels]], set builtin_kernels = true, "
                "or shorten matrix.exclude."
            )
        return requests

    def forget_matrix(self) -> None:
        """It is made again, with the headers that have been listed since."""
        vars(self).pop("matrix", None)

    def label(self, track: Track, revision: Revision) -> str:
        return f"{track.name}@{short_name(revision.name)}"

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
        if self.keeps_history:
            database = self.regraded_database()
            database.bring_up_to_date(lambda: fact_index.index_manifests(database))
        return self.database

    def regraded_database(self) -> Database:
        """The database, with its events brought up to date."""
        self.database.bring_up_to_date(lambda: regrade(self.database, self.policy))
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
        if track is not None and revisions.find_track(session, track) is None:
            self.track_names(track)

    def track(self, name: str) -> Track:
        if name not in self._tracks:
            self.track_names(name)
            spec = self.track_spec(name)
            self._tracks[name] = open_track(
                spec, cache_folder(), lambda text: self.report(text), self.journal
            )
        return self._tracks[name]

    def track_spec(self, name: str) -> TrackSpec:
        section = self.config.tracks[name]
        targets = {request.cell.target for request in self.matrix} if section.repository else ()
        limits, back_ends = self.config.limits, back_ends_for(targets)
        return TrackSpec(name, section, limits, self.path.parent, back_ends, self.config.programs)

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


def _read_again(database: Database) -> None:
    while True:
        with database.reading() as session:
            if not results.outdated_results(session, READER_VERSION):
                return
        with database.writing() as session:
            read_again(session, read_stored, READER_VERSION)


def _filter(section: CellsSection) -> CellFilter:
    return CellFilter(**section.model_dump(include=set(CellsSection.model_fields)))
