"""Stores a batch's results as they come, since a real program's would not fit in memory."""

from dataclasses import replace

from kerneldrift.collector.batch import Batch
from kerneldrift.collector.compilers.diagnostics import lacks_a_file
from kerneldrift.collector.readers.output import READER_VERSION
from kerneldrift.jobs.project import Project
from kerneldrift.schema.results import MODULE, Pointers, Result
from kerneldrift.schema.store.records.results import store_results

_BYTES_AT_A_TIME = 16 * 2**20
# Few enough that storing goes on beside the compilers, and not after them.
_CELLS_AT_A_TIME = 50


class StoredResults:
    """`verdicts` holds each stored result with no facts but its statuses, by cell id.

    No revision has these results until a measurement points at them.
    """

    def __init__(self, project: Project, batch: Batch) -> None:
        self._database, self._batch = project.database, batch
        self.pointers: Pointers = {}
        self.verdicts: dict[int, Result] = {}

    def store(self, *, when_large: bool = False) -> None:
        done = self._batch.done
        size = sum(
            len(content) for _, output in done.values() for content in output.artifacts.values()
        )
        if not done or (when_large and size < _BYTES_AT_A_TIME and len(done) < _CELLS_AT_A_TIME):
            return
        with self._database.writing() as session:
            pointers = store_results(session, done, READER_VERSION)
        self.pointers |= pointers
        self.verdicts |= {i: _with_only_statuses(result) for i, (result, _) in done.items()}
        done.clear()

    def without_missing_files(self) -> Pointers:
        """What an interrupted run may keep: it has not looked for the headers that cells lacked."""
        return {
            i: r for i, r in self.pointers.items() if not lacks_a_file(self.verdicts[i].message)
        }


def _with_only_statuses(result: Result) -> Result:
    statuses = {f"{checker}:status": status for checker, status in result.statuses.items()}
    return replace(result, facts={MODULE: statuses})
