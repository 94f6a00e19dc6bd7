import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from kerneldrift.schema.history import confirmation
from tests.support.machine import RELEASES
from tests.support.mail_server import MailServer
from tests.support.postgresql import running_server
from tests.support.repository import Repository
from tests.support.workspace import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# test_families.py has them, on the releases that matter to each.
_FAMILIES = '{ kernel = "*-family-*" }'
# To keep CI within its time. Every kernel and every target still has cells.
_LEFT_OUT_OF_CI = [
    '{ target = "*gfx90a", level = "O0" }',
    '{ target = "*gfx1100", level = "O0" }',
    '{ target = "spirv64", level = "O0" }',
    '{ target = "*gfx90a", kernel = "opencl-*" }',
    '{ target = "*-*", kernel = "timed-*" }',
]


_ALL_REPEATS = confirmation.RUNS


def pytest_configure():
    # Confirming would be half of all the compiles, and one repeat shows that it is done.
    confirmation.RUNS = 1


@pytest.fixture
def all_repeats(monkeypatch):
    """For a test of a compiler that disagrees with itself."""
    monkeypatch.setattr(confirmation, "RUNS", _ALL_REPEATS)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "releases" in item.fixturenames:  # It takes minutes, so only one process makes it.
            item.add_marker(pytest.mark.xdist_group("releases"))


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_databases"):
        kinds = ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
        metafunc.parametrize("database_url", kinds, indirect=True)


@pytest.fixture(scope="session")
def new_postgresql():
    with running_server() as new_database:
        yield new_database


@pytest.fixture
def database_url(request):
    if getattr(request, "param", "sqlite") == "postgresql":
        return request.getfixturevalue("new_postgresql")()
    return "sqlite:///kerneldrift.db"


@pytest.fixture
def workspace(tmp_path, database_url):
    # Every test thereby covers spaces and accents in paths.
    return Workspace(tmp_path / "mé work", database_url if "postgres" in database_url else None)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "llvm projèct")


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    """The written built-in kernels on clang 11 to 23. $KERNELDRIFT_TEST_HISTORY keeps them."""
    kept = os.environ.get("KERNELDRIFT_TEST_HISTORY")
    workspace = Workspace(Path(kept) if kept else tmp_path_factory.mktemp("releases"))
    listed = ", ".join(f'"{version}"' for version in RELEASES.values())
    listed = listed.replace('"22.1.5"', '{ clang = "22.1.5", flang = "22.1.0" }')
    excluded = [_FAMILIES, *(_LEFT_OUT_OF_CI if os.environ.get("CI") else ())]
    matrix = f"[matrix]\nexclude = [{', '.join(excluded)}]"
    workspace.configure(matrix, f"[tracks.releases]\nreleases = [{listed}]", builtin=True)
    workspace.run("collect")
    return workspace


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A few built-in kernels on clang 20 and 21. Tests must leave it as they find it."""
    workspace = Workspace(tmp_path_factory.mktemp("sample"))
    others = ["opencl-[!ks]*", "hip-[!s]*", "cuda-*", "openmp-[!f]*", "sycl-*", "c-*", "timed-*"]
    excluded = [_FAMILIES, *(f'{{ kernel = "{glob}" }}' for glob in others)]
    excluded += [f'{{ target = "{glob}" }}' for glob in ("*gfx90a", "*gfx1100", "x86*", "spirv*")]
    workspace.configure(
        f"[matrix]\nexclude = [{', '.join(excluded)}]",
        '[tracks.releases]\nreleases = ["20.1.8", "21.1.8"]',
        builtin=True,
    )
    workspace.run("collect")
    return workspace


@pytest.fixture
def smtp():
    server = MailServer()
    yield server
    server.stop()
