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
compile() { "$clang" $target -O2 -Wall -I"$sdk/include" ${CFLAGS:-} -c "$1" -o "$2"; }
# A separate step with no -O, or clang would run any wasm-opt on PATH, which drops the names that backtraces show.
# With the stack first in memory, an overflow traps instead of overwriting data.
# shellcheck disable=SC2086
link() { "$clang" $target -mexec-model=reactor -Wl,--strip-debug,--stack-first,-z,stack-size=1048576 "$@"; }

echo '#include <stdio.h>' >"$scratch/empty.c"
link -o "$scratch/empty.wasm" "$scratch/empty.c" 2>/dev/null || fail "clang cannot build for WASI; $remedy."

count=0
for source in ./*.c "$sdk"/src/*.c "$sdk/src/exports/$kind.c"; do
    count=$((count + 1))
    compile "$source" "$scratch/$count.o" || exit 1
done
link -o "$scratch/core.wasm" "$scratch"/*.o || exit 1

# `jco embed` ignores --world-name, so it gets a package with one world.
mkdir -p "$scratch/wit/deps"
cp -R "$sdk/../wit" "$scratch/wit/deps/sandgate"
echo "package local:plugin; world plugin { include sandgate:plugin/$kind-plugin@0.1.0; }" >"$scratch/wit/plugin.wit"
jco embed "$scratch/core.wasm" --wit "$scratch/wit" -o "$scratch/typed.wasm" || exit 1
jco new "$scratch/typed.wasm" --wasi-reactor -o "$1" || exit 1
