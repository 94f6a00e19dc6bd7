"""A branch that moves each day, and the truth about what each of its commits changes.

Each planted change turns one attribute of one function on or off. No two attributes share a key,
so a line of mail can be traced to a change without asking Kerneldrift. Other commits change only
the function's code, which is `info`.
"""

from dataclasses import dataclass, field

from tests.support.repository import Repository

_BUILTINS = "memcpy memset memmove memcmp strlen strcpy strcmp strcat sqrt floor ceil fabs sin cos"
# None may hide another, as noduplicate does noinline.
ATTRIBUTE_OF = {
    "attribute:noinline": "noinline",
    "attribute:hot": "hot",
} | {f"attribute:no-builtin-{name}": f'no_builtin("{name}")' for name in _BUILTINS.split()}
_MACRO_OF = {key: f"P{number}" for number, key in enumerate(ATTRIBUTE_OF)}
KERNEL = "".join(
    f"#ifdef {_MACRO_OF[key]}\n__attribute__(({attribute}))\n#endif\n"
    for key, attribute in ATTRIBUTE_OF.items()
)
# Each sets a bit of what the function stores.
_CODE_MACROS = ("C1", "C2", "C4")
_BITS = "".join(f"#ifdef {macro}\n+ {macro[1:]}\n#endif\n" for macro in _CODE_MACROS)
KERNEL += f"void probe(int *p) {{ *p = 8\n{_BITS}; }}\n"

# The most commits that a force push rewrites.
_REACH = 8
# The files are reused, so that a checkout costs the same all year.
_QUIET_FILES = [f"llvm/lib/Support/F{number}.cpp" for number in range(4)] + ["llvm/docs/index.rst"]


@dataclass(eq=False)
class Planted:
    """`commits` gains a hash each time that a force push rewrites it.

    `outlived` is the first night that could measure and found it in the newest commit that builds.
    """

    serial: int
    key: str
    turns_on: bool
    is_fleeting: bool = False
    commits: list[str] = field(default_factory=list)
    outlived: int | None = None
    is_dropped: bool = False

    def __str__(self):
        return f"{self.key} {'on' if self.turns_on else 'off'} by {self.commits[0][:10]}"


@dataclass(frozen=True)
class Commit:
    """`latest` holds, by key, the last change among this commit and its ancestors."""

    name: str
    parent: "Commit | None" = field(repr=False)
    builds: bool
    planted: Planted | None
    latest: dict[str, Planted]
    code: frozenset[str] = frozenset()

    def has(self, key):
        return key in self.latest and self.latest[key].turns_on


class Upstream:
    def __init__(self, folder, generator):
        self.repository = Repository(folder)
        self.line = [Commit(self.repository.root, None, True, None, {})]
        self.commits = {self.repository.root: self.line[0]}
        self.planted = []
        self._generator = generator
        # Changed since the last night that could measure. A second change would hide the first.
        self._unseen_keys = set()

    def ordinary_day(self):
        for _ in range(self._generator.randint(1, 5)):
            roll = self._generator.random()
            if not self.line[-1].builds and roll > 0.55:
                self._set_building(True)
            elif roll < 0.2:
                self.plant()
            elif roll < 0.22:
                self._plant_and_undo()
            elif roll < 0.45:
                self._change_code()
            elif roll > 0.96:
                self._set_building(False)
            else:
                self._quiet(self._generator.choice(_QUIET_FILES))

    def calm_day(self):
        """Leaves a tip that builds, and plants nothing."""
        if self.line[-1].builds:
            self._quiet(_QUIET_FILES[0])
        else:
            self._set_building(True)

    def standard_day(self):
        """The same work whenever it comes: four commits, of which the second is planted."""
        self._quiet(_QUIET_FILES[0])
        self.plant()
        self._change_code()
        self._quiet(_QUIET_FILES[2])

    def plant(self, *, is_fleeting=False):
        """Returns the change, or None if every attribute has changed too lately."""
        within_reach = {commit.planted.key for commit in self.line[-_REACH:] if commit.planted}
        if free := sorted(ATTRIBUTE_OF.keys() - self._unseen_keys - within_reach):
            return self._toggle(self._generator.choice(free), is_fleeting)
        return None

    def force_push(self):
        """Rewrites the last few commits, perhaps dropping a change, and forgets the old ones."""
        count = self._generator.randint(1, min(_REACH, len(self.line) - 1))
        self.line, rewritten = self.line[:-count], self.line[-count:]
        lasting = [c.planted for c in rewritten if c.planted and not c.planted.is_fleeting]
        if lasting and self._generator.random() < 0.5:
            dropped = self._generator.choice(lasting)
            dropped.is_dropped = True
            self._unseen_keys.add(dropped.key)
        self.repository.git("reset", "-q", "--hard", self.line[-1].name)
        self._quiet(_QUIET_FILES[0])  # So that no commit gets its old hash again.
        for commit in rewritten:
            if commit.builds != commit.parent.builds:
                self._set_building(commit.builds)
            elif commit.code != commit.parent.code:
                self._change_code()
            elif not commit.planted:
                self._quiet(_QUIET_FILES[1])
            elif not commit.planted.is_dropped:
                self._apply(commit.planted)
        self.pack()

    def pack(self):
        self.repository.git("reflog", "expire", "--expire=now", "--all")
        self.repository.git("gc", "-q", "--prune=now")

    def note_measurable(self, night):
        """For a night on which nothing keeps the newest commit that builds from being measured."""
        newest = next(commit for commit in reversed(self.line) if commit.builds)
        for planted in newest.latest.values():
            if planted.outlived is None and not planted.is_fleeting:
                planted.outlived = night
        if newest is self.line[-1]:
            self._unseen_keys.clear()

    def _plant_and_undo(self):
        if planted := self.plant(is_fleeting=True):
            self._quiet(_QUIET_FILES[0])
            self._toggle(planted.key, is_fleeting=True)

    def _toggle(self, key, is_fleeting):
        planted = Planted(len(self.planted), key, not self.line[-1].has(key), is_fleeting)
        self.planted.append(planted)
        self._unseen_keys.add(key)
        self._apply(planted)
        return planted

    def _apply(self, planted):
        planted.commits.append(self.repository.toggle(_MACRO_OF[planted.key]))
        self._note(planted.commits[-1], self.line[-1].builds, planted)

    def _change_code(self):
        macro = self._generator.choice(_CODE_MACROS)
        self._note(self.repository.toggle(macro), self.line[-1].builds, code_toggled={macro})

    def _quiet(self, path):
        name = self.repository.commit(files={path: f"// {len(self.commits)}\n"})
        self._note(name, self.line[-1].builds)

    def _set_building(self, builds):
        self._note(self.repository.set_broken(not builds), builds)

    def _note(self, name, builds, planted=None, code_toggled=frozenset()):
        parent = self.line[-1]
        latest = parent.latest | ({planted.key: planted} if planted else {})
        code = parent.code ^ code_toggled
        self.commits[name] = Commit(name, parent, builds, planted, latest, code)
        self.line.append(self.commits[name])
