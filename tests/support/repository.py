"""Generates git repositories shaped like llvm-project, whose clang wraps a real one.

The flags that it adds are in one file, which commits change.
"""

import json
import subprocess

from tests.support.machine import clang, tool

OPTIONS = "clang/lib/Basic/Options.def"
BROKEN = "clang/lib/Sema/Broken.h"

_FILES = {
    "llvm/CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.20)
project(LLVM C)
if(NOT LLVM_ENABLE_ASSERTIONS OR LLVM_APPEND_VC_REV OR NOT "clang" IN_LIST LLVM_ENABLE_PROJECTS)
  message(FATAL_ERROR "unexpected options")
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_subdirectory(../clang clang)
""",
    "clang/CMakeLists.txt": "add_executable(clang tools/driver/driver.c)\n",
    "clang/tools/driver/driver.c": """\
#include <unistd.h>
#include "../../lib/Sema/Broken.h"
static char *added[] = {
#include "../../lib/Basic/Options.def"
  0};
int main(int count, char **given) {
  char *all[1000] = {REAL};
  int n = 1;
  for (int i = 1; i < count; i++) all[n++] = given[i];
  for (int i = 0; added[i]; i++) all[n++] = added[i];
  return execv(all[0], all);
}
""",
    OPTIONS: "",
    BROKEN: "",
    "clang/test/CodeGen/first.c": "",
    "llvm/docs/index.rst": "",
    "lldb/source/main.cpp": "",
}

# As in LLVM, the runtimes have builds of their own, which do not see that clang has changed.
# Each library's text is the flags that clang had when it was made.
_RUNTIME_TARGETS = """\
add_custom_target(llvm-offload-binary COMMAND touch bin/llvm-offload-binary)
add_custom_target(clang-linker-wrapper COMMAND touch bin/clang-linker-wrapper)
if("lld" IN_LIST LLVM_ENABLE_PROJECTS)
  add_subdirectory(../lld lld)
endif()
include(ExternalProject)
function(add_runtimes name triple enabled)
  string(REPLACE ";" "|" enabled "${enabled}")
  ExternalProject_Add(${name} SOURCE_DIR ${CMAKE_SOURCE_DIR}/../runtimes
    BINARY_DIR runtimes/${name}-bins STAMP_DIR runtimes/${name}-stamps
    CMAKE_ARGS -DTRIPLE=${triple} -DENABLED=${enabled} -DOLD_OFFLOAD=${OPENMP_ENABLE_LIBOMPTARGET}
    LIST_SEPARATOR | INSTALL_COMMAND "" BUILD_ALWAYS 1 DEPENDS clang)
endfunction()
if(LLVM_ENABLE_RUNTIMES)
  add_runtimes(runtimes x86_64-unknown-linux-gnu "${LLVM_ENABLE_RUNTIMES}")
endif()
list(REMOVE_ITEM LLVM_RUNTIME_TARGETS default)
foreach(triple ${LLVM_RUNTIME_TARGETS})
  add_runtimes(runtimes-${triple} ${triple} "${RUNTIMES_${triple}_LLVM_ENABLE_RUNTIMES}")
  add_dependencies(runtimes runtimes-${triple})
endforeach()
"""
RUNTIME_FILES = {
    "llvm/CMakeLists.txt": _FILES["llvm/CMakeLists.txt"] + _RUNTIME_TARGETS,
    "lld/CMakeLists.txt": "add_custom_target(lld COMMAND touch ../bin/ld.lld DEPENDS clang)\n",
    "runtimes/CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.20)
project(Runtimes NONE)
function(add_runtime file)
  add_custom_command(OUTPUT ${file}
    COMMAND cp ${CMAKE_SOURCE_DIR}/../clang/lib/Basic/Options.def ${file})
  add_custom_target(make-${file} ALL DEPENDS ${file})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION lib/${TRIPLE})
endfunction()
foreach(name ${ENABLED})
  add_subdirectory(../${name} ${name})
endforeach()
""",
    "openmp/CMakeLists.txt": """\
if(TRIPLE MATCHES "^amd|^nvptx")
  add_subdirectory(device)
  return()
endif()
add_runtime(libomp.so)
install(FILES omp.h DESTINATION lib/clang/99/include)
if(OLD_OFFLOAD AND NOT EXISTS ${CMAKE_SOURCE_DIR}/../offload)
  add_runtime(libomptarget.so)
  file(WRITE ${CMAKE_BINARY_DIR}/../../lib/libomptarget.rtl.cuda.so "")
endif()
""",
    "openmp/omp.h": "",
}
# What LLVM 19 and 22 added.
LATER_RUNTIME_FILES = {
    "offload/CMakeLists.txt": "add_runtime(libomptarget.so)\n",
    "openmp/device/CMakeLists.txt": "add_runtime(libompdevice.a)\n",
}

# Stands in for CMake where a test needs dozens of builds.
_QUICK_BUILD = """\
#!/bin/sh
[ -s "$1/{broken}" ] && cat "$1/{broken}" && exit 1
mkdir "$2/bin"
flags=$(tr -d , <"$1/{options}" | tr '\\n' ' ')
printf '#!/bin/sh\\nexec "{real}" "$@" %s\\n' "$flags" >"$2/bin/clang"
chmod +x "$2/bin/clang"
"""


class Repository:
    def __init__(self, folder):
        self.folder = folder
        self._serial = 0
        folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        real = json.dumps(str(clang()))
        files = {path: text.replace("REAL", real) for path, text in _FILES.items()}
        self.root = self.commit("Start", files)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test author", "-c", "user.email=test@example.org"]
        command = [tool("git"), *identity, "-c", "commit.gpgSign=false", *arguments]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, subject="Tidy up", files=None):
        """With no files, it touches the compiler and changes nothing that it emits."""
        self._serial += 1
        for name, text in (files or {f"llvm/lib/Support/F{self._serial}.cpp": "//\n"}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def quiet(self, count):
        return [self.commit() for _ in range(count)]

    def outside(self):
        folder = ("lldb/source", "llvm/docs", "clang/test/Sema")[self._serial % 3]
        return self.commit("Not in the compiler", {f"{folder}/f{self._serial}": "x"})

    def toggle(self, *macros, subject="Adjust", files=None):
        """One that starts with "-" is a flag of its own."""
        lines = set((self.folder / OPTIONS).read_text().splitlines(keepends=True))
        lines ^= {f'"{macro if macro[0] == "-" else "-D" + macro}",\n' for macro in macros}
        return self.commit(subject, {OPTIONS: "".join(sorted(lines))} | (files or {}))

    def mention(self, word):
        """Files for a commit whose test names something."""
        return {f"clang/test/CodeGen/t{self._serial}.c": f"// CHECK: {word}\n"}

    def set_broken(self, broken):
        text = "#error this commit is broken\n" if broken else ""
        return self.commit("Break" if broken else "Mend", {BROKEN: text})

    def track(self, workspace, *, cmake=False, extra=""):
        """The section for a track `main`."""
        section = (
            f"[tracks.main]\nrepository = {json.dumps(str(self.folder))}\n"
            f'start = "{self.root}"\n{extra}\n'
        )
        if cmake:
            for name in ("cmake", "ninja", "cc", "ccache"):
                tool(name)
            return section
        script = _QUICK_BUILD.format(broken=BROKEN, options=OPTIONS, real=clang())
        workspace.write("build.sh", script, executable=True)
        return section + (
            '[tracks.main.build]\ncommand = ["./build.sh", "{source}", "{prefix}"]\n'
            'unread_paths = ["lldb", "*/docs", "*/test"]\n'
        )


def builds_in(ran):
    return ran.err.count(": building")
