# shellcheck shell=bash disable=SC2154
# Sourced by the scripts that build or try a wheel, once they have set `tools`. It moves to the
# temporary folder `work`, from which the `checkout` cannot be imported.
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
unset PYTHONPATH WHERRY_BUILD_DIR

# The same compiler, layout of folders and pybind11 headers as in the checkout, so that ccache
# serves these builds too.
export CXX=${CXX:-c++} SKBUILD_BUILD_DIR=build CCACHE_BASEDIR=$work TMPDIR=$work
CMAKE_CXX_COMPILER_LAUNCHER=$(command -v ccache || true)
CMAKE_ARGS=-Dpybind11_DIR=$("$tools" -m pybind11 --cmakedir)
export CMAKE_CXX_COMPILER_LAUNCHER CMAKE_ARGS

fail() {
  echo "$(basename "$0"): $1" >&2
  exit 1
}
