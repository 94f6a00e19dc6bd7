"""Shell scripts for a build and a fetch that fail on demand."""

import shlex

from tests.support.machine import clang
from tests.support.repository import BROKEN, OPTIONS

# Each line of the file says how one more build or fetch goes.
_NEXT_OUTCOME = """\
#!/bin/sh
outcome=fine
[ -s {outcomes} ] && read -r outcome <{outcomes} && sed -i 1d {outcomes}
"""
# What the compiler emits depends on a file beside it, as on a header, so damage there matters.
_BUILD = """\
case "$outcome" in
  error) echo "error: nobody has listed this message"; exit 1;;
  killed) kill -KILL $$;;
  empty) mkdir "$2/bin"; : >"$2/bin/clang"; chmod +x "$2/bin/clang"; exit 0;;
esac
[ -s "$1/{broken}" ] && cat "$1/{broken}" && exit 1
mkdir "$2/bin" "$2/lib" && tr -d ',"' <"$1/{options}" >"$2/lib/flags" || exit 1
cp {compiler} "$2/bin/clang"
"""
# Two thirds of a night's time would go on starting clang, so what it has printed once is replayed.
_COMPILER = """\
#!/bin/sh
set -- "$@" $(cat "${{0%/bin/clang}}/lib/flags")
case "$*" in
  --version*) set -- --version;;
  *" -o -" | *" -o - "*) ;;
  *) exec {clang} "$@";;
esac
answer={answers}/$(echo "$*" | md5sum | head -c 32)
[ -e "$answer" ] && exec cat "$answer"
{clang} "$@" >"$answer.$$" && mv "$answer.$$" "$answer" && exec cat "$answer"
exec {clang} "$@"
"""
_SEND_PACK = """\
[ "$outcome" = cut ] || exec "$@"
"$@" | head -c 40
exit 1
"""


def build_script(outcomes, compiler):
    build = _BUILD.format(broken=BROKEN, options=OPTIONS, compiler=_quoted(compiler))
    return _NEXT_OUTCOME.format(outcomes=_quoted(outcomes)) + build


def compiler_script(answers):
    return _COMPILER.format(clang=_quoted(clang()), answers=_quoted(answers))


def send_pack_script(outcomes):
    """For the origin's `uploadpack.packObjectsHook`."""
    return _NEXT_OUTCOME.format(outcomes=_quoted(outcomes)) + _SEND_PACK


def _quoted(path):
    return shlex.quote(str(path))
