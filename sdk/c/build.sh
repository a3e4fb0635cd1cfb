# Builds the C files in the current folder into a component. `sandgate plugin build` runs it: `sh build.sh OUT`.
# WASI_SDK_PATH chooses a wasi-sdk over the system's clang, and CFLAGS adds flags.
set -eu

sdk=$(dirname "$0")
fail() { echo "$*" >&2; exit 1; }
[ $# = 1 ] || fail "Usage: build.sh OUT"

if [ -n "${WASI_SDK_PATH:-}" ]; then
    clang=$WASI_SDK_PATH/bin/clang target=--target=wasm32-wasip1
else
    clang=clang target="--target=wasm32-wasi --sysroot=/usr"
fi
PATH=$PWD/node_modules/.bin:$PATH
remedy="install Debian's clang, lld, wasi-libc and libclang-rt-dev-wasm32, or a wasi-sdk and set WASI_SDK_PATH"
command -v "$clang" >/dev/null || fail "clang is missing; $remedy."
command -v jco >/dev/null || fail "jco is missing; install it with \`npm install --global @bytecodealliance/jco\`."
[ -f plugin.c ] || fail "There is no plugin.c in $PWD."

defines() { grep -Eq "^[a-z].*[ *]($1) *\(" ./*.c; }
kind=skill
if defines 'sg_map_tools|sg_before_call|sg_after_call'; then kind=policy; fi
if defines 'sg_tools_for'; then kind=translator; fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# $target and $CFLAGS each hold several words.
# shellcheck disable=SC2086
compile() { "$clang" $target -mexec-model=reactor -O2 ${CFLAGS:-} "$@"; }

echo '#include <stdio.h>' >"$scratch/empty.c"
compile -o "$scratch/empty.wasm" "$scratch/empty.c" 2>/dev/null || fail "clang cannot build for WASI; $remedy."

# The names stay for backtraces. With the stack first in memory, an overflow traps instead of overwriting data.
compile -Wall -I"$sdk/include" -Wl,--strip-debug,--stack-first,-z,stack-size=1048576 -o "$scratch/core.wasm" \
    ./*.c "$sdk"/src/*.c "$sdk/src/exports/$kind.c" || exit 1

# `jco embed` ignores --world-name, so it gets a package with one world.
mkdir -p "$scratch/wit/deps"
cp -R "$sdk/../wit" "$scratch/wit/deps/sandgate"
echo "package local:plugin; world plugin { include sandgate:plugin/$kind-plugin@0.1.0; }" >"$scratch/wit/plugin.wit"
jco embed "$scratch/core.wasm" --wit "$scratch/wit" -o "$scratch/typed.wasm" || exit 1
jco new "$scratch/typed.wasm" --wasi-reactor -o "$1" || exit 1
