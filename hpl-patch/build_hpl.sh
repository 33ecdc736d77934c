#!/usr/bin/env bash
# Installed as caldgemm-build-hpl.
set -euo pipefail

print_usage() {
  echo "usage: caldgemm-build-hpl TARBALL [CONFIGURE_ARGUMENT...]"
  echo "Patches and builds Netlib's HPL 2.3, such as hpl-2.3.tar.gz, with mpicc, and writes ./xhpl."
}

fail() {
  echo "caldgemm-build-hpl: $1" >&2
  exit "${2:-1}"
}

# run_step DESCRIPTION COMMAND...: shows the command's output only if it fails.
run_step() {
  "${@:2}" >"$scratch/log" 2>&1 </dev/null && return
  tail -n 30 "$scratch/log" >&2
  fail "cannot $1"
}

case ${1:-} in
  -h | --help) print_usage && exit ;;
  "") print_usage >&2 && exit 2 ;;
esac
[[ -f $1 ]] || fail "TARBALL is '$1', which is not a file" 2
[[ ! -d xhpl && -w . ]] || fail "cannot write $PWD/xhpl" 2
prefix=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
output=$PWD/xhpl
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/hpl"
run_step "unpack '$1'" tar --extract --force-local --file "$1" --directory "$scratch/hpl" --strip-components 1
cd "$scratch/hpl"
[[ -f src/pgesv/HPL_pdgesv.c ]] || fail "'$1' has no src/pgesv/HPL_pdgesv.c; expected the source of HPL 2.3" 2
run_step "patch '$1'; expected the unmodified source of HPL 2.3" \
  patch --strip 1 --forward --input "$prefix/share/caldgemm/hpl.patch"
# A snapshot of HPL's repository has no configure.
[[ -f configure ]] || run_step "generate HPL's configure" autoreconf --install
# HPL's build splits its flags at spaces, so the prefix is passed in the environment.
export CPATH=$prefix/include${CPATH:+:$CPATH} LIBRARY_PATH=$prefix/lib${LIBRARY_PATH:+:$LIBRARY_PATH}
printf '"%s"\n' -rpath "$prefix/lib" >"$scratch/linker_options"
run_step "configure HPL, which needs mpicc and a BLAS" \
  sh configure LIBS="-Wl,@$scratch/linker_options -lcaldgemm_hpl ${LIBS:-}" "${@:2}"
run_step "compile HPL" make --jobs "$(nproc)"
install --backup=numbered testing/xhpl "$output"

echo "Wrote $output. To run it, with one rank for each GPU:"
printf '  %q linpack --write-hpl-dat HPL.dat\n  mpirun --bind-to none -n 1 ./xhpl\n' "$prefix/bin/dgemm_bench"
