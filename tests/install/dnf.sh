#!/usr/bin/env bash
# tools/bootstrap.sh on Fedora and Enterprise Linux 8, with mocks that log their command lines.
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
mkdir -p bin checkout/tools checkout/build/bin
cp "$checkout"/tools/{bootstrap,packages}.sh checkout/tools
for program in awk bash dirname nproc sed tail; do ln -s "$(type -P $program)" bin; done

# write_mock PATH [BODY]
write_mock() {
  printf '#!/bin/sh\necho "%s $*" >>"%s"\n%s\n' "${1##*/}" "$scratch/log" "${2:-}" >"$1"
  chmod +x "$1"
}
write_mock checkout/build/bin/dgemm_bench
write_mock bin/micromamba
write_mock bin/sudo 'exec "$@"'
# shellcheck disable=SC2016 # The mocks expand these.
{
  write_mock bin/cmake "echo \"fmt_ROOT=\$fmt_ROOT PATH=\$PATH\" >>'$scratch/log'"
  write_mock bin/dnf '[ "$2" != repolist ] || [ -z "$RHEL" ] || echo "powertools PowerTools disabled"'
  write_mock bin/rpm 'if [ "$1" = --eval ]; then echo "$RHEL"; else [ "$3" = ocl-icd-devel ]; fi'
}

expect_line() { grep -Eq -- "$1" log || fail "no line matches '$1' in: $(cat log)"; }

RHEL='' PATH=$scratch/bin checkout/tools/bootstrap.sh bench -n 64
expect_line '^dnf --quiet --assumeyes install gcc-c\+\+ .* fmt-devel hwloc-devel .* json-devel opencl-headers'
expect_line '^dgemm_bench -n 64$'
! grep micromamba log || fail "Fedora has all of the libraries"

rm log
RHEL=8 PATH=$scratch/bin checkout/tools/bootstrap.sh bench
expect_line '^dnf .* --enablerepo=powertools install gcc-toolset-13-gcc-c\+\+ hwloc-devel '
expect_line '^micromamba create .* cli11 fmt nlohmann_json$'
expect_line "^fmt_ROOT=$scratch/checkout/build/dependencies PATH=/opt/rh/gcc-toolset-13/"
